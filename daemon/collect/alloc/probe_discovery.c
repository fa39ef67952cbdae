/* Asks for the same symbols in each of a process's files, then picks a source from the answers. */
#include "collect/alloc/probe_discovery.h"

#include <fcntl.h>

#include "base/cleanup.h"
#include "process/files.h"

enum {
    NONE = ALLOC_NO_ARGUMENT,
    MAX_FILES = 256,
    MAX_BARREN_FILES = 8192
};

/* jemalloc and tcmalloc define the same names as the C libraries, and the _Zn ones are C++'s `new`
 * and `new[]` with all their overloads. Those have no role under source=live, since an exception
 * cannot pass a probed return. */
static const struct allocator {
    const char *pattern;
    uint8_t size_argument;
    uint8_t count_argument;
    uint8_t live_role; /* enum alloc_role; ALLOC_ROLE_PLAIN for none */
} allocators[] = {
    {"free", NONE, NONE, ALLOC_ROLE_FREE},
    {"malloc", 0, NONE, ALLOC_ROLE_RETURNS_BLOCK},
    {"calloc", 1, 0, ALLOC_ROLE_RETURNS_BLOCK},
    {"realloc", 1, NONE, ALLOC_ROLE_RESIZES_BLOCK},
    {"reallocarray", 2, 1, ALLOC_ROLE_RESIZES_BLOCK},
    {"posix_memalign", 2, NONE, ALLOC_ROLE_STORES_BLOCK},
    {"aligned_alloc", 1, NONE, ALLOC_ROLE_RETURNS_BLOCK},
    {"memalign", 1, NONE, ALLOC_ROLE_RETURNS_BLOCK},
    {"valloc", 0, NONE, ALLOC_ROLE_RETURNS_BLOCK},
    {"pvalloc", 0, NONE, ALLOC_ROLE_RETURNS_BLOCK},
    {"mallocx", 0, NONE, ALLOC_ROLE_RETURNS_BLOCK},
    {"rallocx", 1, NONE, ALLOC_ROLE_RESIZES_BLOCK},
    {"dallocx", NONE, NONE, ALLOC_ROLE_FREE},
    {"sdallocx", NONE, NONE, ALLOC_ROLE_FREE},
    {"free_sized", NONE, NONE, ALLOC_ROLE_FREE},
    {"_Znwm", 0, NONE},
    {"_Znam", 0, NONE},
    {"_ZnwmRKSt9nothrow_t", 0, NONE},
    {"_ZnamRKSt9nothrow_t", 0, NONE},
    {"_ZnwmSt11align_val_t", 0, NONE},
    {"_ZnamSt11align_val_t", 0, NONE},
    {"_ZnwmSt11align_val_tRKSt9nothrow_t", 0, NONE},
    {"_ZnamSt11align_val_tRKSt9nothrow_t", 0, NONE},
};

const struct probe_site probe_site_block_sampled = {
    .usdt = "alloc",
    .cookie = {.role = ALLOC_ROLE_SAMPLED, .size_argument = 1, .weight_argument = 2},
};
const struct probe_site probe_site_block_freed = {.usdt = "free",
                                                  .cookie = {.role = ALLOC_ROLE_FREE}};

#define BLOCK_SAMPLED_SYMBOL USDT_SYMBOL_PREFIX BLOCKS_PROVIDER ":alloc"
#define BLOCK_FREED_SYMBOL USDT_SYMBOL_PREFIX BLOCKS_PROVIDER ":free"

struct searched {
    struct probe_discovery *discovery;
    struct mapping mapping;
    char *identity;
    int fd;
    struct symbol_file *file;
    GArray *symbols; /* of struct elf_symbol; NULL until the answer has come */
};

struct probe_discovery {
    struct symbolizer *symbolizer;
    pid_t pid;
    GArray *sources;
    GHashTable *barren;
    GPtrArray *files;
    GStringChunk *names;
    const struct runtime *runtime; /* or NULL */
    struct searched *library;      /* that runtime's, or NULL */
};

