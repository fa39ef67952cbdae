/* Writes a heat map as JSON, with a column for each second, or as text, with a row for each. */
#include <math.h>

#include "format/figures.h"
#include "view/common/write.h"
#include "view/timeline/timeline.h"

/* From empty to the heaviest cell. */
#define SHADES " .:-=+*#%@"

static int64_t heaviest(const int64_t *cells, size_t count)
{
    int64_t max = 0;
    for (size_t i = 0; i < count; i++)
        max = MAX(max, cells[i]);
    return max;
}

void heatmap_add_json(const void *answer, json_t *json)
{
    const struct timeline *heatmap = answer;
    g_autofree int64_t *cells = curve_rounded(heatmap->total);
    json_t *columns = json_array();
    for (size_t first = 0; first < heatmap->steps.count; first += HEATMAP_ROWS) {
        json_t *column = json_array();
        bool is_empty = heaviest(cells + first, HEATMAP_ROWS) == 0;
        for (size_t i = 0; !is_empty && i < HEATMAP_ROWS; i++)
            json_array_append_new(column, json_integer(cells[first + i]));
        json_array_append_new(columns, column);
    }
    answer_add_kind(answer, json);
    json_object_set_new(json, "start", json_time(heatmap->steps.start_ns));
    json_object_set_new(json, "cell_ns", json_integer(HEATMAP_CELL_NS));
    json_object_set_new(json, "rows", json_integer(HEATMAP_ROWS));
    json_object_set_new(json, "max", json_integer(heaviest(cells, heatmap->steps.count)));
    json_object_set_new(json, "columns", columns);
}

/* The seconds that have any weight, each under the index of its first cell. */
static struct ranking *rank_seconds(const int64_t *cells, size_t count)
{
    struct ranking *seconds = ranking_new(sizeof(struct ranked), NULL);
    for (size_t i = 0; i < count; i++) {
        struct row_key key = {.numbers = {i - i % HEATMAP_ROWS}};
        if (cells[i] > 0)
            ((struct ranked *)ranking_row(seconds, key))->weight += (double)cells[i];
    }
    return seconds;
}

static int earlier_first(const void *left, const void *right)
{
    return (int)(*(struct ranked *const *)left)->key.numbers[0] -
           (int)(*(struct ranked *const *)right)->key.numbers[0];
}

static char *shade_second(const int64_t *cells, int64_t max)
{
    char *strip = g_strnfill(HEATMAP_ROWS + 2, '|');
    for (size_t i = 0; i < HEATMAP_ROWS; i++)
        strip[i + 1] =
            SHADES[(size_t)ceil((double)cells[i] / (double)max * (double)(strlen(SHADES) - 1))];
    return strip;
}

void heatmap_write_text(const void *answer, FILE *out)
{
    static const struct table_column columns[] = {
        {"SECOND", TABLE_LEFT},
        {"TOTAL"},
        {"20 MS IN EACH CHARACTER", TABLE_LEFT},
        {0},
    };
    const struct timeline *heatmap = answer;
    g_autofree int64_t *cells = curve_rounded(heatmap->total);
    int64_t max = heaviest(cells, heatmap->steps.count);
    g_autoptr(Ranking) seconds = rank_seconds(cells, heatmap->steps.count);
    const GPtrArray *ranked = ranking_sorted(seconds);
    g_autoptr(GPtrArray) shown = g_ptr_array_new();
    for (guint i = 0; i < MIN(ranked->len, heatmap->answer.limit); i++)
        g_ptr_array_add(shown, ranked->pdata[i]);
    g_ptr_array_sort(shown, earlier_first);

    g_autoptr(Table) table = table_new(columns);
    for (guint i = 0; i < shown->len; i++) {
        const struct ranked *second = shown->pdata[i];
        size_t first = second->key.numbers[0];
        table_cell_take(
            table, figure_time(heatmap->steps.start_ns + (int64_t)first * HEATMAP_CELL_NS, "%T"));
        table_cell_take(table, answer_figure(answer, second->weight));
        table_cell_take(table, shade_second(cells + first, max));
    }
    g_autofree char *darkest = answer_figure(answer, (double)max);
    if (max > 0)
        fprintf(out, "The busiest seconds of kind=%s. Shades%s rise to %s.\n",
                sample_kinds[heatmap->answer.selection->kind].name, SHADES, darkest);
    table_write(table, ranked->len - shown->len, "No sample matches the selection.", out);
}
