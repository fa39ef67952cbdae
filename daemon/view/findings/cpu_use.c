/* Sorts a profile's stacks into parts, and finds the calls that most of a part goes through. */
#include "view/findings/cpu_use.h"

#include <string.h>

#include "profile/frame_text.h"
#include "profile/own_code.h"
#include "view/common/own_frames.h"
#include "view/common/ranking.h"
#include "view/findings/patterns.h"

#define PATH_SHARE (2.0 / 3)
#define MIN_LEADER_SHARE 0.1
#define MIN_INNER_SHARE 0.2

enum {
    MIN_SAMPLES = 50 /* to name a function */
};

struct hot_function {
    struct ranked ranked; /* with its callees */
    const struct frame *frame;
    double frame_weight;
    double own_weight;
    double depth_sum; /* of its outermost calls, by weight */
    uint32_t counted; /* the last stack that was added */
    uint32_t counted_depth;
    bool is_own;
};

struct path_search {
    const struct cpu_use *use;
    struct ranking *functions;
    struct hot_function **by_frame;
    double *frame_weights;
};

void cpu_use_init(struct cpu_use *use, const struct profile *profile)
{
    g_autofree bool *collects = patterns_collecting_stacks(profile);

    *use = (struct cpu_use){profile, g_new0(const char *, profile->stacks->len),
                            g_new0(uint8_t, profile->stacks->len), profile_owners(profile)};
    for (uint32_t id = STACK_ROOT + 1; id < profile->stacks->len; id++) {
        const struct frame *leaf = profile_leaf(profile, id);

        use->programs[id] = use->programs[profile_stack(profile, id)->parent] ?: leaf->name;
        use->parts[id] = collects[id] ? CPU_GC : leaf->kind == FRAME_KERNEL ? CPU_KERNEL : CPU_CODE;
    }
}

void cpu_use_clear(struct cpu_use *use)
{
    g_free(use->programs);
    g_free(use->parts);
    g_free(use->owners);
}

/* A launcher, such as /usr/bin/gunicorn, is under all that its server does. */
static bool is_launcher(const struct frame *frame)
{
    return g_str_equal(frame->name, "<module>") && strstr(frame->file, "/bin/");
}

static bool says_something(const struct frame *frame)
{
    return !frame_is_group(frame) && !is_launcher(frame) && frame->kind != FRAME_MARKER &&
           !(frame->flags & FRAME_UNNAMED) && frame->category != CATEGORY_INTERPRETER;
}

static struct hot_function *function_of(const struct path_search *search, uint32_t id)
{
    const struct frame *frame = profile_frame(search->use->profile, id);

    if (!search->by_frame[id] && says_something(frame))
        search->by_frame[id] =
            ranking_row(search->functions, (struct row_key){{frame->kind}, frame->name});
    return search->by_frame[id];
}

/* A stripped file names only some of its functions, so an unnamed one counts for its caller. */
static uint32_t named_owner(const struct cpu_use *use, uint32_t stack)
{
    uint32_t owner = use->owners[stack];

    while (owner != STACK_ROOT && !says_something(profile_leaf(use->profile, owner)))
        owner = use->owners[profile_stack(use->profile, owner)->parent];
    return owner;
}

static void add_stack(const struct path_search *search, uint32_t leaf)
{
    const struct cpu_use *use = search->use;
    double weight = profile_stack(use->profile, leaf)->self.weight;
    uint32_t owner = named_owner(use, leaf);

    for (uint32_t id = leaf; id != STACK_ROOT; id = profile_stack(use->profile, id)->parent) {
        const struct stack *stack = profile_stack(use->profile, id);
        struct hot_function *function = function_of(search, stack->frame);

        if (!function)
            continue;
        function->is_own |= use->owners[id] == id;
        function->own_weight += id == owner ? weight : 0;
        if (function->counted == leaf) {
            function->depth_sum -= weight * (function->counted_depth - stack->depth);
            function->counted_depth = stack->depth;
            continue;
        }
        function->counted = leaf;
        function->counted_depth = stack->depth;
        function->ranked.weight += weight;
        function->depth_sum += weight * stack->depth;
        search->frame_weights[stack->frame] += weight;
        if (search->frame_weights[stack->frame] >= function->frame_weight) {
            function->frame_weight = search->frame_weights[stack->frame];
            function->frame = profile_frame(use->profile, stack->frame);
        }
    }
}

