/* Ruby's frames, code, lines, classes and symbols, in each layout. */
#include "runtime/ruby/names.h"
#include "runtime/ruby/ruby.h"
#include "tests/fuzz/forged_memory.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct ruby_reader ruby = {
        .reader = {forge_memory(data, size), FRAME_RUBY},
        .layout = {.gc_flags = forged_word(1), .gc_mask = 8, .frame_bytes = 56},
        .version = 31 + size % 3,
        .names = forged_word(2),
        .shapes = forged_word(3),
        .class_path = 8,
        .class_attached = 16,
    };

    forged_walk(&ruby_runtime, &ruby.reader, &ruby.layout);
    g_free(ruby_method_prefix(&ruby, forged_word(4)));
    g_free(ruby_id_name(&ruby, size % 4));
    return 0;
}
