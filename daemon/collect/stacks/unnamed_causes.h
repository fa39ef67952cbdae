/* Counts unnamed stacks by why their frame has no name, for `status`. */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "collect/stacks/resolver.h"

enum unnamed_cause {
    CAUSE_NO_SYMBOL,
    CAUSE_UNREAD_IN_TIME,
    CAUSE_NO_MAPPING,
    CAUSE_GENERATED_CODE,
    CAUSE_RUNTIME_FRAME,
    CAUSE_KERNEL,
    CAUSE_COUNT,
};

struct unnamed_causes {
    uint64_t counts[CAUSE_COUNT];
};

/* Returns whether the stack is unnamed. */
bool unnamed_causes_add(struct unnamed_causes *causes, const struct resolved_stack *stack);

json_t *unnamed_causes_report(const struct unnamed_causes *causes);
