/* Writes a service's counters, samples and delays. */
#include "troubles.h"

static uint64_t to_ns(double seconds)
{
    return (uint64_t)(seconds * NS_PER_SECOND + 0.5);
}

struct store_thread trouble_process(struct scene *scene, uint32_t pid, const char *name)
{
    store_writer_process(scene->writer, pid,
                         &(struct store_process){pid, 1, scene_ns(-600), .name = name});
    return (struct store_thread){pid, pid, name};
}

void trouble_count(struct scene *scene, struct store_thread thread, struct span span, double on_cpu,
                   double queued)
{
    struct store_counters counters = {to_ns(on_cpu), to_ns(queued),
                                      to_ns(MAX(span.to - span.from - on_cpu - queued, 0)),
                                      .switches_sleeping = 1000};

    store_writer_activity(scene->writer, &(struct store_activity){thread, scene_ns(span.from),
                                                                  scene_ns(span.to), counters});
}

void trouble_run(struct scene *scene, struct store_thread thread, struct span span,
                 const char *folded, double seconds)
{
    store_writer_activity(
        scene->writer,
        &(struct store_activity){thread, scene_ns(span.from), scene_ns(span.to), {to_ns(seconds)}});
    scene_burn(scene, thread, folded, span.from, span.to, (unsigned)(100 * seconds + 0.5));
}

void trouble_stall(struct scene *scene, struct store_thread thread, struct span span,
                   struct stalls_at stalls)
{
    struct store_sample sample = {thread,
                                  scene_stack(stalls.folded),
                                  KIND_OFFCPU,
                                  .count = stalls.waits_each,
                                  .amount = to_ns(stalls.seconds / stalls.samples),
                                  .state = STATE_SLEEPING,
                                  .reason = stalls.reason,
                                  .object = stalls.object,
                                  .purpose = PURPOSE_STALLED};

    for (unsigned i = 0; i < stalls.samples; i++) {
        sample.time_ns = scene_ns(span.from + (span.to - span.from) * (i + 0.5) / stalls.samples);
        store_writer_sample(scene->writer, &sample);
    }
}

void trouble_delay(struct scene *scene, struct store_thread thread, struct store_thread rival,
                   struct span span, unsigned count, double seconds)
{
    store_writer_delay(scene->writer,
                       &(struct store_delay){thread, STORE_CONTENTION_TASK, rival.process,
                                             scene_ns(span.from), scene_ns(span.to), count,
                                             to_ns(seconds)});
}

void trouble_expect(const struct scene *scene, const char *query, const char *expected,
                    const char *words)
{
    json_auto_t *answer = scene_json(scene, "why", query);
    json_t *findings = at(answer, "findings");
    g_autoptr(GString) found = g_string_new("");

    for (size_t i = 0; i < json_array_size(findings); i++)
        g_string_append_printf(found, "%s%s:%s", i ? " " : "",
                               json_string_value(at(json_array_get(findings, i), "type")),
                               json_string_value(at(json_array_get(findings, i), "severity")));
    if (!g_str_equal(found->str, expected) ||
        (words && !strstr(json_string_value(at(findings, "0.text")), words)))
        fail_msg("why?%s: not '%s' with '%s', but %s", query, expected, words ?: "",
                 json_dumps(findings, 0));
}