static void searched_free(void *data)
{
    struct searched *searched = data;

    symbolizer_cancel(searched->discovery->symbolizer, searched);
    symbol_file_unref(searched->file);
    mapped_file_unref(searched->mapping.file);
    g_clear_pointer(&searched->symbols, g_array_unref);
    g_free(searched->identity);
    close(searched->fd);
    g_free(searched);
}

static void on_symbols(struct symbol_file *file, const struct elf_symbol *symbols, size_t count,
                       void *data)
{
    struct searched *searched = data;
    struct probe_discovery *discovery = searched->discovery;

    searched->symbols = g_array_new(false, false, sizeof(*symbols));
    for (size_t i = 0; i < count; i++) {
        struct elf_symbol symbol = symbols[i];

        symbol.name = g_string_chunk_insert(discovery->names, symbol.name);
        g_array_append_val(searched->symbols, symbol);
    }
    if (count || !discovery->barren)
        return;
    if (g_hash_table_size(discovery->barren) >= MAX_BARREN_FILES)
        g_hash_table_remove_all(discovery->barren);
    g_hash_table_add(discovery->barren, g_strdup(searched->identity));
}

static char *usdt_symbol(const struct alloc_source *source)
{
    return g_strconcat(USDT_SYMBOL_PREFIX, source->provider, ":", source->name, NULL);
}

static GStrv list_patterns(const GArray *sources)
{
    g_autoptr(GStrvBuilder) patterns = g_strv_builder_new();

    for (guint i = 0; i < sources->len; i++) {
        const struct alloc_source *source = &g_array_index(sources, struct alloc_source, i);
        g_autofree char *probe = usdt_symbol(source);
        bool wants_malloc =
            source->kind == ALLOC_SOURCE_MALLOC || source->kind == ALLOC_SOURCE_LIVE;

        if (source->kind == ALLOC_SOURCE_RUNTIME) {
            g_strv_builder_addv(patterns, (const char **)source->runtime->symbols);
            for (const struct runtime_refill *refill = source->runtime->allocations->refills;
                 refill->pattern; refill++)
                g_strv_builder_add(patterns, refill->pattern);
        }
        if (source->kind == ALLOC_SOURCE_LIVE)
            g_strv_builder_add(patterns, GO_SYMBOLS);
        if (source->kind == ALLOC_SOURCE_BLOCKS)
            g_strv_builder_add_many(patterns, BLOCK_SAMPLED_SYMBOL, BLOCK_FREED_SYMBOL, NULL);
        else if (!wants_malloc)
            g_strv_builder_add(patterns, probe);
        for (size_t a = 0; wants_malloc && a < G_N_ELEMENTS(allocators); a++)
            g_strv_builder_add(patterns, allocators[a].pattern);
    }
    return g_strv_builder_end(patterns);
}

/* Returns NULL if the file is known already, or cannot be opened. */
static struct searched *search_file(struct probe_discovery *discovery, const struct image *image,
                                    const struct mapping *mapping, GStrv patterns)
{
    const char *path = mapping->file->path;
    g_autofree char *identity =
        g_strdup_printf("%" G_GUINT64_FORMAT "%s", mapping->file->inode, path);

    for (guint i = 0; i < discovery->files->len; i++) {
        if (g_str_equal(((struct searched *)discovery->files->pdata[i])->identity, identity))
            return NULL;
    }
    if (discovery->files->len >= MAX_FILES ||
        (discovery->barren && g_hash_table_contains(discovery->barren, identity)))
        return NULL;

    int fd = image_open_file(image, mapping);

    if (fd < 0)
        return NULL;

    struct searched *searched = g_new(struct searched, 1);

    *searched = (struct searched){discovery, *mapping, g_steal_pointer(&identity), fd};
    mapped_file_ref(mapping->file);
    searched->file = symbol_file_open(discovery->symbolizer, &(struct file_source){fd, -1, path});
    symbol_file_find(searched->file, (const char *const *)patterns, on_symbols, searched);
    g_ptr_array_add(discovery->files, searched);
    return searched;
}

