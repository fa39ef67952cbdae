/* `pilotlight convert [FILE…]`: reads any known profile format and writes any. */
#include "base/log.h"
#include "cli/commands.h"
#include "cli/inputs.h"
#include "config/selection_flags.h"
#include "format/output_file.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The same default as burn's. */
#define DEFAULT_FORMAT "json"

struct convert_settings {
    struct selection *selection;
    const char *output;
    const char *type;
    const char *event;
    bool html;
    bool diff;
};

static const struct format *choose_format(const struct convert_settings *settings,
                                          const struct selection *selection, struct error *error)
{
    const struct format *by_path = settings->output ? format_for_path(settings->output) : NULL;
    const char *extension = settings->output ? strrchr(settings->output, '.') : NULL;

    if (!selection->format && !settings->html && !by_path && extension && !strchr(extension, '/'))
        log_warning("no format has the extension %s, so this writes " DEFAULT_FORMAT
                    "; --format names another",
                    extension);
    if (selection->format || settings->html || !by_path)
        return format_find(selection->format ?: settings->html ? "html" : DEFAULT_FORMAT, error);
    return by_path;
}

static int check_usage(const struct convert_settings *settings, const struct arguments *arguments,
                       struct error *error)
{
    if (settings->type && import_check_type(settings->type, error))
        return error_set(error, -EINVAL, "--type: %s", error->message);
    if (settings->diff && arguments->operand_count != 2)
        return error_set(error, -EINVAL, "--diff takes two files: the baseline, then the other");
    if (arguments->operand_count == 0 && isatty(STDIN_FILENO))
        return error_set(error, -EINVAL, "name a file, or pipe a profile to this command");
    return 0;
}

/* A profiler that failed leaves empty input. Do not overwrite the user's last good result with
 * it. */
static int check_overwrite(const char *path, const struct profile *profile, struct error *error)
{
    struct measure total = profile_total(profile);
    struct stat old;

    if (total.weight > 0 || total.base > 0 || !path || stat(path, &old) != 0 || old.st_size == 0)
        return 0;
    return error_set(error, -EEXIST, "there are no samples to write, so %s is left as it was",
                     path);
}

static int run_convert(void *context, struct arguments *arguments)
{
    struct convert_settings *settings = context;
    g_autoptr(Selection) selection = selection_from_flags(&settings->selection);
    g_autoptr(Profile) profile = NULL;
    struct error error;
    const struct format *format = choose_format(settings, selection, &error);

    if (!format || check_usage(settings, arguments, &error)) {
        log_error("%s", error.message);
        return EXIT_USAGE;
    }
    bool has_parts = strcmp(format->name, "animated") == 0 && arguments->operand_count > 1;
    enum merge_mode mode = settings->diff ? MERGE_BASELINE
                           : has_parts    ? MERGE_NEXT_PART
                                          : MERGE_SUM;
    struct import_options options = {
        .type = settings->type,
        .event = settings->event,
        .selection = selection,
        .keep_times = format->uses_times && mode == MERGE_SUM,
    };
    if (inputs_read(arguments->operands, arguments->operand_count, &options, mode, &profile,
                    &error) ||
        check_overwrite(settings->output, profile, &error) ||
        output_file_write_profile(settings->output, format, profile, selection, &error)) {
        log_error("%s", error.message);
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}

#define FIELD(name) offsetof(struct convert_settings, name)
#define PARAMETER OPTION_CUSTOM, FIELD(selection), .parse = selection_flag_parse

static const struct option_spec convert_options[] = {
    {"output", "FILE", "Write here; its extension gives the format, which is json otherwise",
     OPTION_TEXT, FIELD(output), .letter = 'o'},
    {"type", "FORMAT", "The input's format, if its content does not tell", OPTION_TEXT,
     FIELD(type)},
    {"event", "NAME", "Which event type, sample type or map to take", OPTION_TEXT, FIELD(event)},
    {"diff", NULL, "Compare two files: the baseline, then the other", OPTION_SWITCH, FIELD(diff)},
    {"html", NULL, "The same as --format html", OPTION_SWITCH, FIELD(html), .letter = 'm'},
    {"pretty", NULL, "Indent the json format", PARAMETER, .letter = 'p'},
    {0},
};

/* The selection parameters that apply to a file too. */
static const struct option_spec record_options[] = {
    {"from", "TIME", "Drop samples before this time, in seconds on the file's own clock",
     PARAMETER},
    {"to", "TIME", "Drop samples from this time on", PARAMETER},
    {"pid", "PID", "Keep this process", PARAMETER},
    {"comm", "NAME", "Keep stacks that have this name at their root", PARAMETER},
    {"thread", "REGEX", "Keep threads whose name matches", PARAMETER},
    {"label", "KEY=VALUE", "Keep samples that have this pprof label", PARAMETER},
    {"group", "BY",
     "pool merges threads that differ only by a trailing number; label:KEY splits by a label",
     PARAMETER},
    {"weight", "count", "Count samples, in place of their periods or time", PARAMETER},
    {0},
};

const struct command convert_command = {
    .name = "convert",
    .summary = "Read profiles of any known format, and write their sum or diff in any",
    .syntax.operands = "[FILE…]",
    .syntax.groups =
        (const struct option_group[]){
            {NULL, convert_options},
            {"Samples:", record_options},
            {"Stacks:", stack_flags, FIELD(selection)},
            {"Output:", output_flags, FIELD(selection)},
            {0},
        },
    .settings_size = sizeof(struct convert_settings),
    .run = run_convert,
};
