/* Finds libjvm.so among a process's mappings, and starts a private symbolizer to read its
 * symbols. */
#include "runtime/hotspot/locate.h"

#include "base/cleanup.h"
#include "process/files.h"

struct jvm_search {
    struct procfs_mapping mapping;
    char *path; /* NULL until it is found */
    struct runtime_target target;
    struct jvm *jvm;
    struct error *error;
    int result;
    bool is_done;
};

static void note_library(const struct procfs_mapping *mapping, void *data)
{
    struct jvm_search *search = data;
    g_autofree char *path = g_strdup(mapping->path);

    if (g_str_has_suffix(path, " (deleted)"))
        *strrchr(path, ' ') = '\0';

    g_autofree char *basename = g_path_get_basename(path);

    if (!search->path && jvm_is_library(basename)) {
        search->mapping = *mapping;
        search->path = g_steal_pointer(&path);
    }
}

static void on_symbols(struct symbol_file *file, const struct elf_symbol *symbols, size_t count,
                       void *data)
{
    struct jvm_search *search = data;

    search->target.symbols = symbols;
    search->target.symbol_count = count;
    search->result = jvm_open(&search->target, search->jvm, search->error);
    search->is_done = true;
}

static int search_file(sd_event *event, struct symbol_file *file, struct jvm_search *search)
{
    const struct procfs_mapping *mapping = &search->mapping;
    const struct file_layout *layout;
    int result = 0;

    while (!(layout = symbol_file_layout(file)) && result >= 0)
        result = sd_event_run(event, UINT64_MAX);
    if (!layout || !file_layout_bias(layout, mapping->start, mapping->end - mapping->start,
                                     mapping->file_offset, &search->target.bias))
        return error_set(search->error, -ENOEXEC, "cannot read %s", search->path);
    symbol_file_find(file, jvm_symbols, on_symbols, search);
    while (!search->is_done && result >= 0)
        result = sd_event_run(event, UINT64_MAX);
    return search->is_done ? search->result
                           : error_set(search->error, result, "cannot read %s", search->path);
}

static int open_library(const struct jvm_search *search)
{
    size_t path_bytes = strlen(search->path) + 1;
    g_autofree struct mapped_file *file = g_malloc0(sizeof(*file) + path_bytes);
    struct mapping mapping = {search->mapping.start, search->mapping.end, .file = file};

    file->inode = search->mapping.inode;
    memcpy(file->path, search->path, path_bytes);
    return image_open_file(&(struct image){.pid = search->target.pid}, &mapping);
}

static int search_library(struct jvm_search *search)
{
    AUTO_FD fd = open_library(search);

    if (fd < 0)
        return error_set(search->error, fd, "cannot open %s: %s", search->path, g_strerror(-fd));

    __attribute__((cleanup(sd_event_unrefp))) sd_event *event = NULL;
    struct symbolizer *symbolizer;
    int result = sd_event_new(&event);

    if (result < 0)
        return error_set(search->error, result, "cannot make an event loop: %s",
                         g_strerror(-result));
    result = symbolizer_new(event, &(struct symbolizer_options){0}, &symbolizer, search->error);
    if (result < 0)
        return result;

    struct symbol_file *file = symbol_file_open(
        symbolizer, &(struct file_source){.fd = fd, .root_fd = -1, .path = search->path});

    result = search_file(event, file, search);
    symbol_file_unref(file);
    symbolizer_free(symbolizer);
    return result;
}

int jvm_locate(pid_t pid, const struct process_memory *memory, struct jvm *out, struct error *error)
{
    struct jvm_search search = {
        .target = {.pid = pid, .memory = memory}, .jvm = out, .error = error};
    int result = procfs_code_mappings(pid, note_library, &search);
    g_autofree char *path = search.path;

    if (result < 0)
        return error_set(error, result, "cannot read its mappings: %s", g_strerror(-result));
    if (!path)
        return error_set(error, -ENOENT, "it is not a JVM: it has not loaded libjvm.so");
    return search_library(&search);
}
