/* A function makes room for its variables some instructions before it sets them. Until then they
 * hold the return addresses of calls that have ended, which the walker takes for callers. So the
 * innermost function's code is read for the size of its frame, and what lies in that is dropped.
 *
 * The cache has an entry for each function, and one for each address with its line and that size.
 */
#include "runtime/beam/names.h"

#include <string.h>

#include "runtime/common/machine_code.h"

enum {
    STUBS_BYTES = 512 << 10,
    MAX_DECODED_BYTES = 8192,
    LINE_MASK = (1 << 24) - 1,
};

/* A module does not say where it was installed, so the most used of OTP's and Elixir's are listed.
 */
static const char *const core_modules[] = {
    "application*",
    "array",
    "base64",
    "binary",
    "code*",
    "dets*",
    "dict",
    "erl_*",
    "erlang",
    "erts_*",
    "ets",
    "file",
    "filename",
    "gb_*",
    "gen",
    "gen_event",
    "gen_server",
    "gen_statem",
    "gen_tcp",
    "gen_udp",
    "inet*",
    "init",
    "io",
    "io_lib*",
    "lists",
    "logger*",
    "maps",
    "orddict",
    "ordsets",
    "prim_*",
    "proc_lib",
    "proplists",
    "queue",
    "rand",
    "re",
    "sets",
    "string",
    "supervisor",
    "timer",
    "unicode*",
    "elixir*",
    "Elixir.Agent*",
    "Elixir.Code*",
    "Elixir.Enum",
    "Elixir.Enumerable*",
    "Elixir.GenServer",
    "Elixir.Kernel*",
    "Elixir.Keyword",
    "Elixir.List",
    "Elixir.Macro*",
    "Elixir.Map",
    "Elixir.Stream*",
    "Elixir.String",
    "Elixir.Task",
    "Elixir.Task.*",
};

static enum frame_category category_of(const char *name)
{
    g_autofree char *module = g_strndup(name, strcspn(name, ":"));

    for (size_t i = 0; i < G_N_ELEMENTS(core_modules); i++) {
        if (g_pattern_match_simple(core_modules[i], module))
            return CATEGORY_CORE;
    }
    return 0;
}

/* The words that a function has added to the stack when it reaches `address`; 0 if unknown. Code
 * that only a jump leads to has the stack that the jump had. */
static uint64_t frame_words(const struct process_memory *memory, uint64_t start, uint64_t address)
{
    g_autoptr(GHashTable) at_labels = g_hash_table_new(NULL, NULL);
    struct machine_code code = machine_code_at(memory, start);
    struct instruction instruction;
    int64_t size_bytes = 0;
    void *known;

    while (address - start < MAX_DECODED_BYTES && machine_code_next(&code, &instruction)) {
        if (g_hash_table_lookup_extended(at_labels, (void *)instruction.address, NULL, &known))
            size_bytes = (intptr_t)known;
        if (code.next > address)
            return MAX(size_bytes, 0) / sizeof(uint64_t);
        size_bytes += instruction.stack_growth;
        if (instruction.kind == INSTRUCTION_JUMP || instruction.kind == INSTRUCTION_BRANCH)
            g_hash_table_insert(at_labels, (void *)instruction.target, (void *)size_bytes);
        if (instruction.kind != INSTRUCTION_JUMP && instruction.kind != INSTRUCTION_RETURN)
            continue;
        /* Data may follow. */
        while (code.next <= address && !g_hash_table_contains(at_labels, (void *)code.next))
            code.next++;
        if (code.next > address)
            break;
    }
    return 0;
}

/* Returns a copy of its frame, or NULL. */
static struct frame *name_function(struct beam_reader *beam, const struct beam_function *function,
                                   uint64_t code_index)
{
    g_autofree char *name = beam_function_name(beam, function);

    if (!name)
        return NULL;

    struct function_key key = {{function->info, g_str_hash(name), ~code_index}};
    const struct known_function *known = reader_find(&beam->reader, key);

    if (known)
        return frame_copy(known->frame);

    uint32_t location = beam_location(beam, function, 0);
    g_autofree char *file = beam_file(beam, function, location);
    struct frame frame = {
        .name = name,
        .file = file,
        .first_line = location & LINE_MASK,
        .category = category_of(name),
    };

    return frame_copy(reader_add(&beam->reader, key, frame, 0)->frame);
}

uint32_t beam_read_cookie(const struct process_memory *memory, uint64_t address)
{
    __u64 code[BEAM_COOKIE_WORDS];

    if (process_memory_read(memory, beam_cookie_start(address), code, sizeof(code)))
        memset(code, 0, sizeof(code));
    return beam_cookie(code);
}

static struct known_function *read_address(struct beam_reader *beam, const struct walk_frame *raw,
                                           struct function_key key)
{
    const struct process_memory *memory = beam->reader.memory;
    struct beam_function function;

    if (!beam_find_function(beam, raw->object, &function)) {
        bool is_stub = beam->layout.normal_exit + STUBS_BYTES - raw->object < 2ULL * STUBS_BYTES;

        return is_stub ? reader_add(&beam->reader, key, (struct frame){.name = ""}, 0) : NULL;
    }

    g_autofree struct frame *frame = name_function(beam, &function, raw->type);

    if (!frame || beam_read_cookie(memory, raw->object) != raw->cookie)
        return NULL;
    frame->line = beam_location(beam, &function, raw->object) & LINE_MASK;

    struct known_function *known = reader_add(&beam->reader, key, *frame, sizeof(uint64_t));

    known->extra[0] = frame_words(memory, function.info + BEAM_INFO_BYTES, raw->object);
    return known;
}

void beam_name_frame(void *state, const struct walk_frame *raw, struct frame_sink *sink)
{
    struct beam_reader *beam = state;

    if (!raw->detail)
        beam->has_innermost = false;
    if (beam->has_innermost && raw->detail < beam->first_caller_place)
        return;

    struct function_key key = {{raw->object, raw->cookie, raw->type}};
    struct known_function *known = reader_find(&beam->reader, key);

    if (!known && reader_may_read(&beam->reader, sink))
        known = read_address(beam, raw, key);
    /* The JIT's shared code, such as that of an addition, counts as its caller's. */
    if (known && !known->extra_bytes)
        return;
    if (!beam->has_innermost)
        beam->first_caller_place = raw->detail + 1 + (known ? known->extra[0] : 0);
    beam->has_innermost = true;
    reader_emit(&beam->reader, known, known ? known->frame->line : 0, sink);
}
