/* The tree of calls that V8's profilers write, in a .cpuprofile, a .heapprofile or a trace. Add the
 * nodes, build their stacks, and then add the samples. */
#pragma once

#include "format/import/parser.h"

struct v8_tree;

/* `record` has the thread of every sample, if that is known. Its name becomes their root. */
struct v8_tree *v8_tree_new(struct import *import, struct import_record record);
void v8_tree_free(struct v8_tree *tree);
typedef struct v8_tree V8Tree;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(V8Tree, v8_tree_free)

/* Adds a profile's list of `nodes`, or its nested `head`. */
void v8_tree_add_nodes(struct v8_tree *tree, const struct json_value *profile);

int v8_tree_build(struct v8_tree *tree);

/* Adds a profile's `samples` with their `timeDeltas` to those that v8_tree_weigh_by_time() takes.
 */
int v8_tree_queue_samples(struct v8_tree *tree, const struct json_value *samples,
                          const struct json_value *deltas);

/* Follows the viewers' rule: a sample lasts until the next one, and the last until the end. If the
 * end is NAN, the last is as long as the average. */
int v8_tree_weigh_by_time(struct v8_tree *tree, double start_us, double end_us);

/* Adds one sample, or none if `weight` is 0. A time that is not finite is unknown. */
int v8_tree_add_sample(struct v8_tree *tree, const struct json_value *id, double weight,
                       double time_us);

/* Gives each node the weight in its own `member`. Its count is that of the `samples` that name it
 * as their `nodeId`, or without those its weight. */
int v8_tree_weigh_by_member(struct v8_tree *tree, const char *member,
                            const struct json_value *samples);
