/* A JVM's class histogram, as `jmap -histo:live` gets it. The JVM stops for a full collection. */
#pragma once

#include "runtime/common/allocations.h"

/* As `take_histogram` in struct runtime_allocations. */
int histogram_take(pid_t pid, int pidfd, int cancel_fd, GHashTable **types, struct error *error);

/* Returns a struct runtime_type_total for each class's name in the JVM's text. */
GHashTable *histogram_parse(const char *text);
