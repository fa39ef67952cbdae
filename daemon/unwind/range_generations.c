/* Keeps the generations in a list, newest first, because nearly every sample has the newest. */
#include "unwind/range_generations.h"

struct range_generation {
    uint32_t generation;
    uint32_t image_revision;
};

void range_generations_clear(struct range_generations *generations)
{
    g_clear_pointer(&generations->newest_first, g_array_unref);
}

void range_generations_note(struct range_generations *generations, uint32_t generation,
                            uint32_t image_revision)
{
    struct range_generation noted = {generation, image_revision};

    if (!generations->newest_first)
        generations->newest_first = g_array_new(FALSE, FALSE, sizeof(noted));

    GArray *list = generations->newest_first;

    if (list->len && g_array_index(list, struct range_generation, 0).generation == generation)
        g_array_remove_index(list, 0);
    g_array_prepend_val(list, noted);
    g_array_set_size(list, MIN(list->len, RANGE_GENERATIONS_KEPT));
}

uint32_t range_generations_revision(const struct range_generations *generations,
                                    uint32_t generation)
{
    const GArray *list = generations->newest_first;

    for (guint i = 0; list && i < list->len; i++) {
        const struct range_generation *known = &g_array_index(list, struct range_generation, i);

        if (known->generation == generation)
            return known->image_revision;
    }
    return 0;
}
