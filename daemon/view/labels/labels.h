/* The `labels` view: the keys and values of the selected samples, with their weights. */
#pragma once

#include "view/common/answer.h"

struct label_row {
    struct ranked ranked;
    const char *key;
    const char *value;
};

struct labels_answer {
    struct answer answer;
    struct ranking *rows;
    double total; /* of all selected samples, with or without labels */
};

extern const struct view labels_view;

void labels_add(struct labels_answer *labels, const char *key, const char *value, double weight);

answer_reader labels_read;
answer_json_writer labels_add_json;
answer_writer labels_write_text;
