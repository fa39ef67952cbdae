/* Writes the quality of an answer as JSON, and in words. */
#include "view/common/quality.h"

#include <math.h>

#include "base/clock.h"
#include "format/escape.h"
#include "format/figures.h"
#include "view/common/json.h"

/* In words, a share that would read as 0.0% is left out. */
#define LEAST_SHARE 0.0005
#define LEAST_JSON_SHARE 0.0001
/* Nearly every range cuts a bucket, so words are kept for where that matters. */
#define LEAST_AVERAGING_ERROR 0.02

enum {
    MAX_UNNAMED_MODULES = 5,
    MAX_LOSSES = 32,
    MAX_GAP_LINES = 5
};

static json_t *describe_gaps(const GArray *gaps)
{
    json_t *list = json_array();
    for (guint i = 0; i < gaps->len; i++) {
        const struct quality_span *gap = &g_array_index(gaps, struct quality_span, i);
        json_array_append_new(list, json_pack("{so so ss}", "from", json_time(gap->from_ns), "to",
                                              json_time(gap->to_ns), "reason", gap->reason));
    }
    return list;
}

static json_t *describe_lossy(const GArray *spans)
{
    json_t *list = json_array();
    for (guint i = 0; i < spans->len; i++) {
        const struct quality_span *span = &g_array_index(spans, struct quality_span, i);
        json_array_append_new(list, json_pack("{so so}", "from", json_time(span->from_ns), "to",
                                              json_time(span->to_ns + NS_PER_MS - 1)));
    }
    return list;
}

static json_t *describe_loss(const void *row, const void *context)
{
    const struct ranked *loss = row;
    return json_pack("{ss so}", "name", loss->key.text, "count", json_rounded(loss->weight));
}

static json_t *describe_module(const void *row, const void *context)
{
    const struct ranked *module = row;
    return json_pack("{ss so}", "module", module->key.text, "share", json_ratio(module->weight, 1));
}

static json_t *describe_notes(const GPtrArray *notes)
{
    json_t *list = json_array();
    for (guint i = 0; i < notes->len; i++)
        json_array_append_new(list, json_string(notes->pdata[i]));
    return list;
}

static json_t *share_or_null(bool is_known, double share)
{
    return is_known ? json_ratio(share, 1) : json_null();
}

/* A loss is never rounded to 0, which would say that there was none. */
static json_t *share_of_records(const struct quality *quality, double share)
{
    return share_or_null(quality_knows_losses(quality),
                         share > 0 ? MAX(share, LEAST_JSON_SHARE) : 0);
}

static json_t *describe_sources(unsigned sources)
{
    json_t *list = json_array();
    for (unsigned source = 0; source < INUSE_SOURCE_COUNT; source++)
        if (sources & 1U << source)
            json_array_append_new(list, json_string(inuse_sources[source].name));
    return list;
}

static json_t *describe_samples(const struct quality *quality)
{
    json_t *json = json_pack("{so so}", "samples", json_rounded(quality->samples), "lost",
                             share_of_records(quality, quality->lost_share));
    if (quality->pending_share > 0)
        json_object_set_new(json, "pending", share_of_records(quality, quality->pending_share));
    if (quality->thinned_share > 0)
        json_object_set_new(json, "thinned", share_of_records(quality, quality->thinned_share));
    if (quality->averaging_error > 0)
        json_object_set_new(json, "averaging_error", json_real(quality->averaging_error));
    if (quality->inuse_sources)
        json_object_set_new(json, "sources", describe_sources(quality->inuse_sources));
    return json;
}

static void add_stack_shares(json_t *json, const struct stack_shares *stacks)
{
    json_object_set_new(json, "incomplete", share_or_null(stacks->is_known, stacks->incomplete));
    json_object_set_new(json, "truncated", share_or_null(stacks->is_known, stacks->truncated));
    json_object_set_new(json, "unnamed", share_or_null(stacks->is_known, stacks->unnamed));
    if (stacks->folded > 0)
        json_object_set_new(json, "folded", json_ratio(stacks->folded, 1));
    if (stacks->sampling_error > 0)
        json_object_set_new(json, "sampling_error", json_real(stacks->sampling_error));
}

