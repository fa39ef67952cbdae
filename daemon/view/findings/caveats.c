/* Findings on what the profile cannot show. */
#include <string.h>

#include "view/common/json.h"
#include "view/findings/packages.h"
#include "view/findings/rules.h"
#include "view/findings/subject.h"

#define NOTABLE_LOSS 0.01

static const struct finding_link to_functions = {"cpu", "functions"};

static bool is_unsupported(const struct store_process *about)
{
    return about->note && g_str_has_prefix(about->note, NOTE_UNSUPPORTED);
}

/* Of the CPU time, or of that of the processes whose runtime cannot be read. */
static double on_cpu_ns(const struct inquiry *inquiry, bool only_unsupported)
{
    const struct process_row *row;
    double sum_ns = 0;

    for (guint i = 0; (row = inquiry_row(inquiry->evidence->processes->rows, i)); i++)
        if (!only_unsupported || is_unsupported(&row->latest->about))
            sum_ns += row->ranked.weight;
    return sum_ns;
}

/* A server's workers share one reason, so each reason is reported once, for its busiest process. */
void find_unsupported_runtimes(const struct inquiry *inquiry)
{
    g_autoptr(GHashTable) reported = g_hash_table_new(g_str_hash, g_str_equal);
    double all_ns = on_cpu_ns(inquiry, false);
    const struct process_row *row;

    for (guint i = 0; (row = inquiry_row(inquiry->evidence->processes->rows, i)); i++) {
        const struct store_process *about = &row->latest->about;
        g_autofree char *name = subject_process_text(about->name, about->pid);

        /* A fork that execs at once can be gone before its runtime has been read. */
        if (store_process_is_short(about) &&
            !is_unsupported(
                &programs_find(&inquiry->evidence->programs, about->name)->process->about))
            continue;
        if (is_unsupported(about) && g_hash_table_add(reported, (void *)about->note))
            inquiry_report(inquiry, row->ranked.weight / (all_ns + 1), to_functions,
                           "The functions of %s cannot be named: %s.", name,
                           about->note + strlen(NOTE_UNSUPPORTED))
                ->process = row->latest;
    }
}

/* Debug symbols would not name the functions of a language that is not read. */
void find_unnamed_code(const struct inquiry *inquiry)
{
    const struct quality *quality = &inquiry->evidence->answer.quality;
    double share = rounded_ratio(quality->stacks.unnamed, 1);
    const GPtrArray *modules = ranking_sorted(quality->unnamed_modules);

    if (share < NOTABLE_SHARE || quality->samples < MIN_CPU_SAMPLES ||
        on_cpu_ns(inquiry, true) > share * on_cpu_ns(inquiry, false) / 2)
        return;

    const char *module = modules->len ? ((struct ranked *)modules->pdata[0])->key.text : "";
    g_autofree char *advice = packages_symbol_advice(module);

    inquiry_report(inquiry, share, to_functions,
                   "%.0f%% of the CPU time is in code without names, most of it in %s. %s",
                   100 * share, *module ? module : "generated code", advice);
}

void find_losses(const struct inquiry *inquiry)
{
    double share = rounded_ratio(inquiry->evidence->answer.quality.lost_share, 1);

    if (share >= NOTABLE_LOSS)
        inquiry_report(
            inquiry, share, to_functions,
            "%.0f%% of the host's samples in this range were lost, so totals are too low.",
            100 * share);
}
