/* Encodes a batch for Pyroscope or Parca. Both take series of labelled pprof files, in nearly the
 * same JSON. */
#include <jansson.h>
#include <stdlib.h>

#include "base/clock.h"
#include "export/series.h"
#include "export/target.h"
#include "format/format.h"

static const struct label_names label_names = {
    .host = "host",
    .service = "service_name",
    .unit = "unit",
    .container = "container",
    .container_name = "container_name",
    .container_in_pod = "container_name",
    .pod = "pod",
    .pod_namespace = "namespace",
    .workload = "workload",
};

struct dialect {
    const char *path;
    /* Takes `labels`. */
    json_t *(*describe)(const struct labelled_profile *item, json_t *labels, const char *pprof);
    GArray *posts;
};

static json_t *label(const char *name, const char *value)
{
    return json_pack("{ss ss}", "name", name, "value", value);
}

static json_t *describe_for_pyroscope(const struct labelled_profile *item, json_t *labels,
                                      const char *pprof)
{
    g_autoptr(GString) id = g_string_new(NULL);

    for (size_t i = 0; i < sizeof(item->id); i++)
        g_string_append_printf(id, "%s%02x", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "",
                               item->id[i]);
    /* Pyroscope takes allocation profiles for running totals, and would subtract each from the
     * next. Ours are differences already. */
    if (item->profile->info.kind == KIND_ALLOC)
        json_array_append_new(labels, label("__delta__", "false"));
    return json_pack("{so s[{ss ss}]}", "labels", labels, "samples", "ID", id->str, "rawProfile",
                     pprof);
}

static json_t *describe_for_parca(const struct labelled_profile *item, json_t *labels,
                                  const char *pprof)
{
    return json_pack("{s{so} s[{ss}]}", "labels", "labels", labels, "samples", "rawProfile", pprof);
}

static int encode_pprof(const struct profile *profile, char **base64, struct error *error)
{
    g_autoptr(Selection) selection = selection_new(0);
    g_autoptr(GBytes) pprof = NULL;
    int result = format_to_bytes(format_find("pprof", NULL), profile, selection, &pprof, error);

    if (result == 0)
        *base64 = g_base64_encode(g_bytes_get_data(pprof, NULL), g_bytes_get_size(pprof));
    return result;
}

static int add_post(const struct batch *batch, const GArray *profiles, void *context,
                    struct error *error)
{
    const struct dialect *dialect = context;
    json_t *series = json_array();
    json_auto_t *request = json_pack("{so}", "series", series);

    for (guint i = 0; i < profiles->len; i++) {
        const struct labelled_profile *item = &g_array_index(profiles, struct labelled_profile, i);
        g_autoptr(GPtrArray) words = batch_labels(batch, item->process, &label_names);
        g_autofree char *pprof = NULL;
        int result = encode_pprof(item->profile, &pprof, error);

        if (result < 0)
            return result;
        json_t *labels =
            json_pack("[o]", label("__name__", sample_kinds[item->profile->info.kind].push_name));

        for (guint word = 0; word < words->len; word += 2)
            json_array_append_new(labels, label(words->pdata[word], words->pdata[word + 1]));
        json_array_append_new(series, dialect->describe(item, labels, pprof));
    }
    if (dialect->describe == describe_for_parca)
        json_object_set_new(request, "normalized", json_true());
    char *text = json_dumps(request, JSON_COMPACT);

    if (!text)
        return error_set(error, -ENOMEM, "out of memory");
    struct post post = {dialect->path, NULL, "application/json",
                        g_bytes_new_take(text, strlen(text))};

    g_array_append_val(dialect->posts, post);
    return 0;
}

static int encode_for_pyroscope(const struct batch *batch, GHashTable *known, GArray *posts,
                                struct error *error)
{
    return batch_split(
        batch, &label_names, add_post,
        &(struct dialect){"/push.v1.PusherService/Push", describe_for_pyroscope, posts}, error);
}

static int encode_for_parca(const struct batch *batch, GHashTable *known, GArray *posts,
                            struct error *error)
{
    return batch_split(batch, &label_names, add_post,
                       &(struct dialect){"/api/profiles/writeraw", describe_for_parca, posts},
                       error);
}

/* Both answer a push with a JSON object. */
static enum push_outcome judge(struct reply *reply, enum push_outcome usual)
{
    if (usual != PUSH_TAKEN || reply_first_byte(reply) == '{')
        return usual;
    error_format(&reply->problem, "status %ld, but not the answer to a push; check the URL",
                 reply->status);
    return PUSH_FAILED;
}

const struct target pyroscope_target = {"pyroscope", NS_PER_HOUR, .encode = encode_for_pyroscope,
                                        .judge = judge};
const struct target parca_target = {"parca", .encode = encode_for_parca, .judge = judge,
                                    .advice = ", and that Parca is 0.25 or later"};
