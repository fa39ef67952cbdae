/* The table of views, and the one path that every answer takes. */
#include "view/view.h"

#include <string.h>

#include "base/clock.h"
#include "format/format.h"
#include "view/blocked/blocked.h"
#include "view/common/write.h"
#include "view/contenders/contenders.h"
#include "view/findings/findings.h"
#include "view/fleet/fleet.h"
#include "view/labels/labels.h"
#include "view/memory/memory.h"
#include "view/objects/objects.h"
#include "view/processes/processes.h"
#include "view/scheduler/scheduler.h"
#include "view/snapshot/snapshot.h"
#include "view/stacks/stacks.h"
#include "view/stalls/stalls.h"
#include "view/tenancy/tenancy.h"
#include "view/timeline/timeline.h"
#include "view/trace/trace.h"
#include "view/wakers/wakers.h"
#include "view/why/why.h"

static const struct view *const views[] = {
    &profile_view, &processes_view,  &scheduler_view, &tenancy_view,  &wakers_view,
    &blocked_view, &contenders_view, &timeline_view,  &heatmap_view,  &functions_view,
    &diff_view,    &findings_view,   &labels_view,    &snapshot_view, &stalls_view,
    &trace_view,   &objects_view,    &memory_view,    &why_view,      &services_view,
    &peers_view,
};

/* Those that need nothing but sums. The others need one host's detail. */
static const struct view *const fleet_views[] = {
    &services_view, &peers_view,  &profile_view,   &functions_view,  &diff_view,     &timeline_view,
    &objects_view,  &labels_view, &scheduler_view, &contenders_view, &findings_view, &why_view,
};

/* How one request will be answered. */
struct plan {
    const struct view *view;
    const struct format *format; /* for FORM_STACKS; else NULL */
    enum answer_form form;
};

static const struct {
    const char *format;
    struct view_result result;
} forms[FORM_COUNT] = {
    [FORM_JSON] = {"json", {"application/json", ".json"}},
    [FORM_TEXT] = {"text", {"text/plain; charset=utf-8", ".txt"}},
    [FORM_PICTURE] = {"svg", {"image/svg+xml", ".svg"}},
    [FORM_PERFETTO] = {"perfetto", {"application/octet-stream", ".pftrace"}},
};

const struct view *view_find(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(views); i++)
        if (g_str_equal(views[i]->name, name))
            return views[i];
    return NULL;
}

const struct view *view_at(size_t index)
{
    return index < G_N_ELEMENTS(views) ? views[index] : NULL;
}

bool view_exists(const char *name)
{
    return view_find(name);
}

char *view_list(void)
{
    GString *names = g_string_new(views[0]->name);
    for (size_t i = 1; i < G_N_ELEMENTS(views); i++)
        g_string_append_printf(names, ", %s", views[i]->name);
    return g_string_free(names, false);
}

const char *view_format_for_path(const char *name, const char *path)
{
    const struct view *view = view_find(name);
    const struct format *format = format_for_path(path);
    if (view && view->write_perfetto &&
        (g_str_has_suffix(path, ".pftrace") || g_str_has_suffix(path, ".perfetto-trace")))
        return forms[FORM_PERFETTO].format;
    if (!view || !format)
        return NULL;
    /* JSON is at home in a .txt file, but in a .png it is better refused. */
    bool is_plain = g_str_has_prefix(format->content_type, "text/plain");
    return view->write_stacks || !is_plain ? format->name : NULL;
}

/* Counters, wake-ups and delays have no labels, so a view with any of them would ignore `label`. */
static bool takes_labels(const struct view *view)
{
    return view->write_stacks || view == &labels_view || view == &timeline_view ||
           view == &heatmap_view || view == &blocked_view || view == &functions_view ||
           view == &stalls_view || view == &trace_view || view == &services_view ||
           view == &peers_view;
}

