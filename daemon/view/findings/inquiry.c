/* What the rules share. */
#include "view/findings/inquiry.h"

struct finding *inquiry_report(const struct inquiry *inquiry, double share,
                               struct finding_link link, const char *format, ...)
{
    GArray *found = inquiry->evidence->found;
    va_list arguments;
    va_start(arguments, format);
    struct finding finding = {
        .type = inquiry->type,
        .text = g_strdup_vprintf(format, arguments),
        .share = MIN(share, 1),
        .link = link,
        .severity = inquiry->severity,
        .process = inquiry->program ? inquiry->program->process : NULL,
    };
    va_end(arguments);
    g_array_append_val(found, finding);
    return &g_array_index(found, struct finding, found->len - 1);
}

void inquiry_add_hot_path(const struct inquiry *inquiry, struct finding *finding)
{
    struct hot_path path =
        cpu_use_hot_path(&inquiry->evidence->cpu_use, finding->process->about.name, CPU_ALL_PARTS);
    finding_add_sentence(finding, hot_path_text(&path, "its CPU time"));
    finding_set_function(finding, hot_path_subject(&path));
}

const void *inquiry_row(struct ranking *ranking, guint rank)
{
    const GPtrArray *rows = rank == 0 ? ranking_sorted(ranking) : ranking_rows(ranking);
    return rank < rows->len ? rows->pdata[rank] : NULL;
}
