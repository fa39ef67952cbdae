/* `pilotlight perf-map PID [WORD,…]`: writes the file from which `perf` names a JVM's code. */
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "cli/commands.h"
#include "runtime/common/perf_map_options.h"
#include "runtime/runtimes.h"

#define STYLE(name, member, help)                                                                  \
    {                                                                                              \
        name, NULL, help, OPTION_SWITCH, offsetof(struct perf_map_style, member)                   \
    }

static const struct option_spec style_options[] = {
    STYLE("msig", signatures, "Add each method's signature"),
    STYLE("sourcepos", source_positions, "Add its source file and first line"),
    STYLE("dottedclass", dotted_classes, "Write java.lang.String for Ljava/lang/String;"),
    STYLE("cleanclass", clean_classes, "Write java/lang/String for Ljava/lang/String;"),
    STYLE("unfold", unfold, "Name inlined code \"inlined in root\""),
    STYLE("unfoldsimple", unfold_simple, "Name inlined code by the innermost method alone"),
    STYLE("unfoldall", unfold_all, "Name inlined code \"root->middle->inlined\""),
    STYLE("use_semicolon_unfold_delimiter", semicolons, "With unfoldall, write ; for ->"),
    STYLE("annotate_java_frames", annotate, "End compiled methods in _[j], inlined ones in _[i]"),
    {0},
};

static const struct option_spec options[] = {
    {"live", NULL, "Keep the file current until the JVM exits", OPTION_SWITCH,
     offsetof(struct perf_map_options, live)},
    {"interval", "DURATION", "With --live, the pause between refreshes", OPTION_DURATION,
     offsetof(struct perf_map_options, interval_ns), "1s", .min = 10 * NS_PER_MS},
    {0},
};

/* `words` is a list as perf-map-agent takes it: "unfold,sourcepos". */
static bool apply_words(const char *words, struct perf_map_options *settings,
                        struct arguments *arguments)
{
    g_auto(GStrv) names = g_strsplit_set(words, ", ", -1);

    for (char **name = names; *name; name++) {
        const struct option_spec *option = style_options;

        while (option->name && g_ascii_strcasecmp(option->name, *name))
            option++;
        if (option->name) {
            options_apply(arguments, option, &settings->style, NULL, NULL);
        } else if (**name) {
            log_error("\"%s\" is not an option; `pilotlight perf-map --help` lists them", *name);
            return false;
        }
    }
    return true;
}

/* Returns the first success, or else the last runtime's failure. */
static int write_maps(pid_t pid, const struct process_memory *memory,
                      const struct perf_map_options *settings, struct error *error)
{
    const struct runtime *runtime;
    int result = error_set(error, -ENOTSUP, "no runtime can write a perf map");

    for (size_t i = 0; result < 0 && (runtime = runtime_at(i)); i++) {
        if (runtime->write_perf_map)
            result = runtime->write_perf_map(pid, memory, settings, error);
    }
    return result;
}

static int run_perf_map(void *data, struct arguments *arguments)
{
    struct perf_map_options *settings = data;
    struct process_memory *memory;
    struct error error;
    gint64 pid;

    if (arguments->operand_count < 1 ||
        !g_ascii_string_to_signed(arguments->operands[0], 10, 1, G_MAXINT, &pid, NULL)) {
        log_error("give the JVM's process ID: pilotlight perf-map PID");
        return EXIT_USAGE;
    }
    for (int i = 1; i < arguments->operand_count; i++) {
        if (!apply_words(arguments->operands[i], settings, arguments))
            return EXIT_USAGE;
    }

    int result = process_memory_open(pid, &memory);

    if (result < 0) {
        log_error("cannot read process %d: %s", (int)pid,
                  result == -EACCES || result == -EPERM ? "permission denied; run this as root"
                                                        : "there is no such process");
        return EXIT_FAILURE;
    }
    result = write_maps(pid, memory, settings, &error);
    process_memory_close(memory);
    if (result < 0)
        log_error("process %d: %s", (int)pid, error.message);
    return result < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command perf_map_command = {
    .name = "perf-map",
    .summary = "Write a running JVM's /tmp/perf-PID.map, for perf",
    .syntax = {.operands = "PID [NAMING,…]",
               .groups =
                   (const struct option_group[]){
                       {"Refreshing:", options},
                       {"Naming, also taken as words after the PID:", style_options,
                        offsetof(struct perf_map_options, style)},
                       {0},
                   }},
    .settings_size = sizeof(struct perf_map_options),
    .run = run_perf_map,
};
