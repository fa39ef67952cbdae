/* Attaches to V8, and names the frames that bpf/runtime/v8/walker.h emits. */
#include "runtime/v8/v8.h"

#include <string.h>

#include "profile/classify.h"
#include "runtime/v8/code.h"
#include "runtime/v8/command.h"
#include "runtime/v8/waits.h"
#include "runtime/v8/wasm.h"

enum {
    INLINED_MAX = 64
};

struct v8 {
    struct v8_heap heap;
    struct v8_functions *functions;
    struct v8_codes *codes;
    struct v8_wasm *wasm;
};

static const char *const markers[] = {V8_TAG_SYMBOL, V8_MAJOR_SYMBOL, NULL};
static const char *const symbols[] = {"v8dbg_*", V8_MAJOR_SYMBOL, NULL};

static void open_caches(struct v8 *v8)
{
    v8->functions = v8_functions_new(&v8->heap);
    v8->codes = v8_codes_new(&v8->heap, v8->functions);
    v8->wasm = v8_wasm_new(&v8->heap);
}

static void close_caches(struct v8 *v8)
{
    v8_wasm_free(v8->wasm);
    v8_codes_free(v8->codes);
    v8_functions_free(v8->functions);
}

static int attach(const struct runtime_target *target, struct runtime_plan *plan, void **state,
                  struct error *error)
{
    g_autofree struct v8 *v8 = g_new0(struct v8, 1);

    if (!target->symbol_count)
        return -ENOENT;
    if (v8_heap_open(target, &v8->heap, error))
        return error_set(error, -ENOTSUP,
                         "%s; names come from its perf map, if node has --perf-basic-prof",
                         error->message);

    struct v8_offsets offsets = v8_heap_offsets(&v8->heap);

    memcpy(plan->data, &offsets, sizeof(offsets));
    plan->owns_anonymous_code = true;
    plan->owns_own_file = true;
    g_snprintf(plan->status, sizeof(plan->status), "V8 %d", v8->heap.layout.major);
    open_caches(v8);
    *state = g_steal_pointer(&v8);
    return 0;
}

static void add_frame(struct frame_sink *sink, struct frame frame)
{
    frame_finish(&frame);
    sink->add(sink, &frame);
}

static void add_function(struct frame_sink *sink, const struct v8_function *function,
                         enum frame_tier tier, int32_t character, uint8_t flags)
{
    struct frame frame = {.name = "[javascript]",
                          .kind = FRAME_JAVASCRIPT,
                          .category = CATEGORY_APP,
                          .flags = FRAME_UNNAMED};

    /* An export of WebAssembly has a JavaScript function, named by a number, in front of it. */
    if (function && g_str_has_prefix(function->frame->file, "wasm://"))
        return;
    if (function) {
        frame = *function->frame;
        frame.tier = function->script ? tier : TIER_NONE;
        frame.line = v8_function_line(function, character);
    }
    frame.flags |= flags;
    add_frame(sink, frame);
}

/* Positions link from the innermost inlined call outwards, but the sink takes the outermost first,
 * so they are collected and then reversed. */
static void add_optimized(struct frame_sink *sink, const struct v8_code *code, uint64_t pc)
{
    struct v8_position positions[INLINED_MAX + 1] = {v8_code_position(code, pc)};
    const struct v8_inlining *inlinings = (const struct v8_inlining *)code->inlinings->data;
    size_t depth = 0;

    for (; depth < INLINED_MAX && (guint)positions[depth].inlining < code->inlinings->len; depth++)
        positions[depth + 1] = inlinings[positions[depth].inlining].call;
    add_function(sink, code->function, code->tier,
                 positions[depth].inlining < 0 ? positions[depth].character : -1, 0);
    while (depth--)
        add_function(sink, inlinings[positions[depth].inlining].function, code->tier,
                     positions[depth].character, FRAME_INLINED);
}

/* Whether this is optimized code of the frame's function, even if that has been moved since. */
static bool owns_frame(const struct v8_code *code, const struct walk_frame *raw)
{
    return code && code->function && raw->object && code->function->cookie == raw->cookie;
}

/* Finds the code at the frame's PC. It may belong to another function than the frame does, for
 * three reasons. The cache may be stale, so it is checked again. The code may not have built its
 * frame yet, which is fine for a leaf. Or the code replaced the sampled one after the sample, which
 * is the only explanation for a caller: then this returns NULL. */
