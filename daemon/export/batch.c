/* Reads a batch. */
#include "export/batch.h"

#include <string.h>
#include <xxhash.h>

#define COMPARE(left, right) (((left) > (right)) - ((left) < (right)))

static uint64_t labels_identity(const struct stored_sample *sample)
{
    return sample->labels ? sample->labels->identity : 0;
}

static int compare_samples(const void *a, const void *b)
{
    const struct stored_sample *left = a;
    const struct stored_sample *right = b;

    return COMPARE(left->kind, right->kind) ?: strcmp(left->thread.process->about.name, right->thread.process->about.name) ?: COMPARE(left->thread.process->id, right->thread.process->id)
                                       ?: COMPARE(left->stack, right->stack)
                                       ?: strcmp(left->thread.name, right->thread.name)
                                       ?: COMPARE(left->state, right->state)
                                       ?: COMPARE(left->reason, right->reason)
                                       ?: COMPARE(labels_identity(left), labels_identity(right));
}

static guint hash_sample(const void *key)
{
    const struct stored_sample *sample = key;
    const uint64_t parts[] = {sample->thread.process->id, sample->stack,
                              (uintptr_t)sample->thread.name, labels_identity(sample)};

    return XXH3_64bits(parts, sizeof(parts));
}

static gboolean samples_equal(const void *left, const void *right)
{
    return compare_samples(left, right) == 0;
}

struct batch_reading {
    GHashTable *sums;
    GHashTable *lasting_labels; /* by their identity */
};

static const struct label_set *keep_lasting(GHashTable *known, const struct label_set *set)
{
    g_autofree struct label *labels = g_new(struct label, set->count);
    size_t count = 0;

    for (uint32_t i = 0; i < set->count; i++)
        if (!label_key_is_per_request(set->labels[i].key))
            labels[count++] = set->labels[i];
    if (count == set->count || count == 0)
        return count ? set : NULL;

    g_autofree struct label_set *lasting = label_set_new(labels, count);
    void *key = (void *)lasting->identity;

    if (!g_hash_table_contains(known, key))
        g_hash_table_insert(known, key, g_steal_pointer(&lasting));
    return g_hash_table_lookup(known, key);
}

static void add_sample(void *context, const struct stored_sample *stored)
{
    const struct batch_reading *reading = context;
    GHashTable *sums = reading->sums;
    struct stored_sample sample = *stored;

    if (stored->labels)
        sample.labels = keep_lasting(reading->lasting_labels, stored->labels);

    struct stored_sample *sum = g_hash_table_lookup(sums, &sample);

    if (sum) {
        sum->count += sample.count;
        sum->amount += sample.amount;
    } else if (sample.count || sample.amount) {
        g_hash_table_add(sums, g_memdup2(&sample, sizeof(sample)));
    }
}

static void append_sum(void *sum, void *unused, void *samples)
{
    g_array_append_vals(samples, sum, 1);
}

static int read_bucket(struct batch *batch, uint64_t bucket, GHashTable *sums, struct error *error)
{
    g_autoptr(Selection) selection = selection_new(0);
    struct store_query query = {selection, .bucket = bucket};
    struct store_coverage coverage;

    selection->from_ns = batch->from_ns;
    selection->to_ns = batch->to_ns;
    int result = store_read_coverage(batch->reader, &query, &coverage, error);

    batch->period_ns = MIN(batch->period_ns, coverage.period_ns);
    /* Levels stay out: a batch adds its buckets up, and so do the servers. */
    for (selection->kind = 0; selection->kind < KIND_COUNT && !result; selection->kind++)
        if (kind_is_stored(selection->kind) && !kind_is_level(selection->kind))
            result =
                store_read_samples(batch->reader, &query, add_sample,
                                   &(struct batch_reading){sums, batch->lasting_labels}, error);
    return result;
}

int batch_read(struct batch *batch, struct error *error)
{
    g_autoptr(GHashTable) sums = g_hash_table_new_full(hash_sample, samples_equal, g_free, NULL);
    struct store_bucket bucket = {batch->after};
    int result;

    batch->period_ns = UINT64_MAX;
    batch->lasting_labels = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    batch->samples = g_array_new(FALSE, FALSE, sizeof(struct stored_sample));
    while ((result = store_next_bucket(batch->reader, bucket.id, &bucket, error)) > 0 &&
           bucket.id <= batch->id) {
        result = read_bucket(batch, bucket.id, sums, error);
        if (result < 0)
            return result;
    }
    g_hash_table_foreach(sums, append_sum, batch->samples);
    g_array_sort(batch->samples, compare_samples);
    return MIN(result, 0);
}

void batch_clear(struct batch *batch)
{
    g_clear_pointer(&batch->samples, g_array_unref);
    g_clear_pointer(&batch->lasting_labels, g_hash_table_unref);
    g_clear_pointer(&batch->reader, store_reader_close);
}
