/* Writes a finished answer as JSON or as text, and has the pieces that views' writers share. */
#pragma once

#include "format/table.h"
#include "view/common/answer.h"
#include "view/common/json.h"

void answer_write_json(const struct answer *answer, FILE *out);

/* A heading with the range, the view's tables, and the quality in words. */
void answer_write_text(const struct answer *answer, FILE *out);

/* An object with `from`, `to` and `quality`. */
json_t *answer_common_json(const struct answer *answer);

/* Adds `kind` and `unit`. */
void answer_add_kind(const struct answer *answer, json_t *json);

/* A weight with the answer's unit, for g_free(). */
char *answer_figure(const struct answer *answer, double weight);

/* "pid=42, thread=io: " or "", so that saved output says what it is of. For g_free(). */
char *answer_subject(const struct answer *answer);

/* Three cells: PID, TID and name. A row of many threads has no TID. */
void table_cells_of_thread(struct table *table, const struct stored_thread *thread);
