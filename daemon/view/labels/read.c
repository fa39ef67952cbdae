/* Fills a list of labels from a store's samples. */
#include "view/common/stack_cache.h"
#include "view/labels/labels.h"

struct labels_reading {
    struct labels_answer *labels;
    struct stack_cache *stacks;
    /* A range is read from minutes and hours where it can be. They lack per-request labels, whose
     * weights would then be those of the range's edges alone. */
    bool lists_per_request;
};

static void add_sample(void *context, const struct stored_sample *sample)
{
    const struct labels_reading *reading = context;
    struct labels_answer *labels = reading->labels;
    bool by_count = labels->answer.selection->weight == WEIGHT_COUNT;
    double weight = (double)(by_count ? sample->count : sample->amount);

    if (weight == 0 || !stack_cache_selects(reading->stacks, &sample->thread, sample->stack))
        return;
    labels->total += weight;
    labels->answer.quality.samples += (double)sample->count;
    for (uint32_t i = 0; sample->labels && i < sample->labels->count; i++) {
        const struct label *label = &sample->labels->labels[i];
        if (reading->lists_per_request || !label_key_is_per_request(label->key))
            labels_add(labels, label->key, label->value, weight);
    }
}

int labels_read(void *answer, const struct answer_source *source, struct error *error)
{
    struct labels_answer *labels = answer;
    const struct selection *selection = labels->answer.selection;
    g_autoptr(StackCache) stacks = stack_cache_new(source->reader, selection);
    struct labels_reading reading = {labels, stacks, selection_needs_buckets(selection)};

    answer_charge_rows(answer, source, labels->rows, 0, ANSWER_JSON_ROW_BYTES / 2);
    return store_read_samples(source->reader, &(struct store_query){selection}, add_sample,
                              &reading, error)
               ?: stack_cache_status(stacks, error);
}
