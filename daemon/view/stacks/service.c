/* Decides which earlier processes are runs of the same service. */
#include "view/stacks/service.h"

#include "base/clock.h"
#include "profile/function_id.h"
#include "profile/own_code.h"
#include "profile/stable_name.h"
#include "store/read/runs.h"

/* Processes that start this close together and then run side by side are workers of one run. */
#define SIBLING_NS (10 * NS_PER_SECOND)
#define FINGERPRINT_NS (5 * NS_PER_MINUTE)

enum {
    MAX_FINGERPRINTS = 30,
    MAX_FINGERPRINT_STACKS = 2000
};

/* The own code that a process was seen to run. Each table has a count of stacks by name. */
struct fingerprint {
    struct store_reader *reader;
    GHashTable *stacks; /* a set */
    GHashTable *functions;
    GHashTable *files;   /* scripts and Java classes */
    GHashTable *entries; /* those of outermost own frames */
};

static void fingerprint_clear(struct fingerprint *print)
{
    g_clear_pointer(&print->stacks, g_hash_table_unref);
    g_clear_pointer(&print->functions, g_hash_table_unref);
    g_clear_pointer(&print->files, g_hash_table_unref);
    g_clear_pointer(&print->entries, g_hash_table_unref);
}

typedef struct fingerprint Fingerprint;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Fingerprint, fingerprint_clear)

struct store_span service_life(struct store_reader *reader, const struct stored_process *process)
{
    struct store_info info = {0};

    store_read_info(reader, &info, NULL);
    return (struct store_span){MAX(process->about.started_ns, info.oldest_ns),
                               MIN(process->about.exited_ns ?: INT64_MAX, info.newest_ns)};
}

static void count_name(GHashTable *counts, char *name)
{
    guint count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, name));

    g_hash_table_insert(counts, name, GUINT_TO_POINTER(count + 1));
}

static void add_stack(void *context, const struct stored_sample *sample)
{
    static const char *const everywhere[] = {"main", "main.main", "<module>", "(anonymous)", NULL};
    struct fingerprint *print = context;
    g_autoptr(GPtrArray) frames = g_ptr_array_new();
    bool has_entry = false;
    uint32_t number = 0;

    if (g_hash_table_size(print->stacks) >= MAX_FINGERPRINT_STACKS ||
        !g_hash_table_add(print->stacks, GSIZE_TO_POINTER(sample->stack)) ||
        store_stack_frames(print->reader, sample->stack, frames, NULL) < 0)
        return;
    for (guint i = 0; i < frames->len; i++) {
        const struct frame *frame = frames->pdata[i];
        if (frame->flags & FRAME_UNNAMED || !frame_is_own(frame))
            continue;
        if (!g_strv_contains(everywhere, frame->name))
            count_name(print->functions, stable_function_name(frame->name, &number));
        if (frame->kind == FRAME_NATIVE)
            continue;
        count_name(print->files, stable_path(path_name(frame->file)));
        if (!has_entry)
            count_name(print->entries, stable_path(path_name(frame->file)));
        has_entry = true;
    }
}

static int fingerprint_read(struct store_reader *reader, const struct stored_process *process,
                            struct fingerprint *print, struct error *error)
{
    struct store_span life = service_life(reader, process);
    g_autoptr(Selection) selection = selection_new(life.to_ns);

    *print = (struct fingerprint){reader, g_hash_table_new(NULL, NULL)};
    print->functions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    print->files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    print->entries = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (life.from_ns >= life.to_ns)
        return 0;
    selection->process = g_strdup_printf("%" G_GUINT64_FORMAT, process->id);
    selection->kind = KIND_WALL;
    selection->from_ns = MAX(life.from_ns, life.to_ns - FINGERPRINT_NS);
    selection->to_ns = life.to_ns;
    return store_read_samples(reader, &(struct store_query){selection}, add_stack, print, error);
}

/* The share of one table's counts whose names the other has; 1 if there are none. */
static double share_known(GHashTable *counts, GHashTable *other)
{
    GHashTableIter iterator;
    gpointer name = NULL;
    gpointer count = NULL;
    double known = 0;
    double all = 0;

    g_hash_table_iter_init(&iterator, counts);
    while (g_hash_table_iter_next(&iterator, &name, &count)) {
        all += GPOINTER_TO_UINT(count);
        known += g_hash_table_contains(other, name) ? GPOINTER_TO_UINT(count) : 0;
    }
    return all > 0 ? known / all : 1;
}

static bool is_same_code(const struct fingerprint *a, const struct fingerprint *b)
{
    return MIN(share_known(a->entries, b->files), share_known(b->entries, a->files)) >= 0.5 &&
           MAX(share_known(a->functions, b->functions), share_known(b->functions, a->functions)) >=
               0.5;
}

static bool equal_when_stable(const char *one, const char *other)
{
    g_autofree char *a = stable_path(one);
    g_autofree char *b = stable_path(other);

    return g_str_equal(a, b);
}

static bool is_main_process(const struct store_process *about)
{
    return about->parent_pid == 1 && g_str_has_suffix(about->unit, ".service") &&
           g_str_equal(about->parent_name, "systemd");
}

static bool is_worker(const struct store_process *about)
{
    return g_str_equal(about->name, about->parent_name);
}

