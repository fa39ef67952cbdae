/* Reads the nested `{"name", "value", "children"}` that burn, 0x and pilotlight write. */
#include "format/import/names.h"
#include "format/import/parser.h"

#include <math.h>

struct pending_node {
    const struct json_value *value;
    uint32_t stack;
};

/* Newer versions of 0x write two trees. */
static const struct json_value *find_root(const struct json_value *document)
{
    return value_member(document, "unmerged") ?: document;
}

static bool owns_document(const struct json_value *document)
{
    const struct json_value *root = find_root(document);

    return value_member(root, "name") && value_member(root, "children");
}

/* A node's value less those of its children. A remainder that is only rounding error counts as
 * 0. */
static double own_part(const struct json_value *node, const char *member)
{
    double whole = value_number(value_member(node, member), 0);
    double own = whole;

    FOR_EACH_ITEM (child, value_member(node, "children"))
        own -= value_number(value_member(child, member), 0);
    return own >= 1 || own > whole * 1e-10 ? own : 0;
}

static int read_tree(struct import *import)
{
    g_autoptr(GArray) pending = g_array_new(false, false, sizeof(struct pending_node));
    struct pending_node node = {find_root(import->document), STACK_ROOT};
    int result = 0;

    if (!owns_document(import->document))
        return error_set(import->error, -EINVAL, "it is not a tree of name, value and children");
    import->profile->info.is_diff = value_member(node.value, "base") != NULL;
    g_array_append_val(pending, node);
    while (pending->len > 0 && result == 0) {
        node = g_array_index(pending, struct pending_node, pending->len - 1);
        g_array_set_size(pending, pending->len - 1);
        if (isnan(value_number(value_member(node.value, "value"), NAN)))
            return error_set(import->error, -EINVAL, "node \"%.100s\" has no number as its `value`",
                             value_text(value_member(node.value, "name")));
        double own = own_part(node.value, "value");
        double top = value_number(value_member(node.value, "top"), own);
        /* Prefer `top`, which has no rounding error. 0x's may leave out hidden frames, so it is
         * used only if it agrees. */
        double weight = fabs(top - own) < 0.01 && top >= 0 ? top : own;
        double base = import->profile->info.is_diff ? own_part(node.value, "base") : 0;
        if (weight > 0 || base > 0)
            result = import_add(import, node.stack,
                                (struct import_record){{weight, weight, base}, TIME_UNKNOWN});
        FOR_EACH_ITEM (value, value_member(node.value, "children")) {
            struct pending_node child = {value, node.stack};
            const char *name = value_text(value_member(value, "name"));
            result =
                result
                    ?: import_push(import, &child.stack, names_intern_text(import->profile, name));
            g_array_append_val(pending, child);
        }
    }
    return result;
}

const struct parser tree_parser = {"json", .owns_document = owns_document, .read = read_tree};
