/* The flags for allocation probes, and the wait for them. */
#include "run/alloc.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "collect/alloc/source.h"
#include "run/session.h"

#define POLL_NS (20 * NS_PER_MS)
#define LAST_READING_NS (300 * NS_PER_MS)

static int parse_source(void *field, const char *name, const char *value, struct error *error)
{
    struct alloc_source source;

    *(const char **)field = g_intern_string(value);
    return alloc_source_parse(value, &source, error);
}

#define FIELD(name) offsetof(struct alloc_settings, name)

const struct option_spec alloc_options[] = {
    {"source", "SOURCE", "What to probe: auto, jvm, malloc, blocks or usdt:PROVIDER:NAME:SIZE_ARG",
     OPTION_CUSTOM, FIELD(source), "auto", .parse = parse_source},
    {"every", "N", "Take every Nth allocation, in place of sampling by bytes", OPTION_INTEGER,
     FIELD(every), .letter = 's', .min = 1, .max = 1 << 20},
    {"libjvm", "FILE", "record: the libjvm.so to probe, in place of the one found", OPTION_TEXT,
     FIELD(jvm_path), .letter = 'j'},
    {"alloc-budget", "PERCENT", "Share of the process's time that probes may cost", OPTION_PERCENT,
     FIELD(budget_percent), "2"},
    {0},
};

/* Reference-counted, since the collector calls back even after the wait has been given up. */
struct outcome {
    bool is_known;
    int result;
    struct error error;
};

static void on_armed(void *context, int result, json_t *answer, const struct error *error)
{
    struct outcome *outcome = context;

    outcome->is_known = true;
    outcome->result = result;
    if (result)
        outcome->error = *error;
    if (json_object_get(answer, "note"))
        log_info("%s", json_string_value(json_object_get(answer, "note")));
    json_decref(answer);
    g_rc_box_release(outcome);
}

int alloc_arm(struct session *session, const struct alloc_settings *settings, pid_t pid,
              uint64_t duration_ns, struct error *error)
{
    /* Mappings are known by their real paths. In a container, the path is taken as it is. */
    g_autofree char *real_path = settings->jvm_path ? realpath(settings->jvm_path, NULL) : NULL;
    struct alloc_request request = {pid, duration_ns, settings->source,
                                    real_path ?: settings->jvm_path};
    struct outcome *outcome = g_rc_box_new0(struct outcome);
    struct session_signal received;
    int result =
        collector_arm_alloc(session_collector(session), &request, on_armed, outcome, error);

    if (result == 0)
        g_rc_box_acquire(outcome);
    while (result == 0 && !outcome->is_known) {
        if (session_wait(session, clock_monotonic_ns() + POLL_NS, &received) != SESSION_TIMED_OUT)
            result = error_set(error, -EINTR, "stopped before process %d could be probed", pid);
    }
    if (result == 0 && outcome->result)
        result = error_set(error, outcome->result, "%s", outcome->error.message);
    g_rc_box_release(outcome);
    return result;
}

void alloc_await_end(struct session *session)
{
    struct session_signal received;

    while (collector_is_probing(session_collector(session)))
        if (session_wait(session, clock_monotonic_ns() + POLL_NS, &received) != SESSION_TIMED_OUT)
            return;
    session_await_names(session);
    session_wait(session, clock_monotonic_ns() + LAST_READING_NS, &received);
}
