/* A module belongs to one call of mmap; its content, to all files with the same bytes. */
#include "unwind/modules.h"

#include <string.h>
#include <xxhash.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/remote.h"
#include "process/files.h"
#include "process/opener.h"
#include "process/process.h"

/* BPF has its own copy of the rows that run, so the host's are needed only for new code. */
#define ROWS_IDLE_NS (2 * NS_PER_MINUTE)
#define ROWS_CROWDED_IDLE_NS (2 * NS_PER_SECOND)
#define REMOTE_PATIENCE_NS (30 * NS_PER_SECOND)
enum {
    ROWS_BUDGET_BYTES = 24 << 20,
    MAX_UNMAPPED_CONTENTS = 1024
};

struct module_content {
    struct modules *owner;
    uint64_t id;
    uint32_t table;
    size_t module_count;
    uint64_t used_ns;
    struct row_table *rows;
    bool rows_asked;
    GPtrArray *searches;
};

struct symbol_search {
    struct modules *owner;
    const char *const *patterns;
    GArray *symbols; /* NULL until they have come */
};

struct modules {
    struct symbolizer *symbolizer;
    struct walk_maps *maps;
    void (*on_answer)(void *data);
    void *data;
    GHashTable *modules;  /* a set */
    GHashTable *contents; /* by ID */
    GHashTable *holders;  /* the newest module of each local file, by its `file_key` */
    struct opener *opener;
    GHashTable *remote; /* modules that wait for the opener, to their struct opening */
    uint32_t last_table;
    uint64_t now_ns; /* of the last sweep */
    size_t row_bytes;
    size_t unmapped_count;
    uint64_t unopened_count;
};

static void free_search(void *data)
{
    struct symbol_search *search = data;

    symbolizer_cancel(search->owner->symbolizer, search);
    g_clear_pointer(&search->symbols, g_array_unref);
    g_free(search);
}

static void drop_rows(struct module_content *content)
{
    if (!content->rows)
        return;
    content->owner->row_bytes -= row_table_bytes(content->rows);
    g_clear_pointer(&content->rows, row_table_free);
    content->rows_asked = false;
}

static void free_content(void *data)
{
    struct module_content *content = data;

    symbolizer_cancel(content->owner->symbolizer, content);
    drop_rows(content);
    g_ptr_array_unref(content->searches);
    content->owner->unmapped_count--;
    g_free(content);
}

static void free_module(void *data)
{
    struct module *module = data;

    if (module->content && --module->content->module_count == 0)
        module->content->owner->unmapped_count++;
    if (module->file)
        symbol_file_unref(module->file);
    module->mapped->module = NULL;
    mapped_file_unref(module->mapped);
    g_free(module);
}

struct modules *modules_new(struct symbolizer *symbolizer, struct walk_maps *maps,
                            void (*on_answer)(void *data), void *data)
{
    struct modules *modules = g_new(struct modules, 1);

    *modules = (struct modules){
        .symbolizer = symbolizer,
        .maps = maps,
        .on_answer = on_answer,
        .data = data,
        .modules = g_hash_table_new_full(NULL, NULL, free_module, NULL),
        .contents = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, free_content),
        .holders = g_hash_table_new(g_int64_hash, g_int64_equal),
        .opener = opener_new(),
        .remote = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)opening_release),
        .now_ns = clock_monotonic_ns(),
    };
    return modules;
}

void modules_free(struct modules *modules)
{
    g_hash_table_unref(modules->remote);
    opener_free(modules->opener);
    g_hash_table_unref(modules->holders);
    g_hash_table_unref(modules->modules);
    g_hash_table_unref(modules->contents);
    g_free(modules);
}

static void take_file(struct modules *modules, struct module *module, int fd, int root_fd)
{
    if (fd < 0)
        modules->unopened_count++;
    else
        module->file = symbol_file_open(
            modules->symbolizer, &(struct file_source){fd, MAX(root_fd, -1), module->mapped->path});
}

/* The cgroup tells containers apart, since snapshots of one btrfs volume share all the rest. */
static uint64_t file_key(const struct image *image, const struct mapped_file *file)
{
    const uint64_t numbers[] = {file->device, file->inode,
                                image->process ? image->process->cgroup_id : 0};

    return XXH3_64bits_withSeed(file->path, strlen(file->path),
                                XXH3_64bits(numbers, sizeof(numbers)));
}

/* A build maps the same few files again and again. While we hold one open, no other file can get
 * its inode's number, so a mapping made in that time needs no search through /proc. */
static void open_local_file(struct modules *modules, struct module *module,
                            const struct image *image, const struct mapping *mapping)
{
    module->file_key = file_key(image, mapping->file);

    const struct module *holder = g_hash_table_lookup(modules->holders, &module->file_key);

    if (holder && holder->held_since_ns < mapping->file->mapped_ns &&
        symbol_file_is_unchanged(holder->file)) {
        module->file = symbol_file_ref(holder->file);
        module->held_since_ns = holder->held_since_ns;
    } else {
        AUTO_FD fd = image_open_file(image, mapping);
        AUTO_FD root_fd = image_open_root(image);

        take_file(modules, module, fd, root_fd);
        module->held_since_ns = holder && holder->file == module->file
                                    ? holder->held_since_ns
                                    : (uint64_t)clock_monotonic_ns();
    }
    if (module->file)
        g_hash_table_replace(modules->holders, &module->file_key, module);
}

