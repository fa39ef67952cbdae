/* Delivers the store's sealed buckets to one target, in order, from a thread of its own. */
#pragma once

#include "base/clock.h"
#include "export/push.h"
#include "export/target.h"

struct delivery;

/* Takes the endpoint. */
struct delivery *delivery_new(const struct target *target, struct endpoint *endpoint,
                              const struct push_settings *settings);
void delivery_start(struct delivery *delivery, const char *db_path, const char *state_directory);

/* The clock and the network, as a delivery sees them. */
struct delivery_io {
    const struct clock *clock;
    bool (*sleep)(void *data, int64_t duration_ns); /* returns false if it is time to stop */
    bool (*post)(void *data, const struct post *post, struct reply *reply); /* as endpoint_post() */
    void *data;
};

/* In place of delivery_start(), for tests: delivers on the caller's thread until told to stop. */
void delivery_run(struct delivery *delivery, const char *db_path, const char *state_directory,
                  const struct delivery_io *io);

void delivery_free(struct delivery *delivery);

json_t *delivery_status(struct delivery *delivery);
