/* Which program each PID has run lately, and with which mappings, built from process events alone.
 */
#pragma once

#include "process/events.h"
#include "process/image.h"

struct history;

/* `on_change` is called for an image with a `process`, after each event that concerns it. */
typedef void history_change_fn(struct image *image, void *data);
struct history *history_new(history_change_fn *on_change, void *data);
void history_free(struct history *history);

void history_apply(struct history *history, const struct process_event *event);

/* Returns the image that `pid` ran at `time_ns`, which is an empty one if none is known. */
struct image *history_find(struct history *history, pid_t pid, uint64_t time_ns);

/* Ends the image that `pid` runs, and returns a new one in its place. */
struct image *history_begin(struct history *history, pid_t pid, uint64_t time_ns);

/* Drops the images that nothing else refers to and that have had no event since `before_ns`. */
void history_forget(struct history *history, uint64_t before_ns);

size_t history_size(const struct history *history);
