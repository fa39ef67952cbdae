/* The table of views, and the one path that every answer takes. */
#include "view/view.h"

#include <string.h>

#include "base/clock.h"
#include "format/format.h"
#include "view/answer.h"
#include "view/pictures.h"

enum {
    PICTURE_THREADS = 60
};

struct view {
    const char *name;
    int (*make_json)(struct answer *answer, struct error *error);
    uint32_t limit;  /* of rows, by default */
    bool has_stacks; /* it can be written in any format of profiles */
    bool needs_base;
    bool needs_stacks_alone;
    void (*draw)(const json_t *answer, const struct selection *selection, FILE *out);
    int (*write_store)(struct answer *answer, FILE *out, struct error *error);
};

static const struct view views[] = {
    {"profile", .has_stacks = true, .needs_stacks_alone = true},
    {"processes", processes_answer, 10000},
    {"scheduler", scheduler_answer, 20000, .draw = scheduler_draw},
    {"tenancy", tenancy_answer, 20000, .draw = tenancy_draw},
    {"wakers", wakers_answer, 200},
    {"blocked", blocked_answer, 1000},
    {"contenders", contenders_answer, 100},
    {"timeline", timeline_answer, 10},
    {"heatmap", heatmap_answer},
    {"functions", functions_answer, 1000, .needs_stacks_alone = true},
    {"diff", diff_answer, 100, .has_stacks = true, .needs_base = true, .needs_stacks_alone = true},
    {"findings", findings_answer},
    {"snapshot", .write_store = snapshot_write},
};

/* How one request will be answered. */
struct plan {
    const struct view *view;
    const struct format *format; /* of stacks, or NULL */
    bool is_picture;
};

static const struct view *find_view(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(views); i++)
        if (g_str_equal(views[i].name, name))
            return &views[i];
    return NULL;
}

bool view_exists(const char *name)
{
    return find_view(name);
}

char *view_list(void)
{
    GString *names = g_string_new(views[0].name);
    for (size_t i = 1; i < G_N_ELEMENTS(views); i++)
        g_string_append_printf(names, ", %s", views[i].name);
    return g_string_free(names, false);
}

const char *view_format_for_path(const char *name, const char *path)
{
    const struct view *view = find_view(name);
    const struct format *format = format_for_path(path);
    if (!view || !format)
        return NULL;
    /* JSON is at home in a .txt file, but in a .png it is better refused. */
    bool is_plain = g_str_has_prefix(format->content_type, "text/plain");
    return view->has_stacks || !is_plain ? format->name : NULL;
}

static int check_baseline(const struct view *view, const struct selection *selection,
                          struct error *error)
{
    if (view->needs_base && !selection->base)
        return error_set(error, -EINVAL,
                         "a diff needs a baseline: give base_from and base_to, or base_pid");
    if (selection->base && !view->has_stacks)
        return error_set(error, -EINVAL, "%s takes no base_ parameter; diff does", view->name);
    return 0;
}

static int check_process(const struct selection *selection, const char *name, struct error *error)
{
    if (!selection || !selection->process ||
        g_ascii_string_to_unsigned(selection->process, 10, 0, UINT64_MAX, NULL, NULL))
        return 0;
    return error_set(error, -EINVAL,
                     "%s: '%.50s' is no id that `processes` gives; for a name use comm", name,
                     selection->process);
}

static int make_plan(const char *name, const struct selection *selection, struct plan *plan,
                     struct error *error)
{
    const struct view *view = find_view(name);
    const char *format = selection->format;
    *plan = (struct plan){.view = view};
    if (!view)
        return error_set(error, -ENOENT, "there is no view '%.50s'", name);
    int result = check_baseline(view, selection, error);
    if (result == 0)
        result = check_process(selection, "process", error);
    if (result == 0)
        result = check_process(selection->base, "base_process", error);
    if (result < 0)
        return result;

    if (view->make_json && (!format || g_ascii_strcasecmp(format, "json") == 0))
        return 0;
    if (view->has_stacks) {
        plan->format = format_find(format, error);
        return plan->format ? 0 : -EINVAL;
    }
    plan->is_picture = view->draw && format && g_ascii_strcasecmp(format, "svg") == 0;
    if (plan->is_picture || !format)
        return 0;
    if (!view->make_json)
        return error_set(error, -EINVAL, "format: a %s is an SQLite file, and takes none", name);
    return error_set(error, -EINVAL, "format: %s comes as json%s, not as '%.50s'", name,
                     view->draw ? " or svg" : "", format);
}

