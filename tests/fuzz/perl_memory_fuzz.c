/* Perl's contexts, statements, globs and packages, in each layout. */
#include "runtime/perl/names.h"
#include "runtime/perl/perl.h"
#include "tests/fuzz/forged_memory.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct perl_reader perl = {
        .reader = {forge_memory(data, size), FRAME_PERL},
        .layout = size % 2 ? (struct perl_layout){8, 0, 8}
                           : (struct perl_layout){0, forged_word(0), forged_word(1)},
        .version = size % 3 ? 36 : 32,
    };

    forged_walk(&perl_runtime, &perl.reader, &perl.layout);
    return 0;
}