static int check_baseline(const struct view *view, const struct selection *selection,
                          struct error *error)
{
    if (selection->base && !view->write_stacks && view != &why_view && !view->write_store)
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

static int choose_format(const char *format, struct plan *plan, struct error *error)
{
    const struct view *view = plan->view;
    const bool has_form[FORM_COUNT] = {view->add_json, view->write_text, view->draw,
                                       view->write_perfetto};
    for (enum answer_form form = 0; form < FORM_COUNT; form++) {
        if (has_form[form] && g_ascii_strcasecmp(format ?: "json", forms[form].format) == 0) {
            plan->form = form;
            return 0;
        }
    }
    if (view->write_stacks) {
        plan->form = FORM_STACKS;
        plan->format = format_find(format, error);
        return plan->format ? 0 : -EINVAL;
    }
    if (!format)
        return 0;
    if (view->write_store)
        return error_set(error, -EINVAL, "format: a %s is an SQLite file, and takes none",
                         view->name);
    return error_set(error, -EINVAL, "format: %s comes as json%s or text, not as '%.50s'",
                     view->name,
                     view->draw             ? ", svg"
                     : view->write_perfetto ? ", perfetto"
                                            : "",
                     format);
}

static int make_plan(const char *name, const struct selection *selection, struct plan *plan,
                     struct error *error)
{
    const struct view *view = view_find(name);
    *plan = (struct plan){.view = view};
    if (!view)
        return error_set(error, -ENOENT, "there is no view '%.50s'", name);
    if (selection->labels->len > 0 && !takes_labels(view))
        return error_set(error, -EINVAL, "label: it selects samples, which %s is not made of alone",
                         name);
    if (selection->min_wait_ns && !takes_labels(view))
        return error_set(error, -EINVAL,
                         "min_wait: it selects waits, which %s is not made of alone", name);
    if (selection->stripe_ns && view != &profile_view && view != &functions_view)
        return error_set(error, -EINVAL, "stripe: only profile and functions take it");
    int result = check_baseline(view, selection, error);
    if (result == 0)
        result = check_process(selection, "process", error);
    if (result == 0)
        result = check_process(selection->base, "base_process", error);
    if (result == 0)
        result = choose_format(selection->format, plan, error);
    return result == 0 && view->check ? view->check(selection, error) : result;
}

int view_check(const char *name, const struct selection *selection, struct error *error)
{
    struct plan plan;
    return make_plan(name, selection, &plan, error);
}

static int write_answer(const struct plan *plan, const struct answer *answer,
                        struct store_reader *reader, FILE *out, struct view_result *result,
                        struct error *error)
{
    const struct view *view = plan->view;
    if (plan->format) {
        *result = (struct view_result){plan->format->content_type, plan->format->extension};
        return view->write_stacks(answer, plan->format, out, error);
    }
    if (view->write_store) {
        *result = (struct view_result){"application/vnd.sqlite3", ".db"};
        return view->write_store(answer, reader, out, error);
    }
    *result = forms[plan->form].result;
    if (plan->form == FORM_PICTURE)
        view->draw(answer, out);
    else if (plan->form == FORM_PERFETTO)
        view->write_perfetto(answer, out);
    else if (plan->form == FORM_TEXT)
        answer_write_text(answer, out);
    else
        answer_write_json(answer, out);
    return 0;
}

static void summarize_quality(const struct answer *answer, char text[VIEW_QUALITY_SIZE])
{
    json_auto_t *summary = quality_summary_to_json(&answer->quality);
    g_autofree char *line = json_dumps(summary, ANSWER_JSON_FLAGS);
    g_strlcpy(text, line, VIEW_QUALITY_SIZE);
}

bool view_suits(const struct view *view, bool is_fleet)
{
    for (size_t i = 0; is_fleet && i < G_N_ELEMENTS(fleet_views); i++)
        if (view == fleet_views[i])
            return true;
    return !is_fleet && view != &services_view && view != &peers_view;
}

static int check_source(const struct view *view, const struct view_source *source,
                        const struct selection *selection, struct error *error)
{
    if (view_suits(view, source->fleet))
        return source->fleet ? fleet_check(selection, error) : 0;
    if (!source->fleet)
        return error_set(error, -EINVAL,
                         "%s needs a fleet: use `query --clickhouse` or `serve --clickhouse`",
                         view->name);

    g_autoptr(GString) place = g_string_new(source->fleet->host_url);
    g_autofree char *host = selection->hosts->len == 1
                                ? g_uri_escape_string(selection->hosts->pdata[0], NULL, false)
                                : NULL;
    g_string_replace(place, "{host}", host ?: "HOST", 0);
    return error_set(error, -EINVAL,
                     "%s needs one host's detail, which is not pushed; ask a daemon%s%s",
                     view->name, place->len ? ", at " : "", place->str);
}

int view_open(const struct view_source *source, const struct selection *selection,
              struct store_reader **reader, struct error *error)
{
    return source->fleet ? fleet_reader_open(source->fleet, selection, reader, error)
                         : store_reader_open(source->db_path, source->timeout_ns, reader, error);
}

int view_write(const char *name, const struct view_source *source,
               const struct selection *selection, FILE *out, struct view_result *result,
               struct error *error)
{
    struct plan plan;
    struct view_result unwanted;
    g_autoptr(StoreReader) reader = NULL;
    result = result ? result : &unwanted;

    int status = make_plan(name, selection, &plan, error);
    status = status ?: check_source(plan.view, source, selection, error);
    status = status ?: view_open(source, selection, &reader, error);
    if (status < 0)
        return status;
    store_reader_set_budget(reader, source->memory_bytes);

    g_autoptr(Answer) answer = answer_new(plan.view, selection, plan.form);
    status = answer_fill(answer, &(struct answer_source){reader}, error);
    status = status ?: answer_finish(answer, error);
    status = status ?: write_answer(&plan, answer, reader, out, result, error);
    if (status == 0)
        summarize_quality(answer, result->quality);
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
    if (source->fleet || selection_has(selection, "from") || selection_has(selection, "to") ||
        selection_has(selection, "seconds"))
        return 0;

    g_autoptr(StoreReader) reader = NULL;
    struct store_info info = {0};
    int result = store_reader_open(source->db_path, source->timeout_ns, &reader, error);
    if (result == 0)
        result = store_read_info(reader, &info, error);
    if (result < 0 || info.newest_ns == 0)
        return result;
    /* A snapshot's range may start in a gap, and a baseline may lie outside it. */
    int64_t from_ns = info.snapshot.link ? info.snapshot.from_ns : info.oldest_ns;
    int64_t last_ns = info.snapshot.link ? info.snapshot.to_ns - 1 : info.newest_ns;
    result = set_time(selection, "from", from_ns / NS_PER_MS, error);
    return result < 0 ? result : set_time(selection, "to", last_ns / NS_PER_MS + 1, error);
}
