/* Traces short processes up to the parent that is no part of the storm. */
#include "view/findings/storms.h"

#include "format/figures.h"
#include "view/findings/rules.h"
#include "view/findings/subject.h"

#define MIN_RUNS_PER_SECOND 5.0
#define MIN_CORES 0.1
#define NOTABLE_RUNS_PER_SECOND 20.0 /* even if they cost less than that */

enum {
    MIN_RUNS = 50,
    MIN_REPEATS = 10, /* a parent that ran less often is the cause, and not a part */
    MAX_GENERATIONS = 8,
};

/* The short runs of one name, under parents of one name. */
struct sibling_runs {
    struct ranked ranked; /* weighs their number */
    const struct stored_process *process;
};

struct storm {
    struct ranked ranked;             /* weighs the CPU time */
    const struct sibling_runs *child; /* of the parent's own children, those that cost most */
    double child_ns;
    double runs;
    const struct stored_process *parent; /* one of them; NULL if none is in scope */
    uint32_t parent_pid;                 /* 0 if there are several */
    struct store_span span;
};

struct storms {
    struct ranking *groups;
    struct ranking *costs;  /* struct ranked: by group, the CPU time with that of descendants */
    struct ranking *rows;   /* struct storm, by parent */
    GHashTable *by_pid;     /* the latest process that had each */
    GHashTable *shared;     /* by name, a process that stands for many runs */
    GHashTable *by_process; /* its storm */
};

static struct row_key group_key(const struct stored_process *process)
{
    return (struct row_key){
        {g_str_hash(process->about.parent_name), g_str_hash(process->about.cgroup)},
        process->about.name};
}

/* A server's workers start their children alike. */
static struct row_key storm_key(const char *cgroup, const char *parent_name)
{
    return (struct row_key){{g_str_hash(cgroup)}, parent_name};
}

static void index_process(struct storms *storms, const struct process_row *row)
{
    const struct store_process *about = &row->latest->about;
    const struct stored_process *other =
        g_hash_table_lookup(storms->by_pid, GUINT_TO_POINTER(about->pid));

    if (about->runs)
        g_hash_table_insert(storms->shared, (void *)about->name, (void *)row->latest);
    else if (!other || other->about.started_ns < about->started_ns)
        g_hash_table_insert(storms->by_pid, GUINT_TO_POINTER(about->pid), (void *)row->latest);
    if (!store_process_is_short(about))
        return;

    struct sibling_runs *group = ranking_row(storms->groups, group_key(row->latest));

    group->process = group->process ?: row->latest;
    group->ranked.weight += (double)row->count;
}

static const struct stored_process *repeated_parent(const struct storms *storms,
                                                    const struct stored_process *child)
{
    const struct stored_process *parent =
        g_hash_table_lookup(storms->by_pid, GUINT_TO_POINTER(child->about.parent_pid))
            ?: g_hash_table_lookup(storms->shared, child->about.parent_name);
    const struct sibling_runs *group =
        parent ? ranking_find(storms->groups, group_key(parent)) : NULL;

    return group && group->ranked.weight >= MIN_REPEATS && store_process_is_short(&parent->about)
               ? parent
               : NULL;
}

/* The moment between a fork and its exec is no run. */
static bool was_replaced(const struct storms *storms, const struct stored_process *process)
{
    const struct stored_process *latest =
        g_hash_table_lookup(storms->by_pid, GUINT_TO_POINTER(process->about.pid));

    return latest && latest != process &&
           ABS(latest->about.started_ns - process->about.exited_ns) <= NS_PER_MS;
}

static void add_run(struct storms *storms, const struct process_row *row)
{
    const struct store_process *about = &row->latest->about;
    const struct stored_process *top = row->latest;

    for (int i = 0; i < MAX_GENERATIONS; i++)
        top = repeated_parent(storms, top) ?: top;

    struct storm *storm =
        ranking_row(storms->rows, storm_key(top->about.cgroup, top->about.parent_name));
    struct sibling_runs *group = ranking_find(storms->groups, group_key(top));
    struct ranked *cost = ranking_row(storms->costs, (struct row_key){{(uintptr_t)group}});

    cost->weight += row->ranked.weight;
    if (group->ranked.weight >= MIN_REPEATS && cost->weight >= storm->child_ns) {
        storm->child = group;
        storm->child_ns = cost->weight;
    }
    storm->parent =
        storm->parent
            ?: g_hash_table_lookup(storms->by_pid, GUINT_TO_POINTER(top->about.parent_pid));
    storm->parent_pid = !storm->span.to_ns || storm->parent_pid == top->about.parent_pid
                            ? top->about.parent_pid
                            : 0;
    storm->span.from_ns =
        storm->span.to_ns ? MIN(storm->span.from_ns, about->started_ns) : about->started_ns;
    storm->span.to_ns = MAX(storm->span.to_ns, about->exited_ns);
    storm->runs += was_replaced(storms, row->latest) ? 0 : (double)row->count;
    storm->ranked.weight += row->ranked.weight;
    g_hash_table_insert(storms->by_process, (void *)row->latest, storm);
}

