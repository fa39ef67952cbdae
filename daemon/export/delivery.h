/* Delivers the store's sealed buckets to one target, in order, from a thread of its own. */
#pragma once

#include "export/push.h"
#include "export/target.h"

struct delivery;

/* Takes the endpoint. */
struct delivery *delivery_new(const struct target *target, struct endpoint *endpoint,
                              const struct push_settings *settings);
void delivery_start(struct delivery *delivery, const char *db_path, const char *state_directory);
void delivery_free(struct delivery *delivery);

json_t *delivery_status(struct delivery *delivery);
