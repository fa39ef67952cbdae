/* The table of input formats. It detects an input's format, runs its parser, and gathers the
 * warnings for the user. */
#include "format/import/foreign.h"
#include "format/import/parser.h"

#include <string.h>

/* Room for the header comments of a large machine's `perf script`, and for very long lines. */
enum {
    HEAD_BYTES = 1 << 20,
    VOTING_LINES = 1000
};

/* The earlier row wins a tie. */
static const struct parser *const parsers[] = {
    &perf_parser,         &dtrace_parser,         &bcc_parser,          &bpftrace_parser,
    &folded_diff_parser,  &folded_parser,         &cpuprofile_parser,   &heapprofile_parser,
    &chrome_trace_parser, &firefox_parser,        &speedscope_parser,   &tree_parser,
    &pprof_text_parser,   &goroutine_dump_parser, &pprof_legacy_parser, &pprof_parser,
};

static const struct parser *parser_named(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(parsers); i++)
        if (g_ascii_strcasecmp(name, parsers[i]->name) == 0)
            return parsers[i];
    return NULL;
}

static char *parser_names(void)
{
    GString *names = g_string_new(NULL);

    for (size_t i = 0; i < G_N_ELEMENTS(parsers); i++)
        g_string_append_printf(names, "%s%s", i ? ", " : "", parsers[i]->name);
    return g_string_free(names, false);
}

int import_check_type(const char *type, struct error *error)
{
    g_autofree char *names = parser_names();

    return parser_named(type)
               ? 0
               : error_set(error, -EINVAL, "\"%.64s\" is not one of %s", type, names);
}

static int refuse(const char *subject, struct error *error)
{
    g_autofree char *names = parser_names();

    return error_set(error, -EINVAL, "%s is not a profile in a known format (%s); --type names one",
                     subject, names);
}

/* Picks the text format that most lines vote for. Folded stacks have no distinctive syntax, so they
 * are the default. */
static const struct parser *detect_by_votes(const char *head, size_t size)
{
    const struct parser *winner = &folded_parser;
    int votes[G_N_ELEMENTS(parsers)] = {0};
    int most = 0;

    for (size_t at = 0, count = 0; at < size && count < VOTING_LINES;) {
        size_t length = strcspn(head + at, "\r\n");
        g_autofree char *line = g_strchomp(g_strndup(head + at, length));
        at += length + 1;
        if (!*line || *line == '#' || (at > size && size >= HEAD_BYTES))
            continue;
        count++;
        for (size_t i = 0; i < G_N_ELEMENTS(parsers); i++)
            votes[i] += parsers[i]->vote ? parsers[i]->vote(line) : 0;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(parsers); i++) {
        if (votes[i] > most) {
            winner = parsers[i];
            most = votes[i];
        }
    }
    return winner;
}

static const char *after_blanks(const char *text)
{
    return text + strspn(text, " \t\r\n");
}

static bool is_json(const char *head)
{
    head = after_blanks(head);
    if (*head == '[')
        head = after_blanks(head + 1);
    return *head == '{' && *after_blanks(head + 1) == '"';
}

/* Indented JSON under a title or a program's output would pass for DTrace's stacks. Returns the
 * line on which such a profile starts, or 0. */
static size_t find_buried_json(const char *head)
{
    const char *line = head;

    for (size_t number = 2; number < VOTING_LINES && (line = strchr(line, '\n')); number++)
        if (*++line == '{' && is_json(line))
            return strstr(line, "\"children\"") || strstr(line, "\"callFrame\"") ||
                           strstr(line, "\"frames\"") || strstr(line, "\"profiles\"") ||
                           strstr(line, "\"meta\"") || strstr(line, "\"traceEvents\"")
                       ? number
                       : 0;
    return 0;
}

static int check_text(const char *head, size_t size, struct error *error)
{
    size_t json_line = find_buried_json(head);

    if (memchr(head, '\0', MIN(size, 1024)))
        return refuse("it has NUL bytes, and", error);
    if (json_line)
        return error_set(error, -EINVAL, "its JSON starts on line %zu; remove the text around it",
                         json_line);
    return 0;
}

static int recognise(struct import *import, const struct parser **parser,
                     struct document **document)
{
    const char *head = NULL;
    size_t size = 0;
    int result = source_peek(import->source, HEAD_BYTES, &head, &size, import->error);

    if (result == 0 && !*parser)
        result = foreign_refuse(head, size, import->error);
    if (result)
        return result;
    if (*parser ? (*parser)->owns_document != NULL : is_json(head)) {
        result = document_parse(import->source, IMPORT_MAX_WHOLE_BYTES, document, import->error);
        if (result)
            return result;
        import->document = document_root(*document);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(parsers) && !*parser; i++)
        if (import->document
                ? parsers[i]->owns_document && parsers[i]->owns_document(import->document)
                : parsers[i]->has_magic && parsers[i]->has_magic(head, size))
            *parser = parsers[i];
    if (*parser)
        return 0;
    if (import->document)
        return refuse("its JSON", import->error);
    *parser = detect_by_votes(head, size);
    return check_text(head, size, import->error);
}