static const struct v8_code *find_code(struct v8 *v8, const struct walk_frame *raw)
{
    const struct v8_code *code = v8_codes_find(v8->codes, raw->detail);

    if (!code || !code->function || !raw->object || owns_frame(code, raw))
        return code;
    code = v8_codes_find_afresh(v8->codes, raw->detail);
    return raw->type == V8_FRAME_CALLER && code && code->function && !owns_frame(code, raw) ? NULL
                                                                                            : code;
}

/* Generated code that has not built its frame yet, or has left it, runs on its caller's frame. Then
 * both functions are added. */
static void name_generated(struct v8 *v8, const struct v8_function *owner,
                           const struct walk_frame *raw, struct frame_sink *sink)
{
    const struct v8_code *code = find_code(v8, raw);
    enum frame_tier tier = code ? code->tier : TIER_NONE;

    if (raw->object && !owns_frame(code, raw) && (owner || tier <= TIER_BASELINE))
        add_function(sink, owner, tier == TIER_BASELINE ? tier : TIER_NONE, -1, 0);
    if (code && code->function)
        add_optimized(sink, code, raw->detail);
    else if (code && code->is_regexp)
        add_frame(sink,
                  (struct frame){.name = "RegExp", .kind = FRAME_JIT, .category = CATEGORY_REGEXP});
    else if (code && code->is_wasm_wrapper)
        v8_wasm_name_wrapper(sink);
    else if (!raw->object)
        add_frame(sink, (struct frame){.name = "[generated code]",
                                       .kind = FRAME_JIT,
                                       .category = CATEGORY_NATIVE_JS,
                                       .flags = FRAME_UNNAMED});
}

/* WebAssembly has no Code object, and the search for one is slow, so its instance is tried first.
 */
static void name_stub(struct v8 *v8, const struct walk_frame *raw, struct frame_sink *sink)
{
    const struct v8_code *code = v8_codes_known(v8->codes, raw->detail);
    bool may_be_wasm = !code || !code->object;

    if (may_be_wasm && v8_wasm_name(v8->wasm, raw->detail, raw->object, sink))
        return;
    if (may_be_wasm && v8_heap_type(&v8->heap, raw->object) == v8->heap.layout.type_wasm_import)
        v8_wasm_name_wrapper(sink);
    else
        name_generated(v8, NULL, &(struct walk_frame){.detail = raw->detail}, sink);
}

static void name_frame(void *state, const struct walk_frame *raw, struct frame_sink *sink)
{
    struct v8 *v8 = state;

    if (raw->type == V8_FRAME_STUB) {
        name_stub(v8, raw, sink);
        return;
    }

    g_autoptr(V8Function) owner =
        raw->object ? v8_functions_get(v8->functions, raw->object, &raw->cookie) : NULL;

    if (raw->type == V8_FRAME_GENERATED || raw->type == V8_FRAME_CALLER) {
        name_generated(v8, owner, raw, sink);
        return;
    }

    const struct v8_code *code = v8_codes_known(v8->codes, raw->detail);

    if (owns_frame(code, raw))
        add_optimized(sink, code, raw->detail);
    else if (raw->type == V8_FRAME_INTERPRETED)
        add_function(sink, owner, TIER_INTERPRETED, -1, 0);
    else
        add_function(sink, owner, code && code->tier == TIER_BASELINE ? TIER_BASELINE : TIER_NONE,
                     -1, 0);
}

static enum frame_category categorize(void *state, const struct frame *native)
{
    return classify_frame(native);
}

static void detach(void *state)
{
    close_caches(state);
    g_free(state);
}

static size_t cache_bytes(const void *state)
{
    const struct v8 *v8 = state;

    return v8_functions_bytes(v8->functions) + v8_codes_bytes(v8->codes) + v8_wasm_bytes(v8->wasm);
}

static void forget(void *state)
{
    close_caches(state);
    open_caches(state);
}

const struct runtime v8_runtime = {
    .name = "node",
    .id = WALK_RUNTIME_V8,
    .markers = markers,
    .symbols = symbols,
    .attach = attach,
    .name_frame = name_frame,
    .cache_bytes = cache_bytes,
    .forget = forget,
    .categorize = categorize,
    .detach = detach,
    .waits = &v8_waits,
    .commands = &v8_commands,
};
