/* `pilotlight why [PID or NAME]`: the `why` view, as text unless JSON is asked for. */
#include "view/why/why.h"
#include "base/log.h"
#include "cli/commands.h"
#include "cli/process_names.h"
#include "config/selection_flags.h"
#include "view/findings/subject.h"

struct why_settings {
    struct query_backend_flags backend;
    struct selection *selection;
};

/* The commands that the answer suggests have to read the same source. People paste the answer into
 * tickets, so a URL's password is left for the reader to fill in. */
static char *source_flags(const struct query_backend_flags *backend)
{
    g_autoptr(GRegex) password =
        g_regex_new("://[^/:]*:\\K[^/]*(?=@)|[?&]password=\\K[^&]*", G_REGEX_RAW, 0, NULL);
    GString *flags = g_string_new(NULL);

    for (const struct option_spec *option = query_backend_options; option->name; option++) {
        if (option->type != OPTION_TEXT || !G_STRUCT_MEMBER(const char *, backend, option->offset))
            continue;
        g_autofree char *value = g_regex_replace_literal(
            password, G_STRUCT_MEMBER(const char *, backend, option->offset), -1, 0, "PASSWORD", 0,
            NULL);

        subject_append_flag(flags, option->name, value);
    }
    return g_string_free(flags, false);
}

static int explain(const char *name, struct why_settings *settings, struct error *error)
{
    g_autoptr(Selection) selection = selection_from_flags(&settings->selection);
    g_autoptr(QueryBackend) backend = NULL;
    g_autoptr(GBytes) answer = NULL;
    char quality[VIEW_QUALITY_SIZE];

    if (!selection->format)
        selection_set(selection, "format", "text", NULL);

    int result = query_backend_open(&settings->backend, &backend, error);

    if (result == 0 && name)
        result = process_names_select(backend, selection, name, error);
    result = result ?: query_backend_fetch(backend, "why", selection, &answer, quality, error);
    if (result < 0)
        return result;

    g_autofree char *text = g_strndup(g_bytes_get_data(answer, NULL), g_bytes_get_size(answer));
    g_autofree char *flags = source_flags(&settings->backend);

    why_copy_text(text ?: "", flags, stdout);
    return fflush(stdout) == 0
               ? 0
               : error_set(error, -EIO, "cannot write the answer: %s", g_strerror(errno));
}

static int run_why(void *settings, struct arguments *arguments)
{
    struct error error;

    if (arguments->operand_count > 1) {
        log_error("name one process, by its PID or its name; or none, for the host");
        return EXIT_USAGE;
    }

    int result =
        explain(arguments->operand_count ? arguments->operands[0] : NULL, settings, &error);

    if (result < 0)
        log_error("%s", error.message);
    return result == -EINVAL ? EXIT_USAGE : result < 0;
}

#define FIELD(name) offsetof(struct why_settings, name)

static const struct option_spec output_options[] = {
    {"format", "NAME", "text (default) or json", OPTION_CUSTOM, .parse = selection_flag_parse},
    {0},
};

const struct command why_command = {
    .name = "why",
    .summary = "Say what stands out in a process or the host, and where its time went",
    .syntax.operands = "[PID or NAME]",
    .syntax.groups =
        (const struct option_group[]){
            {NULL, output_options, FIELD(selection)},
            {"Source:", query_backend_options, FIELD(backend)},
            {"Samples:", sample_flags, FIELD(selection)},
            {"The time to compare with:", baseline_flags, FIELD(selection)},
            {0},
        },
    .settings_size = sizeof(struct why_settings),
    .run = run_why,
};
