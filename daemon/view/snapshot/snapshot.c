/* Has the store write a snapshot. */
#include "view/snapshot/snapshot.h"

#include "base/clock.h"

/* A snapshot is made in memory, where its answer is a second copy. */
#define MAX_SNAPSHOT_BYTES (UINT64_C(64) << 20)

static void append_time(GString *link, const char *name, int64_t time_ns)
{
    g_string_append_printf(link, "&%s=%" G_GINT64_FORMAT ".%03d", name, time_ns / NS_PER_SECOND,
                           (int)(time_ns % NS_PER_SECOND / NS_PER_MS));
}

/* The page of the one process, or of all; and with a baseline, their diff. */
static char *usual_link(const struct selection *selection)
{
    static const char *const times[] = {"base_from", "base_to", NULL};
    const GPtrArray *given = selection->given;
    GString *link = g_string_new("/");

    if (selection->pids->len == 1)
        g_string_append_printf(link, "pid/%u", g_array_index(selection->pids, uint32_t, 0));
    if (!selection->base)
        return g_string_free(link, false);
    g_string_append(link, "?view=diff");
    append_time(link, "base_from", selection->base->from_ns);
    append_time(link, "base_to", selection->base->to_ns);
    for (guint i = 0; i < given->len; i += 2) {
        const char *name = given->pdata[i];

        if (g_str_has_prefix(name, "base_") && !g_strv_contains(times, name)) {
            g_string_append_printf(link, "&%s=", name);
            g_string_append_uri_escaped(link, given->pdata[i + 1], NULL, false);
        }
    }
    return g_string_free(link, false);
}

static int write_store(const struct answer *answer, struct store_reader *reader, FILE *out,
                       struct error *error)
{
    struct selection selection = *answer->selection;
    g_autofree char *usual = usual_link(&selection);

    selection.open = selection.open ?: usual;
    return store_write_snapshot(reader, &selection, out, MAX_SNAPSHOT_BYTES, error);
}

const struct view snapshot_view = {
    .name = "snapshot",
    .size = sizeof(struct answer),
    .write_store = write_store,
};
