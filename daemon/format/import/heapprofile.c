/* Reads V8's .heapprofile. Each node has its own bytes, which V8 has scaled up from its samples. */
#include "format/import/v8_tree.h"

static bool owns_document(const struct json_value *document)
{
    const struct json_value *head = value_member(document, "head");

    return value_member(head, "callFrame") && value_member(head, "selfSize");
}

static int read_heapprofile(struct import *import)
{
    static const struct json_value no_samples = {.type = JSON_VALUE_ARRAY, .span = 1};
    const struct json_value *samples = value_member(import->document, "samples") ?: &no_samples;
    g_autoptr(V8Tree) tree = v8_tree_new(import, (struct import_record){0});

    if (!owns_document(import->document))
        return error_set(import->error, -EINVAL, "it lacks the head of a .heapprofile");
    profile_set_unit(import->profile, UNIT_BYTES);
    v8_tree_add_nodes(tree, import->document);
    return v8_tree_build(tree) ?: v8_tree_weigh_by_member(tree, "selfSize", samples);
}

const struct parser heapprofile_parser = {"heapprofile", .owns_document = owns_document,
                                          .read = read_heapprofile};
