/* Any text, taken as a request's target. */
#include <assert.h>
#include <glib.h>
#include <stdint.h>

#include "http/query_string.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes)
{
    g_autofree char *target = g_strndup((const char *)data, size_bytes);
    g_autofree char *query = query_string_take(target);
    struct query_parameter parameter;

    for (char *rest = query; query_string_next(&rest, &parameter);) {
        assert(!parameter.name[parameter.name_size]);
        assert(parameter.value ? !parameter.value[parameter.value_size] : !parameter.value_size);
    }
    return 0;
}
