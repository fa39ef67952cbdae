/* Takes each stack as far as it can go, and queues those that must wait for a file to be read. It
 * owns the processes' address spaces. */
#include "collect/stacks/resolver.h"

#include <string.h>

#include "base/clock.h"
#include "collect/stacks/repeats.h"
#include "collect/stacks/resolver_job.h"
#include "collect/stacks/runtime_caches.h"
#include "collect/stacks/unnamed_causes.h"
#include "collect/stacks/volumes.h"

#define MAX_WAIT_NS (20 * NS_PER_SECOND)
#define RETRY_SLICE_NS (5 * NS_PER_MS)
#define RETRY_FREE_WASTE_NS (20 * NS_PER_MS)
#define RETRY_REST_FACTOR 8
#define GATHER_NS (5 * NS_PER_SECOND)
#define EXPIRE_INTERVAL_NS NS_PER_SECOND
enum {
    MAX_WAITING_BYTES = 32 << 20,
    MAX_GATHERED_BYTES = 1 << 20,
    MAX_REPORTED_RUNTIMES = 256
};

enum resolver_stat {
    STAT_COMPLETE = STACK_COMPLETE,
    STAT_INCOMPLETE = STACK_INCOMPLETE,
    STAT_TRUNCATED = STACK_TRUNCATED,
    STAT_UNNAMED,
    STAT_COPIED,
    STAT_HURRIED,
    STAT_REPEATED,
    STAT_RECORD_BYTES,
    STAT_COUNT,
};

static const char *const stat_names[STAT_COUNT] = {
    [STAT_COMPLETE] = "complete",         [STAT_INCOMPLETE] = "incomplete",
    [STAT_TRUNCATED] = "truncated",       [STAT_UNNAMED] = "unnamed",
    [STAT_COPIED] = "finished_on_host",   [STAT_HURRIED] = "gave_up_waiting",
    [STAT_RECORD_BYTES] = "record_bytes", [STAT_REPEATED] = "repeated",
};

struct resolver {
    struct resolver_options options;
    struct address_space_context context;
    struct frame_pool *pool;
    struct repeats *repeats;
    uint64_t names_revision; /* the symbolizer's, when `repeats` was last known to be valid */
    GHashTable *spaces;      /* by process */
    GHashTable *missed;      /* address spaces whose ranges BPF must be told again */
    GQueue waiting;          /* jobs that own their records, in the order of their sequence */
    size_t waiting_bytes;
    sd_event_source *retrying;
    GList *next_retry; /* where the pass over `waiting` has got to */
    bool answered;     /* since that pass began */
    int64_t wasted_ns; /* by that pass, on jobs that still wait */
    int64_t rested_ns; /* when the next may begin */
    uint64_t sequence;
    uint64_t now_ns; /* of the last tick */
    uint64_t expired_ns;
    uint64_t stats[STAT_COUNT];
    struct unnamed_causes unnamed_causes;
    GPtrArray *frames;
    struct walk scratch;
};

static int64_t read_clock_ns(const struct resolver *resolver)
{
    return clock_get_ns(resolver->options.clock, CLOCK_MONOTONIC);
}

void resolver_ask_now(struct resolver *resolver)
{
    symbolizer_hurry(resolver->options.symbolizer);
}

bool resolver_preload(struct resolver *resolver, struct symbol_file *file)
{
    return modules_preload(resolver->context.modules, file, runtime_markers());
}

static bool update_runtimes(struct resolver *resolver, struct address_space *space)
{
    uint32_t revision = space->attachments.revision;
    bool settled = attachments_update(&space->attachments, resolver->context.modules, space->image,
                                      resolver->now_ns);

    if (space->attachments.revision != revision) {
        address_space_publish(space, resolver->now_ns);
        resolver->answered |= space->waiting_count > 0;
    }
    if (!settled)
        resolver_ask_now(resolver);
    return settled;
}

