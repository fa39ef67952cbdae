/* Writes a list of labels as JSON or as text. */
#include "view/common/write.h"
#include "view/labels/labels.h"

static json_t *describe_label(const void *data, const void *context)
{
    const struct label_row *row = data;
    return json_pack("{ss ss so}", "key", row->key, "value", row->value, "weight",
                     json_rounded(row->ranked.weight));
}

void labels_add_json(const void *answer, json_t *json)
{
    const struct labels_answer *labels = answer;
    uint32_t limit = labels->answer.limit;
    answer_add_kind(answer, json);
    json_object_set_new(json, "total", json_rounded(labels->total));
    json_object_set_new(json, "labels", ranking_to_json(labels->rows, limit, describe_label, NULL));
    json_object_set_new(json, "omitted", ranking_omitted_json(labels->rows, limit));
}

void labels_write_text(const void *answer, FILE *out)
{
    static const struct table_column columns[] = {
        {"SHARE"}, {"WEIGHT"}, {"KEY", TABLE_LEFT}, {"VALUE", TABLE_LEFT}, {0}};
    const struct labels_answer *labels = answer;
    uint32_t limit = labels->answer.limit;
    g_autoptr(Table) table = table_new(columns);
    const GPtrArray *rows = ranking_sorted(labels->rows);
    for (guint i = 0; i < MIN(rows->len, limit); i++) {
        const struct label_row *row = rows->pdata[i];
        table_cell_percent(table, row->ranked.weight, labels->total);
        table_cell_take(table, answer_figure(answer, row->ranked.weight));
        table_cell(table, "%s", row->key);
        table_cell(table, "%s", row->value);
    }
    table_write(table, ranking_omitted(labels->rows, limit), "No selected sample has labels.", out);
}
