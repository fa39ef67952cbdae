/* Fuzzes the parser of gperftools' CPU profiles. */
#include "import_fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return fuzz_import(data, size, "pprof-legacy");
}
