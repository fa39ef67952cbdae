/* Follows a perf map or a jitdump as it grows. Each call reads only what is new, and a record that
 * is half written waits for the next. A file that was truncated or rewritten is read afresh. */
#pragma once

#include <stdbool.h>

#include "symbols/worker/naming.h"

struct jit_log;

struct jit_log *jit_log_new(bool is_dump);
void jit_log_free(struct jit_log *log);

/* A jitdump's records carry times, and those after `until_ns` are left for later. */
void jit_log_follow(struct jit_log *log, int fd, uint64_t until_ns);

void jit_log_name(const struct jit_log *log, int fd, uint64_t address, struct naming *out);
