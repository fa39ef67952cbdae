/* Starts and ends probe sessions. A process is probed for as long as it runs if its runtime has
 * probes of its own, if it samples its own blocks, or if it has one of the standing sources. Any
 * other is probed on request. A process has at most one session for its runtime, and one other. */
#include "collect/alloc/allocs.h"

#include "base/clock.h"
#include "collect/alloc/preload_probes.h"
#include "collect/alloc/reservoir.h"
#include "process/image.h"
#include "runtime/runtimes.h"

#define PROBE_DISCOVERY_PAUSE_NS NS_PER_SECOND
/* A window's stacks stand for the rest that follows it, and those of a runtime's start-up would be
 * wrong for it. */
#define START_UP_NS (2 * NS_PER_SECOND)

enum {
    PRELOAD_SLOT = ALLOC_MAX_TARGETS - 1,
    UNASKED_SLOTS = PRELOAD_SLOT - 8 /* the rest are kept for requests */
};

/* A process that may need a probe session although nobody has asked for one. */
struct candidate {
    const struct runtime *reporting; /* its runtime, if that fires a probe of its own */
    bool is_settled;                 /* its runtime has been given a session */
    uint32_t searched_revision;      /* of its mappings */
    uint64_t next_discovery_ns;
};

struct allocs {
    struct probe_session_context context;
    struct process_table *processes;
    struct symbolizer *symbolizer;
    bool is_disabled;
    uint64_t min_age_ns; /* of a process whose runtime is probed unasked */
    GArray *standing;    /* of struct alloc_source */
    GHashTable *barren_files;
    GHashTable *files_without_blocks;
    struct preload_probes preload;
    GHashTable *candidates; /* by process */
    struct probe_session *sessions[ALLOC_MAX_TARGETS];
};

int allocs_new(const struct allocs_options *options, struct allocs **out, struct error *error)
{
    g_autoptr(GArray) standing = g_array_new(false, false, sizeof(struct alloc_source));
    const struct collector_options *collector = options->collector;

    for (char *const *text = collector->alloc_sources; text && *text; text++) {
        struct alloc_source source;
        int result = alloc_source_parse(*text, &source, error);

        if (result < 0)
            return result;
        if (source.kind == ALLOC_SOURCE_LIVE)
            return error_set(error, -EINVAL,
                             "the source live is for a set time: ask for it with POST alloc, or "
                             "with `record --kind inuse`");
        g_array_append_val(standing, source);
    }
    *out = g_new(struct allocs, 1);
    **out = (struct allocs){
        .context = {options->writer,
                    options->timebase,
                    options->resolver,
                    options->registry,
                    {options->bpf, collector->alloc_budget_percent},
                    collector->alloc_every,
                    collector->eager || collector->alloc_budget_percent >= 100},
        .processes = options->processes,
        .symbolizer = options->symbolizer,
        .is_disabled = collector->disabled & PART_ALLOC,
        .min_age_ns = collector->eager || collector->alloc_budget_percent >= 100 ? 0 : START_UP_NS,
        .standing = g_steal_pointer(&standing),
        .barren_files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .files_without_blocks = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .candidates = g_hash_table_new_full(NULL, NULL, (GDestroyNotify)process_unref, g_free),
    };
    return 0;
}

void allocs_observe(struct allocs *allocs, struct alloc_observer observer)
{
    allocs->context.observer = observer;
}

int allocs_probe_preload(struct allocs *allocs, const char *path, struct error *error)
{
    return preload_probes_attach(&allocs->preload, &allocs->context.probers, PRELOAD_SLOT, path,
                                 error);
}

void allocs_stop(struct allocs *allocs)
{
    for (size_t slot = 0; slot < ALLOC_MAX_TARGETS; slot++) {
        if (allocs->sessions[slot])
            probe_session_stop(allocs->sessions[slot]);
    }
    for (size_t slot = 0; slot < ALLOC_MAX_TARGETS; slot++)
        g_clear_pointer(&allocs->sessions[slot], probe_session_free);
    g_hash_table_remove_all(allocs->candidates);
}

void allocs_free(struct allocs *allocs)
{
    allocs_stop(allocs);
    preload_probes_detach(&allocs->preload);
    g_array_unref(allocs->standing);
    g_hash_table_unref(allocs->files_without_blocks);
    g_hash_table_unref(allocs->barren_files);
    g_hash_table_unref(allocs->candidates);
    g_free(allocs);
}

static bool would_clash(enum alloc_source_kind one, enum alloc_source_kind other)
{
    return one == ALLOC_SOURCE_AUTO || other == ALLOC_SOURCE_AUTO ||
           (one == ALLOC_SOURCE_RUNTIME) == (other == ALLOC_SOURCE_RUNTIME);
}

