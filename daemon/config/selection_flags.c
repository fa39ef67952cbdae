/* Turns the list of selection parameters into tables of flags. */
#include "config/selection_flags.h"

#include "base/clock.h"
#include "profile/parameters.h"

#include <string.h>

#define FLAG(name_, letter_, value, type_, field, help_, ...)                                      \
    {#name_, value, help_, OPTION_CUSTOM, .letter = (letter_), .parse = selection_flag_parse},
#define BASELINE_FLAG(name_, value)                                                                \
    {                                                                                              \
        "base_" #name_, value, "as --" #name_ ", for the baseline", OPTION_CUSTOM,                 \
            .parse = selection_flag_parse                                                          \
    }

const struct option_spec sample_flags[] = {SAMPLE_PARAMETERS(FLAG){NULL}};
const struct option_spec stack_flags[] = {STACK_PARAMETERS(FLAG){NULL}};
const struct option_spec output_flags[] = {OUTPUT_PARAMETERS(FLAG){NULL}};
const struct option_spec view_flags[] = {VIEW_PARAMETERS(FLAG){NULL}};
const struct option_spec baseline_flags[] = {
    BASELINE_FLAG(from, "TIME"),       BASELINE_FLAG(to, "TIME"),
    BASELINE_FLAG(pid, "PID"),         BASELINE_FLAG(comm, "NAME"),
    BASELINE_FLAG(exe, "PATH"),        BASELINE_FLAG(cgroup, "PATH"),
    BASELINE_FLAG(unit, "NAME"),       BASELINE_FLAG(container, "NAME"),
    BASELINE_FLAG(pod, "NAME"),        BASELINE_FLAG(namespace, "NAME"),
    BASELINE_FLAG(workload, "NAME"),   BASELINE_FLAG(service, "NAME"),
    BASELINE_FLAG(host, "NAME"),       BASELINE_FLAG(process, "ID"),
    BASELINE_FLAG(thread, "REGEX"),    BASELINE_FLAG(tid, "TID"),
    BASELINE_FLAG(label, "KEY=VALUE"), {NULL},
};

struct selection *selection_from_flags(struct selection **field)
{
    return g_steal_pointer(field) ?: selection_new(clock_unix_ns());
}

int selection_flag_parse(void *field, const char *name, const char *value, struct error *error)
{
    struct selection **selection = field;
    struct error cause;

    *selection = selection_from_flags(selection);
    int result = selection_set(*selection, name, value, &cause);
    /* The message starts with the flag's name, which options_parse() adds again. Drop it here. */
    return result ? error_set(error, result, "%s", cause.message + strlen(name) + strlen(": ")) : 0;
}
