/* Opens the build that a stored frame came from, and names the frame. The binary is used if it is
 * still at its path, since it may link to its debug file by name. Otherwise a debug file with its
 * build ID is used. */
#include "symbols/late_names.h"

#include <fcntl.h>

#include "base/cleanup.h"
#include "symbols/debug_files.h"
#include "symbols/state.h"

struct lookup {
    sd_event *event;
    struct symbolizer *symbolizer;
    const struct frame *frame;
    int root_fd;
    int result;
};

static bool run_loop(struct lookup *lookup)
{
    lookup->result = MIN(sd_event_run(lookup->event, UINT64_MAX), lookup->result);
    return lookup->result == 0;
}

static struct symbol_file *open_if_same_build(struct lookup *lookup, int fd)
{
    struct symbol_file *file = symbol_file_open(
        lookup->symbolizer, &(struct file_source){fd, lookup->root_fd, lookup->frame->module});
    const struct file_layout *layout;

    while (!(layout = symbol_file_layout(file)) && run_loop(lookup))
        continue;
    if (layout && !strcmp(layout->build_id, lookup->frame->build_id))
        return file;
    symbol_file_unref(file);
    return NULL;
}

static void find_debug_files(struct lookup *lookup, struct candidates *out)
{
    const struct symbolizer *symbolizer = lookup->symbolizer;
    const struct debug_search search = {symbolizer->debug_directory, symbolizer->download_directory,
                                        lookup->root_fd, lookup->frame->build_id};

    debug_files_find(&search, -1, out);
    if (out->count > 0 || !symbolizer->downloads)
        return;
    downloads_want(symbolizer->downloads, search.build_id);
    while (downloads_busy(symbolizer->downloads) && run_loop(lookup))
        continue;
    debug_files_find(&search, -1, out);
}

static struct symbol_file *open_build(struct lookup *lookup)
{
    struct candidates candidates;
    struct stat status;

    find_debug_files(lookup, &candidates);

    AUTO_FD binary = open_in_root(lookup->root_fd, lookup->frame->module, 0, &status);
    struct symbol_file *file = binary >= 0 ? open_if_same_build(lookup, binary) : NULL;

    for (size_t i = 0; !file && i < candidates.count; i++)
        file = open_if_same_build(lookup, candidates.fds[i]);
    candidates_close(&candidates);
    return file;
}

/* Only the function's start was kept, so which line ran, and what was inlined there, is unknown. */
static struct frame *function_of(const struct frame_chain *chain, const struct frame *unnamed)
{
    struct frame frame = *chain->frames[0];

    if (frame.flags & FRAME_UNNAMED)
        return NULL;
    frame.line = 0;
    frame.category = unnamed->category;
    return frame_copy(&frame);
}

int late_names_find(sd_event *event, struct symbolizer *symbolizer,
                    const struct frame *const *frames, size_t count, struct frame **named)
{
    AUTO_FD root_fd = open("/", O_PATH | O_CLOEXEC);
    struct lookup lookup = {event, symbolizer, frames[0], root_fd};
    const char *build_id = frames[0]->build_id;
    const bool has_build_id = build_id[0] && !build_id[strspn(build_id, "0123456789abcdef")];
    struct symbol_file *file = has_build_id ? open_build(&lookup) : NULL;

    for (size_t i = 0; file && i < count; i++)
        symbol_file_name(file, frames[i]->offset);
    for (size_t i = 0; i < count; i++) {
        const struct frame_chain *chain = NULL;

        while (file && !(chain = symbol_file_name(file, frames[i]->offset)) && run_loop(&lookup))
            continue;
        named[i] = chain ? function_of(chain, frames[i]) : NULL;
    }
    symbol_file_unref(file);
    return lookup.result;
}
