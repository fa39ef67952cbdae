/* Links V8's nodes, which refer to their children or their parent, and weighs their samples. */
#include "format/import/v8_tree.h"

#include "format/import/names.h"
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
    uint32_t sample_count;
    bool has_stack;
};

struct queued_sample {
    const struct json_value *id;
    double delta_us; /* since the sample before */
};

struct v8_tree {
    struct import *import;
    struct import_record record;
    GArray *nodes;
    GArray *queue;       /* struct queued_sample */
    GHashTable *indices; /* by id */
    GHashTable *columns; /* by place_of(): its one column, or SEVERAL_COLUMNS */
    uint32_t root;
    bool is_nested;
};

struct v8_tree *v8_tree_new(struct import *import, struct import_record record)
{
    struct v8_tree *tree = g_new(struct v8_tree, 1);

    *tree = (struct v8_tree){
        .import = import,
        .record = record,
        .nodes = g_array_new(false, false, sizeof(struct node)),
        .queue = g_array_new(false, false, sizeof(struct queued_sample)),
        .indices = g_hash_table_new(NULL, NULL),
        .columns = g_hash_table_new_full(names_hash, g_str_equal, g_free, NULL),
    };
    return tree;
}

void v8_tree_free(struct v8_tree *tree)
{
    g_array_unref(tree->nodes);
    g_array_unref(tree->queue);
    g_hash_table_unref(tree->indices);
    g_hash_table_unref(tree->columns);
    g_free(tree);
}

static struct node *node_at(const struct v8_tree *tree, uint32_t index)
{
    return &g_array_index(tree->nodes, struct node, index);
}

static gpointer key_of(const struct json_value *id)
{
    return GSIZE_TO_POINTER((int64_t)CLAMP(value_number(id, -0x1p60), -0x1p60, 0x1p60));
}

static void add_node(struct v8_tree *tree, const struct json_value *value, uint32_t parent)
{
    struct node node = {.value = value, .parent = parent};

    g_hash_table_insert(tree->indices, key_of(value_member(value, "id")),
                        GUINT_TO_POINTER(tree->nodes->len));
    g_array_append_val(tree->nodes, node);
}

static int find_node(const struct v8_tree *tree, const struct json_value *id, uint32_t *index)
{
    gpointer found = NULL;

    if (!g_hash_table_lookup_extended(tree->indices, key_of(id), NULL, &found))
        return error_set(tree->import->error, -EINVAL, "it refers to node %.0f, which it lacks",
                         value_number(id, NAN));
    *index = GPOINTER_TO_UINT(found);
    return 0;
}

