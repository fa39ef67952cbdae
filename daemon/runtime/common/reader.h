/* What the readers of most runtimes share: a process's memory, and a bounded cache of the functions
 * that have been named from it. A runtime's state is one allocation that begins with a reader. */
#pragma once

#include <glib.h>

#include "runtime/common/runtime.h"

enum {
    READER_MAX_TEXT_BYTES = 4096
};

struct reader {
    const struct process_memory *memory;
    enum frame_kind language;
    GHashTable *functions; /* NULL while there are none */
    size_t kept_bytes;
    uint64_t failure_second; /* of the samples' time */
    unsigned failures;       /* in that second */
};

/* Each runtime defines it. It must differ for a later function at the same address. */
struct function_key {
    uint64_t words[3];
};

/* Valid until the next reader_add() or reader_forget(). */
struct known_function {
    struct function_key key;
    struct frame *frame;
    size_t extra_bytes;
    uint64_t extra[]; /* the runtime's own, such as a table of lines */
};

/* Returns NULL if the function is not in the cache. */
struct known_function *reader_find(struct reader *reader, struct function_key key);

/* Ask before reading a function that is not in the cache. Failures are not cached, and forged
 * memory can make each of them slow, so a process gets only so many in a second. */
bool reader_may_read(struct reader *reader, const struct frame_sink *sink);

/* Copies the frame, and sets its kind. Its category comes from its language's rules, unless it has
 * one. `extra` is left zeroed. */
struct known_function *reader_add(struct reader *reader, struct function_key key,
                                  struct frame frame, size_t extra_bytes);

/* Gives the function to the sink, or the language's placeholder if it is NULL. */
void reader_emit(struct reader *reader, struct known_function *function, uint32_t line,
                 struct frame_sink *sink);

/* Returns that many bytes as a string for g_free(), or NULL if they are too many or unreadable.
 * `excerpts` may be NULL. */
char *reader_text(const struct reader *reader, const struct excerpts *excerpts, uint64_t address,
                  uint64_t size_bytes);

/* These fit the members of struct runtime. */
size_t reader_cache_bytes(const void *state);
void reader_forget(void *state);
void reader_detach(void *state);
enum frame_category reader_hide_native(void *state, const struct frame *native);
