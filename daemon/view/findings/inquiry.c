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
        .class = inquiry->class,
        .stake_ns = share * inquiry->wanted_ns,
    };
    va_end(arguments);
    g_array_append_val(found, finding);
    return &g_array_index(found, struct finding, found->len - 1);
}

const void *inquiry_row(struct ranking *ranking, guint rank)
{
    const GPtrArray *rows = rank == 0 ? ranking_sorted(ranking) : ranking_rows(ranking);
    return rank < rows->len ? rows->pdata[rank] : NULL;
}
