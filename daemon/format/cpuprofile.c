/* Writes V8's .cpuprofile as VS Code and speedscope read it: the root first, one node for each
 * path of calls, and each sample weighing the delta that follows it. Weights that are no time
 * are written as microseconds, one for one. A single thread's samples keep their times. */
#include "base/clock.h"
#include "format/escape.h"
#include "format/figures.h"
#include "format/writers.h"
#include "profile/classify.h"
#include "profile/frame_text.h"

#include <math.h>
#include <string.h>

#define ROUNDING_US 2000

struct call_tree {
    const struct profile *profile;
    struct profile
        *calls;          /* the same stacks without their lines: a node's id is a stack's plus 1 */
    uint32_t *node_of;   /* by the profile's stack id */
    GPtrArray *children; /* by node: a GArray of nodes, or NULL */
    GPtrArray *members;  /* by node: a GArray of the profile's stacks that have weight, or NULL */
    GHashTable *script_ids;
    FILE *out;
    uint32_t idle; /* the node for the time between samples, or STACK_ROOT if that is left out */
};

static void list_add(GPtrArray *lists, uint32_t index, uint32_t value)
{
    if (lists->len <= index)
        g_ptr_array_set_size(lists, (int)index + 1);
    if (!lists->pdata[index])
        lists->pdata[index] = g_array_new(false, false, sizeof(uint32_t));
    g_array_append_val(lists->pdata[index], value);
}

static void list_free(gpointer list)
{
    if (list)
        g_array_unref(list);
}

static const GArray *list_at(const GPtrArray *lists, uint32_t index)
{
    return index < lists->len ? lists->pdata[index] : NULL;
}

/* Keeps only the fields that a callFrame has. The name gets a suffix only where the file name does
 * not imply it. */
static uint32_t intern_function(struct profile *calls, const struct frame *frame)
{
    struct frame inferred = {.kind = classify_file(frame->file, frame->kind == FRAME_JAVASCRIPT)};
    g_autofree char *bare = frame_function_name(frame);
    bool is_told = strcmp(frame_suffix(&inferred), frame_suffix(frame)) == 0;
    g_autofree char *name = g_strconcat(bare, is_told ? "" : frame_suffix(frame), NULL);
    struct frame function = {.name = name,
                             .file = frame->file,
                             .offset = frame_column(frame),
                             .first_line = frame->first_line,
                             .kind = inferred.kind};

    frame_finish(&function);
    return profile_intern(calls, &function);
}

static void build_calls(struct call_tree *tree, bool has_idle)
{
    const struct profile *profile = tree->profile;
    g_autofree uint32_t *functions = g_new(uint32_t, profile->frames->len + 1);

    for (uint32_t id = 0; id < profile->frames->len; id++)
        functions[id] = intern_function(tree->calls, profile_frame(profile, id));
    for (uint32_t id = STACK_ROOT + 1; id < profile->stacks->len; id++) {
        const struct stack *stack = profile_stack(profile, id);
        tree->node_of[id] =
            profile_push(tree->calls, tree->node_of[stack->parent], functions[stack->frame]);
        if (stack->self.weight > 0)
            list_add(tree->members, tree->node_of[id], id);
    }
    if (has_idle)
        tree->idle = profile_push(tree->calls, STACK_ROOT,
                                  profile_intern_name(tree->calls, FRAME_NATIVE, "(idle)"));
    for (uint32_t node = STACK_ROOT + 1; node < tree->calls->stacks->len; node++)
        list_add(tree->children, profile_stack(tree->calls, node)->parent, node);
}

static unsigned script_id(const struct call_tree *tree, const struct frame *function)
{
    if (function->kind == FRAME_NATIVE)
        return 0;
    if (!g_hash_table_contains(tree->script_ids, function->file))
        g_hash_table_insert(tree->script_ids, (gpointer)function->file,
                            GUINT_TO_POINTER(g_hash_table_size(tree->script_ids) + 1));
    return GPOINTER_TO_UINT(g_hash_table_lookup(tree->script_ids, function->file));
}

