/* Opens the file behind each code mapping, and finds its load bias. There is one module for each
 * call of mmap. */
#include "unwind/modules.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/remote.h"
#include "process/opener.h"
#include "symbols/description.h"
#include "unwind/compat_vdso.h"

#define REMOTE_PATIENCE_NS (30 * NS_PER_SECOND)

struct modules {
    struct process_source *source;
    struct symbolizer *symbolizer;
    void (*on_answer)(void *data);
    void *data;
    GHashTable *modules; /* a set */
    struct contents *contents;
    GHashTable *holders; /* the newest module of each local file, by its `file_key` */
    struct opener *opener;
    GHashTable *remote; /* modules that wait for the opener, to their struct opening */
    struct compat_vdso compat_vdso;
    uint64_t unopened_count;
    uint64_t root_mounts[2]; /* ours and the host's, which differ in a service or a container */
    bool may_hold_volumes;
};

static uint64_t mount_id(int fd, const char *path)
{
    struct statx about = {0};

    statx(fd, path, AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_MNT_ID, &about);
    return about.stx_mnt_id;
}

static void free_module(void *data)
{
    struct module *module = data;

    if (module->content)
        content_release(module->content);
    if (module->file)
        symbol_file_unref(module->file);
    module->mapped->module = NULL;
    mapped_file_unref(module->mapped);
    g_free(module);
}

struct modules *modules_new(struct process_source *source, struct symbolizer *symbolizer,
                            struct walk_maps *maps, void (*on_answer)(void *data), void *data)
{
    struct modules *modules = g_new(struct modules, 1);

    *modules = (struct modules){
        .source = source,
        .symbolizer = symbolizer,
        .on_answer = on_answer,
        .data = data,
        .modules = g_hash_table_new_full(NULL, NULL, free_module, NULL),
        .contents = contents_new(symbolizer, maps, on_answer, data),
        .holders = g_hash_table_new(g_int64_hash, g_int64_equal),
        .opener = opener_new(),
        .root_mounts = {mount_id(AT_FDCWD, "/"), mount_id(AT_FDCWD, "/proc/1/root/.")},
        .remote = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)opening_release),
    };
    return modules;
}

void modules_free(struct modules *modules)
{
    g_hash_table_unref(modules->remote);
    opener_free(modules->opener);
    g_hash_table_unref(modules->holders);
    g_hash_table_unref(modules->modules);
    contents_free(modules->contents);
    compat_vdso_clear(&modules->compat_vdso);
    g_free(modules);
}

static void take_file(struct modules *modules, struct module *module, int fd, int root_fd)
{
    if (fd < 0) {
        modules->unopened_count++;
        return;
    }

    uint64_t mount = mount_id(fd, "");

    module->is_on_volume = mount != modules->root_mounts[0] && mount != modules->root_mounts[1];
    modules->may_hold_volumes |= module->is_on_volume;
    module->file = symbol_file_open(
        modules->symbolizer, &(struct file_source){fd, MAX(root_fd, -1), module->mapped->path});
}

static uint64_t file_key(const struct mapped_file *file)
{
    const uint64_t numbers[] = {file->device, file->inode};

    return XXH3_64bits_withSeed(file->path, strlen(file->path),
                                XXH3_64bits(numbers, sizeof(numbers)));
}

/* Builds map the same few files again and again, and opening each through /proc is slow. While we
 * hold a file open, no other can get its inode number, so a mapping made in that time reuses the
 * open file. */
static void open_local_file(struct modules *modules, struct module *module,
                            const struct image *image, const struct mapping *mapping)
{
    module->file_key = file_key(mapping->file);

    const struct module *holder = g_hash_table_lookup(modules->holders, &module->file_key);

    if (holder && holder->held_since_ns < mapping->file->mapped_ns &&
        symbol_file_is_still(holder->file, mapping->file->device, mapping->file->inode)) {
        module->file = symbol_file_ref(holder->file);
        module->held_since_ns = holder->held_since_ns;
        module->is_on_volume = holder->is_on_volume;
    } else {
        AUTO_FD fd = modules->source->open_file(modules->source, image, mapping);
        AUTO_FD root_fd = modules->source->open_root(image, mapping);

        take_file(modules, module, fd, root_fd);
        module->held_since_ns =
            holder && holder->file == module->file
                ? holder->held_since_ns
                : (uint64_t)clock_get_ns(modules->source->clock, CLOCK_MONOTONIC);
    }
    if (module->file)
        g_hash_table_replace(modules->holders, &module->file_key, module);
}

static void open_file(struct modules *modules, struct module *module, const struct image *image,
                      const struct mapping *mapping)
{
    if (!mapping->file->inode && mapping->start <= UINT32_MAX) {
        int fd = compat_vdso_file(&modules->compat_vdso, image, mapping);

        if (fd >= 0)
            module->file =
                symbol_file_open(modules->symbolizer, &(struct file_source){fd, -1, VDSO_PATH});
    } else if (!mapping->file->inode) {
        module->file = symbol_file_open_vdso(modules->symbolizer);
    } else if (remote_holds(mapping->file->device)) {
        struct opening *opening = opener_start(modules->opener, image, mapping);

        module->asked_ns = clock_get_ns(modules->source->clock, CLOCK_MONOTONIC);
        if (opening)
            g_hash_table_insert(modules->remote, module, opening);
        else
            modules->unopened_count++;
    } else {
        open_local_file(modules, module, image, mapping);
    }
}

