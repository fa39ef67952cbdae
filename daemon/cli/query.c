/* `pilotlight query [VIEW]`: any view of a daemon or a store, as its route would answer. */
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "cli/commands.h"
#include "cli/process_names.h"
#include "cli/query_backend.h"
#include "config/selection_flags.h"
#include "format/output_file.h"
#include "view/common/json.h"
#include "view/common/quality_warnings.h"
#include "view/view.h"

struct query_settings {
    struct query_backend_flags backend;
    struct selection *selection;
    const char *output;
};

static bool is_same_file(const char *left_path, const char *right_path)
{
    struct stat left;
    struct stat right;
    return left_path && right_path && stat(left_path, &left) == 0 &&
           stat(right_path, &right) == 0 && left.st_dev == right.st_dev &&
           left.st_ino == right.st_ino;
}

/* Folded stacks and pictures have no place for gaps and shares, so they are logged. */
static void warn_of_quality(const char *summary)
{
    g_auto(GStrv) warnings = quality_warnings(summary);
    for (char **warning = warnings; *warning; warning++)
        log_info("%s", *warning);
}

static bool is_empty(const char *quality)
{
    json_auto_t *json = json_loads(quality, 0, NULL);
    return json_number_at(json, "samples") == 0;
}

static int write_answer(FILE *out, void *answer, struct error *error)
{
    size_t size = 0;
    const char *bytes = g_bytes_get_data(answer, &size);
    if (size == 0) {
        log_info("no sample matches the selection");
        return 0;
    }
    if (isatty(fileno(out)) && memchr(bytes, 0, size))
        return error_set(error, -EINVAL, "the answer is binary; name a file with -o");
    fwrite(bytes, 1, size, out);
    return 0;
}

static int query(const char *view, struct query_settings *settings, struct error *error)
{
    g_autoptr(Selection) selection = selection_from_flags(&settings->selection);
    const char *path = g_strcmp0(settings->output, "-") == 0 ? NULL : settings->output;
    if (is_same_file(path, settings->backend.db))
        return error_set(error, -EINVAL, "-o names the store itself; choose another file");
    if (path && !selection->format)
        selection_set(selection, "format", view_format_for_path(view, path), NULL);

    g_autoptr(QueryBackend) backend = NULL;
    g_autoptr(GBytes) answer = NULL;
    char quality[VIEW_QUALITY_SIZE] = "";
    int result = query_backend_open(&settings->backend, &backend, error);
    if (result == 0)
        result = query_backend_fetch(backend, view, selection, &answer, quality, error);
    if (result < 0)
        return result;
    warn_of_quality(quality);
    if (is_empty(quality))
        process_names_hint(backend, selection);
    return output_file_write(path, write_answer, answer, error);
}

static int run_query(void *settings, struct arguments *arguments)
{
    const char *view = arguments->operand_count ? arguments->operands[0] : "profile";
    if (arguments->operand_count > 1 || !view_exists(view)) {
        g_autofree char *views = view_list();
        log_error("name one view of %s", views);
        return EXIT_USAGE;
    }
    struct error error;
    int result = query(view, settings, &error);
    if (result < 0)
        log_error("%s", error.message);
    return result == -EINVAL ? EXIT_USAGE : result < 0;
}

#define FIELD(name) offsetof(struct query_settings, name)

static const struct option_spec query_options[] = {
    {"output", "FILE", "Write here; its extension gives the format", OPTION_TEXT, FIELD(output),
     .letter = 'o'},
    {0},
};

const struct command query_command = {
    .name = "query",
    .summary = "Write a view of a daemon or a store: profile, processes, scheduler and so on",
    .syntax.operands = "[VIEW]",
    .syntax.groups =
        (const struct option_group[]){
            {NULL, query_options},
            {"Source:", query_backend_options, FIELD(backend)},
            {"Samples:", sample_flags, FIELD(selection)},
            {"Baseline of a diff:", baseline_flags, FIELD(selection)},
            {"Stacks:", stack_flags, FIELD(selection)},
            {"Output:", output_flags, FIELD(selection)},
            {"Timelines and tables:", view_flags, FIELD(selection)},
            {0},
        },
    .settings_size = sizeof(struct query_settings),
    .run = run_query,
};
