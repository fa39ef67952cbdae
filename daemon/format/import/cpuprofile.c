/* Reads V8's .cpuprofile, and the older layout with a nested `head`. Weights follow the viewers'
 * rule: a sample lasts until the next one, and the last until `endTime`. */
#include "format/import/names.h"
#include "format/import/parser.h"
#include "profile/classify.h"

#include <math.h>
#include <string.h>

#define NO_NODE UINT32_MAX
#define SEVERAL_COLUMNS UINT32_MAX
#define MAX_MICROSECONDS 4e15 /* of a time, so that its nanoseconds fit */

struct node {
    const struct json_value *value;
    uint32_t parent;
    uint32_t stack;
    bool has_stack;
};

struct cpuprofile {
    struct import *import;
    GArray *nodes;
    GHashTable *indices; /* by id */
    bool is_nested;
    GHashTable *columns; /* by place_of(): its one column, or SEVERAL_COLUMNS */
};

static bool owns_document(const struct json_value *document)
{
    return value_member(value_first(value_member(document, "nodes")), "callFrame") ||
           value_member(value_member(document, "head"), "functionName");
}

static struct node *node_at(const struct cpuprofile *parser, uint32_t index)
{
    return &g_array_index(parser->nodes, struct node, index);
}

static gpointer key_of(const struct json_value *id)
{
    return GSIZE_TO_POINTER((int64_t)CLAMP(value_number(id, -0x1p60), -0x1p60, 0x1p60));
}

static void add_node(struct cpuprofile *parser, const struct json_value *value, uint32_t parent)
{
    struct node node = {.value = value, .parent = parent};

    g_hash_table_insert(parser->indices, key_of(value_member(value, "id")),
                        GUINT_TO_POINTER(parser->nodes->len));
    g_array_append_val(parser->nodes, node);
}

static int find_node(const struct cpuprofile *parser, const struct json_value *id, uint32_t *index)
{
    gpointer found = NULL;

    if (!g_hash_table_lookup_extended(parser->indices, key_of(id), NULL, &found))
        return error_set(parser->import->error, -EINVAL, "it refers to node %.0f, which it lacks",
                         value_number(id, NAN));
    *index = GPOINTER_TO_UINT(found);
    return 0;
}

static int link_nodes(struct cpuprofile *parser)
{
    for (uint32_t index = 0; index < parser->nodes->len; index++) {
        const struct json_value *value = node_at(parser, index)->value;
        const struct json_value *parent = value_member(value, "parent");
        if (!isnan(value_number(parent, NAN)) && !parser->is_nested &&
            find_node(parser, parent, &node_at(parser, index)->parent))
            return -EINVAL;
        FOR_EACH_ITEM (child, value_member(value, "children")) {
            uint32_t child_index = 0;
            if (parser->is_nested)
                add_node(parser, child, index);
            else if (find_node(parser, child, &child_index) == 0)
                node_at(parser, child_index)->parent = index;
            else
                return -EINVAL;
        }
    }
    return 0;
}

static const struct json_value *call_of(const struct node *node)
{
    return value_member(node->value, "callFrame") ?: node->value;
}

/* What a function is known by, if it has no column. */
static char *place_of(const struct json_value *call)
{
    return g_strdup_printf("%.0f\n%s\n%s", value_number(value_member(call, "lineNumber"), -1),
                           value_text(value_member(call, "functionName")),
                           value_text(value_member(call, "url")));
}

static uint32_t column_of(const struct cpuprofile *parser, const struct json_value *call)
{
    double column = value_number(value_member(call, "columnNumber"), -1) + !parser->is_nested;

    return (uint32_t)CLAMP(column, 0, INT32_MAX);
}

/* Finds the functions that only their columns tell apart, as in a minified bundle. Column 1 is that
 * of a script's own code, which would otherwise share a place with a function on its first line. */
static void note_columns(struct cpuprofile *parser)
{
    for (uint32_t index = 0; index < parser->nodes->len; index++) {
        const struct json_value *call = call_of(node_at(parser, index));
        uint32_t column = column_of(parser, call);

        if (column <= 1)
            continue;

        char *place = place_of(call);
        uint32_t known = GPOINTER_TO_UINT(g_hash_table_lookup(parser->columns, place));

        g_hash_table_insert(parser->columns, place,
                            GUINT_TO_POINTER(known && known != column ? SEVERAL_COLUMNS : column));
    }
}

static uint32_t needed_column(const struct cpuprofile *parser, const struct json_value *call)
{
    g_autofree char *place = place_of(call);
    uint32_t known = GPOINTER_TO_UINT(g_hash_table_lookup(parser->columns, place));

    return known == SEVERAL_COLUMNS && column_of(parser, call) > 1 ? column_of(parser, call) : 0;
}

static int push_node(struct cpuprofile *parser, uint32_t index)
{
    struct node *node = node_at(parser, index);
    const struct json_value *call = call_of(node);
    const struct json_value *script = value_member(call, "scriptId");
    bool is_script = value_number(script, 0) != 0 ||
                     strspn(value_text(script), "0") < strlen(value_text(script));
    double line = value_number(value_member(call, "lineNumber"), -1) + !parser->is_nested;
    struct frame frame = {
        .name = value_text(value_member(call, "functionName")),
        .file = value_text(value_member(call, "url")),
        .first_line = (uint32_t)CLAMP(line, 0, INT32_MAX),
    };

    node->has_stack = true;
    node->stack = node->parent == NO_NODE ? STACK_ROOT : node_at(parser, node->parent)->stack;
    if (node->parent == NO_NODE && (index == 0 || strcmp(frame.name, "(root)") == 0))
        return 0;
    frame.kind = classify_file(frame.file, is_script);
    frame.offset = frame.kind == FRAME_JAVASCRIPT ? needed_column(parser, call) : 0;
    frame.name = *frame.name ? frame.name : "(anonymous)";
    return import_push(parser->import, &node->stack,
                       names_intern_function(parser->import->profile, frame));
}