static void open_file(struct modules *modules, struct module *module, const struct image *image,
                      const struct mapping *mapping)
{
    if (!mapping->file->inode) {
        module->file = symbol_file_open_vdso(modules->symbolizer);
    } else if (remote_holds(mapping->file->device)) {
        struct opening *opening = opener_start(modules->opener, image, mapping);

        module->asked_ns = clock_monotonic_ns();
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
        if (clock_monotonic_ns() < module->asked_ns + REMOTE_PATIENCE_NS)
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

static struct module_content *claim_content(struct modules *modules, uint64_t id)
{
    struct module_content *content = g_hash_table_lookup(modules->contents, &id);

    if (!content) {
        content = g_new(struct module_content, 1);
        *content = (struct module_content){
            .owner = modules,
            .id = id,
            .table = ++modules->last_table,
            .searches = g_ptr_array_new_with_free_func(free_search),
        };
        g_hash_table_insert(modules->contents, &content->id, content);
    } else if (content->module_count == 0) {
        modules->unmapped_count--;
    }
    content->module_count++;
    content->used_ns = modules->now_ns;
    return content;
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
    module->content = claim_content(modules, layout->id);
    module->table = module->content->table;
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

static void on_rows(struct symbol_file *file, const struct unwind_row *rows, size_t count,
                    void *data)
{
    struct module_content *content = data;

    content->rows = row_table_new(rows, count);
    content->used_ns = content->owner->now_ns;
    content->owner->row_bytes += row_table_bytes(content->rows);
    content->owner->on_answer(content->owner->data);
}

const struct row_table *module_rows(struct module *module)
{
    struct module_content *content = module->content;

    content->used_ns = content->owner->now_ns;
    if (!content->rows_asked) {
        content->rows_asked = true;
        symbol_file_rows(module->file, on_rows, content);
    }
    return content->rows;
}

static void clear_symbol(void *symbol)
{
    g_free((char *)((struct elf_symbol *)symbol)->name);
}

static void on_symbols(struct symbol_file *file, const struct elf_symbol *symbols, size_t count,
                       void *data)
{
    struct symbol_search *search = data;

    search->symbols = g_array_sized_new(FALSE, FALSE, sizeof(*symbols), count);
    g_array_set_clear_func(search->symbols, clear_symbol);
    for (size_t i = 0; i < count; i++) {
        struct elf_symbol copy = symbols[i];

        copy.name = g_strdup(copy.name);
        g_array_append_val(search->symbols, copy);
    }
    search->owner->on_answer(search->owner->data);
}

const GArray *module_symbols(struct module *module, const char *const *patterns)
{
    GPtrArray *searches = module->content->searches;
    struct symbol_search *search;

    for (guint i = 0; i < searches->len; i++) {
        search = searches->pdata[i];
        if (search->patterns == patterns)
            return search->symbols;
    }
    search = g_new(struct symbol_search, 1);
    *search = (struct symbol_search){module->content->owner, patterns, NULL};
    g_ptr_array_add(searches, search);
    symbol_file_find(module->file, patterns, on_symbols, search);
    return NULL;
}

static gboolean is_unmapped(void *key, void *value, void *data)
{
    const struct modules *modules = data;
    const struct module *module = key;

    return module->mapped->references == 1 && !g_hash_table_contains(modules->remote, module);
}

static gboolean holder_is_unmapped(void *key, void *module, void *modules)
{
    return is_unmapped(module, NULL, modules);
}

static gboolean sweep_content(void *key, void *value, void *data)
{
    struct modules *modules = data;
    struct module_content *content = value;
    uint64_t idle_ns = modules->now_ns - content->used_ns;

    if (idle_ns > (modules->row_bytes > ROWS_BUDGET_BYTES ? ROWS_CROWDED_IDLE_NS : ROWS_IDLE_NS))
        drop_rows(content);
    if (content->module_count ||
        (idle_ns <= ROWS_IDLE_NS && modules->unmapped_count <= MAX_UNMAPPED_CONTENTS))
        return FALSE;
    walk_maps_drop_rows(modules->maps, content->table);
    return TRUE;
}

void modules_sweep(struct modules *modules, uint64_t now_ns)
{
    modules->now_ns = now_ns;
    g_hash_table_foreach_remove(modules->holders, holder_is_unmapped, modules);
    g_hash_table_foreach_remove(modules->modules, is_unmapped, modules);
    g_hash_table_foreach_remove(modules->contents, sweep_content, modules);
}

void modules_report(const struct modules *modules, json_t *status)
{
    json_object_update_new(status, json_pack("{sisisIsI}", "mapped_files",
                                             (int)g_hash_table_size(modules->modules), "row_tables",
                                             (int)g_hash_table_size(modules->contents), "row_bytes",
                                             (json_int_t)modules->row_bytes, "unopened_files",
                                             (json_int_t)modules->unopened_count));
}
