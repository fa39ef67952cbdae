/* Attaches to CRuby. From 3.3 it exports none of its variables, so they are found in the code of
 * functions that it does export, and each is checked against the running VM. */
#include "runtime/ruby/ruby.h"

#include <elf.h>
#include <string.h>

#include "runtime/common/machine_code.h"
#include "runtime/common/peek.h"
#include "runtime/ruby/names.h"
#include "runtime/ruby/waits.h"

#define LOOP "rb_vm_exec"
#define LOOP_COLD "rb_vm_exec.cold"

enum {
    OLDEST_VERSION = 31,
    NEWEST_VERSION = 40,
    MAX_INSTRUCTIONS = 96,
    MAX_TLS_MODULES = 1 << 16,
    JIT_MAX_FRAME_WORDS = 64,
    VM_MAIN_THREAD = 40,
    THREAD_VM = 32,
    THREAD_MAX_CONTEXT = 64,
    RACTOR_MAX_BYTES = 1024,
};

static const char *const markers[] = {"rb_during_gc", NULL};

static const char *const symbols[] = {
    LOOP,        LOOP_COLD,      "rb_cObject",        "rb_cRubyVM",       "rb_during_gc",
    "rb_id2str", "rb_iseq_eval", "rb_thread_current", "ruby_api_version", NULL,
};

static bool points_at_vm(uint64_t address, void *data)
{
    const struct process_memory *memory = ((struct ruby_reader *)data)->reader.memory;
    uint64_t vm = peek_word(memory, address);

    return vm && peek_word(memory, peek_word(memory, vm + VM_MAIN_THREAD) + THREAD_VM) == vm;
}

/* An operator's ID is its character. */
static bool points_at_names(uint64_t address, void *data)
{
    struct ruby_reader *ruby = data;

    ruby->names = address;

    g_autofree char *name = ruby_id_name(ruby, '+');

    return g_strcmp0(name, "+") == 0;
}

/* rb_thread_current() begins by loading ruby_current_ec. In a library it first passes two words to
 * the loader: a module and an offset, or a descriptor's function and an offset. */
static bool find_context(const struct runtime_target *target, struct ruby_layout *layout)
{
    const uint64_t block = UINT64_C(1) << 62; /* stands for what the loader returns */
    struct machine_code code =
        machine_code_at(target->memory, runtime_symbol(target, "rb_thread_current"));
    struct instruction instruction;
    uint64_t words = 0;

    for (int i = 0; i < MAX_INSTRUCTIONS && machine_code_next(&code, &instruction) &&
                    instruction.kind != INSTRUCTION_RETURN;
         i++) {
        if (instruction.is_thread_local && (int64_t)instruction.operand < 0) {
            layout->context_offset = instruction.operand;
            return true;
        }
        if (instruction.operand - block < UINT16_MAX) {
            uint64_t module = peek_word(target->memory, words);

            layout->context_module = module < MAX_TLS_MODULES ? module : 0;
            layout->context_offset =
                peek_word(target->memory, words + 8) + (instruction.operand - block);
            return layout->context_module || (int64_t)layout->context_offset < 0;
        }
        if (instruction.kind == INSTRUCTION_CALL)
            code.registers[0] = block;
        else if (instruction.operand && !instruction.operand_bytes)
            words = instruction.operand;
    }
    return false;
}

/* rb_during_gc() loads a byte and shifts it. With a collector from a library, it does not. */
static void find_gc_flag(const struct runtime_target *target, struct ruby_layout *layout)
{
    struct machine_code code =
        machine_code_at(target->memory, runtime_symbol(target, "rb_during_gc"));
    struct instruction instruction;
    uint64_t flags = 0;

    for (int i = 0; i < MAX_INSTRUCTIONS && machine_code_next(&code, &instruction) &&
                    instruction.kind != INSTRUCTION_RETURN;
         i++) {
        if (instruction.operand_bytes == 1)
            flags = instruction.operand;
        if (flags && instruction.kind == INSTRUCTION_SHIFT_RIGHT) {
            layout->gc_flags = flags;
            layout->gc_mask = 1U << (instruction.immediate & 7);
            return;
        }
    }
}

/* A thread and its context point at each other. A ractor has its main thread just after its running
 * context, which is null for moments. */
static bool learn_threads(const struct process_memory *memory, uint64_t vm,
                          struct ruby_layout *layout)
{
    uint64_t thread = peek_word(memory, vm + VM_MAIN_THREAD);
    uint64_t ractor = peek_word(memory, thread + RUBY_THREAD_RACTOR);
    uint64_t owner = offsetof(struct ruby_context, thread);

    for (uint32_t at = THREAD_VM + 8; !layout->thread_context && at < THREAD_MAX_CONTEXT; at += 8) {
        if (peek_word(memory, peek_word(memory, thread + at) + owner) == thread)
            layout->thread_context = at;
    }
    for (uint32_t at = 0; !layout->ractor_running && at < RACTOR_MAX_BYTES; at += 8) {
        if (peek_word(memory, ractor + at + 8) != thread)
            continue;

        uint64_t running = peek_word(memory, peek_word(memory, ractor + at) + owner);

        if (peek_word(memory, running + RUBY_THREAD_RACTOR) == ractor)
            layout->ractor_running = at;
    }
    return layout->thread_context && layout->ractor_running;
}

