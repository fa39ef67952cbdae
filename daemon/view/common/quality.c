/* Makes, frees and merges the quality of answers. */
#include "view/common/quality.h"

#include <math.h>

enum {
    MAX_NOTES = 8
};

void quality_init(struct quality *quality)
{
    *quality = (struct quality){
        .unnamed_modules = ranking_new(sizeof(struct ranked), NULL),
        .losses = ranking_new(sizeof(struct ranked), NULL),
        .lossy = g_array_new(false, false, sizeof(struct quality_span)),
        .notes = g_ptr_array_new_with_free_func(g_free),
        .covered = g_array_new(false, false, sizeof(struct quality_span)),
        .gaps = g_array_new(false, false, sizeof(struct quality_span)),
    };
}

void quality_clear(struct quality *quality)
{
    g_clear_pointer(&quality->unnamed_modules, ranking_free);
    g_clear_pointer(&quality->losses, ranking_free);
    g_clear_pointer(&quality->lossy, g_array_unref);
    g_clear_pointer(&quality->notes, g_ptr_array_unref);
    g_clear_pointer(&quality->covered, g_array_unref);
    g_clear_pointer(&quality->gaps, g_array_unref);
}

void quality_note(struct quality *quality, const char *note)
{
    if (*note && quality->notes->len < MAX_NOTES &&
        !g_ptr_array_find_with_equal_func(quality->notes, note, g_str_equal, NULL))
        g_ptr_array_add(quality->notes, g_strdup(note));
}

static int64_t length_ns(const GArray *spans)
{
    int64_t sum_ns = 0;
    for (guint i = 0; i < spans->len; i++) {
        const struct quality_span *span = &g_array_index(spans, struct quality_span, i);
        sum_ns += span->to_ns - span->from_ns;
    }
    return sum_ns;
}

int64_t quality_gaps_ns(const struct quality *quality)
{
    return length_ns(quality->gaps);
}

int64_t quality_spanned_ns(const struct quality *quality)
{
    return length_ns(quality->covered);
}

double quality_sampled_ns(const struct quality *quality)
{
    return (double)quality->covered_ns * MAX(1 - quality->lost_share - quality->pending_share, 0);
}

static int earlier_first(const void *left_data, const void *right_data)
{
    const struct quality_span *left = left_data;
    const struct quality_span *right = right_data;
    return (left->from_ns > right->from_ns) - (left->from_ns < right->from_ns);
}

/* Joins spans of one source and reason that touch. Returns the time that both arrays had. */
static int64_t merge_spans(GArray *sum, const GArray *term)
{
    g_array_append_vals(sum, term->data, term->len);
    g_array_sort(sum, earlier_first);
    int64_t apart_ns = length_ns(sum);
    g_autoptr(GHashTable) latest = g_hash_table_new(NULL, NULL); /* by source */
    guint kept = 0;
    for (guint i = 0; i < sum->len; i++) {
        struct quality_span span = g_array_index(sum, struct quality_span, i);
        struct quality_span *last = g_hash_table_lookup(latest, span.source);
        if (last && span.from_ns <= last->to_ns && g_strcmp0(span.reason, last->reason) == 0) {
            last->to_ns = MAX(last->to_ns, span.to_ns);
            continue;
        }
        last = &g_array_index(sum, struct quality_span, kept++);
        *last = span;
        g_hash_table_insert(latest, (void *)span.source, last);
    }
    g_array_set_size(sum, kept);
    return apart_ns - length_ns(sum);
}

/* The term's part in a weighted mean. Without weights the two count alike. */
static double part_of(double sum_weight, double term_weight)
{
    return sum_weight + term_weight > 0 ? term_weight / (sum_weight + term_weight) : 0.5;
}

static void mix(double *sum, double term, double part)
{
    *sum = *sum * (1 - part) + term * part;
}

void stack_shares_merge(struct stack_shares *sum, const struct stack_shares *term)
{
    double part = part_of(sum->amount, term->amount);
    sum->is_known |= term->is_known;
    sum->amount += term->amount;
    mix(&sum->incomplete, term->incomplete, part);
    mix(&sum->truncated, term->truncated, part);
    mix(&sum->unnamed, term->unnamed, part);
    mix(&sum->folded, term->folded, part);
    /* Independent errors add up as squares. */
    sum->sampling_error = hypot(sum->sampling_error * (1 - part), term->sampling_error * part);
}

static void merge_stacks(struct quality *sum, const struct quality *term)
{
    double part = part_of(sum->stacks.amount, term->stacks.amount);
    stack_shares_merge(&sum->stacks, &term->stacks);
    const GPtrArray *modules = ranking_sorted(sum->unnamed_modules);
    for (guint i = 0; i < modules->len; i++)
        ((struct ranked *)modules->pdata[i])->weight *= 1 - part;
    modules = ranking_sorted(term->unnamed_modules);
    for (guint i = 0; i < modules->len; i++) {
        const struct ranked *module = modules->pdata[i];
        ((struct ranked *)ranking_row(sum->unnamed_modules, module->key))->weight +=
            module->weight * part;
    }
}

static void merge_losses(struct quality *sum, const struct quality *term)
{
    double part = part_of((double)sum->covered_ns, (double)term->covered_ns);
    mix(&sum->lost_share, term->lost_share, part);
    mix(&sum->pending_share, term->pending_share, part);
    mix(&sum->thinned_share, term->thinned_share, part);
    mix(&sum->averaging_error, term->averaging_error, part);
    merge_spans(sum->lossy, term->lossy);

    const GPtrArray *losses = ranking_sorted(term->losses);
    for (guint i = 0; i < losses->len; i++) {
        const struct ranked *loss = losses->pdata[i];
        ((struct ranked *)ranking_row(sum->losses, loss->key))->weight += loss->weight;
    }
}

void quality_merge(struct quality *sum, const struct quality *term)
{
    sum->samples += term->samples;
    merge_stacks(sum, term);
    for (guint i = 0; i < term->notes->len; i++)
        quality_note(sum, term->notes->pdata[i]);

    sum->inuse_sources |= term->inuse_sources;
    sum->is_remote |= term->is_remote;
    sum->hosts = term->hosts.count > sum->hosts.count ? term->hosts : sum->hosts;
    merge_losses(sum, term);
    sum->resolution_ns = MAX(sum->resolution_ns, term->resolution_ns);
    sum->covered_ns += term->covered_ns - merge_spans(sum->covered, term->covered);
    merge_spans(sum->gaps, term->gaps);
}