/* The slot of the process's session that rules out a new one of that kind; or NULL. */
static struct probe_session **find_session(struct allocs *allocs, const struct process *process,
                                           enum alloc_source_kind kind)
{
    for (size_t slot = 0; slot < ALLOC_MAX_TARGETS; slot++) {
        const struct probe_session *session = allocs->sessions[slot];

        if (session && probe_session_process(session) == process &&
            would_clash(probe_session_kind(session), kind))
            return &allocs->sessions[slot];
    }
    return NULL;
}

/* Returns NULL if none of the first `slots` is free. */
static struct probe_session *start_session(struct allocs *allocs,
                                           struct probe_discovery_options options, unsigned slots)
{
    for (unsigned slot = 0; slot < slots; slot++) {
        if (allocs->sessions[slot])
            continue;
        options.symbolizer = allocs->symbolizer;
        process_table_read_mappings(allocs->processes, options.process);
        allocs->sessions[slot] =
            probe_session_new(&allocs->context, options.process, probe_discovery_start(&options),
                              options.sources->kind, slot);
        return allocs->sessions[slot];
    }
    return NULL;
}

static bool probe_always(struct allocs *allocs, struct probe_discovery_options options)
{
    struct probe_session *session = find_session(allocs, options.process, options.sources->kind)
                                        ? NULL
                                        : start_session(allocs, options, UNASKED_SLOTS);

    return session && !probe_session_extend(session, options.sources, UINT64_MAX, NULL, NULL, NULL);
}

bool allocs_seek_blocks(struct allocs *allocs, struct process *process)
{
    struct alloc_source source = {ALLOC_SOURCE_BLOCKS, .provider = BLOCKS_PROVIDER};

    return allocs->is_disabled || allocs->preload.alloc ||
           probe_always(allocs,
                        (struct probe_discovery_options){.process = process,
                                                         .sources = &source,
                                                         .source_count = 1,
                                                         .barren = allocs->files_without_blocks});
}

const struct runtime *allocs_runtime_of(const struct allocs *allocs, struct process *process,
                                        const void **state)
{
    const struct runtime *runtime;

    for (size_t i = 0; (runtime = alloc_source_runtime_at(i)); i++) {
        *state = resolver_runtime_state(allocs->context.resolver, process, runtime->id);
        if (*state)
            break;
    }
    return runtime;
}

void allocs_notice(struct allocs *allocs, struct process *process)
{
    if (allocs->is_disabled || process->exited_ns)
        return;

    const void *state;
    const struct runtime *runtime = allocs_runtime_of(allocs, process, &state);

    if (!runtime && !allocs->standing->len)
        return;

    struct candidate *candidate = g_hash_table_lookup(allocs->candidates, process);

    if (!candidate) {
        candidate = g_new0(struct candidate, 1);
        g_hash_table_insert(allocs->candidates, process_ref(process), candidate);
    }
    candidate->reporting = runtime;
}

static gboolean consider(void *key, void *value, void *data)
{
    struct process *process = key;
    struct candidate *candidate = value;
    struct allocs *allocs = data;
    uint64_t now_ns = timebase_now(allocs->context.timebase);

    if (process->exited_ns)
        return true;
    if (candidate->reporting && !candidate->is_settled) {
        struct alloc_source source = alloc_source_of_runtime(candidate->reporting);

        candidate->is_settled =
            now_ns >= process->started_ns + allocs->min_age_ns &&
            probe_always(allocs, (struct probe_discovery_options){
                                     .process = process, .sources = &source, .source_count = 1});
    } else if (allocs->standing->len && now_ns >= candidate->next_discovery_ns &&
               candidate->searched_revision != process->image->revision &&
               probe_always(allocs, (struct probe_discovery_options){
                                        .process = process,
                                        .sources = (struct alloc_source *)allocs->standing->data,
                                        .source_count = allocs->standing->len,
                                        .barren = allocs->barren_files})) {
        candidate->searched_revision = process->image->revision;
        candidate->next_discovery_ns = now_ns + PROBE_DISCOVERY_PAUSE_NS;
    }
    return false;
}

void allocs_advance(struct allocs *allocs, uint64_t now_ns)
{
    g_hash_table_foreach_remove(allocs->candidates, consider, allocs);
    for (size_t slot = 0; slot < ALLOC_MAX_TARGETS; slot++) {
        if (allocs->sessions[slot] && !probe_session_advance(allocs->sessions[slot], now_ns))
            g_clear_pointer(&allocs->sessions[slot], probe_session_free);
    }
}