/* rb_iseq_eval() ends by jumping to the loop. */
static uint64_t find_loop(const struct runtime_target *target)
{
    struct runtime_range eval = runtime_symbol_range(target, "rb_iseq_eval", 0);
    struct machine_code code = machine_code_at(target->memory, eval.start);
    struct instruction instruction;

    for (int i = 0;
         i < MAX_INSTRUCTIONS && code.next < eval.end && machine_code_next(&code, &instruction);
         i++) {
        if (instruction.kind == INSTRUCTION_JUMP && !instruction.is_indirect &&
            (instruction.target < eval.start || instruction.target >= eval.end))
            return instruction.target;
    }
    return 0;
}

static int add_loop(const struct runtime_target *target, struct runtime_plan *plan)
{
    runtime_add_range(plan, runtime_symbol_range(target, LOOP, RANGE_EVALUATOR));
    runtime_add_range(plan, runtime_symbol_range(target, LOOP_COLD, RANGE_EVALUATOR));

    uint64_t loop = plan->range_count ? 0 : find_loop(target);
    const struct frame_chain *found =
        loop ? symbol_file_name(target->file, loop - target->bias) : NULL;

    if (loop && !found) {
        plan->awaited_address = loop - target->bias;
        return -EINPROGRESS;
    }
    if (found)
        runtime_add_range(plan, (struct runtime_range){found->function_start + target->bias,
                                                       found->function_end + target->bias,
                                                       RANGE_EVALUATOR});
    return 0;
}

static struct walk_caller find_jit_caller(const struct runtime_target *target)
{
    const struct file_layout *file = symbol_file_layout(target->file);

    for (size_t i = 0; i < file->segment_count; i++) {
        const struct file_segment *segment = &file->segments[i];

        if (segment->flags & PF_X)
            return (struct walk_caller){segment->address + target->bias, segment->file_bytes,
                                        JIT_MAX_FRAME_WORDS, true};
    }
    return (struct walk_caller){0};
}

static int learn_vm(const struct runtime_target *target, struct ruby_reader *ruby,
                    struct error *error)
{
    const struct process_memory *memory = target->memory;
    uint64_t object_class = peek_word(memory, runtime_symbol(target, "rb_cObject"));

    /* This class is among the last that Ruby makes as it starts. */
    if (!peek_word(memory, runtime_symbol(target, "rb_cRubyVM")))
        return error_set(error, -EAGAIN, "Ruby is still starting");

    uint64_t vm =
        peek_word(memory, machine_code_find(memory, runtime_symbol(target, "rb_during_gc"),
                                            points_at_vm, ruby));

    if (!vm || !find_context(target, &ruby->layout) ||
        !machine_code_find(memory, runtime_symbol(target, "rb_id2str"), points_at_names, ruby) ||
        !ruby_learn_classes(ruby, vm, object_class))
        return error_set(error, -ENOTSUP, "this build of Ruby has a layout that is not known");
    if (!learn_threads(memory, vm, &ruby->layout))
        return error_set(error, -EAGAIN, "no thread of Ruby's is running");
    find_gc_flag(target, &ruby->layout);
    return 0;
}

static int attach(const struct runtime_target *target, struct runtime_plan *plan, void **state,
                  struct error *error)
{
    uint64_t version = runtime_symbol(target, "ruby_api_version");
    unsigned major = peek_int(target->memory, version);
    unsigned minor = peek_int(target->memory, version + sizeof(int32_t));
    struct ruby_reader ruby = {{target->memory, FRAME_RUBY}, .version = 10 * major + minor};

    if (!major)
        return error_set(error, -EAGAIN, "Ruby is still being loaded");
    if (ruby.version < OLDEST_VERSION || ruby.version > NEWEST_VERSION)
        return error_set(error, -ENOTSUP, "this is Ruby %u.%u, and only 3.1 to 4.0 can be read",
                         major, minor);

    int result = runtime_require_x86("Ruby", error) ?: add_loop(target, plan);

    result = result ?: learn_vm(target, &ruby, error);
    if (result)
        return result;
    if (!plan->range_count)
        return error_set(error, -ENOTSUP, "cannot find the interpreter in this build of Ruby");
    ruby.layout.frame_bytes = ruby.version < 33 ? 64 : 56;
    ruby.layout.jit_caller = find_jit_caller(target);
    memcpy(plan->data, &ruby.layout, sizeof(ruby.layout));
    plan->owns_anonymous_code = true;
    g_snprintf(plan->status, sizeof(plan->status), "Ruby %u.%u", major, minor);
    *state = g_memdup2(&ruby, sizeof(ruby));
    return 0;
}

const struct runtime ruby_runtime = {
    .name = "ruby",
    .id = WALK_RUNTIME_RUBY,
    .language = FRAME_RUBY,
    .markers = markers,
    .symbols = symbols,
    .attach = attach,
    .name_frame = ruby_name_frame,
    .cache_bytes = reader_cache_bytes,
    .forget = reader_forget,
    .categorize = reader_hide_native,
    .detach = reader_detach,
    .waits = &ruby_waits,
};
