/* The two kinds of line that `perf script` prints. Any field may be missing, so fields are
 * recognised by their syntax, and by the widths to which perf pads them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct text_span {
    const char *start;
    size_t length;
};

/* `comm pid/tid [cpu] time: period event: …`, which starts a record. */
struct perf_header {
    struct text_span comm;
    struct text_span event;
    const char *rest; /* what follows the known fields */
    int64_t pid;      /* as struct import_record has it */
    int64_t time_ns;  /* or TIME_UNKNOWN */
    double period;    /* or -1 */
    bool has_frame;   /* `rest` is the one frame of a record without a call chain */
};

/* Returns whether the line is surely a header. If not, `header` has what it would be. */
bool perf_parse_header(const char *line, struct perf_header *header);

/* `address symbol+offset (module)`. */
struct perf_frame {
    const char *symbol;
    const char *module;
    bool has_kernel_address;
};

bool perf_is_frame(const char *line);

/* Whether a frame is a whole record, as it is without a header or a call chain. */
bool perf_is_lone_frame(const char *line);

/* Cuts a line for which perf_is_frame() holds, or a header's `rest`, in place. */
struct perf_frame perf_parse_frame(char *line);