static void note_skipped_lines(struct import *import)
{
    size_t count = import->skipped_count;
    GString *note = g_string_new(NULL);

    g_string_append_printf(note, "skipped %zu %s: line", count,
                           count == 1 ? "line that is no sample" : "lines that are no samples");
    for (size_t i = 0; i < MIN(count, SKIPPED_LINES_NAMED); i++)
        g_string_append_printf(note, "%s %zu",
                               i           ? ","
                               : count > 1 ? "s"
                                           : "",
                               import->skipped_lines[i]);
    if (count > SKIPPED_LINES_NAMED)
        g_string_append(note, " and more");
    g_ptr_array_add(import->notes, g_string_free(note, false));
}

static int note_events(struct import *import)
{
    guint count = import->other_events->len;

    g_ptr_array_add(import->other_events, NULL);
    g_autofree char *others = g_strjoinv(", ", (char **)import->other_events->pdata);
    if (import->options->event && !import->event)
        return error_set(import->error, -EINVAL, "it has no event \"%.64s\"; %s%.300s",
                         import->options->event, count ? "it has " : "it names none", others);
    if (count > 0)
        g_ptr_array_add(import->notes, g_strdup_printf("took event %s; --event picks another: %s",
                                                       import->event, others));
    return 0;
}

/* A result that is empty or flat is most often a file that was misread. */
static int check_result(const struct import *import, const struct parser *parser)
{
    const struct import_options *options = import->options;
    bool is_folded = parser == &folded_parser || parser == &folded_diff_parser;

    /* Any text has some lines that end in a number, and so look like folded stacks. */
    if (!options->type && import->skipped_count > 2 * import->records &&
        (import->records == 0 || is_folded))
        return refuse("it", import->error);
    if (import->records == 0 && import->skipped_count > 0)
        return error_set(import->error, -EINVAL, "no line of it is a sample in the %s format",
                         parser->name);
    if (!options->type && parser->vote && !import->has_calls &&
        import->skipped_count >= SKIPPED_LINES_NAMED && parser != &bpftrace_parser)
        return error_set(import->error, -EINVAL,
                         "it is not a profile in a known format: read as %s, it has no calls, and "
                         "line %zu is no sample; --type %s reads it anyway",
                         parser->name, import->skipped_lines[0], parser->name);
    if (!options->event && import->records > 0 && !import->has_weight && import->event &&
        parser->vote && import->other_events->pdata[0])
        return error_set(import->error, -EINVAL,
                         "its event %.64s weighs nothing; --event picks another, such as %.64s",
                         import->event, (char *)import->other_events->pdata[0]);
    return 0;
}

static int finish(struct import *import, const struct parser *parser)
{
    const struct selection *selection = import->options->selection;
    struct profile_info *info = &import->profile->info;
    int result = note_events(import) ?: check_result(import, parser);

    if (result)
        return result;
    if (import->skipped_count > 0)
        note_skipped_lines(import);
    if (import->capped_labels > 0)
        g_ptr_array_add(import->notes,
                        g_strdup_printf("%zu of its samples have too many or too long labels, "
                                        "which are cut or read as " LABEL_OTHER,
                                        import->capped_labels));
    if (import->records == 0)
        g_ptr_array_add(import->notes, g_strdup("it has no samples"));
    else if (import->unselected < import->records && !import->has_weight)
        import_note(import, "all of its samples weigh 0");
    else if (import->unselected == import->records)
        g_ptr_array_add(import->notes, g_strdup("none of its samples is selected"));
    if (parser == &folded_diff_parser && !import->options->type)
        g_ptr_array_add(import->notes,
                        g_strdup("every line ends in two numbers, so it is read as a diff; if the "
                                 "first belongs to a name, give --type folded"));
    if (info->to_ns == info->from_ns && import->last_ns > import->first_ns) {
        info->from_ns = import->first_ns;
        info->to_ns = import->last_ns;
    }
    if (selection && selection->weight == WEIGHT_COUNT)
        profile_set_unit(import->profile, UNIT_SAMPLES);
    return 0;
}

int import_file(FILE *file, const struct import_options *options, struct imported *imported,
                struct error *error)
{
    const struct selection *selection = options->selection;
    const struct parser *parser = options->type ? parser_named(options->type) : NULL;
    g_autoptr(Source) source = NULL;
    g_autoptr(Document) document = NULL;
    g_autoptr(Profile) profile = profile_new();
    g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) other_events = g_ptr_array_new_with_free_func(g_free);
    int result = options->type ? import_check_type(options->type, error) : 0;

    result = result ?: source_open(file, &source, error);
    struct import import = {
        .options = options,
        .source = source,
        .profile = profile,
        .error = error,
        .notes = notes,
        .other_events = other_events,
        .first_ns = INT64_MAX,
        .last_ns = INT64_MIN,
        .from_ns = selection && selection_has(selection, "from") ? selection->from_ns : INT64_MIN,
        .to_ns = selection && selection_has(selection, "to") ? selection->to_ns : INT64_MAX,
    };
    profile->info.keeps_times = options->keep_times;
    result = result ?: recognise(&import, &parser, &document);
    if (result == 0 && selection && selection_uses_labels(selection) && !parser->has_labels)
        result = error_set(error, -EINVAL,
                           "the %s format has no labels for --label and --group label:KEY",
                           parser->name);
    result = result ?: parser->read(&import);
    result = result ?: finish(&import, parser);
    g_free(import.event);
    if (result == 0)
        *imported = (struct imported){g_steal_pointer(&profile), parser->name, import.records,
                                      g_steal_pointer(&notes)};
    return result;
}

void imported_clear(struct imported *imported)
{
    g_clear_pointer(&imported->profile, profile_free);
    g_clear_pointer(&imported->notes, g_ptr_array_unref);
}