static const struct mapping *find_mapping(const struct image *image, const char *ending)
{
    for (guint i = 0; i < image->mappings->len; i++) {
        const struct mapping *mapping = &g_array_index(image->mappings, struct mapping, i);

        if (mapping->file && g_str_has_suffix(mapping->file->path, ending))
            return mapping;
    }
    return NULL;
}

static const struct mapping *find_library(const struct probe_discovery_options *options,
                                          const struct runtime *runtime)
{
    return find_mapping(options->process->image,
                        options->library_path ?: runtime->allocations->library);
}

/* The runtime with a probe of its own that the process runs or is about to load; or NULL. */
static const struct runtime *find_runtime(const struct probe_discovery_options *options)
{
    const struct runtime *runtime;

    for (size_t i = 0; (runtime = alloc_source_runtime_at(i)); i++) {
        if (find_library(options, runtime) || options->library_path ||
            find_mapping(options->process->image, runtime->allocations->launcher))
            break;
    }
    return runtime;
}

struct probe_discovery *probe_discovery_start(const struct probe_discovery_options *options)
{
    const struct image *image = options->process->image;
    const struct runtime *runtime = find_runtime(options);
    const struct mapping *library = runtime ? find_library(options, runtime) : NULL;
    struct probe_discovery *discovery = g_new(struct probe_discovery, 1);
    bool wants_all_files = false;

    *discovery = (struct probe_discovery){
        .symbolizer = options->symbolizer,
        .pid = options->process->key.pid,
        .sources = g_array_new(false, false, sizeof(struct alloc_source)),
        .runtime = runtime,
        .barren = options->barren,
        .files = g_ptr_array_new_with_free_func(searched_free),
        .names = g_string_chunk_new(1024),
    };
    for (size_t i = 0; i < options->source_count; i++) {
        struct alloc_source source = options->sources[i];

        if (source.kind == ALLOC_SOURCE_AUTO)
            source = runtime ? alloc_source_of_runtime(runtime)
                             : (struct alloc_source){ALLOC_SOURCE_MALLOC};
        wants_all_files |= source.kind != ALLOC_SOURCE_RUNTIME;
        g_array_append_val(discovery->sources, source);
    }
    /* A runtime's process is searched for other symbols than the rest. So do not remember that a
     * file has none: it may have those that another process is searched for. */
    if (runtime)
        discovery->barren = NULL;

    g_auto(GStrv) patterns = list_patterns(discovery->sources);

    discovery->library = library ? search_file(discovery, image, library, patterns) : NULL;
    for (guint i = 0; wants_all_files && i < image->mappings->len; i++) {
        const struct mapping *mapping = &g_array_index(image->mappings, struct mapping, i);

        if (mapping->file && mapping->file->path[0] == '/')
            search_file(discovery, image, mapping, patterns);
    }
    return discovery;
}

void probe_discovery_free(struct probe_discovery *discovery)
{
    g_ptr_array_unref(discovery->files);
    g_array_unref(discovery->sources);
    g_string_chunk_free(discovery->names);
    g_free(discovery);
}

static bool find_bias(const struct searched *searched, uint64_t *bias)
{
    const struct mapping *mapping = &searched->mapping;

    return file_layout_bias(symbol_file_layout(searched->file), mapping->start,
                            mapping->end - mapping->start, mapping->start - mapping->file->base,
                            bias);
}

static const struct elf_symbol *find_symbol(const struct searched *searched, const char *name)
{
    for (guint i = 0; i < searched->symbols->len; i++) {
        const struct elf_symbol *symbol = &g_array_index(searched->symbols, struct elf_symbol, i);

        if (g_str_has_suffix(name, "*") ? !strncmp(symbol->name, name, strlen(name) - 1)
                                        : g_str_equal(symbol->name, name))
            return symbol;
    }
    return NULL;
}

