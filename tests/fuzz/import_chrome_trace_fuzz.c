/* Fuzzes the parser of the chrome-trace format. */
#include "import_fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return fuzz_import(data, size, "chrome-trace");
}