bool allocs_are_probing(const struct allocs *allocs)
{
    for (size_t slot = 0; slot < ALLOC_MAX_TARGETS; slot++) {
        if (allocs->sessions[slot] && probe_session_is_busy(allocs->sessions[slot]))
            return true;
    }
    return false;
}

int allocs_arm(struct allocs *allocs, struct process *process, const struct alloc_request *request,
               collector_armed_fn *done, void *data, struct error *error)
{
    struct alloc_source source;
    int result = alloc_source_parse(request->source, &source, error);

    if (result < 0)
        return result;
    if (allocs->is_disabled)
        return error_set(error, -ENOTSUP, "allocation probes are off: take alloc out of --disable");

    struct probe_session **present = find_session(allocs, process, source.kind);
    /* Blocks that the process samples itself are better than any probes on malloc. */
    const struct alloc_source sources[] = {{ALLOC_SOURCE_BLOCKS, .provider = BLOCKS_PROVIDER},
                                           source};
    bool prefers_blocks = source.kind == ALLOC_SOURCE_LIVE;

    if (present && probe_session_is_speculative(*present))
        g_clear_pointer(present, probe_session_free);

    struct probe_session *session = (present ? *present : NULL)
                                        ?: start_session(allocs,
                                                         (struct probe_discovery_options){
                                                             .process = process,
                                                             .sources = sources + !prefers_blocks,
                                                             .source_count = 1 + prefers_blocks,
                                                             .library_path = request->library_path},
                                                         PRELOAD_SLOT);

    if (!session)
        return error_set(error, -EBUSY, "%d processes are being probed already, which is the most",
                         PRELOAD_SLOT);
    result = probe_session_extend(session, &source, request->duration_ns, done, data, error);
    return result < 0 ? error_set(error, result, "process %d: %s", request->pid, error->message)
                      : 0;
}

/* The runtime's own frames between the program and the probe are the same in every sample, so the
 * allocated type takes their place. */
static size_t depth_of_kind(struct store_stack stack, enum frame_kind kind)
{
    size_t depth = stack.depth;

    while (depth && stack.frames[depth - 1]->kind != kind)
        depth--;
    return depth ?: stack.depth;
}

static size_t depth_outside_preload(struct store_stack stack)
{
    size_t depth = stack.depth;

    while (depth && g_str_has_suffix(stack.frames[depth - 1]->module, "/" PRELOAD_NAME))
        depth--;
    return depth ?: stack.depth;
}

void allocs_store(struct allocs *allocs, const struct resolved_stack *resolved,
                  struct store_sample sample)
{
    const struct alloc_record *record = resolved->header;
    const struct memory_detail *detail = &record->sample.memory;
    struct probe_session *session = allocs->sessions[record->target % ALLOC_MAX_TARGETS];
    const struct alloc_observer *observer = &allocs->context.observer;
    const struct runtime *runtime = detail->type_bytes ? runtime_by_id(record->runtime) : NULL;
    g_autofree const struct frame **frames = NULL;
    g_autofree char *type_name = NULL;
    struct frame type;

    if (runtime && runtime->allocations) {
        size_t depth = depth_of_kind(sample.stack, runtime->allocations->frame_kind);

        type_name = runtime->allocations->type_name(record->type,
                                                    MIN(detail->type_bytes, sizeof(record->type)));
        type = (struct frame){.name = type_name, .kind = FRAME_TYPE, .category = CATEGORY_APP};
        frame_finish(&type);
        frames = g_new(const struct frame *, depth + 1);
        for (size_t i = 0; i < depth; i++)
            frames[i] = sample.stack.frames[i];
        frames[depth] = &type;
        sample.stack = (struct store_stack){frames, depth + 1};
    }
    if (record->role == ALLOC_ROLE_SAMPLED)
        sample.stack.depth = depth_outside_preload(sample.stack);
    sample.kind = KIND_ALLOC;
    sample.amount = detail->weight_bytes;
    sample.count = reservoir_round((double)detail->weight_bytes / detail->size_bytes);
    store_writer_sample(allocs->context.writer, &sample);
    if (session && probe_session_process(session) == resolved->process)
        probe_session_note_sample(session, &sample, detail->window);
    if (observer->on_sample)
        observer->on_sample(observer->data, resolved->process, &sample, record);
}

json_t *allocs_describe(const struct allocs *allocs)
{
    json_t *list = json_array();

    for (size_t slot = 0; slot < ALLOC_MAX_TARGETS; slot++) {
        if (allocs->sessions[slot])
            json_array_append_new(list, probe_session_describe(allocs->sessions[slot]));
    }
    return list;
}