static int link_nodes(struct v8_tree *tree)
{
    for (uint32_t index = 0; index < tree->nodes->len; index++) {
        const struct json_value *value = node_at(tree, index)->value;
        const struct json_value *parent = value_member(value, "parent");
        if (!isnan(value_number(parent, NAN)) && !tree->is_nested &&
            find_node(tree, parent, &node_at(tree, index)->parent))
            return -EINVAL;
        FOR_EACH_ITEM (child, value_member(value, "children")) {
            uint32_t child_index = 0;
            if (tree->is_nested)
                add_node(tree, child, index);
            else if (find_node(tree, child, &child_index) == 0)
                node_at(tree, child_index)->parent = index;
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

static uint32_t column_of(const struct json_value *call)
{
    double column = value_number(value_member(call, "columnNumber"), -1) +
                    !value_member(call, "callUID"); /* which only the oldest layout has */

    return (uint32_t)CLAMP(column, 0, INT32_MAX);
}

/* Finds the functions that only their columns tell apart, as in a minified bundle. Column 1 is that
 * of a script's own code, which would otherwise share a place with a function on its first line. */
static void note_columns(struct v8_tree *tree)
{
    for (uint32_t index = 0; index < tree->nodes->len; index++) {
        const struct json_value *call = call_of(node_at(tree, index));
        uint32_t column = column_of(call);

        if (column <= 1)
            continue;

        char *place = place_of(call);
        uint32_t known = GPOINTER_TO_UINT(g_hash_table_lookup(tree->columns, place));

        g_hash_table_insert(tree->columns, place,
                            GUINT_TO_POINTER(known && known != column ? SEVERAL_COLUMNS : column));
    }
}

static uint32_t needed_column(const struct v8_tree *tree, const struct json_value *call)
{
    g_autofree char *place = place_of(call);
    uint32_t known = GPOINTER_TO_UINT(g_hash_table_lookup(tree->columns, place));

    return known == SEVERAL_COLUMNS && column_of(call) > 1 ? column_of(call) : 0;
}

static int push_node(struct v8_tree *tree, uint32_t index)
{
    struct node *node = node_at(tree, index);
    const struct json_value *call = call_of(node);
    const struct json_value *script = value_member(call, "scriptId");
    bool is_script = value_number(script, 0) != 0 ||
                     strspn(value_text(script), "0") < strlen(value_text(script));
    /* Only the oldest layout, which has no call frames, counts lines from 1. */
    double line = value_number(value_member(call, "lineNumber"), -1) + (call != node->value);
    struct frame frame = {
        .name = value_text(value_member(call, "functionName")),
        .file = value_text(value_member(call, "url")),
        .first_line = (uint32_t)CLAMP(line, 0, INT32_MAX),
    };

    node->has_stack = true;
    node->stack = node->parent == NO_NODE ? tree->root : node_at(tree, node->parent)->stack;
    if (node->parent == NO_NODE && (index == 0 || strcmp(frame.name, "(root)") == 0))
        return 0;
    frame.kind = classify_file(frame.file, is_script);
    frame.offset = frame.kind == FRAME_JAVASCRIPT ? needed_column(tree, call) : 0;
    frame.name = *frame.name ? frame.name : "(anonymous)";
    return import_push(tree->import, &node->stack,
                       names_intern_function(tree->import->profile, frame));
}

/* Nodes come in any order, so each first walks up to one that has its stack. */
static int build_stacks(struct v8_tree *tree)
{
    g_autoptr(GArray) pending = g_array_new(false, false, sizeof(uint32_t));
    int result = 0;

    note_columns(tree);
    for (uint32_t start = 0; start < tree->nodes->len && result == 0; start++) {
        for (uint32_t index = start; index != NO_NODE && !node_at(tree, index)->has_stack;
             index = node_at(tree, index)->parent) {
            if (pending->len > tree->nodes->len)
                return error_set(tree->import->error, -EINVAL, "its nodes form a cycle");
            g_array_append_val(pending, index);
        }
        for (guint i = pending->len; i-- > 0 && result == 0;)
            result = push_node(tree, g_array_index(pending, uint32_t, i));
        g_array_set_size(pending, 0);
    }
    return result;
}

void v8_tree_add_nodes(struct v8_tree *tree, const struct json_value *profile)
{
    const struct json_value *head = value_member(profile, "head");

    tree->is_nested |= head != NULL;
    if (head)
        add_node(tree, head, NO_NODE);
    FOR_EACH_ITEM (node, head ? NULL : value_member(profile, "nodes"))
        add_node(tree, node, NO_NODE);
}

int v8_tree_build(struct v8_tree *tree)
{
    int result = import_push_task(tree->import, &tree->root, tree->record.task ?: "");

    return result ?: link_nodes(tree) ?: build_stacks(tree);
}

int v8_tree_add_sample(struct v8_tree *tree, const struct json_value *id, double weight,
                       double time_us)
{
    struct import_record record = tree->record;
    uint32_t index = 0;

    record.measure = (struct measure){.weight = weight, .count = weight > 0};
    record.time_ns = fabs(time_us) < MAX_MICROSECONDS ? (int64_t)(time_us * 1000) : TIME_UNKNOWN;
    return find_node(tree, id, &index)
               ?: import_add(tree->import, node_at(tree, index)->stack, record);
}

int v8_tree_queue_samples(struct v8_tree *tree, const struct json_value *samples,
                          const struct json_value *deltas)
{
    const struct json_value *delta = value_first(deltas);

    FOR_EACH_ITEM (id, samples) {
        struct queued_sample sample = {id, value_number(delta, NAN)};
        if (isnan(sample.delta_us))
            return error_set(tree->import->error, -EINVAL,
                             "a sample has no number in `timeDeltas`");
        g_array_append_val(tree->queue, sample);
        delta = value_next(deltas, delta);
    }
    return 0;
}

/* A negative delta is subtracted from the samples after it, so that the total stays right. */
int v8_tree_weigh_by_time(struct v8_tree *tree, double start_us, double end_us)
{
    const struct queued_sample *samples = (struct queued_sample *)tree->queue->data;
    guint count = tree->queue->len;
    double elapsed = count ? samples[0].delta_us : 0;
    double owed = 0;
    int result = 0;

    profile_set_unit(tree->import->profile, UNIT_MICROSECONDS);
    for (guint i = 0; i < count && result == 0; i++) {
        /* The time that is left is rounded, since it holds the floating-point error of the sum. */
        double step = i + 1 < count   ? samples[i + 1].delta_us
                      : isnan(end_us) ? round(i ? (elapsed - samples[0].delta_us) / i : elapsed)
                                      : round((end_us - start_us - elapsed) * 100) / 100;
        result = v8_tree_add_sample(tree, samples[i].id, fmax(step - owed, 0),
                                    start_us + elapsed + owed);
        owed = fmax(owed - step, 0);
        elapsed += step;
    }
    return result;
}

int v8_tree_weigh_by_member(struct v8_tree *tree, const char *member,
                            const struct json_value *samples)
{
    struct import_record record = tree->record;
    gpointer index = NULL;
    int result = 0;

    /* V8 may list samples of nodes that it has dropped. */
    FOR_EACH_ITEM (sample, samples)
        if (g_hash_table_lookup_extended(tree->indices, key_of(value_member(sample, "nodeId")),
                                         NULL, &index))
            node_at(tree, GPOINTER_TO_UINT(index))->sample_count++;
    record.time_ns = TIME_UNKNOWN;
    for (uint32_t i = 0; i < tree->nodes->len && result == 0; i++) {
        const struct node *node = node_at(tree, i);
        double weight = value_number(value_member(node->value, member), 0);
        if (*value_text(value_member(node->value, member)))
            return error_set(tree->import->error, -EINVAL, "a node has no number as its `%s`",
                             member);
        record.measure = (struct measure){weight, samples ? MAX(node->sample_count, 1) : weight};
        if (weight != 0)
            result = import_add(tree->import, node->stack, record);
    }
    return result;
}
