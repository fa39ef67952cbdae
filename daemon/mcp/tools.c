/* Describes each view as a tool, and turns a tool's arguments into a selection. */
#include "mcp/tools.h"

#include <string.h>

#include "base/clock.h"
#include "http/openapi.h"
#include "view/common/json.h"
#include "view/common/quality_warnings.h"

#define FIRST_VIEW "why"
/* Unless `limit` is given. */
#define JSON_ROWS "20"
#define SHORT_BYTES 7000U

/* A tool neither draws nor waits, and every word of its description takes an assistant's room. */
static const char *const left_out[] = {"seconds", "title",       "colors",     "theme",
                                       "pretty",  "width",       "slices",     "max_nodes",
                                       "zoom",    "stripe",      "signatures", "split_tiers",
                                       "type_at", "function_id", NULL};

/* Nearly every tool has these, so only the first describes them. */
static const char *const common[] = {"to",  "pid",       "exe",      "cgroup", "unit", "container",
                                     "pod", "namespace", "workload", "tid",    NULL};

/* Follows a reference such as "#/components/parameters/pid". */
static json_t *resolve(json_t *document, json_t *value)
{
    const char *reference = json_string_value(json_object_get(value, "$ref"));
    g_auto(GStrv) steps = reference ? g_strsplit(reference + strlen("#/"), "/", -1) : NULL;

    for (char **step = steps; step && *step; step++)
        value = document = json_object_get(document, *step);
    return value;
}

static json_t *describe_formats(const struct view *view)
{
    json_t *formats = json_pack("[ss]", "text", "json");

    if (view->write_stacks)
        json_array_append_new(formats, json_string("folded"));
    return json_pack("{ss so}", "type", "string", "enum", formats);
}

static json_t *describe_parameters(json_t *document, json_t *route, bool is_first)
{
    json_t *properties = json_object();
    json_t *reference;
    size_t index;

    json_array_foreach(json_object_get(route, "parameters"), index, reference)
    {
        json_t *parameter = resolve(document, reference);
        const char *name = json_text_at(parameter, "name");

        if (g_strv_contains(left_out, name))
            continue;
        json_t *schema = json_deep_copy(resolve(document, json_object_get(parameter, "schema")));

        if (is_first || !g_strv_contains(common, name))
            json_object_set(schema, "description", json_object_get(parameter, "description"));
        json_object_set_new(properties, name, schema);
    }
    return properties;
}

static void add_tool(json_t *tools, json_t *document, const struct view *view)
{
    g_autofree char *path = g_strconcat("/api/v1/", view->name, NULL);
    json_t *route =
        json_object_get(json_object_get(json_object_get(document, "paths"), path), "get");
    json_t *properties = describe_parameters(document, route, json_array_size(tools) == 0);

    json_object_set_new(properties, "format", describe_formats(view));
    json_array_append_new(tools, json_pack("{ss ss s{ss so sb} s{sb sb}}", "name", view->name,
                                           "description", json_text_at(route, "summary"),
                                           "inputSchema", "type", "object", "properties",
                                           properties, "additionalProperties", false, "annotations",
                                           "readOnlyHint", true, "openWorldHint", false));
}

json_t *mcp_tools_new(bool is_fleet)
{
    json_auto_t *document = json_loads(openapi_text(), 0, NULL);
    const struct view *first = view_find(FIRST_VIEW);
    const struct view *view;
    json_t *tools = json_array();

    add_tool(tools, document, first);
    for (size_t i = 0; (view = view_at(i)); i++)
        if (view != first && view_suits(view, is_fleet) && (view->write_text || view->write_stacks))
            add_tool(tools, document, view);
    return tools;
}

static int set_value(struct selection *selection, const char *name, const json_t *value,
                     struct error *error)
{
    if (json_is_object(value) || json_is_array(value))
        return error_set(error, -EINVAL, "%s: give a string or a number, or a list of those", name);
    if (json_is_boolean(value))
        return selection_set(selection, name, json_is_true(value) ? "1" : "0", error);
    if (!json_is_number(value))
        return selection_set(selection, name, json_string_value(value) ?: "", error);

    g_autofree char *number = g_strdup_printf("%.15g", json_number_value(value));

    return selection_set(selection, name, number, error);
}

