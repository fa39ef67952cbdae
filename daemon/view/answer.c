/* What every answer has: its range, and how far it can be trusted. */
#include "view/answer.h"

#include <math.h>

#include "base/clock.h"
#include "view/ranking.h"

enum {
    MAX_NOTES = 8,
    MAX_UNNAMED_MODULES = 5
};

json_t *json_time(int64_t time_ns)
{
    int64_t time_ms = time_ns / NS_PER_MS;
    return json_real((double)time_ms / 1e3);
}

json_t *json_rounded(double amount)
{
    return json_integer(llround(amount));
}

json_t *json_ratio(double part, double whole)
{
    return json_real(whole > 0 && part > 0 ? round(part / whole * 1e4) / 1e4 : 0);
}

json_t *json_thread(const struct stored_thread *thread)
{
    const struct stored_process *process = thread->process;
    return json_pack("{sI sI sI ss}", "process", (json_int_t)(process ? process->id : 0), "pid",
                     (json_int_t)(process ? process->about.pid : 0), "tid", (json_int_t)thread->tid,
                     "name", thread->name ? thread->name : "");
}

double json_number_at(const json_t *object, const char *name)
{
    return json_number_value(json_object_get(object, name));
}

const char *json_text_at(const json_t *object, const char *name)
{
    const char *text = json_string_value(json_object_get(object, name));
    return text ? text : "";
}

void answer_set(struct answer *answer, const char *name, json_t *value)
{
    json_object_set_new(answer->json, name, value);
}

void answer_note(struct answer *answer, const char *note)
{
    json_t *notes = json_object_get(answer->quality, "notes");
    for (size_t i = 0; i < json_array_size(notes); i++)
        if (g_str_equal(json_string_value(json_array_get(notes, i)), note))
            return;
    if (*note && json_array_size(notes) < MAX_NOTES)
        json_array_append_new(notes, json_string(note));
}

void answer_set_kind(struct answer *answer)
{
    unsigned kind = answer->selection->kind;
    const char *unit = kind == KIND_ALLOC || kind == KIND_FAULTS ? UNIT_BYTES : UNIT_NANOSECONDS;
    answer_set(answer, "kind", json_string(sample_kind_names[kind]));
    answer_set(answer, "unit",
               json_string(answer->selection->weight == WEIGHT_COUNT ? UNIT_COUNT : unit));
}

static json_t *describe_gaps(const GArray *gaps)
{
    json_t *list = json_array();
    for (guint i = 0; i < gaps->len; i++) {
        const struct store_gap *gap = &g_array_index(gaps, struct store_gap, i);
        json_array_append_new(list, json_pack("{so so ss}", "from", json_time(gap->from_ns), "to",
                                              json_time(gap->to_ns), "reason", gap->reason));
    }
    return list;
}

static void note_accuracy(void *context, const struct stored_sample *sample)
{
    static const char *const notes[] = {
        [STORE_EXACT] = "",
        [STORE_ESTIMATE] = "Totals are estimates: the probes were attached for part of the time.",
        [STORE_LOWER_BOUND] = "Totals are lower bounds: the probes slowed the program down.",
    };
    answer_note(context, notes[sample->accuracy]);
}

static void note_process(void *context, const struct stored_activity *activity)
{
    answer_note(context, activity->thread.process->about.note);
}

/* An allocation profile that is empty or scaled must say why. */
static int note_allocation(struct answer *answer, struct error *error)
{
    int result = store_read_totals(answer->reader, &answer->query, 1U << KIND_ALLOC, note_accuracy,
                                   answer, error);
    if (result < 0)
        return result;
    return store_read_activity(answer->reader, &answer->query, STORE_COUNTERS, note_process, answer,
                               error);
}

int answer_begin(struct answer *answer, struct store_reader *reader,
                 const struct selection *selection, struct error *error)
{
    *answer = (struct answer){.reader = reader, .selection = selection};
    answer->query.selection = selection;
    const struct store_coverage *coverage = &answer->coverage;
    int result = store_read_coverage(reader, &answer->query, &answer->coverage, error);
    if (result < 0)
        return result;

    /* The shares of stacks stay null in a view that reads none. */
    answer->quality = json_pack("{si so sn sn sn sI s[] so s[]}", "samples", 0, "lost",
                                json_ratio(coverage->lost_share, 1), "incomplete", "truncated",
                                "unnamed", "resolution_ns", (json_int_t)coverage->resolution_ns,
                                "unnamed_modules", "gaps", describe_gaps(coverage->gaps), "notes");
    answer->json = json_pack("{so so so}", "from", json_time(selection->from_ns), "to",
                             json_time(selection->to_ns), "quality", answer->quality);
    if (coverage->folded)
        answer_note(answer, "In the oldest data, rare stacks are folded into their callers.");
    if (coverage->prorated)
        answer_note(answer, "The range cuts a minute or an hour whose detail has expired; "
                            "its share is an average.");
    return selection->kind == KIND_ALLOC ? note_allocation(answer, error) : 0;
}

/* Losses and gaps are known only to each host. */
int answer_begin_remote(struct answer *answer, const struct remote_stacks *remote,
                        const struct selection *selection, struct error *error)
{
    *answer = (struct answer){.remote = remote, .selection = selection};
    answer->quality = json_pack("{si sn s[]}", "samples", 0, "lost", "notes");
    answer->json = json_pack("{so so so}", "from", json_time(selection->from_ns), "to",
                             json_time(selection->to_ns), "quality", answer->quality);
    return remote->read_covered(remote->context, selection, &answer->coverage.covered_ns, error);
}

void answer_end(struct answer *answer)
{
    json_decref(answer->json);
}

static json_t *describe_module(const void *row, const void *total)
{
    const struct ranked *module = row;
    return json_pack("{ss so}", "module", module->key.text, "share",
                     json_ratio(module->weight, *(const double *)total));
}

static json_t *unnamed_modules(const struct profile *profile, double total)
{
    g_autoptr(Ranking) modules = ranking_new(sizeof(struct ranked), NULL);
    for (uint32_t id = STACK_ROOT + 1; id < profile->stacks->len; id++) {
        const struct frame *leaf = profile_leaf(profile, id);
        double weight = profile_stack(profile, id)->self.weight;
        if (weight > 0 && (leaf->flags & FRAME_UNNAMED)) {
            struct ranked *module = ranking_row(modules, (struct row_key){.text = leaf->module});
            module->weight += weight;
        }
    }
    return ranking_to_json(modules, MAX_UNNAMED_MODULES, describe_module, &total);
}

int answer_read_profile(struct answer *answer, struct profile *profile, struct error *error)
{
    const struct remote_stacks *remote = answer->remote;
    int result = remote ? remote->read_profile(remote->context, answer->selection, profile, error)
                        : store_read_profile(answer->reader, &answer->query, profile, error);
    if (result < 0)
        return result;

    struct measure total = profile_total(profile);
    struct profile_quality shares = profile_quality(profile);
    json_object_update_new(answer->quality,
                           json_pack("{so so so so so}", "samples", json_rounded(total.count),
                                     "incomplete", json_ratio(shares.incomplete, 1), "truncated",
                                     json_ratio(shares.truncated, 1), "unnamed",
                                     json_ratio(shares.unnamed, 1), "unnamed_modules",
                                     unnamed_modules(profile, total.weight)));
    return 0;
}