static int compare_lines(gconstpointer left, gconstpointer right, gpointer profile)
{
    uint32_t a = profile_leaf(profile, *(const uint32_t *)left)->line;
    uint32_t b = profile_leaf(profile, *(const uint32_t *)right)->line;

    return (a > b) - (a < b);
}

static void write_ticks(const struct call_tree *tree, uint32_t node)
{
    const GArray *members = list_at(tree->members, node);
    double hits = 0;
    double ticks = 0;
    bool has_lines = false;

    if (members)
        g_array_sort_with_data((GArray *)members, compare_lines, (gpointer)tree->profile);
    for (guint i = 0; members && i < members->len; i++) {
        const uint32_t *stack = &g_array_index(members, uint32_t, i);
        uint32_t line = profile_leaf(tree->profile, *stack)->line;
        ticks += fmax(1, round(profile_stack(tree->profile, *stack)->self.count));
        if (i + 1 < members->len && profile_leaf(tree->profile, stack[1])->line == line)
            continue;
        if (line > 0)
            fprintf(tree->out, "%s{\"line\":%u,\"ticks\":%.0f}",
                    has_lines ? "," : ",\"positionTicks\":[", line, ticks);
        has_lines |= line > 0;
        hits += ticks;
        ticks = 0;
    }
    fprintf(tree->out, "%s,\"hitCount\":%.0f", has_lines ? "]" : "", hits);
}

static void write_node(const struct call_tree *tree, uint32_t node)
{
    static const struct frame root = {.name = "(root)", .file = ""};
    const struct frame *function = node == STACK_ROOT ? &root : profile_leaf(tree->calls, node);
    const GArray *children = list_at(tree->children, node);
    FILE *out = tree->out;

    fprintf(out, "%s\n{\"id\":%u,\"callFrame\":{\"functionName\":", node ? "," : "", node + 1);
    escape_json(out, function->name);
    fprintf(out, ",\"scriptId\":\"%u\",\"url\":", script_id(tree, function));
    escape_json(out, function->file);
    fprintf(out, ",\"lineNumber\":%ld,\"columnNumber\":%ld}", (long)function->first_line - 1,
            function->first_line ? (long)MAX(function->offset, 1) - 1 : -1);
    write_ticks(tree, node);
    fputs(",\"children\":[", out);
    for (guint i = 0; children && i < children->len; i++)
        fprintf(out, "%s%u", i ? "," : "", g_array_index(children, uint32_t, i) + 1);
    fputs("]}", out);
}

/* The last sample comes twice, the second time with no length, or speedscope would drop it. VS
 * Code throws on a profile without samples, so an empty one has one at the root. */
static void write_samples(const struct call_tree *tree)
{
    const struct profile_info *info = &tree->profile->info;
    g_autoptr(GArray) samples = format_samples(tree->profile);
    double factor = info->ns_per_weight > 0 ? info->ns_per_weight / 1000 : 1;
    bool is_stored = info->kind != KIND_COUNT;
    double start_us = is_stored ? floor((double)info->from_ns / 1000) : 0;
    double total_us = 0;
    double carry = 0;
    uint32_t node = STACK_ROOT;

    fputs("],\n\"samples\":[", tree->out);
    for (guint i = 0; i < samples->len; i++) {
        node = tree->node_of[g_array_index(samples, struct timed_sample, i).stack];
        fprintf(tree->out, "%u,", node + 1);
    }
    fprintf(tree->out, "%u],\n\"timeDeltas\":[0", node + 1);
    for (guint i = 0; i < samples->len; i++) {
        double delta = g_array_index(samples, struct timed_sample, i).weight * factor;
        delta = is_stored ? round_with_carry(delta, &carry) : delta;
        total_us += delta;
        putc(',', tree->out);
        figure_write(tree->out, delta);
    }
    fprintf(tree->out, "],\n\"startTime\":%.0f,\"endTime\":", start_us);
    figure_write(tree->out, start_us + total_us);
    fputs("}\n", tree->out);
}