/* An alias of a function that has a site already adds none. */
static void add_site(struct probe_plan *plan, const struct searched *searched,
                     struct probe_site site)
{
    bool has_return = site.cookie.role >= ALLOC_ROLE_RETURNS_BLOCK;

    for (size_t i = 0; site.range.start && i < plan->site_count; i++) {
        if (plan->sites[i].range.start == site.range.start)
            return;
    }
    if (plan->site_count + has_return >= ALLOC_MAX_PROBES)
        return;
    for (int i = 0; i <= has_return; i++, site.cookie.role = ALLOC_ROLE_RETURN) {
        site.fd = fcntl(searched->fd, F_DUPFD_CLOEXEC, 0);
        plan->sites[plan->site_count++] = site;
    }
}

static void add_function(struct probe_plan *plan, const struct searched *searched,
                         const char *pattern, union alloc_cookie cookie)
{
    const struct elf_symbol *symbol = find_symbol(searched, pattern);
    uint64_t start;

    if (!symbol || !find_bias(searched, &start))
        return;
    start += symbol->address;
    if (searched->mapping.start <= start && start < searched->mapping.end)
        add_site(plan, searched,
                 (struct probe_site){.file_offset = start - searched->mapping.file->base,
                                     .range = {start, start + symbol->size_bytes},
                                     .cookie = cookie});
}

static int plan_malloc(const struct probe_discovery *discovery, struct probe_plan *plan,
                       struct error *error)
{
    bool is_live = plan->source.kind == ALLOC_SOURCE_LIVE;

    for (guint i = 0; is_live && i < discovery->files->len; i++)
        if (find_symbol(discovery->files->pdata[i], GO_SYMBOLS))
            return error_set(error, -EINVAL, "it has Go code, where no return is ever probed");
    for (const struct allocator *allocator = allocators;
         allocator < allocators + G_N_ELEMENTS(allocators); allocator++) {
        union alloc_cookie cookie = {.size_argument = allocator->size_argument,
                                     .count_argument = allocator->count_argument,
                                     .role = is_live ? allocator->live_role : ALLOC_ROLE_PLAIN};

        if (allocator->live_role == (is_live ? ALLOC_ROLE_PLAIN : ALLOC_ROLE_FREE))
            continue;
        for (guint i = 0; i < discovery->files->len; i++)
            add_function(plan, discovery->files->pdata[i], allocator->pattern, cookie);
    }
    if (!plan->site_count)
        return error_set(error, -ENOENT,
                         "it has no malloc with a symbol; kind=faults needs none, and shows what "
                         "makes its memory grow");
    return 0;
}

static int plan_usdt(const struct probe_discovery *discovery, struct probe_plan *plan,
                     struct error *error)
{
    const struct alloc_source *source = &plan->source;
    g_autofree char *name = usdt_symbol(source);
    union alloc_cookie cookie = {
        .size_argument = source->size_argument,
        .type_argument = source->runtime ? source->runtime->allocations->type_argument : NONE,
    };

    for (guint i = 0; i < discovery->files->len; i++) {
        const struct elf_symbol *probe = find_symbol(discovery->files->pdata[i], name);

        if (probe && probe->size_bytes <= source->size_argument)
            return error_set(error, -EINVAL, "%s:%s has %d arguments, which count from 0",
                             source->provider, source->name, (int)probe->size_bytes);
        if (probe)
            add_site(plan, discovery->files->pdata[i], (struct probe_site){.cookie = cookie});
    }
    if (plan->site_count)
        return 0;
    if (source->runtime)
        return error_set(error, -ENOTSUP, "%s", source->runtime->allocations->without_probe);
    return error_set(error, -ENOENT,
                     "none of its files has the probe %s:%s; `readelf -n` lists a file's",
                     source->provider, source->name);
}

