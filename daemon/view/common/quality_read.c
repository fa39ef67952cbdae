/* Fills the quality of an answer from the store's coverage and from the stacks that were read. */
#include "view/common/quality.h"

#include "profile/unnamed.h"

#include "base/clock.h"

static void note_accuracy(void *context, const struct stored_sample *sample)
{
    static const char *const notes[] = {
        [STORE_EXACT] = "",
        [STORE_ESTIMATE] = "Totals are estimates: the probes were attached for part of the time.",
        [STORE_LOWER_BOUND] = "Totals are lower bounds: the probes slowed the program down.",
    };
    struct quality *quality = context;

    quality_note(quality, notes[sample->accuracy]);
    quality_note(quality, inuse_sources[sample->source].note);
    if (sample->source)
        quality->inuse_sources |= 1U << sample->source;
}

static void note_process(void *context, const struct stored_activity *activity)
{
    quality_note(context, activity->thread.process->about.note);
}

/* An allocation profile that is empty or scaled must say why. */
static int note_allocation(struct quality *quality, struct store_reader *reader,
                           const struct store_query *query, struct error *error)
{
    if (query->selection->kind == KIND_ALLOC && store_is_fleet(reader)) {
        quality_note(quality, "Allocations count only while they are probed, so rates over a "
                              "fleet's time are lower bounds.");
    } else if (query->selection->kind == KIND_ALLOC) {
        int result = quality_read_probes(quality, reader, query->selection, error);
        if (result < 0)
            return result;
    }
    return store_read_totals(reader, query, 1U << query->selection->kind, note_accuracy, quality,
                             error)
               ?: store_read_activity(reader, query, STORE_COUNTERS, note_process, quality, error);
}

static void note_runtime(void *context, const struct stored_activity *activity)
{
    if (g_str_equal(activity->thread.process->about.runtime, "jvm"))
        quality_note(context, "A JVM's parked virtual threads are not read: their frames are "
                              "compiled code's slots in heap objects, which the garbage collector "
                              "moves at any time. `jcmd PID Thread.dump_to_file FILE` lists them.");
}

static void note_any(void *has_any, const struct stored_sample *sample)
{
    *(bool *)has_any = true;
}

/* A profile of tasks must say whose it lacks. */
static int note_tasks(struct quality *quality, struct store_reader *reader,
                      const struct store_query *query, struct error *error)
{
    bool has_any = false;
    int result = store_read_totals(reader, query, 1U << KIND_TASKS, note_any, &has_any, error);

    if (has_any && ranking_find(quality->losses, (struct row_key){.text = "stale_tasks"}))
        quality_note(quality, "A process on this host has so many tasks that they were read more "
                              "than 10 s apart. In between, its last reading stands for them.");
    if (!has_any)
        quality_note(quality, "No parked tasks were read. That takes goroutines of Go 1.18 or "
                              "later, or asyncio tasks of Python 3.11 or later.");
    return result
               ?: store_read_activity(reader, query, STORE_COUNTERS, note_runtime, quality, error);
}

static void copy_spans(struct quality *quality, const struct store_reader *reader,
                       const struct store_coverage *coverage)
{
    for (guint i = 0; i < coverage->covered->len; i++) {
        const struct store_span *span = &g_array_index(coverage->covered, struct store_span, i);
        struct quality_span copy = {reader, span->from_ns, span->to_ns};
        g_array_append_val(quality->covered, copy);
    }
    for (guint i = 0; i < coverage->gaps->len; i++) {
        const struct store_gap *gap = &g_array_index(coverage->gaps, struct store_gap, i);
        struct quality_span copy = {reader, gap->from_ns, gap->to_ns, gap->reason};
        g_array_append_val(quality->gaps, copy);
    }
}

