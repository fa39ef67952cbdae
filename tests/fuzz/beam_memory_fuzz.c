/* Erlang's tables of modules, functions, lines and atoms, and the code of its functions. */
#include "runtime/beam/names.h"
#include "tests/fuzz/forged_memory.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct beam_reader beam = {
        .reader = {forge_memory(data, size), FRAME_ERLANG},
        .layout.code_index = FORGED_START + FORGED_BYTES - 8,
        .has_binary_atoms = size % 2,
        .atom_table = forged_word(0),
    };
    struct frame_sink sink = {forged_check_frame};
    struct beam_function function = {forged_word(4), 0, forged_word(5)};

    beam_try_module_tables(forged_word(0), &beam);
    beam.header_functions = 8;
    for (size_t i = 0; i < 4; i++) {
        struct walk_frame raw = {.object = forged_word(20 + 10 * i), .detail = i};

        raw.cookie = beam_read_cookie(beam.reader.memory, raw.object);
        beam_name_frame(&beam, &raw, &sink);
    }
    g_free(beam_function_name(&beam, &function));
    g_free(beam_file(&beam, &function, beam_location(&beam, &function, forged_word(30))));
    reader_forget(&beam);
    return 0;
}
