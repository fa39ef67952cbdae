/* Quantities as people type them. Letter case and surrounding blanks do not matter. A failure is
 * -EINVAL, with a message that quotes the text and gives an example; the caller adds the name. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* "90" (seconds), "250ms", "1.5h", "1h30m", "30 days". */
int units_parse_duration(const char *text, int64_t *duration_ns, struct error *error);

/* "4096", "256MiB", "2G" (both powers of 1024), "2GB" (powers of 1000). */
int units_parse_size(const char *text, uint64_t *size_bytes, struct error *error);

/* RFC 3339 (local time without a zone; a space may stand for T, and seconds may be left out), a
 * date, "02:14" (the last time that it was), Unix seconds, "now", "-15m" or "now-15m". */
int units_parse_time(const char *text, int64_t now_ns, int64_t *unix_ns, struct error *error);

/* A decimal integer from `min` to `max`. */
int units_parse_integer(const char *text, int64_t min, int64_t max, int64_t *value,
                        struct error *error);

/* "2" or "2%", above 0 and up to 100. */
int units_parse_percent(const char *text, double *percent, struct error *error);

/* Yields 1 for "1", "yes", "true" or "on", and 0 for their opposites. */
int units_parse_boolean(const char *text, struct error *error);
