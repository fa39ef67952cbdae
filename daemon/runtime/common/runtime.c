/* Looks up the symbols that a runtime asked for, and helps to fill in its plan. */
#include "runtime/common/runtime.h"

#include <string.h>

#include "bpf/walk/thread_locals.h"

uint64_t runtime_symbol(const struct runtime_target *target, const char *name)
{
    for (size_t i = 0; i < target->symbol_count; i++) {
        if (strcmp(target->symbols[i].name, name) == 0)
            return target->symbols[i].address + target->bias;
    }
    return 0;
}

struct runtime_range runtime_symbol_range(const struct runtime_target *target, const char *name,
                                          enum runtime_range_role role)
{
    for (size_t i = 0; i < target->symbol_count; i++) {
        const struct elf_symbol *symbol = &target->symbols[i];
        uint64_t start = symbol->address + target->bias;

        if (strcmp(symbol->name, name) == 0)
            return (struct runtime_range){start, start + symbol->size_bytes, role};
    }
    return (struct runtime_range){0};
}

void runtime_add_range(struct runtime_plan *plan, struct runtime_range range)
{
    if (range.start < range.end && plan->range_count < RUNTIME_MAX_RANGES)
        plan->ranges[plan->range_count++] = range;
}

int runtime_require_x86(const char *title, struct error *error)
{
#ifdef WALK_ARM64
    return error_set(error, -ENOTSUP, "%s is read only on x86-64", title);
#else
    return 0;
#endif
}

uint32_t runtime_key_slot(uint32_t key)
{
    /* Each has a sequence number, and then its value. */
    return key < 32 ? THREAD_KEYS_OFFSET + 16 * key + 8 : 0;
}
