/* Single waits with their stacks and wakers: what the `stalls` and `trace` views are made of. */
#pragma once

#include "store/read/read_waits.h"
#include "view/common/answer.h"
#include "view/common/stack_cache.h"

struct timed_wait {
    struct stored_wait wait;
    /* The rest is set by timed_waits_complete(). */
    struct stack_text *stack;
    struct stored_thread waker;     /* `process` is NULL unless a thread woke it */
    struct stack_text *waker_stack; /* NULL if it is not known what ended the wait */
};

/* An array of struct timed_wait, or of a struct that starts with one. */
GArray *timed_waits_new(size_t element_bytes);

/* Gives each wait the text of its stack, and its waker. */
int timed_waits_complete(GArray *waits, const struct answer *answer, struct store_reader *reader,
                         struct stack_cache *stacks, struct error *error);

/* Notes in the answer's quality if a part of the range no longer has single waits. */
int timed_waits_check_detail(struct answer *answer, struct store_reader *reader,
                             struct error *error);

/* "flusher in shop (PID 7)", "[interrupt]" or "-", for g_free(). */
char *timed_wait_waker_text(const struct timed_wait *wait);

/* An object with `state`, `reason`, `idle`, `object` and `object_type`. */
json_t *timed_wait_cause_json(const struct stored_wait *wait);
