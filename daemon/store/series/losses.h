/* The names in SERIES_LOSSES, from which a reader works out the share that an answer lacks.
 *
 * Each kind of record has a subject, such as "cpu" or "waker". A row named SUBJECT counts records
 * that were kept, and one named SUBJECT_CAUSE, such as "cpu_ring_full", counts those that were
 * lost. A row named "thinned_SUBJECT" counts records that were kept with another's stack, and
 * one named "pending_SUBJECT" those that were still on their way when the bucket was flushed. */
#pragma once

#include "store/series/series.h"

#define LOSS_SUBJECT_WAKER "waker"
#define LOSS_SUBJECT_THREAD "thread" /* reports of the scheduler's counters */
#define LOSS_SUBJECT_DELAY "delay"
#define LOSS_THINNED_PREFIX "thinned_"
#define LOSS_PENDING_PREFIX "pending_"

/* The subject of a series' rows, or NULL if they have none. */
const char *loss_subject(enum series_id series);

/* Whether a row's name is the subject, or one of its losses. */
bool loss_is_of(const char *name, const char *subject);
