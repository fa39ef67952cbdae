/* Computes the position and colour of each box of a flame graph. */
#include "format/layout.h"

#include "format/drawing.h"
#include "profile/frame_text.h"
#include "profile/noise.h"

#include <math.h>
#include <string.h>

#define NEUTRAL 0xc4c9d1

struct hue {
    const char *name;
    double degrees;
};

/* 0x's hues where it has one. */
static const struct hue category_hues[] = {
    {"app", 200},   {"deps", 244},     {"core", 23},   {"v8", 67},    {"regexp", 310},
    {"nativeC", 0}, {"nativeJS", 122}, {"kernel", 40}, {"type", 170}, {"interpreter", 280},
    {NULL},
};
static const struct hue language_hues[] = {
    {"js", 23}, {"c", 244}, {"java", 122}, {"python", 190}, {"kernel", 55}, {"jit", 310}, {NULL},
};

/* What the colours of a whole graph depend on. */
struct palette {
    enum colouring colours;
    double *self_weights; /* by frame id */
    double hottest;
    struct diff_noise noise;
    double largest_change;
};

/* 0 where sampling noise explains it. */
static double change_of(const struct palette *palette, const struct stack *stack)
{
    return noise_is_exceeded(&palette->noise, stack->self)
               ? noise_change(&palette->noise, stack->self)
               : 0;
}

static struct palette measure_palette(const struct profile *profile, enum colouring colours)
{
    struct palette palette = {
        .colours = colours,
        .self_weights = g_new0(double, profile->frames->len + 1),
        .noise = noise_of(profile),
    };

    for (uint32_t id = STACK_ROOT + 1; id < profile->stacks->len; id++) {
        const struct stack *stack = profile_stack(profile, id);
        palette.self_weights[stack->frame] += stack->self.weight;
        palette.hottest = fmax(palette.hottest, palette.self_weights[stack->frame]);
        if (profile->info.is_diff)
            palette.largest_change = fmax(palette.largest_change, fabs(change_of(&palette, stack)));
    }
    return palette;
}

static uint32_t colour_by_name(const struct hue *hues, const char *name, double lightness)
{
    for (; hues->name; hues++)
        if (strcmp(hues->name, name) == 0)
            return colour_from_hsl(hues->degrees, 0.7, lightness);
    return NEUTRAL;
}

static uint32_t colour_of(const struct profile *profile, const struct palette *palette, uint32_t id)
{
    const struct stack *stack = profile_stack(profile, id);
    const struct frame *frame = profile_leaf(profile, id);
    double heat = sqrt(palette->self_weights[stack->frame] / (palette->hottest ?: 1));
    /* Neighbours differ a little, and a name keeps its shade from graph to graph. */
    double jitter = g_str_hash(frame->name) % 101 / 100.0;

    if (profile->info.is_diff) {
        double change = change_of(palette, stack) / (palette->largest_change ?: 1);
        return colour_from_hsl(change > 0 ? 8 : 215, 0.9 * sqrt(sqrt(fabs(change))),
                               0.88 - 0.26 * sqrt(fabs(change)));
    }
    if (palette->colours == COLORS_TIERS)
        return colour_by_name(category_hues, frame_category_name(frame), 0.7 + 0.08 * jitter);
    if (palette->colours == COLORS_LANGS)
        return colour_by_name(language_hues, frame_language_name(frame), 0.7 + 0.08 * jitter);
    if (frame_is_group(frame) || frame->kind == FRAME_MARKER)
        return NEUTRAL;
    return colour_from_hsl(34 + 14 * jitter - 28 * heat, 0.7 + 0.3 * heat, 0.76 - 0.16 * heat);
}

struct layout *layout_new(const struct profile *profile, enum colouring colours, double min_weight)
{
    struct layout *layout = g_new0(struct layout, 1);
    struct palette palette = measure_palette(profile, colours);
    /* By stack id: where its next callee starts. */
    g_autofree double *next_starts = g_new0(double, profile->stacks->len);

    layout->tree = tree_new(profile, FRAME_TEXT_ALL);
    layout->boxes = g_array_new(false, false, sizeof(struct box));
    for (uint32_t i = 0; i < layout->tree->length; i++) {
        uint32_t id = layout->tree->order[i];
        const struct stack *stack = profile_stack(profile, id);
        struct box box = {id,
                          stack->depth,
                          NEUTRAL,
                          "all",
                          next_starts[stack->parent],
                          layout->tree->totals[id].weight};
        next_starts[stack->parent] += box.weight;
        next_starts[id] = box.start;
        if (id != STACK_ROOT && (box.weight < min_weight || box.weight == 0))
            continue;
        if (id != STACK_ROOT) {
            box.colour = colour_of(profile, &palette, id);
            box.text = layout->tree->texts[stack->frame];
        }
        layout->depth = MAX(layout->depth, box.depth);
        g_array_append_val(layout->boxes, box);
    }
    g_free(palette.self_weights);
    return layout;
}

void layout_free(struct layout *layout)
{
    if (!layout)
        return;
    tree_free(layout->tree);
    g_array_unref(layout->boxes);
    g_free(layout);
}
