/* How the API spells times, shares and threads in JSON. */
#pragma once

#include <jansson.h>

#include "store/read/reader.h"

/* Enough digits for Unix seconds to the millisecond. */
#define ANSWER_JSON_FLAGS (JSON_COMPACT | JSON_REAL_PRECISION(13))

/* Unix seconds, cut to the millisecond. */
double rounded_seconds(int64_t time_ns);
json_t *json_time(int64_t time_ns);
json_t *json_rounded(double amount);

/* To four decimals, and 0 if `whole` is. */
double rounded_ratio(double part, double whole);
json_t *json_ratio(double part, double whole);

/* An object with `process`, `pid`, `tid` and `name`. */
json_t *json_thread(const struct stored_thread *thread);

/* The same with `process_name` and `role`. */
json_t *json_owned_thread(const struct stored_thread *thread);

/* The same with `interrupt` and `profiled`. `process` is NULL unless a thread is the waker. */
json_t *json_waker(const struct stored_thread *waker, bool is_interrupt);

/* For clients of the API. Of a member that is absent, these give 0 and "". */
double json_number_at(const json_t *object, const char *name);
const char *json_text_at(const json_t *object, const char *name);