static int plan_blocks(const struct probe_discovery *discovery, struct probe_plan *plan,
                       struct error *error)
{
    for (guint i = 0; i < discovery->files->len; i++) {
        const struct searched *searched = discovery->files->pdata[i];
        const struct elf_symbol *sampled = find_symbol(searched, BLOCK_SAMPLED_SYMBOL);
        const struct elf_symbol *freed = find_symbol(searched, BLOCK_FREED_SYMBOL);

        if (sampled && sampled->size_bytes >= 3 && freed && freed->size_bytes >= 1) {
            add_site(plan, searched, probe_site_block_sampled);
            add_site(plan, searched, probe_site_block_freed);
        }
    }
    if (!plan->site_count)
        return error_set(error, -ENOENT,
                         "none of its files has the probes " BLOCKS_PROVIDER ":alloc and free; "
                         "preload libpilotlight-heap.so, or use source=live");
    return 0;
}

static int plan_refills(const struct probe_discovery *discovery, struct probe_plan *plan)
{
    for (const struct runtime_refill *refill = plan->source.runtime->allocations->refills;
         refill->pattern; refill++)
        add_function(plan, discovery->library, refill->pattern,
                     (union alloc_cookie){.role = ALLOC_ROLE_REFILL,
                                          .size_argument = refill->size_argument,
                                          .count_argument = NONE,
                                          .weight_argument = refill->weight_argument});
    plan->has_refills = plan->site_count > 0;
    return plan->has_refills ? 0 : -ENOTSUP;
}

/* A user who has switched the runtime's USDT on wants every allocation, so that comes first. */
static int plan_runtime(const struct probe_discovery *discovery, struct probe_plan *plan,
                        struct error *error)
{
    const struct searched *library = discovery->library;
    const struct runtime *runtime = plan->source.runtime;
    struct runtime_target target = {.pid = discovery->pid};

    if (!library || runtime != discovery->runtime || !find_bias(library, &target.bias))
        return error_set(error, -ENOENT, "%s", runtime->allocations->without_library);
    if (!plan->memory && process_memory_open(discovery->pid, &plan->memory) < 0)
        return error_set(error, -ESRCH, "it has exited");
    target.memory = plan->memory;
    target.symbols = (const struct elf_symbol *)library->symbols->data;
    target.symbol_count = library->symbols->len;

    plan->for_bpf.id = runtime->id;

    bool fires_probe = false;
    int result =
        runtime->allocations->open(&target, &plan->heap, &plan->for_bpf, &fires_probe, error);

    if (result < 0)
        return result;
    result = fires_probe ? plan_usdt(discovery, plan, error)
                         : error_set(error, -ENOTSUP, "%s", runtime->allocations->without_flag);
    return result == -ENOTSUP ? plan_refills(discovery, plan) : result;
}

int probe_discovery_finish(struct probe_discovery *discovery, struct probe_plan **out,
                           struct error *error)
{
    static int (*const planners[])(const struct probe_discovery *, struct probe_plan *,
                                   struct error *) = {
        [ALLOC_SOURCE_RUNTIME] = plan_runtime, [ALLOC_SOURCE_MALLOC] = plan_malloc,
        [ALLOC_SOURCE_USDT] = plan_usdt,       [ALLOC_SOURCE_LIVE] = plan_malloc,
        [ALLOC_SOURCE_BLOCKS] = plan_blocks,
    };
    int result = -ENOENT;

    for (guint i = 0; i < discovery->files->len; i++) {
        const struct searched *searched = discovery->files->pdata[i];

        if (!symbol_file_layout(searched->file) || !searched->symbols)
            return -EINPROGRESS;
    }
    for (guint i = 0; result < 0 && i < discovery->sources->len; i++) {
        struct probe_plan *plan = g_new0(struct probe_plan, 1);

        plan->source = g_array_index(discovery->sources, struct alloc_source, i);
        result = planners[plan->source.kind](discovery, plan, error);
        if (result < 0)
            probe_plan_free(plan);
        else
            *out = plan;
    }
    return result;
}

void probe_plan_free(struct probe_plan *plan)
{
    for (size_t i = 0; i < plan->site_count; i++)
        fd_close(&plan->sites[i].fd);
    g_free(plan->heap);
    g_clear_pointer(&plan->memory, process_memory_close);
    g_free(plan);
}
