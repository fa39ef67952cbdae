/* Reads V8's .cpuprofile, and the older layout with a nested `head`. */
#include "format/import/v8_tree.h"

#include <math.h>

static bool owns_document(const struct json_value *document)
{
    return value_member(value_first(value_member(document, "nodes")), "callFrame") ||
           value_member(value_member(document, "head"), "functionName");
}

/* Some tools write a delta of 0 for every sample. A lone sample has its time from `endTime`. */
static bool has_durations(const struct json_value *deltas)
{
    FOR_EACH_ITEM (delta, deltas)
        if (value_number(delta, NAN) != 0)
            return true;
    return value_first(deltas) && !value_next(deltas, value_first(deltas));
}

static int add_counted_samples(struct v8_tree *tree, const struct json_value *samples,
                               const struct json_value *times)
{
    const struct json_value *time = value_first(times);
    int result = 0;

    FOR_EACH_ITEM (sample, samples) {
        result = result ?: v8_tree_add_sample(tree, sample, 1, value_number(time, INFINITY));
        time = value_next(times, time);
    }
    return value_first(samples) ? result : v8_tree_weigh_by_member(tree, "hitCount", NULL);
}

static int read_cpuprofile(struct import *import)
{
    const struct json_value *document = import->document;
    const struct json_value *samples = value_member(document, "samples");
    const struct json_value *deltas = value_member(document, "timeDeltas");
    double start_us = value_number(value_member(document, "startTime"), 0);
    double end_us = value_number(value_member(document, "endTime"), start_us);
    g_autoptr(V8Tree) tree = v8_tree_new(import, (struct import_record){0});

    if (!owns_document(document))
        return error_set(import->error, -EINVAL,
                         "it has neither the nodes nor the head of a .cpuprofile");
    v8_tree_add_nodes(tree, document);
    int result = v8_tree_build(tree);
    if (result)
        return result;
    if (value_first(samples) && has_durations(deltas))
        return v8_tree_queue_samples(tree, samples, deltas)
                   ?: v8_tree_weigh_by_time(tree, start_us, end_us);
    profile_set_unit(import->profile, UNIT_SAMPLES);
    return add_counted_samples(tree, samples, value_member(document, "timestamps"));
}

const struct parser cpuprofile_parser = {"cpuprofile", .owns_document = owns_document,
                                         .read = read_cpuprofile};