/* A walk stops where it finds a runtime, and starts again once that is attached. */
static bool finish_walk(struct resolver *resolver, struct resolver_job *job, bool force)
{
    const struct attachments *attachments = &job->space->attachments;

    for (;;) {
        uint32_t found_count = attachments->found_count;

        if (job_walk(job, &resolver->scratch, force))
            return true;
        if (attachments->found_count == found_count || !update_runtimes(resolver, job->space))
            return false;
    }
}

static void give_back(struct resolver *resolver, const struct resolver_job *job,
                      struct resolved_stack *stack)
{
    stack->label_words = job_words(job) + job->first_label_word;
    stack->label_word_count = job->label_word_count;
    resolver->stats[stack->quality]++;
    resolver->stats[STAT_UNNAMED] += unnamed_causes_add(&resolver->unnamed_causes, stack);
    resolver->options.on_stack(stack, resolver->options.data);
}

/* Returns false while the name is being looked up. */
static bool name_variable(struct resolver *resolver, const struct resolver_job *job,
                          const char **name)
{
    uint64_t address =
        resolver->options.variable_of ? resolver->options.variable_of(job->record) : 0;

    *name = NULL;
    return !address || address_space_name_variable(job->space, address, name);
}

/* Returns whether the stack has been given back. */
static bool advance(struct resolver *resolver, struct resolver_job *job, bool force)
{
    bool settled = update_runtimes(resolver, job->space);
    struct resolved_stack stack;

    if (job->raw.result == WALK_MISS) {
        if (!(settled || force) || !finish_walk(resolver, job, force))
            return false;
        resolver->stats[STAT_COPIED]++;
        if (!(job->raw.flags & RAW_STACK_BLOCKED))
            g_hash_table_add(resolver->missed, job->space);
    }
    const char *variable;
    bool has_variable = name_variable(resolver, job, &variable);

    if (!job_name(job, force, resolver->frames, &stack) || !(has_variable || force))
        return false;
    stack.variable = variable;
    stack.was_hurried =
        job->was_too_late || (force && (stack.has_unnamed || stack.quality == STACK_INCOMPLETE));
    if (job->repeat_key && !job->used_jit_map && !job->met_stale_mappings)
        repeats_add(resolver->repeats, job->repeat_key, &stack);
    give_back(resolver, job, &stack);
    return true;
}

/* Gives the stack back if its frames are remembered, and otherwise sets the job's key. */
static bool repeat(struct resolver *resolver, struct resolver_job *job)
{
    uint64_t revision = symbolizer_names_revision(resolver->options.symbolizer);
    struct resolved_stack stack = {job->space->process, job->time_ns, job->record};

    if (revision != resolver->names_revision)
        repeats_forget(resolver->repeats);
    resolver->names_revision = revision;
    if (!update_runtimes(resolver, job->space))
        return false;
    job->repeat_key = job_repeat_key(job);
    if (!job->repeat_key || !repeats_find(resolver->repeats, job->repeat_key, &stack) ||
        !name_variable(resolver, job, &stack.variable))
        return false;
    resolver->stats[STAT_REPEATED]++;
    give_back(resolver, job, &stack);
    return true;
}

/* Tries a waiting stack again, and takes it off the queue if it is now finished. */
static bool retry(struct resolver *resolver, GList *link, bool force)
{
    struct resolver_job *job = link->data;

    resolver->waiting_bytes -= job_bytes(job);
    if (!advance(resolver, job, force)) {
        resolver->waiting_bytes += job_bytes(job);
        return false;
    }
    if (resolver->next_retry == link)
        resolver->next_retry = link->next;
    job->space->waiting_count--;
    job_free(job);
    g_queue_delete_link(&resolver->waiting, link);
    return true;
}

static void hurry(struct resolver *resolver, GList *link)
{
    if (!retry(resolver, link, false))
        resolver->stats[STAT_HURRIED] += retry(resolver, link, true);
}