json_t *quality_to_json(const struct quality *quality)
{
    json_t *json = describe_samples(quality);
    json_t *modules =
        ranking_to_json(quality->unnamed_modules, MAX_UNNAMED_MODULES, describe_module, NULL);
    if (quality->is_remote) {
        json_object_set_new(json, "notes", describe_notes(quality->notes));
        add_stack_shares(json, &quality->stacks);
        json_object_set_new(json, "unnamed_modules", modules);
        return json;
    }
    add_stack_shares(json, &quality->stacks);
    json_object_set_new(json, "resolution_ns", json_integer(quality->resolution_ns));
    json_object_set_new(json, "unnamed_modules", modules);
    json_object_set_new(json, "gaps", describe_gaps(quality->gaps));
    json_t *losses = ranking_to_json(quality->losses, MAX_LOSSES, describe_loss, NULL);
    if (json_array_size(losses)) {
        json_object_set(json, "losses", losses);
        json_object_set_new(json, "lossy", describe_lossy(quality->lossy));
    }
    json_decref(losses);
    quality_add_hosts(quality, json);
    json_object_set_new(json, "notes", describe_notes(quality->notes));
    return json;
}

json_t *quality_summary_to_json(const struct quality *quality)
{
    json_t *json = describe_samples(quality);
    add_stack_shares(json, &quality->stacks);
    if (quality->hosts.missing_count)
        json_object_set_new(json, "missing_host_count",
                            json_integer((json_int_t)quality->hosts.missing_count));
    json_object_set_new(json, "gaps_ns", json_integer(quality_gaps_ns(quality)));
    for (guint i = 0; i < quality->gaps->len; i++) {
        const struct quality_span *gap = &g_array_index(quality->gaps, struct quality_span, i);
        if (g_str_equal(gap->reason, QUALITY_BEHIND))
            json_object_set_new(json, "behind_ns", json_integer(gap->to_ns - gap->from_ns));
    }
    return json;
}

static void write_gaps(const struct quality *quality, FILE *out)
{
    const GArray *gaps = quality->gaps;
    for (guint i = 0; i < MIN(gaps->len, MAX_GAP_LINES); i++) {
        const struct quality_span *gap = &g_array_index(gaps, struct quality_span, i);
        g_autofree char *length = figure_span((double)(gap->to_ns - gap->from_ns));
        g_autofree char *start = figure_time(gap->from_ns, "%F %T");
        if (g_str_equal(gap->reason, QUALITY_BEHIND))
            fprintf(out, "The collector has not yet written the %s from %s.\n", length, start);
        else
            fprintf(out, "Nothing was collected for %s from %s (%s).\n", length, start,
                    gap->reason);
    }
    g_autofree char *total = figure_span((double)quality_gaps_ns(quality));
    if (gaps->len > MAX_GAP_LINES)
        fprintf(out, "In all, %u gaps take %s of the range.\n", gaps->len, total);
}

void quality_write_text(const struct quality *quality, FILE *out)
{
    const struct {
        double share;
        const char *meaning;
    } shares[] = {
        {quality->lost_share, "of the host's samples were lost, so sampled totals are too low"},
        {quality->pending_share, "of the host's samples still wait for names; ask again shortly"},
        {quality->thinned_share, "of the host's samples have another's stack, because new stacks "
                                 "came too fast to keep them all"},
        {quality->stacks.incomplete, "is in stacks that could not be walked to their root"},
        {quality->stacks.truncated, "is in stacks that were cut at the depth limit"},
        {quality->stacks.unnamed, "is in code without names"},
        {quality->stacks.folded, "is under [rare]: an earlier version kept only its outer frames"},
    };
    write_gaps(quality, out);
    if (quality->is_remote)
        fputs("Gaps and losses are not shown: only each host knows its own.\n", out);
    for (size_t i = 0; i < G_N_ELEMENTS(shares); i++)
        if (shares[i].share >= LEAST_SHARE)
            fprintf(out, "%.1f%% %s.\n", 100 * shares[i].share, shares[i].meaning);
    if (quality->lost_share > 0 && quality->lost_share < LEAST_SHARE)
        fputs("Under 0.1% of the host's samples were lost.\n", out);
    if (quality->stacks.sampling_error > 0)
        fprintf(out,
                "Light stacks were resampled: totals are exact, and shares within %.1f points.\n",
                ceil(1000 * quality->stacks.sampling_error) / 10);
    if (quality->averaging_error >= LEAST_AVERAGING_ERROR)
        fprintf(out,
                "The range cuts stored counters, so a thread's times may be off by %.0f%% of it.\n",
                ceil(100 * quality->averaging_error));
    for (guint i = 0; i < quality->notes->len; i++) {
        g_autofree char *note = escape_terminal(quality->notes->pdata[i]);
        fprintf(out, "%s\n", note);
    }
}
