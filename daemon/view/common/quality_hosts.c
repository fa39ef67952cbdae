/* Says which hosts of a fleet an answer lacks. */
#include "view/common/quality.h"

#include "format/figures.h"

enum {
    NAMED_IN_WORDS = 3
};

static const struct store_missing_host *missing_at(const struct quality *quality, guint index)
{
    const GArray *missing = quality->hosts.missing;
    return missing && index < missing->len
               ? &g_array_index(missing, struct store_missing_host, index)
               : NULL;
}

void quality_note_hosts(struct quality *quality)
{
    const struct store_hosts *hosts = &quality->hosts;
    g_autoptr(GString) text = g_string_new(NULL);
    const struct store_missing_host *host;
    guint named = 0;

    for (; named < NAMED_IN_WORDS && (host = missing_at(quality, named)); named++) {
        g_autofree char *length = figure_nanoseconds((double)host->missing_ns);
        g_string_append_printf(text, "%s%s for %s (%s)", named ? ", " : "Missing: ", host->name,
                               length, host->reason);
    }
    if (hosts->missing_count > named)
        g_string_append_printf(text, ", and %" G_GUINT64_FORMAT " more",
                               hosts->missing_count - named);
    if (named)
        quality_note(quality, g_string_append_c(text, '.')->str);
    g_string_printf(text,
                    "%" G_GUINT64_FORMAT " %s an earlier version, which pushes no losses, objects "
                    "or pods, and whose scheduler's totals are estimates from samples.",
                    hosts->outdated_count, hosts->outdated_count == 1 ? "host runs" : "hosts run");
    if (hosts->outdated_count)
        quality_note(quality, text->str);
}

char *quality_summed_text(const struct quality *quality)
{
    const struct store_hosts *hosts = &quality->hosts;
    uint64_t count = MAX(hosts->count, hosts->pod_count);

    if (count < 2)
        return g_strdup("");
    return g_strdup_printf(", summed over %" G_GUINT64_FORMAT " %s", count,
                           hosts->pod_count < count ? "hosts" : "pods");
}

void quality_add_hosts(const struct quality *quality, json_t *json)
{
    const struct store_missing_host *host;

    if (!quality->hosts.missing)
        return;
    json_t *list = json_array();
    for (guint i = 0; (host = missing_at(quality, i)); i++)
        json_array_append_new(list,
                              json_pack("{ss sI ss}", "host", host->name, "missing_ns",
                                        (json_int_t)host->missing_ns, "reason", host->reason));
    json_object_update_new(json,
                           json_pack("{sI sI so}", "hosts", (json_int_t)quality->hosts.count,
                                     "missing_host_count", (json_int_t)quality->hosts.missing_count,
                                     "missing_hosts", list));
}