static void add_waiting(struct resolver *resolver, const struct resolver_job *borrowed)
{
    struct resolver_job *job = job_keep(borrowed);

    job->kept_ns = read_clock_ns(resolver);
    job->repeat_key = 0; /* what it was made from may change meanwhile */
    if (job->space->waiting_count++ == 0 && job->raw.result == WALK_MISS &&
        !(job->raw.flags & RAW_STACK_BLOCKED))
        address_space_open_files(job->space);
    address_space_hold_jit_map(job->space);
    resolver->waiting_bytes += job_bytes(job);
    g_queue_push_tail(&resolver->waiting, job);
    while (resolver->waiting_bytes > MAX_WAITING_BYTES)
        hurry(resolver, resolver->waiting.head);
}

static int schedule_retries(struct resolver *resolver)
{
    bool is_due = resolver->answered && read_clock_ns(resolver) >= resolver->rested_ns;

    return sd_event_source_set_enabled(resolver->retrying,
                                       resolver->next_retry || is_due ? SD_EVENT_ON : SD_EVENT_OFF);
}

/* Retries the waiting stacks, in slices so that the rings are drained in between. Every answer
 * starts a pass over the whole queue, which could take all of a CPU, so a pass that finished few
 * stacks is followed by a rest. */
static int retry_some(sd_event_source *source, void *data)
{
    struct resolver *resolver = data;
    int64_t now_ns = read_clock_ns(resolver);

    if (!resolver->next_retry) {
        resolver->next_retry = resolver->waiting.head;
        resolver->answered = false;
        resolver->wasted_ns = 0;
    }
    for (int64_t until_ns = now_ns + RETRY_SLICE_NS; resolver->next_retry && now_ns < until_ns;) {
        GList *link = resolver->next_retry;
        int64_t began_ns = now_ns;

        resolver->next_retry = link->next;

        bool is_done = retry(resolver, link, false);

        now_ns = read_clock_ns(resolver);
        resolver->wasted_ns += is_done ? 0 : now_ns - began_ns;
    }
    if (resolver->wasted_ns > RETRY_FREE_WASTE_NS)
        resolver->rested_ns = now_ns + MIN(RETRY_REST_FACTOR * resolver->wasted_ns, NS_PER_SECOND);
    return schedule_retries(resolver);
}

static void on_answer(void *data)
{
    struct resolver *resolver = data;

    resolver->answered = true;
    schedule_retries(resolver);
}

struct address_space *resolver_address_space(struct resolver *resolver, struct process *process)
{
    struct address_space *space = g_hash_table_lookup(resolver->spaces, process);

    process_table_read_mappings(resolver->options.processes, process);
    if (!space) {
        space = address_space_new(&resolver->context, process);
        g_hash_table_insert(resolver->spaces, process, space);
    }
    space->is_released = false;
    return space;
}

int resolver_submit(struct resolver *resolver, struct process *process, uint64_t time_ns,
                    const void *record, size_t header_bytes, size_t record_bytes)
{
    struct resolver_job job = {
        .space = resolver_address_space(resolver, process),
        .pool = resolver->pool,
        .sequence = ++resolver->sequence,
        .time_ns = time_ns,
        .record = record,
        .header_bytes = header_bytes,
        .record_bytes = record_bytes,
    };

    if (!job_check(&job))
        return -EINVAL;
    resolver->stats[STAT_RECORD_BYTES] += record_bytes;
    if (repeat(resolver, &job))
        return 0;
    job_read(&job);
    if (job.met_stale_mappings)
        g_hash_table_add(resolver->missed, job.space);
    if (advance(resolver, &job, false))
        job_clear(&job);
    else
        add_waiting(resolver, &job);
    return 0;
}

static gboolean publish_missed(void *space, void *value, void *data)
{
    address_space_publish(space, ((struct resolver *)data)->now_ns);
    return TRUE;
}

static gboolean is_forgotten(void *process, void *space, void *data)
{
    return !((struct process *)process)->image &&
           ((struct address_space *)space)->waiting_count == 0;
}