int view_check(const char *name, const struct selection *selection, struct error *error)
{
    struct plan plan;
    return make_plan(name, selection, &plan, error);
}

static int follow_plan(const struct plan *plan, struct answer *answer, FILE *out,
                       struct view_result *result, struct error *error)
{
    const struct selection *selection = answer->selection;
    if (plan->format) {
        *result = (struct view_result){plan->format->content_type, plan->format->extension};
        return stacks_write(answer, plan->format, out, error);
    }
    if (plan->view->write_store) {
        *result = (struct view_result){"application/vnd.sqlite3", ".db"};
        return plan->view->write_store(answer, out, error);
    }

    uint32_t usual_limit = plan->is_picture ? PICTURE_THREADS : plan->view->limit;
    answer->limit = selection->limit ? selection->limit : usual_limit;
    int status = plan->view->make_json(answer, error);
    if (status < 0)
        return status;
    if (plan->is_picture) {
        *result = (struct view_result){"image/svg+xml", ".svg"};
        plan->view->draw(answer_to_json(answer), selection, out);
        return 0;
    }
    *result = (struct view_result){"application/json", ".json"};
    json_dumpf(answer_to_json(answer), out,
               selection->pretty ? (ANSWER_JSON_FLAGS & ~JSON_COMPACT) | JSON_INDENT(2)
                                 : ANSWER_JSON_FLAGS);
    fputc('\n', out);
    return 0;
}

static void summarize_quality(const struct answer *answer, char text[VIEW_QUALITY_SIZE])
{
    json_auto_t *summary = quality_summary_to_json(&answer->quality);
    g_autofree char *line = json_dumps(summary, ANSWER_JSON_FLAGS);
    g_strlcpy(text, line, VIEW_QUALITY_SIZE);
}

static int begin_remote(const struct view *view, const struct remote_stacks *remote,
                        const struct selection *selection, struct answer *answer,
                        struct error *error)
{
    if (!view->needs_stacks_alone)
        return error_set(error, -EINVAL,
                         "%s has the views profile, functions and diff; ask a daemon for %s",
                         remote->name, view->name);
    return answer_begin_remote(answer, remote, selection, error);
}

int view_write(const char *name, const struct view_source *source,
               const struct selection *selection, FILE *out, struct view_result *result,
               struct error *error)
{
    struct plan plan;
    struct view_result unwanted;
    g_autoptr(StoreReader) reader = NULL;
    g_auto(Answer) answer = {0};
    result = result ? result : &unwanted;

    int status = make_plan(name, selection, &plan, error);
    if (status == 0 && source->remote)
        status = begin_remote(plan.view, source->remote, selection, &answer, error);
    else if (status == 0)
        status = store_reader_open(source->db_path, source->timeout_ns, &reader, error)
                     ?: answer_begin(&answer, reader, selection, error);
    if (status == 0)
        status = follow_plan(&plan, &answer, out, result, error);
    if (status == 0)
        summarize_quality(&answer, result->quality);
    return status;
}

static int set_time(struct selection *selection, const char *name, int64_t time_ms,
                    struct error *error)
{
    g_autofree char *text =
        g_strdup_printf("%" G_GINT64_FORMAT ".%03d", time_ms / 1000, (int)(time_ms % 1000));
    return selection_set(selection, name, text, error);
}

int view_default_to_whole_store(const struct view_source *source, struct selection *selection,
                                struct error *error)
{
    if (selection_has(selection, "from") || selection_has(selection, "to") ||
        selection_has(selection, "seconds"))
        return 0;

    g_autoptr(StoreReader) reader = NULL;
    struct store_info info = {0};
    int result = store_reader_open(source->db_path, source->timeout_ns, &reader, error);
    if (result == 0)
        result = store_read_info(reader, &info, error);
    if (result < 0 || info.newest_ns == 0)
        return result;
    result = set_time(selection, "from", info.oldest_ns / NS_PER_MS, error);
    return result < 0 ? result : set_time(selection, "to", info.newest_ns / NS_PER_MS + 1, error);
}
