/* Reads waits one by one and whole, where other readers give each range its share of them. Only
 * buckets and long waits have that detail. */
#pragma once

#include "store/read/reader.h"

struct stored_wait {
    struct stored_thread thread;
    int64_t from_ns;   /* cut to the millisecond, but for a long wait */
    int64_t length_ns; /* also outside the range */
    int64_t weight_ns; /* above its length if it was sampled, and stands for others too */
    uint64_t stack;
    const struct wait_object *object; /* or NULL */
    enum wait_state state;
    enum wait_reason reason;
    enum wait_purpose purpose;
    bool is_longer; /* it was going on when collection began, or when it was last written */
};

static inline bool stored_wait_is_sampled(const struct stored_wait *wait)
{
    return wait->weight_ns > wait->length_ns;
}

typedef void store_wait_visitor(void *context, const struct stored_wait *wait);

/* Visits each selected wait that overlaps the range once, in no order. Timed waits that repeat at
 * one place are one wait. */
int store_read_waits(struct store_reader *reader, const struct selection *selection,
                     store_wait_visitor *visit, void *context, struct error *error);