void resolver_tick(struct resolver *resolver)
{
    const struct resolver_job *oldest;

    resolver->now_ns = read_clock_ns(resolver);
    modules_take_remote_files(resolver->context.modules);
    schedule_retries(resolver);
    while ((oldest = g_queue_peek_head(&resolver->waiting)) &&
           oldest->kept_ns + MAX_WAIT_NS < resolver->now_ns)
        hurry(resolver, resolver->waiting.head);
    if (!oldest || oldest->time_ns + GATHER_NS < resolver->now_ns ||
        resolver->waiting_bytes > MAX_GATHERED_BYTES)
        resolver_ask_now(resolver);
    g_hash_table_foreach_remove(resolver->missed, publish_missed, resolver);
    if (resolver->now_ns < resolver->expired_ns + EXPIRE_INTERVAL_NS)
        return;
    resolver->expired_ns = resolver->now_ns;
    g_hash_table_foreach_remove(resolver->spaces, is_forgotten, NULL);
    runtime_caches_trim(resolver->spaces);
    modules_expire(resolver->context.modules, resolver->now_ns);
    if (frame_pool_trim(resolver->pool, oldest ? oldest->sequence : UINT64_MAX))
        repeats_forget(resolver->repeats);
}

bool resolver_release_volumes(struct resolver *resolver, uint64_t drained_ns)
{
    bool is_held = volumes_release_ended(resolver->spaces, resolver->context.modules, drained_ns) &&
                   modules_hold_volumes(resolver->context.modules);

    /* The ended processes' last stacks keep their files open until they have their names. */
    if (is_held && resolver->waiting.length)
        resolver_ask_now(resolver);
    return is_held;
}

void resolver_release_all_volumes(struct resolver *resolver)
{
    volumes_release_all(resolver->spaces, resolver->context.modules);
}

uint64_t resolver_oldest_pending_ns(const struct resolver *resolver)
{
    uint64_t oldest_ns = UINT64_MAX;

    for (const GList *link = resolver->waiting.head; link; link = link->next)
        oldest_ns = MIN(oldest_ns, ((const struct resolver_job *)link->data)->time_ns);
    return oldest_ns;
}

void resolver_visit_pending(const struct resolver *resolver,
                            void (*visit)(const void *record, void *data), void *data)
{
    for (const GList *link = resolver->waiting.head; link; link = link->next)
        visit(((const struct resolver_job *)link->data)->record, data);
}

void resolver_give_up(struct resolver *resolver, uint64_t before_ns)
{
    for (GList *link = resolver->waiting.head, *next; link; link = next) {
        next = link->next;
        if (((const struct resolver_job *)link->data)->time_ns < before_ns)
            hurry(resolver, link);
    }
}

const char *resolver_thread_name(struct resolver *resolver, struct process *process, uint32_t tid)
{
    struct address_space *space = g_hash_table_lookup(resolver->spaces, process);

    return space ? address_space_thread_name(space, (pid_t)tid) : NULL;
}

void resolver_find_lock(struct resolver *resolver, struct process *process, uint32_t tid,
                        struct runtime_wait wait, struct runtime_lock *lock)
{
    struct address_space *space = g_hash_table_lookup(resolver->spaces, process);

    if (space)
        address_space_find_lock(space, (pid_t)tid, wait, lock);
}

const char *resolver_runtime(struct resolver *resolver, struct process *process,
                             const char **problem)
{
    const struct address_space *space = g_hash_table_lookup(resolver->spaces, process);

    *problem = NULL;
    for (size_t id = 0; space && id < WALK_RUNTIME_COUNT; id++) {
        const struct attachment *attachment = space->attachments.by_id[id];

        if (!attachment || attachment->phase < ATTACHMENT_READY)
            continue;
        if (attachment->phase == ATTACHMENT_FAILED)
            *problem = attachment->error.message;
        return attachment->runtime->name;
    }
    return NULL;
}

