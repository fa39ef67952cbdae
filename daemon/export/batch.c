/* Reads a batch, and splits it into labelled profiles that fit in requests. */
#include "export/batch.h"

#include <string.h>
#include <xxhash.h>

#include "base/clock.h"

/* Pyroscope's defaults are the tightest: 16,000 samples a profile, and bursts of 2 MB. */
enum {
    REQUEST_MAX_SAMPLES = 16000,
    REQUEST_MAX_BYTES = 1500000,
    /* Upper estimates of what things take in pprof or OTLP, besides their text. */
    PROFILE_BYTES = 1024,
    SAMPLE_BYTES = 32,
    LEVEL_BYTES = 3,
    FRAME_BYTES = 64,
    LABEL_BYTES = 16,
    LABEL_MAX_CHARACTERS = 256,
    SERIES_MAX_LABELS = 24, /* Pyroscope takes 30, with ours and its own */
};

static const char *unit_as_service(const struct store_process *process)
{
    return g_str_has_suffix(process->unit, ".service") ? process->unit : NULL;
}

char *batch_service(const struct store_process *process)
{
    const char *unit = unit_as_service(process);

    if (unit && *unit != '.')
        return g_strndup(unit, strlen(unit) - strlen(".service"));
    return g_strdup(*process->name ? process->name : "unknown");
}

#define COMPARE(left, right) (((left) > (right)) - ((left) < (right)))

static int compare_labels(const struct stored_sample *left, const struct stored_sample *right)
{
    const struct store_process *one = &left->thread.process->about;
    const struct store_process *other = &right->thread.process->about;

    if (left->kind != right->kind || one == other)
        return COMPARE(left->kind, right->kind);
    return strcmp(one->unit, other->unit) ?: strcmp(one->container, other->container)
                                          ?: (unit_as_service(one) ? 0 : strcmp(one->name, other->name));
}

static uint64_t labels_identity(const struct stored_sample *sample)
{
    return sample->labels ? sample->labels->identity : 0;
}