enum kinship {
    UNRELATED,
    SAME_IF_CODE_IS,
    SAME_SERVICE
};

/* Whether they are in one container, or in containers that replace or replicate each other. */
static bool has_same_place(const struct store_process *own, const struct store_process *run)
{
    if (!*own->workload && !*own->container_name)
        return g_str_equal(own->container, run->container);
    return g_str_equal(own->pod_namespace, run->pod_namespace) &&
           g_str_equal(own->workload, run->workload) &&
           (g_str_equal(own->container_name, run->container_name) ||
            (*own->workload && !*own->pod));
}

static enum kinship kinship_of(const struct store_process *own, const struct store_process *run)
{
    bool ran_beside = !run->exited_ns || run->exited_ns > own->started_ns + SIBLING_NS;
    bool is_before_exec = run->pid == own->pid && run->exited_ns - run->started_ns < NS_PER_SECOND;
    bool is_replica =
        *own->workload && !g_str_equal(own->container, run->container) && has_same_place(own, run);

    if (*own->workload && *run->workload && !has_same_place(own, run))
        return UNRELATED;
    if (run->runs || run->pid == own->parent_pid || is_worker(own) != is_worker(run) ||
        is_before_exec ||
        (ran_beside && own->started_ns - run->started_ns < SIBLING_NS &&
         (run->parent_pid == own->parent_pid || is_replica) && g_str_equal(run->exe, own->exe)))
        return UNRELATED;
    if (is_main_process(own) && is_main_process(run) && g_str_equal(own->unit, run->unit))
        return SAME_SERVICE;
    if (g_str_has_suffix(own->unit, ".service") && g_str_has_suffix(run->unit, ".service") &&
        !equal_when_stable(own->unit, run->unit))
        return UNRELATED;
    if (!equal_when_stable(path_name(own->exe), path_name(run->exe)))
        return UNRELATED;
    /* Two images may have different programs at one path. */
    bool is_shared = *own->runtime || module_is_runtime(own->exe) || !has_same_place(own, run);
    return !is_shared && g_str_equal(own->exe, run->exe) ? SAME_SERVICE : SAME_IF_CODE_IS;
}

/* A run that was replaced counts from its end, so that in a rolling deploy it comes before a
 * replica that is already new. */
static int64_t recency_ns(const struct store_process *run, const struct store_process *own)
{
    return MIN(run->exited_ns ?: run->started_ns, own->started_ns + SIBLING_NS);
}

/* `app --version` is not the previous run of a server. */
static bool is_errand(const struct store_process *run, const struct store_process *own)
{
    int64_t length_ns = run->exited_ns - run->started_ns;

    return run->exited_ns && length_ns < NS_PER_SECOND &&
           (!own->exited_ns || own->exited_ns - own->started_ns > 4 * length_ns);
}

static int latest_first(gconstpointer left, gconstpointer right, gpointer own)
{
    const struct store_process *a = &(*(const struct stored_process *const *)left)->about;
    const struct store_process *b = &(*(const struct stored_process *const *)right)->about;

    return (recency_ns(a, own) < recency_ns(b, own)) - (recency_ns(a, own) > recency_ns(b, own));
}

static int64_t life_ns(const struct store_process *run, const struct store_process *own)
{
    return (run->exited_ns ?: own->started_ns) - run->started_ns;
}

/* A server that ended long ago is behind many jobs of its interpreter, but it outlived them. */
static bool is_among_longest(const GPtrArray *candidates, const struct store_process *run,
                             const struct store_process *own)
{
    unsigned as_long = 0;

    for (guint i = 0; i < candidates->len; i++) {
        const struct store_process *other = &((struct stored_process *)candidates->pdata[i])->about;
        as_long += life_ns(other, own) >= life_ns(run, own) && kinship_of(own, other) != UNRELATED;
    }
    return as_long <= MAX_FINGERPRINTS;
}

int service_earlier_runs(struct store_reader *reader, const struct stored_process *process,
                         guint limit, GPtrArray *runs, struct error *error)
{
    g_autoptr(GPtrArray) candidates = g_ptr_array_new();
    g_auto(Fingerprint) own = {0};
    unsigned fingerprints = 0;
    int result = store_read_earlier_runs(reader, process, candidates, error);

    g_ptr_array_sort_with_data(candidates, latest_first, (gpointer)&process->about);
    for (guint i = 0; result == 0 && i < candidates->len && runs->len < limit; i++) {
        const struct stored_process *run = candidates->pdata[i];
        struct store_span life = service_life(reader, run);
        enum kinship kinship = kinship_of(&process->about, &run->about);
        g_auto(Fingerprint) other = {0};
        if (kinship == UNRELATED || is_errand(&run->about, &process->about) ||
            life.from_ns >= life.to_ns)
            continue;
        if (kinship == SAME_IF_CODE_IS) {
            if (++fingerprints > MAX_FINGERPRINTS &&
                !is_among_longest(candidates, &run->about, &process->about))
                continue;
            result = own.reader ? 0 : fingerprint_read(reader, process, &own, error);
            result = result ?: fingerprint_read(reader, run, &other, error);
            if (result < 0 || !is_same_code(&own, &other))
                continue;
        }
        g_ptr_array_add(runs, (gpointer)run);
    }
    return result;
}
