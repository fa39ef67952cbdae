/* Feeds arbitrary answers, as if from ClickHouse, to each view of a fleet. The first byte picks the
 * view, and each answer then comes after a byte with its length. */
#include "base/clock.h"
#include "base/cursor.h"
#include "view/view.h"

struct forged_server {
    struct fleet_source source;
    struct fleet_link link;
    struct cursor answers;
};

static int ask(struct fleet_link *link, const char *sql, size_t max_bytes, GBytes **answer,
               struct error *error)
{
    struct forged_server *server = (void *)((char *)link - offsetof(struct forged_server, link));
    size_t size = cursor_u8(&server->answers);
    const uint8_t *bytes = cursor_bytes(&server->answers, size);

    *answer = g_bytes_new(bytes, bytes ? size : 0);
    return 0;
}

static void close_link(struct fleet_link *link)
{
}

static int connect_link(const struct fleet_source *source, struct fleet_link **link,
                        struct error *error)
{
    *link = &((struct forged_server *)source)->link;
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const requests[][3] = {
        {"profile", "group", "host"},   {"functions", "group", "service"},
        {"profile", "kind", "inuse"},   {"diff", "base_host", "!a"},
        {"timeline", "by", "pod"},      {"objects", "hide_idle", "1"},
        {"labels", "label", "a=b"},     {"scheduler", "format", "text"},
        {"services", "format", "json"}, {"peers", "service", "a"},
        {"findings", "service", "a"},   {"contenders", "comm", "a"},
    };
    struct forged_server server = {{connect_link}, {ask, close_link}, cursor_over(data, size)};
    const char *const *request = requests[cursor_u8(&server.answers) % G_N_ELEMENTS(requests)];
    g_autoptr(Selection) selection = selection_new(NS_PER_HOUR);
    FILE *out = fopen("/dev/null", "w");
    struct error error;

    selection_set(selection, request[1], request[2], &error);
    selection_finish(selection, &error);
    view_write(request[0], &(struct view_source){.fleet = &server.source}, selection, out, NULL,
               &error);
    fclose(out);
    return 0;
}