struct storms *storms_new(const struct processes *processes)
{
    const GPtrArray *rows = ranking_sorted(processes->rows);
    struct storms *storms = g_new(struct storms, 1);

    *storms = (struct storms){
        ranking_new(sizeof(struct sibling_runs), NULL), ranking_new(sizeof(struct ranked), NULL),
        ranking_new(sizeof(struct storm), NULL),        g_hash_table_new(NULL, NULL),
        g_hash_table_new(g_str_hash, g_str_equal),      g_hash_table_new(NULL, NULL)};
    for (guint i = 0; i < rows->len; i++)
        index_process(storms, rows->pdata[i]);
    for (guint i = 0; i < rows->len; i++)
        if (store_process_is_short(&((const struct process_row *)rows->pdata[i])->latest->about))
            add_run(storms, rows->pdata[i]);
    return storms;
}

void storms_free(struct storms *storms)
{
    ranking_free(storms->groups);
    ranking_free(storms->costs);
    ranking_free(storms->rows);
    g_hash_table_unref(storms->by_pid);
    g_hash_table_unref(storms->shared);
    g_hash_table_unref(storms->by_process);
    g_free(storms);
}

/* Its rate is over its own time, however long the range is. */
static double length_ns(const struct storm *storm)
{
    return (double)MAX(storm->span.to_ns - storm->span.from_ns, NS_PER_SECOND);
}

static bool is_storm(const struct storm *storm)
{
    return storm && storm->child && storm->runs >= MIN_RUNS &&
           storm->runs >= MIN_RUNS_PER_SECOND * length_ns(storm) / NS_PER_SECOND &&
           (storm->ranked.weight >= MIN_CORES * length_ns(storm) ||
            storm->runs >= NOTABLE_RUNS_PER_SECOND * length_ns(storm) / NS_PER_SECOND);
}

const struct storm *storms_find(const struct storms *storms, const struct stored_process *process)
{
    const struct storm *storm = g_hash_table_lookup(storms->by_process, process);

    return is_storm(storm) ? storm : NULL;
}

struct finding *storms_report(const struct inquiry *inquiry, const struct storm *storm)
{
    const struct stored_process *child = storm->child->process;
    double runs = MIN(storm->child->ranked.weight, storm->runs);
    double cores = storm->ranked.weight / length_ns(storm);
    g_autofree char *length = figure_nanoseconds(length_ns(storm));
    g_autofree char *cpu = figure_nanoseconds(storm->ranked.weight);
    g_autofree char *others =
        storm->runs > runs
            ? g_strdup_printf("With %.0f other short processes under it, they", storm->runs - runs)
            : g_strdup("They");
    g_autofree char *parent =
        subject_process_text(storm->parent               ? subject_name(storm->parent)
                             : *child->about.parent_name ? child->about.parent_name
                                                         : "A process",
                             storm->parent_pid);
    struct finding *finding = inquiry_report(
        inquiry, cores,
        (struct finding_link){"processes", "processes --merge-short", .is_of_host = true},
        "%s started %s %.0f times in %s, %.3g a second. %s took %s of CPU time, %.2f cores.",
        parent, subject_name(child), runs, length, runs * NS_PER_SECOND / length_ns(storm), others,
        cpu, cores);

    finding->type = "storm";
    finding->severity = cores >= MIN_CORES ? FINDING_DELAY : FINDING_REMARK;
    finding->process = child;
    finding->parent = storm->parent;
    finding->stake_ns = storm->ranked.weight;
    return finding;
}

/* A storm concerns the selection if that has its parent or any of its runs. */
void find_storms(const struct inquiry *inquiry)
{
    g_autoptr(Storms) storms = storms_new(findings_everyone(inquiry->evidence));
    g_autoptr(GHashTable) selected = g_hash_table_new(NULL, NULL);
    const struct process_row *row;
    const struct storm *storm;
    unsigned count = 0;

    for (guint i = 0; (row = inquiry_row(inquiry->evidence->processes->rows, i)); i++) {
        const struct store_process *about = &row->latest->about;

        g_hash_table_add(selected, g_hash_table_lookup(storms->by_process, row->latest));
        storm = ranking_find(storms->rows, storm_key(about->cgroup, about->name));
        if (storm && (!storm->parent_pid || storm->parent_pid == about->pid))
            g_hash_table_add(selected, (void *)storm);
    }
    for (guint i = 0; count < MAX_OF_A_TYPE && (storm = inquiry_row(storms->rows, i)); i++) {
        if (!is_storm(storm) || !g_hash_table_contains(selected, storm))
            continue;
        storms_report(inquiry, storm);
        count++;
    }
}
