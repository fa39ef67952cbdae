/* PHP's frames, functions and strings, and the machine code in which runtimes look for symbols. */
#include "runtime/common/machine_code.h"
#include "runtime/php/names.h"
#include "runtime/php/php.h"
#include "tests/fuzz/forged_memory.h"

static bool accept_none(uint64_t address, void *data)
{
    return false;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct php_reader php = {
        .reader = {forge_memory(data, size), FRAME_PHP},
        .layout = {.current_frame = forged_word(0), .function_source = 24},
    };

    forged_walk(&php_runtime, &php.reader, &php.layout);
    machine_code_find(php.reader.memory, (uintptr_t)data, accept_none, NULL);
    return 0;
}
