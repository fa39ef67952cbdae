/* Attaches to Perl: finds its version, and where a thread's contexts and statement are. */
#include "runtime/perl/perl.h"

#include <string.h>

#include "runtime/common/peek.h"
#include "runtime/perl/names.h"
#include "runtime/perl/waits.h"

#define LOOP "Perl_runops_standard"
#define DEBUG_LOOP "Perl_runops_debug"

enum {
    OLDEST_VERSION = 32,
    NEWEST_VERSION = 44,
    INTERPRETER_WORDS = 128,
};

static const char *const markers[] = {LOOP, NULL};

static const char *const symbols[] = {
    LOOP,         DEBUG_LOOP,   "PL_curcop", "PL_curinterp", "PL_curstackinfo",
    "PL_thr_key", "PL_version", NULL,
};

/* The interpreter's fields depend on how Perl was configured, but these four are adjacent: the
 * statement, the stack of values, the stack of contexts that has it, and the main stack of values.
 */
static bool find_fields(const struct process_memory *memory, uint64_t interpreter,
                        struct perl_layout *layout)
{
    uint64_t words[INTERPRETER_WORDS];

    if (process_memory_read(memory, interpreter, words, sizeof(words)))
        return false;
    for (size_t i = 2; i + 1 < INTERPRETER_WORDS; i++) {
        struct perl_stack stack;

        if (!words[i - 1] || !words[i + 1] ||
            process_memory_read(memory, words[i], &stack, sizeof(stack)) ||
            stack.values != words[i - 1] || (stack.values == words[i + 1]) != !stack.previous)
            continue;
        layout->current_stack = sizeof(*words) * i;
        layout->current_statement = sizeof(*words) * (i - 2);
        return true;
    }
    return false;
}

static int find_layout(const struct runtime_target *target, struct perl_layout *layout,
                       struct error *error)
{
    const struct process_memory *memory = target->memory;

    layout->current_stack = runtime_symbol(target, "PL_curstackinfo");
    layout->current_statement = runtime_symbol(target, "PL_curcop");
    if (layout->current_stack && layout->current_statement)
        return 0;
    if (!runtime_symbol(target, "PL_thr_key"))
        return error_set(error, -ENOTSUP, "cannot find the interpreter in this build of Perl");
    if (!find_fields(memory, peek_word(memory, runtime_symbol(target, "PL_curinterp")), layout))
        return error_set(error, -EAGAIN, "Perl is still starting");

    layout->interpreter_slot =
        runtime_key_slot(peek_int(memory, runtime_symbol(target, "PL_thr_key")));
    if (!layout->interpreter_slot)
        return error_set(error, -ENOTSUP, "Perl's thread key is not among the first 32");
    return 0;
}

static int attach(const struct runtime_target *target, struct runtime_plan *plan, void **state,
                  struct error *error)
{
    struct perl_reader perl = {
        .reader = {target->memory, FRAME_PERL},
        .version = peek_bytes(target->memory, runtime_symbol(target, "PL_version"), 1),
    };

    if (!perl.version && runtime_symbol(target, "PL_version"))
        return error_set(error, -EAGAIN, "Perl is still being loaded");
    if (perl.version < OLDEST_VERSION || perl.version > NEWEST_VERSION)
        return error_set(error, -ENOTSUP, "this is Perl 5.%u, and only 5.32 to 5.44 can be read",
                         perl.version);

    int result = runtime_require_x86("Perl", error) ?: find_layout(target, &perl.layout, error);

    if (result)
        return result;
    runtime_add_range(plan, runtime_symbol_range(target, LOOP, RANGE_EVALUATOR));
    runtime_add_range(plan, runtime_symbol_range(target, DEBUG_LOOP, RANGE_EVALUATOR));
    memcpy(plan->data, &perl.layout, sizeof(perl.layout));
    g_snprintf(plan->status, sizeof(plan->status), "Perl 5.%u, %s threads", perl.version,
               perl.layout.interpreter_slot ? "with" : "without");
    *state = g_memdup2(&perl, sizeof(perl));
    return 0;
}

const struct runtime perl_runtime = {
    .name = "perl",
    .id = WALK_RUNTIME_PERL,
    .language = FRAME_PERL,
    .markers = markers,
    .symbols = symbols,
    .attach = attach,
    .name_frame = perl_name_frame,
    .cache_bytes = reader_cache_bytes,
    .forget = reader_forget,
    .categorize = reader_hide_native,
    .detach = reader_detach,
    .waits = &perl_waits,
};
