/* Reads what the kernel says of a wait: the socket, file, pipe or child that it was on, and whether
 * such a wait is for work. */
#pragma once

#include "bpf/records/wait_record.h"
#include "profile/kind.h"
#include "profile/wait_object.h"

/* An object, and the room for its texts. */
struct named_object {
    struct wait_object object; /* its name is NULL if there is none */
    char name[TARGET_TEXT_BYTES + 8];
    char detail[TARGET_DEVICE_BYTES + 1];
};

void wait_target_name(const struct wait_target *target, struct named_object *out);

/* PURPOSE_UNKNOWN for a wait that is idle unless the thread has work in hand, and for a futex. */
enum wait_purpose wait_target_purpose(const struct wait_record *record);

static inline bool wait_target_is_socket(const struct wait_target *target)
{
    return target->type == TARGET_IPV4 || target->type == TARGET_IPV6 ||
           target->type == TARGET_UNIX;
}
