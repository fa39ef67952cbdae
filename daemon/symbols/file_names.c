/* Names addresses in an ELF file. An address without a symbol becomes FILE+0xOFFSET. */
#include <inttypes.h>

#include "base/clock.h"
#include "symbols/file.h"

#define SEARCH_AGAIN_NS NS_PER_MINUTE
enum {
    MAX_SPLIT_ROUNDS = 2 * PROTOCOL_MAX_QUESTIONS / PROTOCOL_MAX_SPLIT_FILES
};

static struct symbol_file *file_of(struct namer *namer)
{
    return (struct symbol_file *)namer;
}

static void submit(struct namer *namer)
{
    if (!namer->busy)
        symbol_file_ref(file_of(namer));
    file_submit(file_of(namer), &namer->job);
}

/* Only files that turn up in samples are worth a download. */
static void want_debug_files(const struct symbol_file *file)
{
    struct downloads *downloads = file->symbolizer->downloads;

    if (!downloads || file->description.has_dwarf)
        return;
    if (file->parts[PART_DEBUG] < 0)
        downloads_want(downloads, file->description.layout.build_id);
    else if (file->parts[PART_SUPPLEMENT] < 0)
        downloads_want(downloads, file->supplement.build_id);
}

static bool prepare(struct namer *namer, struct worker_request *request)
{
    struct symbol_file *file = file_of(namer);

    if (file->owes_split) {
        request->header.type = REQUEST_ADD_SPLIT;
        request->header.key = file->key;
        for (size_t i = 0; i < file->split.count; i++)
            request_add_fd(request, file->split.fds[i]);
        return true;
    }
    want_debug_files(file);
    if (!file_prepare(file, REQUEST_NAME, request))
        return false;
    if (file_may_be_split(file) && file->split_rounds < MAX_SPLIT_ROUNDS &&
        !(request->header.flags & REQUEST_WITHOUT_DWARF))
        request->header.flags |= REQUEST_OFFERS_SPLIT;
    return true;
}

static bool review(struct namer *namer, const struct worker_reply *reply)
{
    struct symbol_file *file = file_of(namer);
    const bool gave_split = file->owes_split;
    const bool was_fatal = file_review(file, reply);

    candidates_close(&file->split);
    file->owes_split = !gave_split && reply->status == 0 && (reply->flags & REPLY_WANTS_SPLIT) &&
                       file->split_rounds++ < MAX_SPLIT_ROUNDS;
    if (file->owes_split)
        debug_files_find_split(file->root_fd, file->path, reply->body, &file->split);
    if (was_fatal || file->owes_split || (gave_split && reply->status != -ESHUTDOWN))
        return true;
    file->split_rounds = 0;
    return false;
}

static void finish(struct namer *namer, struct name_answer *answer)
{
    const struct symbol_file *file = file_of(namer);

    if (answer->count == 0) {
        const uint64_t offset = answer->function_end ? answer->function_start : answer->address;
        const char *slash = strrchr(file->path, '/');

        answer->scratch = g_strdup_printf("%s+0x%" PRIx64, slash ? slash + 1 : file->path, offset);
        answer->frames[answer->count++] =
            (struct frame){.name = answer->scratch,
                           .build_id = file->description.layout.build_id,
                           .offset = offset,
                           .flags = FRAME_UNNAMED};
    }
    for (size_t i = 0; i < answer->count; i++) {
        answer->frames[i].kind = FRAME_NATIVE;
        answer->frames[i].module = file->path;
    }
}

static void idle(struct namer *namer)
{
    symbol_file_unref(file_of(namer));
}

const struct namer_type file_namer_type = {submit, prepare, review, finish, idle};

const struct frame_chain *symbol_file_name(struct symbol_file *file, uint64_t address)
{
    const struct frame_chain *chain = namer_lookup(&file->namer, address, 0, 0);

    /* Its debug package may have been installed since. */
    if (chain && (chain->frames[0]->flags & FRAME_UNNAMED) &&
        clock_read_ns(CLOCK_MONOTONIC_COARSE) - file->searched_ns > SEARCH_AGAIN_NS) {
        want_debug_files(file);
        file_search_again(file);
    }
    return chain;
}