static int refuse_argument(json_t *properties, const char *name, struct error *error)
{
    g_autoptr(GString) names = g_string_new(NULL);

    for (void *at = json_object_iter(properties); at; at = json_object_iter_next(properties, at))
        g_string_append_printf(names, "%s%s", names->len ? ", " : "", json_object_iter_key(at));
    return error_set(error, -EINVAL, "%.64s: this tool has no such argument; it takes %s", name,
                     names->str);
}

static int choose_format(struct selection *selection, const json_t *properties, struct error *error)
{
    const json_t *formats = json_object_get(json_object_get(properties, "format"), "enum");

    if (!selection->format)
        return selection_set(selection, "format", "text", error);
    if (g_str_equal(selection->format, "json") && !selection->limit)
        selection_set(selection, "limit", JSON_ROWS, NULL);
    for (size_t i = 0; i < json_array_size(formats); i++)
        if (g_str_equal(selection->format, json_string_value(json_array_get(formats, i))))
            return 0;
    return error_set(error, -EINVAL, "format: give text or json%s",
                     json_array_size(formats) > 2 ? ", or folded" : "");
}

static int read_arguments(const json_t *tool, json_t *arguments, struct selection *selection,
                          struct error *error)
{
    json_t *properties = json_object_get(json_object_get(tool, "inputSchema"), "properties");
    const char *name;
    json_t *value;
    int result = 0;

    json_object_foreach(arguments, name, value)
    {
        if (!json_object_get(properties, name))
            return refuse_argument(properties, name, error);
        if (!json_is_array(value))
            result = set_value(selection, name, value, error);
        for (size_t i = 0; i < json_array_size(value) && result == 0; i++)
            result = set_value(selection, name, json_array_get(value, i), error);
        if (result < 0)
            return result;
    }
    return choose_format(selection, properties, error);
}

/* Stacks have no place for their quality, and a text that is cut has lost it. */
static void append_quality(GString *text, const char *summary)
{
    g_auto(GStrv) warnings = quality_warnings(summary);

    for (char **warning = warnings; *warning; warning++)
        g_string_append_printf(text, "Note: %s.\n", *warning);
}

static void shorten(GString *text, size_t max_bytes, const char *advice)
{
    size_t whole_bytes = text->len;

    if (whole_bytes <= max_bytes)
        return;

    const char *newline = memrchr(text->str, '\n', max_bytes);

    g_string_truncate(text, newline ? (size_t)(newline - text->str) : max_bytes);
    g_string_append_printf(text, "\n[Cut after %zu of %zu bytes. Select less, or %s.]\n", text->len,
                           whole_bytes, advice);
}

static int answer_call(const json_t *tool, json_t *arguments, const struct mcp_source *source,
                       GString *text, struct error *error)
{
    const struct view *view = view_find(json_text_at(tool, "name"));
    g_autoptr(Selection) selection = selection_new(clock_unix_ns());
    g_autoptr(GBytes) answer = NULL;
    char quality[VIEW_QUALITY_SIZE] = "";
    int result = read_arguments(tool, arguments, selection, error);

    result = result ?: source->fetch(source->data, view->name, selection, &answer, quality, error);
    if (result < 0)
        return result;
    g_string_append_len(text, g_bytes_get_data(answer, NULL) ?: "",
                        (gssize)g_bytes_get_size(answer));
    if (text->len == 0)
        g_string_append(text, "No sample matches the selection.\n");

    bool is_text = g_str_equal(selection->format, "text");
    size_t max_bytes = is_text && !selection->limit ? MIN(source->max_answer_bytes, SHORT_BYTES)
                                                    : source->max_answer_bytes;
    bool has_quality = is_text && view->write_text && text->len <= max_bytes;

    if (g_str_equal(selection->format, "json"))
        return text->len <= max_bytes
                   ? 0
                   : error_set(error, -EFBIG,
                               "the JSON has %zu bytes, and %zu fit; ask for text, or select less",
                               text->len, max_bytes);
    shorten(text, max_bytes,
            max_bytes < source->max_answer_bytes ? "give a `limit` to get more" : "lower `limit`");
    if (!has_quality)
        append_quality(text, quality);
    return 0;
}

json_t *mcp_tool_call(const json_t *tool, json_t *arguments, const struct mcp_source *source)
{
    g_autoptr(GString) text = g_string_new(NULL);
    struct error error;
    bool failed = answer_call(tool, arguments, source, text, &error) < 0;
    g_autofree char *valid = g_utf8_make_valid(failed ? error.message : text->str, -1);

    return json_pack("{s[{ss ss}] sb}", "content", "type", "text", "text", valid, "isError",
                     failed);
}
