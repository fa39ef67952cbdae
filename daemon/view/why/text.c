/* Writes the answer as one screen of text. */
#include <string.h>

#include "format/figures.h"
#include "format/table.h"
#include "view/common/own_frames.h"
#include "view/findings/subject.h"
#include "view/why/why.h"

#define INDENT "   "
#define PROMPT INDENT "$ "

enum {
    LINE_COLUMNS = 80,
    PATH_COLUMNS = 28,
    WHOLE_FINDINGS = 2, /* the rest have their first sentence */
    SHOWN_FINDINGS = 5,
    SHOWN_PROGRAMS = 5,
};

void why_write_wrapped(FILE *out, const char *lead, const char *text)
{
    g_auto(GStrv) words = g_strsplit(text, " ", -1);
    g_autoptr(GString) line = g_string_new(lead);
    size_t indent = strlen(lead);

    for (char **word = words; *word; word++) {
        /* A name could otherwise begin a line with the prompt, and pass for a suggested command. */
        bool may_begin_line = **word && **word != '$';

        if (line->len > indent && may_begin_line &&
            g_utf8_strlen(line->str, -1) + g_utf8_strlen(*word, -1) >= LINE_COLUMNS) {
            table_write_line(out, "%s", line->str);
            g_string_printf(line, "%*s", (int)indent, "");
        }
        g_string_append_printf(line, "%s%s", line->len > indent ? " " : "", *word);
    }
    table_write_line(out, "%s", line->str);
}

static void write_finding(const struct why *why, guint index, FILE *out)
{
    const struct finding *finding = why_finding(why, index);
    bool is_remark = finding->severity == FINDING_REMARK;
    bool is_whole = index < WHOLE_FINDINGS;
    g_autofree char *lead = is_remark ? g_strdup("-  ") : g_strdup_printf("%u. ", index + 1);
    g_autofree char *text = is_whole ? g_strdup(finding->text) : finding_first_sentence(finding);
    g_autofree char *place = frame_place(finding->frame);
    g_autofree char *command = subject_command(why->answer.selection, finding);

    why_write_wrapped(out, lead, text);
    if (place && !strstr(text, place) && !is_remark)
        table_write_line(out, INDENT "Look at %s.", place);
    for (guint i = 0; is_whole && finding->effects && i < finding->effects->len; i++)
        why_write_wrapped(out, INDENT "With it: ", finding->effects->pdata[i]);
    if (!is_remark || index == 0)
        table_write_line(out, PROMPT "%s", command);
}

static void write_findings(const struct why *why, FILE *out)
{
    guint count = why->findings->found->len;

    if (!why_has_trouble(why))
        why_write_wrapped(out, "", why->summary);
    for (guint i = 0; i < MIN(count, SHOWN_FINDINGS); i++) {
        if (why_finding(why, i)->severity == FINDING_REMARK &&
            (i == 0 || why_finding(why, i - 1)->severity != FINDING_REMARK))
            fputs("\nRemarks:\n", out);
        write_finding(why, i, out);
    }
    if (count > SHOWN_FINDINGS)
        fprintf(out, "The view `findings` has %u more.\n", count - SHOWN_FINDINGS);
    for (guint i = 0; i < why->notes->len; i++)
        why_write_wrapped(out, "", why->notes->pdata[i]);
}

/* The end of a path says more than its start. */
static char *describe_part(const struct time_part *part)
{
    glong excess = part->name[0] == '/' ? g_utf8_strlen(part->name, -1) - PATH_COLUMNS : 0;

    if (part->type != TIME_WAIT)
        return g_strdup(part->name);
    return g_strconcat("waits for ", excess > 0 ? ".." : "",
                       g_utf8_offset_to_pointer(part->name, MAX(excess, 0)), NULL);
}

static char *describe_place(const struct time_part *part)
{
    g_autofree char *place = frame_place(part->function);

    if (!place)
        return g_strdup("");
    return part->function_share > 0
               ? g_strdup_printf("%.0f%% of it in %s", 100 * part->function_share, place)
               : g_strconcat("in ", place, NULL);
}

static void write_parts(const struct why *why, FILE *out)
{
    static const struct table_column columns[] = {
        {"TIME"}, {"SHARE"}, {"SPENT ON", TABLE_LEFT}, {"", TABLE_LEFT}, {0}};
    const struct program_table *programs = &why->findings->programs;
    const GPtrArray *parts = ranking_rows(why->parts);
    g_autoptr(Table) table = table_new(columns);
    g_autofree char *working = figure_nanoseconds(programs->working_ns);
    g_autofree char *span = figure_span(programs->span_ns);
    g_autofree char *summed = quality_summed_text(&why->answer.quality);

    for (guint i = 0; i < parts->len; i++) {
        const struct time_part *part = parts->pdata[i];

        table_cell_ns(table, part->ranked.weight);
        table_cell_percent(table, part->ranked.weight, programs->working_ns);
        table_cell_take(table, describe_part(part));
        table_cell_take(table, describe_place(part));
    }
    if (why->answer.quality.hosts.count)
        fprintf(out, "\nIts threads worked for %s in %s%s, idle time left out:\n", working, span,
                summed);
    else
        fprintf(
            out,
            "\nThe threads of %" G_GUINT64_FORMAT " %s worked for %s in %s, idle time left out:\n",
            programs->processes, programs->processes == 1 ? "process" : "processes", working, span);
    table_write(table, 0, "They did not run.", out);
}

static void write_programs(const struct program_table *programs, FILE *out)
{
    static const struct table_column columns[] = {
        {"WORKING"}, {"ON CPU"}, {"QUEUED"}, {"STALLED"}, {"PROCESSES"}, {"NAME", TABLE_LEFT}, {0}};
    g_autoptr(Table) table = table_new(columns);
    const struct program *program;

    for (guint i = 0; i < SHOWN_PROGRAMS && (program = programs_at(programs, i)); i++) {
        table_cell_ns(table, program->ranked.weight);
        table_cell_ns(table, program->on_cpu_ns);
        table_cell_ns(table, program->runnable_ns);
        table_cell_ns(table, program->stalled_ns);
        table_cell_count(table, (double)program->count);
        table_cell(table, "%s", program->title);
    }
    fputc('\n', out);
    table_write(table, 0, "", out);
}

static void write_changes(const struct why *why, FILE *out)
{
    const GPtrArray *changes = ranking_rows(why->changes);

    fputc('\n', out);
    why_write_wrapped(out, "", why->comparison->baseline->text);
    for (guint i = 0; i < MIN(changes->len, WHY_CHANGES); i++) {
        g_autofree char *text = time_change_text(changes->pdata[i]);

        why_write_wrapped(out, "-  ", text);
    }
    if (!changes->len)
        fputs("Nothing differs much from it.\n", out);
}

void why_write_text(const void *answer, FILE *out)
{
    const struct why *why = answer;
    const struct program_table *programs = &why->findings->programs;

    write_findings(why, out);
    if (!programs_at(programs, 0))
        return;
    write_parts(why, out);
    if (programs_at(programs, 1))
        write_programs(programs, out);
    if (why->comparison)
        write_changes(why, out);
}

void why_copy_text(const char *text, const char *flags, FILE *out)
{
    for (const char *end; (end = strchr(text, '\n')); text = end + 1)
        fprintf(out, "%.*s%s\n", (int)(end - text), text,
                g_str_has_prefix(text, PROMPT SUBJECT_COMMAND " ") ? flags : "");
}