/* Whether the samples are one thread's time, so that they can be laid out along the wall clock. */
static bool follows_wall_clock(const struct profile *profile, const struct selection *selection)
{
    return selection->tids->len == 1 && profile->info.kind != KIND_COUNT &&
           profile->info.ns_per_weight > 0 && profile->info.keeps_times;
}

struct step {
    uint32_t node;
    int64_t length_us;
};

static void add_step(GArray *steps, int64_t *now_us, uint32_t node, int64_t until_us)
{
    struct step step = {node, until_us - *now_us};

    g_array_append_val(steps, step);
    *now_us = until_us;
}

/* A sample lasts for its weight, but no longer than until the next. A gap that is short beside the
 * sample before it is the store's rounding of times, and no idle time. */
static GArray *lay_out(const struct call_tree *tree)
{
    const struct profile_info *info = &tree->profile->info;
    const GArray *samples = tree->profile->samples;
    GArray *steps = g_array_new(false, false, sizeof(struct step));
    int64_t now_us = info->from_ns / NS_PER_US;

    for (guint i = 0; i < samples->len; i++) {
        const struct timed_sample *sample = &g_array_index(samples, struct timed_sample, i);
        int64_t next_us = (i + 1 < samples->len ? sample[1].time_ns : info->to_ns) / NS_PER_US;
        int64_t length_us = llround(sample->weight * info->ns_per_weight / NS_PER_US);

        if (sample->time_ns / NS_PER_US > now_us)
            add_step(steps, &now_us, tree->idle, sample->time_ns / NS_PER_US);
        bool is_seamless = next_us - now_us < length_us + MIN(length_us / 2, ROUNDING_US);

        add_step(steps, &now_us, tree->node_of[sample->stack],
                 is_seamless ? MAX(next_us, now_us) : now_us + length_us);
    }
    if (now_us < info->to_ns / NS_PER_US)
        add_step(steps, &now_us, tree->idle, info->to_ns / NS_PER_US);
    return steps;
}

static void write_wall_clock(const struct call_tree *tree)
{
    const struct profile_info *info = &tree->profile->info;
    g_autoptr(GArray) steps = lay_out(tree);

    fputs("],\n\"samples\":[", tree->out);
    for (guint i = 0; i < steps->len; i++)
        fprintf(tree->out, "%u,", g_array_index(steps, struct step, i).node + 1);
    fprintf(tree->out, "%u],\n\"timeDeltas\":[0", tree->idle + 1);
    for (guint i = 0; i < steps->len; i++)
        fprintf(tree->out, ",%" G_GINT64_FORMAT, g_array_index(steps, struct step, i).length_us);
    fprintf(tree->out, "],\n\"startTime\":%" G_GINT64_FORMAT ",\"endTime\":%" G_GINT64_FORMAT "}\n",
            info->from_ns / NS_PER_US, info->to_ns / NS_PER_US);
}

int write_cpuprofile(const struct profile *profile, const struct selection *selection, FILE *out,
                     struct error *error)
{
    g_autoptr(Profile) calls = profile_new();
    g_autofree uint32_t *node_of = g_new0(uint32_t, profile->stacks->len);
    g_autoptr(GPtrArray) children = g_ptr_array_new_with_free_func(list_free);
    g_autoptr(GPtrArray) members = g_ptr_array_new_with_free_func(list_free);
    g_autoptr(GHashTable) script_ids = g_hash_table_new(g_str_hash, g_str_equal);
    struct call_tree tree = {profile, calls, node_of, children, members, script_ids, out};

    build_calls(&tree, follows_wall_clock(profile, selection));
    fputs("{\"nodes\":[", out);
    for (uint32_t node = 0; node < calls->stacks->len; node++)
        write_node(&tree, node);
    if (tree.idle)
        write_wall_clock(&tree);
    else
        write_samples(&tree);
    return 0;
}
