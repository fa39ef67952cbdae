/* Writes what every answer has, as JSON or as text: its range, heading and quality. */
#include "view/common/write.h"

#include "format/figures.h"

json_t *answer_common_json(const struct answer *answer)
{
    return json_pack("{so so so}", "from", json_time(answer->selection->from_ns), "to",
                     json_time(answer->selection->to_ns), "quality",
                     quality_to_json(&answer->quality));
}

void answer_write_json(const struct answer *answer, FILE *out)
{
    json_auto_t *json = answer_common_json(answer);
    answer->view->add_json(answer, json);
    json_dumpf(json, out,
               answer->selection->pretty ? (ANSWER_JSON_FLAGS & ~JSON_COMPACT) | JSON_INDENT(2)
                                         : ANSWER_JSON_FLAGS);
    fputc('\n', out);
}

void answer_add_kind(const struct answer *answer, json_t *json)
{
    json_object_set_new(json, "kind", json_string(sample_kinds[answer->selection->kind].name));
    json_object_set_new(json, "unit", json_string(answer_unit(answer)));
}

char *answer_figure(const struct answer *answer, double weight)
{
    const char *unit = answer_unit(answer);
    if (weight < 0.5 || g_str_equal(unit, UNIT_COUNT))
        return g_strdup_printf("%.0f", MAX(weight, 0));
    return g_str_equal(unit, UNIT_BYTES) ? figure_bytes(weight) : figure_nanoseconds(weight);
}

char *answer_subject(const struct answer *answer)
{
    static const char *const naming[] = {"service",   "host",     "pid",    "process",   "comm",
                                         "exe",       "cgroup",   "unit",   "container", "pod",
                                         "namespace", "workload", "thread", "tid",       NULL};
    const GPtrArray *given = answer->selection->given;
    GString *text = g_string_new("");
    for (guint i = 0; i < given->len; i += 2)
        if (g_strv_contains(naming, given->pdata[i]))
            g_string_append_printf(text, "%s%s=%s", text->len ? ", " : "", (char *)given->pdata[i],
                                   (char *)given->pdata[i + 1]);
    g_string_append(text, text->len ? ": " : "");
    return g_string_free(text, false);
}

void answer_write_text(const struct answer *answer, FILE *out)
{
    const struct selection *selection = answer->selection;
    g_autofree char *subject = answer_subject(answer);
    g_autofree char *length = figure_span((double)(selection->to_ns - selection->from_ns));
    g_autofree char *start = figure_time(selection->from_ns, "%F %T %Z");
    g_autofree char *covered = figure_span((double)answer->quality.covered_ns);
    table_write_line(out, "%s", selection->title ?: answer->view->title);
    table_write_line(out, "%s%s from %s", subject, length, start);
    fputc('\n', out);

    /* An empty table would read as "nothing happened". */
    if (answer->quality.covered_ns == 0) {
        fputs("Nothing was collected in this range.\n", out);
    } else {
        answer->view->write_text(answer, out);
        bool is_lossless = quality_knows_losses(&answer->quality) &&
                           answer->quality.lost_share == 0 && answer->quality.pending_share == 0;
        g_autofree char *summed = quality_summed_text(&answer->quality);
        fprintf(out, "\nCollection ran for %s%s%s.\n", covered, summed,
                is_lossless ? ", and lost no samples" : "");
    }
    quality_write_text(&answer->quality, out);
}

void table_cells_of_thread(struct table *table, const struct stored_thread *thread)
{
    const struct stored_process *process = thread->process;
    table_cell_take(table, process && process->about.pid ? g_strdup_printf("%u", process->about.pid)
                                                         : g_strdup("-"));
    table_cell_take(table, thread->tid ? g_strdup_printf("%u", thread->tid) : g_strdup("-"));
    table_cell(table, "%s", thread->name ?: "");
}
