/* Finds what takes more or less time than in the baseline. Each side is a mean number of threads,
 * so ranges of different lengths compare. */
#include <math.h>

#include "view/common/own_frames.h"
#include "view/why/why.h"

/* A change is this many threads, this part of the working time, and this factor. */
#define MIN_THREADS 0.02
#define MIN_SHARE 0.05
#define MIN_FACTOR 1.5

static bool is_notable(const struct why *why, double threads, double base_threads)
{
    const struct program_table *now = &why->comparison->now.programs;
    const struct program_table *earlier = &why->comparison->earlier.programs;
    double working = MAX(now->working_ns / now->span_ns, earlier->working_ns / earlier->span_ns);

    return fabs(threads - base_threads) >= MAX(MIN_THREADS, MIN_SHARE * working) &&
           MAX(threads, base_threads) >= MIN_FACTOR * MIN(threads, base_threads);
}

static void add_change(struct why *why, struct time_change change)
{
    if (!is_notable(why, change.threads, change.base_threads))
        return;

    struct time_change *row =
        ranking_row(why->changes, (struct row_key){{ranking_rows(why->changes)->len}, change.name});

    change.ranked = (struct ranked){row->ranked.key, fabs(change.threads - change.base_threads)};
    change.name = row->ranked.key.text;
    *row = change;
}

static double on_cpu_ns(const struct program *program)
{
    return program->on_cpu_ns;
}

static double quota_ns(const struct program *program)
{
    return program->quota_ns;
}

static double mean_threads(const struct program_table *programs,
                           double (*time_ns)(const struct program *))
{
    const struct program *program;
    double sum_ns = 0;

    for (guint i = 0; (program = programs_at(programs, i)); i++)
        sum_ns += time_ns(program);
    return sum_ns / programs->span_ns;
}

static void add_counters(struct why *why)
{
    static const struct {
        const char *type;
        const char *name;
        double (*time_ns)(const struct program *);
        const char *view;
    } counters[] = {
        {"cpu", "all CPU time", on_cpu_ns, "diff"},
        {"queue", "run queue", program_queued_ns, "scheduler"},
        {"quota", "CPU quota", quota_ns, "scheduler"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(counters); i++)
        add_change(why,
                   (struct time_change){
                       .type = counters[i].type,
                       .name = counters[i].name,
                       .threads = mean_threads(&why->comparison->now.programs, counters[i].time_ns),
                       .base_threads =
                           mean_threads(&why->comparison->earlier.programs, counters[i].time_ns),
                       .link = {counters[i].view}});
}

static void add_functions(struct why *why)
{
    const struct service_comparison *comparison = why->comparison;

    for (guint i = 0; i < comparison->changes.rows->len; i++) {
        const struct function_change *change = changes_row(&comparison->changes, i);
        struct change_rates rates = comparison_rates(comparison, change->cost);
        g_autofree char *name =
            frame_place(profile_frame(comparison->diff->profile, change->function.frame));

        if (!change->with_load)
            add_change(why, (struct time_change){.type = "function",
                                                 .name = name,
                                                 .threads = rates.now,
                                                 .base_threads = rates.earlier,
                                                 .link = {"diff"}});
    }
}

struct wait_sides {
    struct program_wait both;
    double threads;
    double base_threads;
};

static void add_side(struct ranking *waits, const struct program_table *programs, bool is_earlier)
{
    const struct program *program;
    const struct program_wait *wait;

    for (guint i = 0; (program = programs_at(programs, i)); i++) {
        for (guint j = 0; (wait = program_wait_at(program, j)); j++) {
            struct wait_sides *sides =
                ranking_row(waits, (struct row_key){.text = program_wait_name(wait)});

            *(is_earlier ? &sides->base_threads : &sides->threads) +=
                wait->ranked.weight / programs->span_ns;
            sides->both.ranked.weight += wait->ranked.weight;
            sides->both.samples += wait->samples;
            sides->both.count += wait->count;
        }
    }
}

static void add_waits(struct why *why)
{
    g_autoptr(Ranking) waits = ranking_new(sizeof(struct wait_sides), NULL);

    add_side(waits, &why->comparison->now.programs, false);
    add_side(waits, &why->comparison->earlier.programs, true);
    for (guint i = 0; i < ranking_rows(waits)->len; i++) {
        struct wait_sides *sides = ranking_rows(waits)->pdata[i];
        g_autofree char *name = g_strconcat("waits for ", sides->both.ranked.key.text, NULL);

        if (program_wait_is_well_sampled(&sides->both,
                                         &why->comparison->now.objects->answer.quality))
            add_change(why, (struct time_change){.type = "wait",
                                                 .name = name,
                                                 .threads = sides->threads,
                                                 .base_threads = sides->base_threads,
                                                 .link = {"diff", NULL, "kind", "offcpu"}});
    }
}

void why_find_changes(struct why *why)
{
    if (!why->comparison)
        return;
    add_functions(why);
    add_waits(why);
    add_counters(why);
    ranking_sorted(why->changes);
}

char *time_change_text(const struct time_change *change)
{
    return g_strdup_printf("%s: %.2f threads on average, %s from %.2f", change->name,
                           change->threads, change->threads > change->base_threads ? "up" : "down",
                           change->base_threads);
}
