/* A server's workers share one reason, so each reason is reported once, for its busiest process. */
#include "view/findings/unsupported.h"

#include <string.h>

#include "store/series/records.h"

void find_unsupported_runtimes(const struct inquiry *inquiry)
{
    g_autoptr(GHashTable) reported = g_hash_table_new(g_str_hash, g_str_equal);
    const struct process_row *row;

    for (guint i = 0; (row = inquiry_row(inquiry->evidence->processes->rows, i)); i++) {
        const struct store_process *about = &row->latest->about;
        double share = row->ranked.weight / (inquiry->on_cpu_ns + 1);

        if (about->note && g_str_has_prefix(about->note, NOTE_UNSUPPORTED) &&
            g_hash_table_add(reported, (void *)about->note))
            inquiry_report(inquiry, share, (struct finding_link){"cpu"},
                           "The functions of %s (PID %u) cannot be named: %s.", about->name,
                           about->pid, about->note + strlen(NOTE_UNSUPPORTED));
    }
}