static void copy_losses(struct quality *quality, const struct store_reader *reader,
                        const struct store_coverage *coverage)
{
    quality->lost_share = coverage->lost_share;
    quality->pending_share = coverage->pending_share;
    quality->thinned_share = coverage->thinned_share;
    for (guint i = 0; i < coverage->lossy->len; i++) {
        const struct store_span *span = &g_array_index(coverage->lossy, struct store_span, i);
        struct quality_span copy = {reader, span->from_ns, span->to_ns};
        g_array_append_val(quality->lossy, copy);
    }
    for (guint i = 0; i < coverage->losses->len; i++) {
        const struct store_loss *loss = &g_array_index(coverage->losses, struct store_loss, i);
        struct ranked *row = ranking_row(quality->losses, (struct row_key){.text = loss->name});
        row->weight = (double)loss->count;
    }
}

int quality_read(struct quality *quality, struct store_reader *reader,
                 const struct store_query *query, struct error *error)
{
    struct store_coverage coverage;
    int result = store_read_coverage(reader, query, &coverage, error);
    if (result < 0)
        return result;

    quality->covered_ns = coverage.covered_ns;
    quality->hosts = coverage.hosts;
    quality_note_hosts(quality);
    copy_losses(quality, reader, &coverage);
    quality->resolution_ns = coverage.resolution_ns;
    copy_spans(quality, reader, &coverage);
    if (query->sources & (STORE_FROM_COUNTERS | STORE_FROM_WAKERS | STORE_FROM_DELAYS))
        quality->averaging_error = coverage.averaging_error;
    if (coverage.resampled && query->sources == STORE_FROM_WAKERS)
        quality_note(quality, "Part of the range was resampled: the total of each pair of threads "
                              "is exact, but that of a light stack may be an estimate.");
    if (coverage.folded)
        quality_note(quality, "In the oldest data, rare stacks are folded into their callers.");
    if (coverage.prorated)
        quality_note(quality, "The range cuts a minute or an hour whose detail has expired; "
                              "its share is an average.");
    if (selection_needs_buckets(query->selection) && coverage.resolution_ns > NS_PER_MS)
        quality_note(quality,
                     "Part of the range has lost its detail, and with it its trace and span IDs.");
    if (selection_needs_single_samples(query->selection) && coverage.resolution_ns > NS_PER_MS &&
        query->sources != STORE_FROM_COUNTERS)
        quality_note(quality, "Part of the range has lost its detail: of its samples, `tid` and "
                              "`min_wait` find only the longest waits.");
    if (query->selection->stripe_ns && coverage.resolution_ns > NS_PER_MS)
        quality_note(quality, "Part of the range has lost its detail: there, the stripe is an "
                              "average of all the time.");
    if (query->selection->kind == KIND_TASKS)
        return note_tasks(quality, reader, query, error);
    return sample_kinds[query->selection->kind].has_accuracy
               ? note_allocation(quality, reader, query, error)
               : 0;
}

static void weigh_unnamed_modules(struct ranking *modules, const struct profile *profile,
                                  double total)
{
    g_autofree const struct frame **unnamed = unnamed_frames(profile);
    for (uint32_t id = STACK_ROOT + 1; id < profile->stacks->len; id++) {
        const struct frame *leaf = unnamed[id];
        double weight = profile_stack(profile, id)->self.weight;
        if (weight > 0 && leaf) {
            struct ranked *module = ranking_row(modules, (struct row_key){.text = leaf->module});
            module->weight += weight;
        }
    }
    const GPtrArray *rows = ranking_sorted(modules);
    for (guint i = 0; i < rows->len; i++)
        ((struct ranked *)rows->pdata[i])->weight /= total;
}

void quality_read_profile(struct quality *quality, const struct profile *profile)
{
    struct measure total = profile_total(profile);
    struct profile_quality shares = profile_quality(profile);
    double scale = profile->info.amount_per_weight > 0 ? profile->info.amount_per_weight : 1;
    quality->samples = total.count;
    quality->stacks = (struct stack_shares){
        true,           total.weight * scale, shares.incomplete,    shares.truncated,
        shares.unnamed, shares.folded,        shares.sampling_error};
    weigh_unnamed_modules(quality->unnamed_modules, profile, total.weight);
}
