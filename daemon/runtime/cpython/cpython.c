/* Attaches to CPython: finds its version and the code ranges of its eval loop. */
#include "runtime/cpython/cpython.h"

#include <string.h>

#include "base/cursor.h"
#include "runtime/cpython/code.h"
#include "runtime/cpython/waits.h"

#define EVAL_LOOP "_PyEval_EvalFrameDefault"
#define EVAL_LOOP_COLD "_PyEval_EvalFrameDefault.cold"
#define JIT_ENTRY "_PyJIT_Entry"

enum {
    EVAL_LOOP_MAX_BYTES = 1 << 20,
    COLD_MAX_DISTANCE = 16 << 20,
    COLD_MIN_JUMPS = 16,
    FIRST_MINOR_WITH_JIT = 13,
};

static const char *const markers[] = {EVAL_LOOP, NULL};

static const char *const symbols[] = {
    EVAL_LOOP,
    EVAL_LOOP_COLD,
    JIT_ENTRY,
    "_PyRuntime",
    "Py_Version",
    "Py_NewRef",
    "PyCMethod_New",
    "PyCode_NewWithPosOnlyArgs",
    "PyCode_Type",
    "PyFunction_Type",
    "PyCFunction_Type",
    "PyProperty_Type",
    "PyCell_Type",
    "PyStaticMethod_Type",
    "PyClassMethod_Type",
    NULL,
};

static int compare_addresses(const void *left, const void *right)
{
    return (*(const uint64_t *)left > *(const uint64_t *)right) -
           (*(const uint64_t *)left < *(const uint64_t *)right);
}

/* Finds the cold part of the eval loop. GCC moves rare paths into a separate function, which has no
 * name in a stripped file. On x86 the conditional jumps out of the loop lead there. A few other
 * bytes look like such jumps too, so this takes the median target. Returns 0 if there is no cold
 * part. */
static uint64_t find_cold_address(const struct runtime_target *target, struct runtime_range loop)
{
    size_t size = MIN(loop.end - loop.start, EVAL_LOOP_MAX_BYTES);
    g_autofree uint8_t *code = g_malloc(size);
    g_autoptr(GArray) goals = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    struct cursor cursor = cursor_over(code, size);

    if (!target->memory || process_memory_read(target->memory, loop.start, code, size))
        return 0;
    while (cursor_remaining(&cursor)) {
        if (cursor_u8(&cursor) != 0x0f || (cursor_u8(&cursor) & 0xf0) != 0x80)
            continue;

        int64_t distance = (int32_t)cursor_u32(&cursor);
        uint64_t goal = loop.start + cursor.position + distance;

        if ((goal < loop.start || goal >= loop.end) && ABS(distance) < COLD_MAX_DISTANCE)
            g_array_append_val(goals, goal);
    }
    g_array_sort(goals, compare_addresses);
    return goals->len < COLD_MIN_JUMPS ? 0 : g_array_index(goals, uint64_t, goals->len / 2);
}

/* Empty if the file lacks the symbol. */
static struct cpython_range range_of(const struct runtime_target *target, const char *name)
{
    for (size_t i = 0; i < target->symbol_count; i++) {
        const struct elf_symbol *symbol = &target->symbols[i];
        uint64_t start = symbol->address + target->bias;

        if (!strcmp(symbol->name, name))
            return (struct cpython_range){start, start + symbol->size_bytes};
    }
    return (struct cpython_range){0};
}

static bool add_symbol_range(const struct runtime_target *target, const char *name,
                             struct runtime_plan *plan)
{
    struct cpython_range range = range_of(target, name);

    if (range.start)
        plan->ranges[plan->range_count++] =
            (struct runtime_range){range.start, range.end, RANGE_EVALUATOR};
    return range.start;
}

static void describe_jit(const struct runtime_target *target, const struct runtime_plan *plan,
                         struct cpython_layout *layout)
{
    layout->jit_entry = range_of(target, JIT_ENTRY);
    for (size_t i = 0; i < MIN(plan->range_count, G_N_ELEMENTS(layout->loop)); i++)
        layout->loop[i] = (struct cpython_range){plan->ranges[i].start, plan->ranges[i].end};
}

static int add_cold_range(const struct runtime_target *target, struct runtime_plan *plan)
{
    uint64_t cold = add_symbol_range(target, EVAL_LOOP_COLD, plan)
                        ? 0
                        : find_cold_address(target, plan->ranges[0]);

    if (!cold)
        return 0;

    const struct frame_chain *part = symbol_file_name(target->file, cold - target->bias);
    if (!part) {
        plan->awaited_address = cold - target->bias;
        return -EINPROGRESS;
    }
    if (part->function_end)
        plan->ranges[plan->range_count++] =
            (struct runtime_range){part->function_start + target->bias,
                                   part->function_end + target->bias, RANGE_EVALUATOR};
    return 0;
}

static int attach(const struct runtime_target *target, struct runtime_plan *plan, void **state,
                  struct error *error)
{
    struct cpython_layout layout = {0};

    if (!add_symbol_range(target, EVAL_LOOP, plan))
        return -ENOENT;

    int result = target->memory ? cpython_layout_detect(target, &layout, error) : 0;

    result = result ?: add_cold_range(target, plan);
    if (result)
        return result;
    if (layout.minor >= FIRST_MINOR_WITH_JIT)
        describe_jit(target, plan, &layout);
    memcpy(plan->data, &layout, sizeof(layout));
    /* For the trampolines of `-X perf`, and the JIT's code. */
    plan->owns_anonymous_code = layout.entry_rule == CPYTHON_SHIM_MARKS_ENTRY;
    g_snprintf(plan->status, sizeof(plan->status), "CPython 3.%u%s", layout.minor,
               layout.minor > cpython_releases[CPYTHON_RELEASES - 1].minor
                   ? ", which is newer than this pilotlight; read through its debug offsets"
                   : "");
    *state = cpython_codes_new(target, &layout);
    return 0;
}

static void name_frame(void *state, const struct walk_frame *raw, struct frame_sink *sink)
{
    cpython_codes_name(state, raw, sink);
}

static size_t cache_bytes(const void *state)
{
    return cpython_codes_bytes(state);
}

static void forget(void *state)
{
    cpython_codes_forget(state);
}

static enum frame_category categorize(void *state, const struct frame *native)
{
    return CATEGORY_INTERPRETER;
}

static void detach(void *state)
{
    cpython_codes_free(state);
}

const struct runtime cpython_runtime = {
    .name = "python",
    .id = WALK_RUNTIME_CPYTHON,
    .language = FRAME_PYTHON,
    .is_guessed = true,
    .markers = markers,
    .symbols = symbols,
    .attach = attach,
    .name_frame = name_frame,
    .cache_bytes = cache_bytes,
    .forget = forget,
    .categorize = categorize,
    .detach = detach,
    .waits = &cpython_waits,
};
