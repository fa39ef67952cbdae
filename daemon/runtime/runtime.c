/* The table of runtimes. */
#include "runtime/runtime.h"

#include <string.h>

#include "runtime/cpython/cpython.h"
#include "runtime/hotspot/hotspot.h"
#include "runtime/v8/v8.h"

static const struct runtime *const runtimes[] = {
    &hotspot_runtime,
    &v8_runtime,
    &cpython_runtime,
};

const struct runtime *runtime_at(size_t index)
{
    return index < G_N_ELEMENTS(runtimes) ? runtimes[index] : NULL;
}

uint64_t runtime_symbol(const struct runtime_target *target, const char *name)
{
    for (size_t i = 0; i < target->symbol_count; i++) {
        if (strcmp(target->symbols[i].name, name) == 0)
            return target->symbols[i].address + target->bias;
    }
    return 0;
}