static int compare_samples(const void *a, const void *b)
{
    const struct stored_sample *left = a;
    const struct stored_sample *right = b;

    return compare_labels(left, right) ?: COMPARE(left->thread.process->id, right->thread.process->id)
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

int batch_read(struct batch *batch, uint64_t after, struct error *error)
{
    g_autoptr(GHashTable) sums = g_hash_table_new_full(hash_sample, samples_equal, g_free, NULL);
    struct store_bucket bucket = {after};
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

static void labelled_profile_clear(void *element)
{
    profile_free(((struct labelled_profile *)element)->profile);
}

/* `repeats` is how many profiles with these labels came before. */
static struct labelled_profile begin_profile(const struct batch *batch, guint index,
                                             unsigned repeats)
{
    const struct stored_sample *first = &g_array_index(batch->samples, struct stored_sample, index);
    struct labelled_profile made = {&first->thread.process->about, profile_new()};
    g_autofree char *key =
        g_strdup_printf("%s %" G_GUINT64_FORMAT " %u", batch->store_id, batch->id, index);

    XXH128_canonicalFromHash((void *)made.id, XXH3_128bits(key, strlen(key)));
    profile_set_kind(made.profile, first->kind, false, batch->period_ns);
    /* Servers take two profiles of a series that have the same time for copies of one. */
    made.profile->info.from_ns = MIN(batch->from_ns + repeats * NS_PER_MS, batch->to_ns - 1);
    made.profile->info.to_ns = batch->to_ns;
    return made;
}

static bool is_taken(const struct batch *batch, const struct label_names *series, const char *name)
{
    const char *const ours[] = {series->host, series->service, series->unit, series->container,
                                NULL};
    g_autofree char *prefix = g_strconcat(name, "=", NULL);

    for (guint i = 0; i < batch->labels->len; i++)
        if (g_str_has_prefix(batch->labels->pdata[i], prefix))
            return true;
    return g_strv_contains(ours, name) || g_str_has_prefix(name, "__") || g_ascii_isdigit(*name);
}

/* As in Prometheus, a key that is taken gets the prefix `exported_`. For g_free(). */
static struct label_set *as_series_labels(const struct batch *batch,
                                          const struct label_names *series,
                                          const struct label_set *set)
{
    g_autoptr(GPtrArray) keys = g_ptr_array_new_with_free_func(g_free);
    g_autofree struct label *labels = g_new(struct label, set->count);

    for (uint32_t i = 0; i < set->count && keys->len + batch->labels->len < SERIES_MAX_LABELS;
         i++) {
        g_autofree char *plain =
            g_strcanon(g_strdup(set->labels[i].key), G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS, '_');
        g_autofree char *key =
            g_strconcat(is_taken(batch, series, plain) ? "exported_" : "", plain, NULL);

        if (g_ptr_array_find_with_equal_func(keys, key, g_str_equal, NULL))
            continue;
        labels[keys->len] = (struct label){key, set->labels[i].value};
        g_ptr_array_add(keys, g_steal_pointer(&key));
    }
    return label_set_new(labels, keys->len);
}

/* Returns about how many bytes the sample adds. */
static size_t add_to_profile(struct profile *profile, const struct stored_sample *sample,
                             const GPtrArray *frames, const struct label_set *labels)
{
    size_t bytes = SAMPLE_BYTES + LEVEL_BYTES * frames->len;
    uint32_t stack = profile_push(
        profile, STACK_ROOT,
        profile_intern_name(profile, FRAME_PROCESS, sample->thread.process->about.name));

    for (guint i = 0; i < frames->len; i++) {
        const struct frame *frame = frames->pdata[i];
        guint known = profile->frames->len;

        stack = profile_push(profile, stack, profile_intern(profile, frame));
        if (profile->frames->len > known)
            bytes +=
                FRAME_BYTES + strlen(frame->name) + strlen(frame->file) + strlen(frame->module);
        else if (frame->flags & FRAME_INLINED) /* Each chain of these is a location of its own. */
            bytes += FRAME_BYTES / 2;
    }

    guint known_sets = profile->label_sets->len;

    profile_add_labelled(profile, stack, profile_intern_labels(profile, labels),
                         profile_weigh(profile, sample->count, sample->amount));
    for (uint32_t i = 0; labels && i < labels->count; i++) {
        bytes += LABEL_BYTES;
        if (profile->label_sets->len > known_sets)
            bytes += LABEL_BYTES + strlen(labels->labels[i].key) + strlen(labels->labels[i].value);
    }
    return bytes;
}

int batch_split(const struct batch *batch, const struct label_names *series,
                int (*visit)(const struct batch *batch, const GArray *profiles, void *context,
                             struct error *error),
                void *context, struct error *error)
{
    const struct stored_sample *samples = (const void *)batch->samples->data;
    g_autoptr(GArray) profiles = g_array_new(FALSE, FALSE, sizeof(struct labelled_profile));
    g_autoptr(GPtrArray) frames = g_ptr_array_new();
    struct labelled_profile current = {0};
    unsigned repeats = 0;
    size_t count = 0;
    size_t bytes = 0;
    int result = 0;

    g_array_set_clear_func(profiles, labelled_profile_clear);
    for (guint i = 0; i < batch->samples->len && result == 0; i++) {
        bool continues = i && compare_labels(&samples[i - 1], &samples[i]) == 0;

        if (!continues || !profiles->len) {
            repeats = continues ? repeats + 1 : 0;
            current = begin_profile(batch, i, repeats);
            g_array_append_val(profiles, current);
            bytes += PROFILE_BYTES;
        }

        const struct label_set *labels = samples[i].labels;
        g_autofree struct label_set *renamed =
            series && labels ? as_series_labels(batch, series, labels) : NULL;

        result = store_stack_frames(batch->reader, samples[i].stack, frames, error);
        bytes += add_to_profile(current.profile, &samples[i], frames, series ? renamed : labels);
        if (++count < REQUEST_MAX_SAMPLES && bytes < REQUEST_MAX_BYTES &&
            i + 1 < batch->samples->len)
            continue;
        result = result ?: visit(batch, profiles, context, error);
        g_array_set_size(profiles, 0);
        count = bytes = 0;
    }
    return result;
}

static void add_label(GPtrArray *labels, const char *name, const char *value)
{
    if (!*value)
        return;
    g_ptr_array_add(labels, g_strdup(name));
    g_ptr_array_add(
        labels, g_utf8_substring(value, 0, MIN(g_utf8_strlen(value, -1), LABEL_MAX_CHARACTERS)));
}

GPtrArray *batch_labels(const struct batch *batch, const struct store_process *process,
                        const struct label_names *names)
{
    GPtrArray *labels = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *service = batch_service(process);

    add_label(labels, names->host, batch->host);
    add_label(labels, names->service, service);
    add_label(labels, names->unit, process->unit);
    add_label(labels, names->container, process->container);
    for (guint i = 0; i < batch->labels->len; i++) {
        const char *label = batch->labels->pdata[i];
        const char *equals = strchr(label, '=');

        g_ptr_array_add(labels, g_strndup(label, equals - label));
        g_ptr_array_add(labels, g_strdup(equals + 1));
    }
    return labels;
}
