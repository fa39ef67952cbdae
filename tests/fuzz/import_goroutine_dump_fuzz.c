/* Fuzzes the parser of the goroutine-dump format. */
#include "import_fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return fuzz_import(data, size, "goroutine-dump");
}
