/* Places boxes by sorting the samples from left to right, as the graph draws them. A box then
 * covers one run of samples, and starts at the weight of all the samples before that run. */
#include "format/animation.h"

#include <math.h>
#include <string.h>

struct placed_sample {
    uint32_t position; /* of its stack, counted with callees before their caller */
    uint32_t slice;
    double weight;
};

struct animation {
    uint32_t slices;
    uint32_t *firsts;       /* by stack id: the position of its leftmost callee, or its own */
    uint32_t *sizes;        /* by stack id: itself and all its callees */
    GArray *samples;        /* struct placed_sample, by position */
    guint passed;           /* the samples to the left of the last box */
    double *passed_weights; /* by slice */
    double peak;
};

static uint32_t slice_of(const struct profile *profile, uint32_t slices, int64_t time_ns)
{
    const GArray *samples = profile->samples;
    double from = (double)profile->info.from_ns;
    double to = (double)profile->info.to_ns;

    if (to <= from) {
        from = (double)g_array_index(samples, struct timed_sample, 0).time_ns;
        to = (double)g_array_index(samples, struct timed_sample, samples->len - 1).time_ns;
    }
    double position = to > from ? ((double)time_ns - from) * slices / (to - from) : 0;
    return (uint32_t)CLAMP(position, 0, slices - 1);
}

static int compare_positions(gconstpointer left, gconstpointer right)
{
    const struct placed_sample *a = left;
    const struct placed_sample *b = right;

    return (a->position > b->position) - (a->position < b->position);
}

static void place_samples(struct animation *animation, const struct profile *profile)
{
    g_autofree double *totals = g_new0(double, animation->slices);

    for (guint i = 0; i < profile->samples->len; i++) {
        const struct timed_sample *sample =
            &g_array_index(profile->samples, struct timed_sample, i);
        struct placed_sample placed = {
            .position = animation->firsts[sample->stack] + animation->sizes[sample->stack] - 1,
            .slice = slice_of(profile, animation->slices, sample->time_ns),
            .weight = sample->weight,
        };

        g_array_append_val(animation->samples, placed);
        totals[placed.slice] += placed.weight;
        animation->peak = fmax(animation->peak, totals[placed.slice]);
    }
    g_array_sort(animation->samples, compare_positions);
}

struct animation *animation_new(const struct profile *profile, const struct tree *tree,
                                uint32_t slices)
{
    struct animation *animation = g_new(struct animation, 1);

    *animation = (struct animation){
        .slices = slices,
        .firsts = g_new0(uint32_t, profile->stacks->len),
        .sizes = g_new0(uint32_t, profile->stacks->len),
        .samples =
            g_array_sized_new(false, false, sizeof(struct placed_sample), profile->samples->len),
        .passed_weights = g_new0(double, slices),
    };
    for (uint32_t i = tree->length; i-- > 0;) {
        uint32_t id = tree->order[i];
        const struct stack *stack = profile_stack(profile, id);

        animation->firsts[id] = i - stack->depth;
        animation->sizes[id]++;
        if (id != STACK_ROOT)
            animation->sizes[stack->parent] += animation->sizes[id];
    }
    place_samples(animation, profile);
    return animation;
}

void animation_free(struct animation *animation)
{
    if (!animation)
        return;
    g_free(animation->firsts);
    g_free(animation->sizes);
    g_array_unref(animation->samples);
    g_free(animation->passed_weights);
    g_free(animation);
}

double animation_peak(const struct animation *animation)
{
    return animation->peak;
}

/* Adds the samples from `index` on that lie before `end`, and returns the index after them. */
static guint add_samples(const GArray *samples, guint index, uint32_t end, double *weights)
{
    for (; index < samples->len; index++) {
        const struct placed_sample *sample = &g_array_index(samples, struct placed_sample, index);

        if (sample->position >= end)
            break;
        weights[sample->slice] += sample->weight;
    }
    return index;
}

void animation_place(struct animation *animation, uint32_t stack, double *starts, double *weights)
{
    uint32_t first = animation->firsts[stack];

    animation->passed =
        add_samples(animation->samples, animation->passed, first, animation->passed_weights);
    memcpy(starts, animation->passed_weights, animation->slices * sizeof(*starts));
    memset(weights, 0, animation->slices * sizeof(*weights));
    add_samples(animation->samples, animation->passed, first + animation->sizes[stack], weights);
}
