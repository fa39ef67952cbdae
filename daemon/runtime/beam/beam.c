/* Attaches to Erlang's VM. A stripped one exports all that is needed but its table of modules,
 * which is found in the code that searches it. */
#include "runtime/beam/beam.h"

#include <stdlib.h>
#include <string.h>

#include "process/procfs.h"
#include "runtime/beam/names.h"
#include "runtime/beam/waits.h"
#include "runtime/common/machine_code.h"
#include "runtime/common/peek.h"

enum {
    OLDEST_RELEASE = 25,
    FIRST_RELEASE_WITH_BINARY_ATOMS = 28,
    SCHEDULER_WORDS = 64,
    MAX_INSTRUCTIONS = 8,
};

G_STATIC_ASSERT(sizeof(struct beam_layout) <= WALK_RUNTIME_DATA_BYTES);

static const char *const markers[] = {"enif_make_atom", NULL};

static const char *const symbols[] = {
    "beam_normal_exit",
    "beamasm_init",
    "erts_aligned_scheduler_data",
    "erts_atom_table",
    "erts_get_scheduler_data",
    "erts_lookup_function_info",
    "etp_otp_release",
    "the_active_code_index",
    NULL,
};

/* erts_get_scheduler_data() only passes a pthread key on. */
static uint32_t find_scheduler_slot(const struct runtime_target *target)
{
    struct machine_code code =
        machine_code_at(target->memory, runtime_symbol(target, "erts_get_scheduler_data"));
    struct instruction instruction;

    for (int i = 0; i < MAX_INSTRUCTIONS && machine_code_next(&code, &instruction); i++) {
        if (instruction.operand && instruction.operand_bytes == sizeof(uint32_t))
            return runtime_key_slot(peek_int(target->memory, instruction.operand));
    }
    return 0;
}

/* In a scheduler the process lies between a pointer and three numbers. Those of the first are its
 * type 0, its number 1, and its number 0 among the dirty ones. */
static uint32_t find_scheduler_process(const struct process_memory *memory, uint64_t scheduler)
{
    uint64_t words[SCHEDULER_WORDS];

    if (process_memory_read(memory, scheduler, words, sizeof(words)))
        return 0;
    for (size_t i = 1; i + 3 < SCHEDULER_WORDS; i++) {
        if (words[i - 1] > UINT16_MAX && words[i - 1] % 64 == 0 && (uint32_t)words[i + 1] == 0 &&
            words[i + 2] == 1 && words[i + 3] == 0)
            return sizeof(*words) * i;
    }
    return 0;
}

static void note_block(const struct procfs_mapping *mapping, void *data)
{
    struct beam_layout *layout = data;
    struct beam_block *block = layout->blocks;

    if (!procfs_is_anonymous(mapping) && !g_str_has_prefix(mapping->path, "/memfd:") &&
        !g_str_has_prefix(mapping->path, "/dev/shm/"))
        return;
    for (int i = 0; i < BEAM_MAX_BLOCKS; i++, block++) {
        block->start = block->start ?: mapping->start;
        if (block->start + block->size_bytes == mapping->start) {
            block->size_bytes = mapping->end - block->start;
            return;
        }
    }
    layout->lacks_blocks = true;
}

static bool refresh(void *state, struct runtime_plan *plan)
{
    struct beam_reader *beam = state;
    struct beam_layout layout = beam->layout;

    memset(layout.blocks, 0, sizeof(layout.blocks));
    layout.lacks_blocks = false;
    if (!process_memory_is_free(beam->reader.memory) ||
        procfs_code_mappings(beam->pid, note_block, &layout) ||
        memcmp(plan->data, &layout, sizeof(layout)) == 0)
        return false;
    beam->layout = layout;
    memcpy(plan->data, &layout, sizeof(layout));
    plan->range_count = 0;
    for (const struct beam_block *block = layout.blocks; block < layout.blocks + BEAM_MAX_BLOCKS;
         block++)
        runtime_add_range(plan, (struct runtime_range){
                                    block->start, block->start + block->size_bytes, RANGE_JIT});
    return true;
}

static int learn_vm(const struct runtime_target *target, struct beam_reader *beam,
                    struct error *error)
{
    const struct process_memory *memory = target->memory;
    uint64_t scheduler = peek_word(memory, runtime_symbol(target, "erts_aligned_scheduler_data"));

    /* The first scheduler sets its first field when it begins to run Erlang. */
    if (!peek_word(memory, scheduler))
        return error_set(error, -EAGAIN, "Erlang is still starting");
    beam->atom_table = runtime_symbol(target, "erts_atom_table");
    beam->layout = (struct beam_layout){
        .normal_exit = peek_word(memory, runtime_symbol(target, "beam_normal_exit")),
        .code_index = runtime_symbol(target, "the_active_code_index"),
        .scheduler_slot = find_scheduler_slot(target),
        .scheduler_process = find_scheduler_process(memory, scheduler),
    };

    g_autofree char *first_atom = beam_atom(beam, 0);

    if (g_strcmp0(first_atom, "false") != 0 || !beam->layout.scheduler_slot ||
        !beam->layout.scheduler_process)
        return error_set(error, -ENOTSUP, "this build of Erlang has a layout that is not known");
    /* The table is replaced whenever a module is loaded. */
    if (!machine_code_find(memory, runtime_symbol(target, "erts_lookup_function_info"),
                           beam_try_module_tables, beam))
        return error_set(error, -EAGAIN, "cannot find Erlang's table of modules");
    return 0;
}

static int attach(const struct runtime_target *target, struct runtime_plan *plan, void **state,
                  struct error *error)
{
    uint64_t release_text = runtime_symbol(target, "etp_otp_release");
    char text[] = "29"; /* the first that lacks the symbol */

    if (!runtime_symbol(target, "erts_atom_table"))
        return error_set(error, -ENOTSUP,
                         "from OTP 29, a stripped Erlang can be read only with its debug file");
    if (release_text && process_memory_read(target->memory, release_text, text, 2))
        return error_set(error, -EAGAIN, "Erlang is still being loaded");

    unsigned release = strtoul(text, NULL, 10);
    struct beam_reader beam = {
        .reader = {target->memory, FRAME_ERLANG},
        .pid = target->pid,
        .has_binary_atoms = release >= FIRST_RELEASE_WITH_BINARY_ATOMS,
    };

    if (release < OLDEST_RELEASE || !runtime_symbol(target, "beamasm_init"))
        return error_set(error, -ENOTSUP,
                         "this is Erlang/OTP %u, and only 25 and later with the JIT can be read",
                         release);

    int result = runtime_require_x86("Erlang", error) ?: learn_vm(target, &beam, error);

    if (result)
        return result;
    if (!refresh(&beam, plan))
        return error_set(error, -EAGAIN, "cannot read Erlang's mappings");
    plan->needs_all_rows = true;
    g_snprintf(plan->status, sizeof(plan->status), "Erlang/OTP %u%s", release,
               release_text ? "" : " or later");
    *state = g_memdup2(&beam, sizeof(beam));
    return 0;
}

const struct runtime beam_runtime = {
    .name = "erlang",
    .id = WALK_RUNTIME_BEAM,
    .markers = markers,
    .symbols = symbols,
    .attach = attach,
    .name_frame = beam_name_frame,
    .refresh = refresh,
    .cache_bytes = reader_cache_bytes,
    .forget = reader_forget,
    .detach = reader_detach,
    .waits = &beam_waits,
};