static int deeper_first(const void *left, const void *right)
{
    const struct hot_function *first = *(const struct hot_function *const *)left;
    const struct hot_function *second = *(const struct hot_function *const *)right;
    double first_depth = first->depth_sum / first->ranked.weight;
    double second_depth = second->depth_sum / second->ranked.weight;

    return (first_depth < second_depth) - (first_depth > second_depth);
}

static void choose_inner(struct hot_path *path, const GPtrArray *functions,
                         const struct hot_function *outer, double total)
{
    for (guint i = 0; i < functions->len; i++) {
        const struct hot_function *function = functions->pdata[i];

        if (!function->is_own || deeper_first(&function, &outer) >= 0 ||
            function->ranked.weight <= MIN_INNER_SHARE * total)
            continue;
        outer = function;
        path->inner = function->frame;
        path->inner_share = function->ranked.weight / total;
    }
}

static void choose_path(struct hot_path *path, const GPtrArray *functions, double total)
{
    g_autoptr(GPtrArray) heavy = g_ptr_array_new();
    size_t callers = 0;

    for (guint i = 0; i < functions->len; i++) {
        const struct hot_function *function = functions->pdata[i];

        if (function->ranked.weight > PATH_SHARE * total)
            g_ptr_array_add(heavy, (void *)function);
        if (function->own_weight > MAX(path->leader_share, MIN_LEADER_SHARE) * total) {
            path->leader = function->frame;
            path->leader_share = function->own_weight / total;
        }
    }
    g_ptr_array_sort(heavy, deeper_first);
    for (guint i = 0; i < heavy->len && callers < HOT_PATH_CALLERS; i++) {
        const struct hot_function *function = heavy->pdata[i];

        if (!function->is_own && !path->function) {
            path->callee = function->frame;
        } else if (function->is_own && !path->function) {
            path->function = function->frame;
            path->share = function->ranked.weight / total;
            choose_inner(path, functions, function, total);
        } else if (function->is_own) {
            path->callers[callers++] = function->frame;
        }
    }
    if (!path->function)
        path->callee = NULL;
}

struct hot_path cpu_use_hot_path(const struct cpu_use *use, const char *program, unsigned parts)
{
    const struct profile *profile = use->profile;
    g_autoptr(Ranking) functions = ranking_new(sizeof(struct hot_function), NULL);
    g_autofree struct hot_function **by_frame =
        g_new0(struct hot_function *, profile->frames->len + 1);
    g_autofree double *frame_weights = g_new0(double, profile->frames->len + 1);
    const struct path_search search = {use, functions, by_frame, frame_weights};
    struct hot_path path = {0};
    double total = 0;

    for (uint32_t id = STACK_ROOT + 1; id < profile->stacks->len; id++) {
        const struct measure *self = &profile_stack(profile, id)->self;

        if (self->weight <= 0 || !(parts & 1U << use->parts[id]) ||
            (program && !g_str_equal(program, use->programs[id])))
            continue;
        add_stack(&search, id);
        total += self->weight;
        path.samples += self->count;
    }
    if (path.samples >= MIN_SAMPLES)
        choose_path(&path, ranking_rows(functions), total);
    return path;
}

const struct frame *hot_path_subject(const struct hot_path *path)
{
    return path->function && path->leader_share <= 0.5 ? path->function : path->leader;
}

char *hot_path_text(const struct hot_path *path, const char *whole)
{
    g_autofree char *place = frame_place(path->function ?: path->leader);

    if (!place)
        return NULL;

    GString *text = g_string_new(NULL);

    g_string_printf(text, "%.0f%% of %s is in %s",
                    100 * (path->function ? path->share : path->leader_share), whole, place);
    if (path->callee)
        g_string_append_printf(text, ", most of it in its call of %s", path->callee->name);
    for (size_t i = 0; i < HOT_PATH_CALLERS && path->callers[i]; i++)
        g_string_append_printf(text, "%s%s", i ? " < " : ", under ", path->callers[i]->name);
    if (path->inner) {
        g_autofree char *inner = frame_place(path->inner);

        g_string_append_printf(text, "; %.0f%% is in %s", 100 * path->inner_share, inner);
    }
    return g_string_free(g_string_append_c(text, '.'), false);
}