static gboolean take_remote_file(void *key, void *opening, void *data)
{
    struct modules *modules = data;
    struct module *module = key;
    int fd = -ETIMEDOUT;
    int root_fd = -ETIMEDOUT;

    if (!opening_result(opening, &fd, &root_fd)) {
        if (clock_get_ns(modules->source->clock, CLOCK_MONOTONIC) <
            module->asked_ns + REMOTE_PATIENCE_NS)
            return FALSE;
        log_warning("the server of %s does not answer; its frames will have no names",
                    module->mapped->path);
    }
    take_file(modules, module, fd, root_fd);
    return TRUE;
}

void modules_take_remote_files(struct modules *modules)
{
    if (g_hash_table_foreach_remove(modules->remote, take_remote_file, modules) > 0)
        modules->on_answer(modules->data);
}

static enum module_state state_without_elf(const char *path)
{
    static const char *const shared_memory[] = {"/memfd:", "/dev/zero", "/anon_hugepage", "/SYSV"};

    for (size_t i = 0; i < G_N_ELEMENTS(shared_memory); i++) {
        if (g_str_has_prefix(path, shared_memory[i]))
            return MODULE_ANONYMOUS;
    }
    return MODULE_UNREADABLE;
}

static void finish_opening(struct modules *modules, struct module *module)
{
    const struct file_layout *layout = module->file ? symbol_file_layout(module->file) : NULL;

    if ((module->file && !layout) || g_hash_table_contains(modules->remote, module))
        return;
    if (!layout || !file_layout_bias(layout, module->start, module->end - module->start,
                                     module->start - module->mapped->base, &module->bias)) {
        module->state = state_without_elf(module->mapped->path);
        return;
    }
    module->rows_bias = module->bias + file_layout_rows_base(layout);
    module->content = contents_claim(modules->contents, layout->id);
    module->table = content_table(module->content);
    module->state = MODULE_READY;
}

struct module *modules_get(struct modules *modules, const struct image *image,
                           const struct mapping *mapping)
{
    struct module *module = mapping->file->module;

    if (!module) {
        module = g_new(struct module, 1);
        *module = (struct module){
            .state = MODULE_OPENING,
            .mapped = mapped_file_ref(mapping->file),
            .start = mapping->start,
            .end = mapping->end,
        };
        open_file(modules, module, image, mapping);
        mapping->file->module = module;
        g_hash_table_add(modules->modules, module);
    }
    if (module->state == MODULE_OPENING)
        finish_opening(modules, module);
    return module;
}

const struct row_table *module_rows(struct module *module)
{
    return content_rows(module->content, module->file);
}

const GArray *module_symbols(struct module *module, const char *const *patterns)
{
    return content_symbols(module->content, module->file, patterns);
}

bool modules_preload(struct modules *modules, struct symbol_file *file, const char *const *patterns)
{
    const struct file_layout *layout = symbol_file_layout(file);

    if (!layout || !layout->segment_count)
        return layout;

    struct content *content = contents_claim(modules->contents, layout->id);
    bool has_symbols = content_symbols(content, file, patterns);
    bool has_rows = content_rows(content, file);

    content_release(content);
    /* Any name makes the worker build its index. */
    return symbol_file_name(file, layout->segments[0].address) && has_symbols && has_rows;
}

static gboolean is_unmapped(void *key, void *value, void *data)
{
    const struct modules *modules = data;
    const struct module *module = value;

    return module->mapped->references == 1 && !g_hash_table_contains(modules->remote, module);
}

void modules_expire(struct modules *modules, uint64_t now_ns)
{
    g_hash_table_foreach_remove(modules->holders, is_unmapped, modules);
    g_hash_table_foreach_remove(modules->modules, is_unmapped, modules);
    contents_expire(modules->contents, now_ns);
}

bool modules_hold_volumes(const struct modules *modules)
{
    return modules->may_hold_volumes;
}

static void mark_in_use(const GArray *mappings)
{
    for (guint i = 0; i < mappings->len; i++) {
        const struct mapped_file *file = g_array_index(mappings, struct mapping, i).file;

        if (file && file->module)
            file->module->is_in_use = true;
    }
}

void modules_mark_in_use(const struct image *image)
{
    mark_in_use(image->mappings);
    mark_in_use(image->retired);
}

static gboolean is_unused_on_volume(void *key, void *value, void *data)
{
    const struct module *module = value;

    return module->is_on_volume && !module->is_in_use;
}

static void unmark(void *key, void *value, void *data)
{
    struct modules *modules = data;
    struct module *module = value;

    module->is_in_use = false;
    modules->may_hold_volumes |= module->is_on_volume;
}

void modules_close_unused_on_volumes(struct modules *modules)
{
    g_hash_table_foreach_remove(modules->holders, is_unused_on_volume, NULL);
    g_hash_table_foreach_remove(modules->modules, is_unused_on_volume, NULL);
    modules->may_hold_volumes = false;
    g_hash_table_foreach(modules->modules, unmark, modules);
}

void modules_report(const struct modules *modules, json_t *status)
{
    json_object_update_new(
        status, json_pack("{sisI}", "mapped_files", (int)g_hash_table_size(modules->modules),
                          "unopened_files", (json_int_t)modules->unopened_count));
    contents_report(modules->contents, status);
}
