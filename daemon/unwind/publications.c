/* Nearly every sample has the newest generation, so a search from the front ends at once. */
#include "unwind/publications.h"

struct publication {
    uint32_t generation;
    uint32_t image_revision;
};

void publications_clear(struct publications *publications)
{
    g_clear_pointer(&publications->newest_first, g_array_unref);
}

void publications_note(struct publications *publications, uint32_t generation,
                       uint32_t image_revision)
{
    struct publication noted = {generation, image_revision};

    if (!publications->newest_first)
        publications->newest_first = g_array_new(FALSE, FALSE, sizeof(noted));

    GArray *list = publications->newest_first;

    if (list->len && g_array_index(list, struct publication, 0).generation == generation)
        g_array_remove_index(list, 0);
    g_array_prepend_val(list, noted);
    g_array_set_size(list, MIN(list->len, PUBLICATIONS_KEPT));
}

uint32_t publications_revision(const struct publications *publications, uint32_t generation)
{
    const GArray *list = publications->newest_first;

    for (guint i = 0; list && i < list->len; i++) {
        const struct publication *known = &g_array_index(list, struct publication, i);

        if (known->generation == generation)
            return known->image_revision;
    }
    return 0;
}