/* Nodes come in any order, so each first walks up to one that has its stack. */
static int build_stacks(struct cpuprofile *parser)
{
    g_autoptr(GArray) pending = g_array_new(false, false, sizeof(uint32_t));
    int result = 0;

    note_columns(parser);
    for (uint32_t start = 0; start < parser->nodes->len && result == 0; start++) {
        for (uint32_t index = start; index != NO_NODE && !node_at(parser, index)->has_stack;
             index = node_at(parser, index)->parent) {
            if (pending->len > parser->nodes->len)
                return error_set(parser->import->error, -EINVAL, "its nodes form a cycle");
            g_array_append_val(pending, index);
        }
        for (guint i = pending->len; i-- > 0 && result == 0;)
            result = push_node(parser, g_array_index(pending, uint32_t, i));
        g_array_set_size(pending, 0);
    }
    return result;
}

static int add_sample(struct cpuprofile *parser, const struct json_value *id, double weight,
                      double time_us)
{
    struct import_record record = {
        .measure = {.weight = weight, .count = weight > 0},
        .time_ns = fabs(time_us) < MAX_MICROSECONDS ? (int64_t)(time_us * 1000) : TIME_UNKNOWN,
    };
    uint32_t index = 0;

    return find_node(parser, id, &index)
               ?: import_add(parser->import, node_at(parser, index)->stack, record);
}

/* A negative delta is subtracted from the samples after it, so that the total stays right. */
static int add_timed_samples(struct cpuprofile *parser, const struct json_value *samples,
                             const struct json_value *deltas)
{
    const struct json_value *document = parser->import->document;
    const struct json_value *delta = value_first(deltas);
    double start = value_number(value_member(document, "startTime"), 0);
    double length = value_number(value_member(document, "endTime"), start) - start;
    double elapsed = value_number(delta, 0);
    double owed = 0;
    int result = 0;

    profile_set_unit(parser->import->profile, UNIT_MICROSECONDS);
    FOR_EACH_ITEM (sample, samples) {
        if (!delta || delta->type != JSON_VALUE_NUMBER)
            return error_set(parser->import->error, -EINVAL,
                             "a sample has no number in `timeDeltas`");
        delta = value_next(deltas, delta);
        /* The last sample gets the time that is left. That is rounded, since it holds the
         * floating-point error of the sum. */
        double step = value_next(samples, sample) ? value_number(delta, 0)
                                                  : round((length - elapsed) * 100) / 100;
        result = add_sample(parser, sample, fmax(step - owed, 0), start + elapsed + owed);
        if (result)
            return result;
        owed = fmax(owed - step, 0);
        elapsed += step;
    }
    return 0;
}

static int add_counted_samples(struct cpuprofile *parser, const struct json_value *samples)
{
    const struct json_value *times = value_member(parser->import->document, "timestamps");
    const struct json_value *time = value_first(times);
    int result = 0;

    profile_set_unit(parser->import->profile, UNIT_SAMPLES);
    FOR_EACH_ITEM (sample, samples) {
        result = result ?: add_sample(parser, sample, 1, value_number(time, INFINITY));
        time = value_next(times, time);
    }
    for (uint32_t index = 0; index < parser->nodes->len && !value_first(samples); index++) {
        const struct node *node = node_at(parser, index);
        double hits = value_number(value_member(node->value, "hitCount"), 0);
        if (hits != 0 && result == 0)
            result = import_add(parser->import, node->stack,
                                (struct import_record){{hits, hits}, TIME_UNKNOWN});
    }
    return result;
}

static int read_cpuprofile(struct import *import)
{
    const struct json_value *head = value_member(import->document, "head");
    const struct json_value *samples = value_member(import->document, "samples");
    const struct json_value *deltas = value_member(import->document, "timeDeltas");
    g_autoptr(GArray) nodes = g_array_new(false, false, sizeof(struct node));
    g_autoptr(GHashTable) indices = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) columns = g_hash_table_new_full(names_hash, g_str_equal, g_free, NULL);
    struct cpuprofile parser = {import, nodes, indices, head != NULL, columns};

    if (!owns_document(import->document))
        return error_set(import->error, -EINVAL,
                         "it has neither the nodes nor the head of a .cpuprofile");
    if (head)
        add_node(&parser, head, NO_NODE);
    FOR_EACH_ITEM (node, head ? NULL : value_member(import->document, "nodes"))
        add_node(&parser, node, NO_NODE);
    int result = link_nodes(&parser) ?: build_stacks(&parser);
    if (result)
        return result;
    return value_first(deltas) && value_first(samples) ? add_timed_samples(&parser, samples, deltas)
                                                       : add_counted_samples(&parser, samples);
}

const struct parser cpuprofile_parser = {"cpuprofile", .owns_document = owns_document,
                                         .read = read_cpuprofile};
