/* Looks up the symbols that a runtime asked for. */
#include "runtime/common/runtime.h"

#include <string.h>

uint64_t runtime_symbol(const struct runtime_target *target, const char *name)
{
    for (size_t i = 0; i < target->symbol_count; i++) {
        if (strcmp(target->symbols[i].name, name) == 0)
            return target->symbols[i].address + target->bias;
    }
    return 0;
}
