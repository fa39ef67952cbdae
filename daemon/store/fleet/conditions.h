/* Writes a selection as SQL. Users' text goes in as hexadecimal, so nothing needs escaping. Each
 * condition begins with " AND ". */
#pragma once

#include "profile/selection.h"

/* The value that stands for a pod in every query. */
#define POD_SQL "if(namespace = '', pod, concat(namespace, '/', pod))"

void conditions_add_text(GString *sql, const char *text);

void conditions_add_hosts(GString *sql, const struct selection *selection);

/* For `samples` and `counters`. */
void conditions_add_processes(GString *sql, const struct selection *selection);

/* Those of `label=` that have this key. */
void conditions_add_label(GString *sql, const struct selection *selection, const char *key);

/* The keys of `label=`, once each, for g_strfreev(). */
char **conditions_label_keys(const struct selection *selection);

/* Whether any label has this key, without the " AND ". */
void conditions_add_has_key(GString *sql, const char *key);

/* States and reasons. */
void conditions_add_waits(GString *sql, const struct selection *selection);
