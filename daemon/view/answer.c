/* What every answer has: its range, and how far it can be trusted. */
#include "view/answer.h"

void answer_set(struct answer *answer, const char *name, json_t *value)
{
    json_object_set_new(answer->json, name, value);
}

void answer_set_kind(struct answer *answer)
{
    unsigned kind = answer->selection->kind;
    const char *unit = kind == KIND_ALLOC || kind == KIND_FAULTS ? UNIT_BYTES : UNIT_NANOSECONDS;
    answer_set(answer, "kind", json_string(sample_kind_names[kind]));
    answer_set(answer, "unit",
               json_string(answer->selection->weight == WEIGHT_COUNT ? UNIT_COUNT : unit));
}

static void begin(struct answer *answer, const struct selection *selection)
{
    *answer = (struct answer){.selection = selection, .query.selection = selection};
    quality_init(&answer->quality);
    answer->json = json_pack("{so so sn}", "from", json_time(selection->from_ns), "to",
                             json_time(selection->to_ns), "quality");
}

int answer_begin(struct answer *answer, struct store_reader *reader,
                 const struct selection *selection, struct error *error)
{
    begin(answer, selection);
    answer->reader = reader;
    return quality_read(&answer->quality, reader, selection, error);
}

int answer_begin_remote(struct answer *answer, const struct remote_stacks *remote,
                        const struct selection *selection, struct error *error)
{
    begin(answer, selection);
    answer->remote = remote;
    answer->quality.is_remote = true;
    return remote->read_covered(remote->context, selection, &answer->quality.covered_ns, error);
}

void answer_end(struct answer *answer)
{
    json_decref(answer->json);
    quality_clear(&answer->quality);
}

json_t *answer_to_json(struct answer *answer)
{
    answer_set(answer, "quality", quality_to_json(&answer->quality));
    return answer->json;
}

int answer_read_profile(struct answer *answer, struct profile *profile, struct error *error)
{
    const struct remote_stacks *remote = answer->remote;
    int result = remote ? remote->read_profile(remote->context, answer->selection, profile, error)
                        : store_read_profile(answer->reader, &answer->query, profile, error);
    if (result == 0)
        quality_read_profile(&answer->quality, profile);
    return result;
}
