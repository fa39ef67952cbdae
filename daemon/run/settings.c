/* Parses and checks the flags of `run` and `record`. */
#include "run/settings.h"

#include "base/clock.h"
#include "base/units.h"
#include "config/selection_flags.h"
#include "format/format.h"

#include <inttypes.h>
#include <string.h>

/* As in 0x, a bare number is milliseconds. */
static int parse_delay(void *field, const char *name, const char *value, struct error *error)
{
    bool is_bare = *value && !value[strspn(value, "0123456789.")];
    g_autofree char *duration = g_strconcat(value, is_bare ? "ms" : "", NULL);

    return units_parse_duration(duration, field, error);
}

static int parse_stacks_only(void *field, const char *name, const char *value, struct error *error)
{
    if (value && strcmp(value, "-") != 0)
        return error_set(error, -EINVAL,
                         "its only value is -, for standard output; -o names a file");
    *(enum stacks_only *)field = value ? STACKS_TO_STDOUT : STACKS_ALONE;
    return 0;
}

static int parse_disabled(void *field, const char *name, const char *value, struct error *error)
{
    return collector_parse_disabled(value, field, error);
}

#define FIELD(name) offsetof(struct session_settings, name)

const struct option_spec session_options[] = {
    {"output-dir", "DIR", "The folder of results; {pid} stands for the PID (default profile-{pid})",
     OPTION_TEXT, FIELD(output_dir)},
    {"timestamp-profiles", NULL, "Put the time before the folder's name", OPTION_SWITCH,
     FIELD(timestamp_profiles)},
    {"output", "FILE", "Also write the profile here, in --format or as its extension says",
     OPTION_TEXT, FIELD(output), .letter = 'o'},
    {"stacks-only", "[=-]", "Write only the folded stacks; with =-, to standard output",
     OPTION_CUSTOM, FIELD(stacks_only), .parse = parse_stacks_only},
    {"preview", NULL, "Show the flame graph in the terminal", OPTION_SWITCH, FIELD(preview),
     .letter = 'p'},
    {"open", NULL, "Open the flame graph in a browser", OPTION_SWITCH, FIELD(open)},
    {"delay", "MS", "Leave out this much of the start", OPTION_CUSTOM, FIELD(delay_ns), "0",
     .letter = 'd', .parse = parse_delay},
    {"langs", NULL, "Colour frames by language", OPTION_SWITCH, FIELD(langs), .letter = 'l'},
    {"tiers", NULL, "Colour frames by category", OPTION_SWITCH, FIELD(tiers), .letter = 't'},
    {"hz", "N", "Samples a second, on each busy CPU", OPTION_INTEGER, FIELD(hz), "997", .min = 1,
     .max = 10000},
    {"disable", "LIST", "Switch off any of " COLLECTOR_PART_NAMES, OPTION_CUSTOM, FIELD(disabled),
     .parse = parse_disabled},
    {"allow-unsafe-kernel", NULL, "Start even on a kernel that profiling can freeze", OPTION_SWITCH,
     FIELD(allow_unsafe_kernel)},
    {"trace-info", NULL, "Print what the collector does, and its counters at the end",
     OPTION_SWITCH, FIELD(trace_info)},
    {0},
};

int settings_take_selection(struct session_settings *settings, struct selection **selection,
                            struct error *error)
{
    g_autoptr(Selection) taken = selection_from_flags(&settings->selection);

    if (settings->langs && settings->tiers)
        return error_set(error, -EINVAL, "--langs and --tiers both choose the colours; give one");
    if (settings->langs || settings->tiers)
        taken->colors = settings->langs ? COLORS_LANGS : COLORS_TIERS;
    if (!format_find(taken->format, error) || selection_finish(taken, error))
        return -EINVAL;
    *selection = g_steal_pointer(&taken);
    return 0;
}

struct collector_options settings_for_collector(const struct session_settings *settings,
                                                const struct selection *selection)
{
    return (struct collector_options){
        .hz = settings->hz,
        /* Probes that nobody asked for would show in the profile of a JVM that has the flag. */
        .disabled =
            settings->disabled |
            (selection->kind == KIND_ALLOC || selection->kind == KIND_INUSE ? 0 : PART_ALLOC),
        .allow_unsafe_kernel = settings->allow_unsafe_kernel,
        .alloc_budget_percent = settings->alloc.budget_percent,
        .alloc_every = settings->alloc.every,
    };
}

bool settings_use_stdout(const struct session_settings *settings)
{
    return settings->stacks_only == STACKS_TO_STDOUT || g_strcmp0(settings->output, "-") == 0;
}

char *settings_folder(const struct session_settings *settings, pid_t pid)
{
    g_autoptr(GString) path = g_string_new(settings->output_dir ?: "profile-{pid}");
    g_autofree char *number = g_strdup_printf("%d", pid);

    if (settings->stacks_only == STACKS_TO_STDOUT)
        return NULL;
    g_string_replace(path, "{pid}", number, 0);
    g_autofree char *whole = g_canonicalize_filename(path->str, NULL);
    if (!settings->timestamp_profiles)
        return g_steal_pointer(&whole);
    const char *name = strrchr(whole, '/') + 1;
    return g_strdup_printf("%.*s%" PRId64 "-%s", (int)(name - whole), whole,
                           clock_unix_ns() / NS_PER_MS, name);
}