const void *resolver_runtime_state(struct resolver *resolver, struct process *process,
                                   enum walk_runtime runtime)
{
    struct address_space *space = g_hash_table_lookup(resolver->spaces, process);
    const struct attachment *attachment =
        space ? attachments_get(&space->attachments, runtime) : NULL;

    return attachment ? attachment->state : NULL;
}

static void report_runtimes(void *process, void *data, void *list)
{
    const struct address_space *space = data;

    if (!space->image->ended_ns && json_array_size(list) < MAX_REPORTED_RUNTIMES)
        attachments_report(&space->attachments, space->image->pid, list);
}

json_t *resolver_status(const struct resolver *resolver)
{
    struct process_table_counts counts = process_table_count(resolver->options.processes);
    json_t *runtimes = json_array();

    g_hash_table_foreach(resolver->spaces, report_runtimes, runtimes);

    json_t *status =
        json_pack("{sssisisisIso}", "unwind", resolver->context.copy_only ? "copy" : "kernel",
                  "waiting", (int)resolver->waiting.length, "processes", (int)counts.processes,
                  "images", (int)counts.images, "process_event_overflows",
                  (json_int_t)counts.event_overflows, "runtimes", runtimes);

    for (size_t i = 0; i < STAT_COUNT; i++)
        json_object_set_new(status, stat_names[i], json_integer((json_int_t)resolver->stats[i]));
    json_object_set_new(status, "runtime_cache_bytes",
                        json_integer((json_int_t)runtime_caches_bytes(resolver->spaces)));
    json_object_set_new(status, "unnamed_because",
                        unnamed_causes_report(&resolver->unnamed_causes));
    modules_report(resolver->context.modules, status);
    walk_maps_report(resolver->context.maps, status);
    return status;
}

int resolver_new(const struct resolver_options *options, struct resolver **out, struct error *error)
{
    struct walk_maps *maps;
    int result = walk_maps_new(options->object, &maps, error);

    if (result < 0)
        return result;

    struct resolver *resolver = g_new0(struct resolver, 1);

    resolver->options = *options;
    resolver->context = (struct address_space_context){
        .symbolizer = options->symbolizer,
        .processes = process_table_source(options->processes),
        .modules = modules_new(process_table_source(options->processes), options->symbolizer, maps,
                               on_answer, resolver),
        .maps = maps,
        .disabled_runtimes = options->disabled_runtimes,
        .copy_only = options->copy_only,
    };
    resolver->pool = frame_pool_new();
    resolver->repeats = repeats_new();
    resolver->spaces = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)address_space_free);
    resolver->missed = g_hash_table_new(NULL, NULL);
    resolver->frames = g_ptr_array_new();
    resolver->now_ns = read_clock_ns(resolver);
    symbolizer_on_progress(options->symbolizer, on_answer, resolver);
    symbolizer_gather(options->symbolizer);
    symbolizer_own_programs(options->symbolizer, options->object);
    *out = resolver;
    result = sd_event_add_defer(options->event, &resolver->retrying, retry_some, resolver);
    if (result < 0)
        return error_set(error, result, "cannot add to the event loop: %s", g_strerror(-result));
    return 0;
}

void resolver_free(struct resolver *resolver)
{
    if (!resolver)
        return;
    symbolizer_on_progress(resolver->options.symbolizer, NULL, NULL);
    symbolizer_own_programs(resolver->options.symbolizer, NULL);
    sd_event_source_disable_unref(resolver->retrying);
    g_queue_clear_full(&resolver->waiting, (GDestroyNotify)job_free);
    g_hash_table_unref(resolver->missed);
    g_hash_table_unref(resolver->spaces);
    modules_free(resolver->context.modules);
    walk_maps_free(resolver->context.maps);
    repeats_free(resolver->repeats);
    frame_pool_free(resolver->pool);
    g_ptr_array_unref(resolver->frames);
    g_free(resolver);
}
