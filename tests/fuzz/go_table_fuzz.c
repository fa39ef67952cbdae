/* Go's pclntab. The header is given, with all its tables laid over the same input. */
#include "symbols/worker/go_table.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct go_table table;
    struct go_function function;

    if (!go_table_parse(data, size, &table))
        table = (struct go_table){.bytes = cursor_over(data, size),
                                  .function_count = MIN(size / 8, 4),
                                  .instruction_bytes = 1,
                                  .has_start_lines = size & 1};
    table.function_data = table.bytes;
    for (size_t i = 0; i < table.function_count; i++) {
        struct naming naming = {0};

        if (!go_table_function(&table, i, &function))
            continue;
        for (struct go_steps steps = go_steps_begin(&table, &function, function.frame_sizes);
             go_steps_next(&steps);)
            g_assert(steps.start < steps.end && steps.end <= function.end);
        go_table_name(&table, function.start + 1, &naming);
        naming_clear(&naming);
    }
    return 0;
}
