/* Splits a batch into labelled profiles that fit in requests. */
#include "export/series.h"

#include <string.h>
#include <xxhash.h>

#include "base/clock.h"
#include "export/series_groups.h"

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
    CONTAINER_LABELS = 4,   /* further ones of ours */
};

static void labelled_profile_clear(void *element)
{
    profile_free(((struct labelled_profile *)element)->profile);
}

/* `repeats` is how many profiles with these labels came before. */
static struct labelled_profile begin_profile(const struct batch *batch,
                                             const struct grouped_sample *first, guint index,
                                             unsigned repeats)
{
    struct labelled_profile made = {first->group, profile_new()};
    g_autofree char *key =
        g_strdup_printf("%s %" G_GUINT64_FORMAT " %u", batch->store_id, batch->id, index);

    XXH128_canonicalFromHash((void *)made.id, XXH3_128bits(key, strlen(key)));
    profile_set_kind(made.profile, first->sample->kind, false, batch->period_ns);
    /* Servers take two profiles of a series that have the same time for copies of one. */
    made.profile->info.from_ns = MIN(batch->from_ns + repeats * NS_PER_MS, batch->to_ns - 1);
    made.profile->info.to_ns = batch->to_ns;
    return made;
}

static bool is_users_label(const struct batch *batch, const char *name)
{
    g_autofree char *prefix = g_strconcat(name, "=", NULL);

    for (guint i = 0; i < batch->labels->len; i++)
        if (g_str_has_prefix(batch->labels->pdata[i], prefix))
            return true;
    return false;
}

static bool is_taken(const struct batch *batch, const struct label_names *series, const char *name)
{
    const char *const ours[] = {series->host,          series->service,        series->unit,
                                series->container,     series->container_name, series->pod,
                                series->pod_namespace, series->workload,       NULL};

    return is_users_label(batch, name) || g_strv_contains(ours, name) ||
           g_str_has_prefix(name, "__") || g_ascii_isdigit(*name);
}

/* As in Prometheus, a key that is taken gets the prefix `exported_`. For g_free(). */
static struct label_set *as_series_labels(const struct batch *batch,
                                          const struct label_names *series,
                                          const struct store_process *process,
                                          const struct label_set *set)
{
    guint others =
        batch->labels->len + (*process->pod || *process->container_name ? CONTAINER_LABELS : 0);
    g_autoptr(GPtrArray) keys = g_ptr_array_new_with_free_func(g_free);
    g_autofree struct label *labels = g_new(struct label, set->count);

    for (uint32_t i = 0; i < set->count && keys->len + others < SERIES_MAX_LABELS; i++) {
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
    g_autofree struct grouped_sample *samples = series_groups_sort(batch->samples);
    g_autoptr(GArray) profiles = g_array_new(FALSE, FALSE, sizeof(struct labelled_profile));
    g_autoptr(GPtrArray) frames = g_ptr_array_new();
    struct labelled_profile current = {0};
    unsigned repeats = 0;
    size_t count = 0;
    size_t bytes = 0;
    int result = 0;

    g_array_set_clear_func(profiles, labelled_profile_clear);
    for (guint i = 0; i < batch->samples->len && result == 0; i++) {
        bool continues = i && samples[i - 1].group == samples[i].group &&
                         samples[i - 1].sample->kind == samples[i].sample->kind;

        if (!continues || !profiles->len) {
            repeats = continues ? repeats + 1 : 0;
            current = begin_profile(batch, &samples[i], i, repeats);
            g_array_append_val(profiles, current);
            bytes += PROFILE_BYTES;
        }

        const struct label_set *labels = samples[i].sample->labels;
        g_autofree struct label_set *renamed =
            series && labels ? as_series_labels(batch, series, samples[i].group, labels) : NULL;

        result = store_stack_frames(batch->reader, samples[i].sample->stack, frames, error);
        bytes +=
            add_to_profile(current.profile, samples[i].sample, frames, series ? renamed : labels);
        if (++count < REQUEST_MAX_SAMPLES && bytes < REQUEST_MAX_BYTES &&
            i + 1 < batch->samples->len)
            continue;
        result = result ?: visit(batch, profiles, context, error);
        g_array_set_size(profiles, 0);
        count = bytes = 0;
    }
    return result;
}

/* A --push-label wins over ours. */
static void add_label(const struct batch *batch, GPtrArray *labels, const char *name,
                      const char *value)
{
    if (!name || !*value || is_users_label(batch, name))
        return;
    g_ptr_array_add(labels, g_strdup(name));
    g_ptr_array_add(
        labels, g_utf8_substring(value, 0, MIN(g_utf8_strlen(value, -1), LABEL_MAX_CHARACTERS)));
}

GPtrArray *batch_labels(const struct batch *batch, const struct store_process *process,
                        const struct label_names *names)
{
    GPtrArray *labels = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *service = store_process_service(process);

    add_label(batch, labels, names->host, batch->host);
    add_label(batch, labels, names->service, service);
    add_label(batch, labels, names->unit, process->unit);
    add_label(batch, labels, names->container, process->container);
    add_label(batch, labels, *process->pod ? names->container_in_pod : names->container_name,
              process->container_name);
    add_label(batch, labels, names->pod, process->pod);
    add_label(batch, labels, names->pod_namespace, process->pod_namespace);
    add_label(batch, labels, names->workload, process->workload);
    for (guint i = 0; i < batch->labels->len; i++) {
        const char *label = batch->labels->pdata[i];
        const char *equals = strchr(label, '=');

        g_ptr_array_add(labels, g_strndup(label, equals - label));
        g_ptr_array_add(labels, g_strdup(equals + 1));
    }
    return labels;
}
