/* Where the boxes of a flame graph go, and their colours, for every writer that draws one. */
#pragma once

#include "profile/selection.h"
#include "profile/tree.h"

struct box {
    uint32_t stack;
    uint32_t depth;  /* 0 for the root */
    uint32_t colour; /* 0xRRGGBB, light enough for dark text */
    const char *text;
    double start; /* the weight to its left */
    double weight;
};

struct layout {
    struct tree *tree;
    GArray *boxes;  /* struct box, the root first and each before its callees */
    uint32_t depth; /* of the deepest box */
};

/* Leaves out boxes under `min_weight`. */
struct layout *layout_new(const struct profile *profile, enum colouring colours, double min_weight);
void layout_free(struct layout *layout);
typedef struct layout Layout;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Layout, layout_free)
