/* Fuzzes the recognition of formats, gzip and UTF-16. */
#include "import_fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return fuzz_import(data, size, NULL);
}
