/* Goes from a frame's instance to its module, from the PC to a piece of that module's code, and
 * from the code's function index to a name. */
#include "runtime/v8/wasm.h"

#include "base/clock.h"
#include "profile/runtime_name.h"
#include "runtime/v8/string.h"
#include "runtime/v8/wasm_module.h"
#include "runtime/v8/wasm_names.h"

enum {
    KEPT_MAX_BYTES = 24 << 20,
    ENTRY_BYTES = 128,
};
#define CHECK_AGAIN_NS (200 * NS_PER_MS)

struct known_module {
    struct v8_wasm *owner;
    struct wasm_module module;
    char *url;
    GHashTable *names;
};

struct known_code {
    struct wasm_code code;
    struct known_module *module;
    int64_t checked_ns;
};

struct v8_wasm {
    const struct v8_heap *heap;
    GHashTable *modules;
    GHashTable *failed_ns; /* by instance: when it last led to no module */
    GTree *codes;
    size_t kept_bytes;
};

static void module_free(void *data)
{
    struct known_module *module = data;

    g_free(module->url);
    g_hash_table_unref(module->names);
    g_free(module);
}

/* Ranges that overlap compare as equal. */
static int compare_ranges(const void *left, const void *right, void *data)
{
    const struct wasm_code *first = left;
    const struct wasm_code *second = right;

    return (first->start >= second->end) - (first->end <= second->start);
}

struct v8_wasm *v8_wasm_new(const struct v8_heap *heap)
{
    struct v8_wasm *wasm = g_new(struct v8_wasm, 1);

    *wasm = (struct v8_wasm){
        .heap = heap,
        .modules = g_hash_table_new_full(NULL, NULL, NULL, module_free),
        .failed_ns = g_hash_table_new(NULL, NULL),
        .codes = g_tree_new_full(compare_ranges, NULL, g_free, NULL),
    };
    return wasm;
}

void v8_wasm_free(struct v8_wasm *wasm)
{
    g_tree_unref(wasm->codes);
    g_hash_table_unref(wasm->failed_ns);
    g_hash_table_unref(wasm->modules);
    g_free(wasm);
}

size_t v8_wasm_bytes(const struct v8_wasm *wasm)
{
    return wasm->kept_bytes;
}

static void trim(struct v8_wasm *wasm)
{
    if (wasm->kept_bytes <= KEPT_MAX_BYTES)
        return;
    g_tree_remove_all(wasm->codes);
    g_hash_table_remove_all(wasm->failed_ns);
    g_hash_table_remove_all(wasm->modules);
    wasm->kept_bytes = 0;
}

static bool read_wire_bytes(uint64_t offset, void *out, size_t size_bytes, void *data)
{
    const struct known_module *known = data;

    return !process_memory_read(known->owner->heap->memory, known->module.wire_bytes + offset, out,
                                size_bytes);
}

/* Each worker thread numbers its own scripts, so the key holds the address too. */
static struct known_module *get_module(struct v8_wasm *wasm, uint64_t script)
{
    const struct v8_heap *heap = wasm->heap;
    void *key = (void *)(script + v8_heap_field(heap, script, V8_SCRIPT_ID) * 0x9e3779b1);
    struct known_module *known = g_hash_table_lookup(wasm->modules, key);
    struct wasm_module module;
    size_t names_bytes;

    if (known || !wasm_module_open(heap, script, &module))
        return known;
    known = g_new(struct known_module, 1);
    *known = (struct known_module){
        wasm, module, v8_string_read(heap, v8_heap_field(heap, script, heap->layout.script_name))};
    known->names = wasm_names_read(module.wire_size, read_wire_bytes, known, &names_bytes);
    wasm->kept_bytes += ENTRY_BYTES + names_bytes;
    g_hash_table_insert(wasm->modules, key, known);
    return known;
}

static void keep_code(const struct wasm_code *code, void *data)
{
    struct known_module *module = data;
    struct known_code *known = g_new(struct known_code, 1);

    *known = (struct known_code){*code, module, clock_monotonic_ns()};
    while (g_tree_remove(module->owner->codes, known))
        continue;
    g_tree_insert(module->owner->codes, known, known);
    module->owner->kept_bytes += ENTRY_BYTES;
}

static const struct known_code *look_up(struct v8_wasm *wasm, uint64_t pc)
{
    struct known_code *known = g_tree_lookup(wasm->codes, &(struct wasm_code){pc, pc + 1});
    struct wasm_code now;

    if (!known || clock_monotonic_ns() - known->checked_ns < CHECK_AGAIN_NS)
        return known;
    known->checked_ns = clock_monotonic_ns();
    if (wasm_code_read(wasm->heap, &known->module->module, known->code.object, &now)
            ? now.start == known->code.start && now.index == known->code.index
            : v8_heap_has_gone(wasm->heap))
        return known;
    g_tree_remove(wasm->codes, known);
    return NULL;
}

/* Other stubs keep other objects in that slot. The search is slow, so a failure is remembered. */
static const struct known_code *search(struct v8_wasm *wasm, uint64_t pc, uint64_t instance)
{
    int64_t failed_ns = (int64_t)g_hash_table_lookup(wasm->failed_ns, (void *)instance);

    if (clock_monotonic_ns() - failed_ns < CHECK_AGAIN_NS)
        return NULL;

    uint64_t script = wasm_instance_script(wasm->heap, instance);
    struct known_module *module = script ? get_module(wasm, script) : NULL;

    if (module) {
        wasm_module_visit(wasm->heap, &module->module, pc, keep_code, module);
        return look_up(wasm, pc);
    }
    if (g_hash_table_insert(wasm->failed_ns, (void *)instance, (void *)clock_monotonic_ns()))
        wasm->kept_bytes += ENTRY_BYTES;
    return NULL;
}

static void add(struct frame_sink *sink, struct frame frame)
{
    frame_finish(&frame);
    sink->add(sink, &frame);
}

void v8_wasm_name_wrapper(struct frame_sink *sink)
{
    add(sink,
        (struct frame){.name = "WebAssembly wrapper", .kind = FRAME_JIT, .category = CATEGORY_V8});
}

bool v8_wasm_name(struct v8_wasm *wasm, uint64_t pc, uint64_t instance, struct frame_sink *sink)
{
    trim(wasm);

    const struct known_code *known = look_up(wasm, pc);

    if (!known && instance)
        known = search(wasm, pc, instance);
    if (!known)
        return false;
    if (known->code.index < 0) {
        v8_wasm_name_wrapper(sink);
        return true;
    }

    const char *name =
        g_hash_table_lookup(known->module->names, GINT_TO_POINTER(known->code.index));
    g_autofree char *number = name ? NULL : g_strdup_printf("wasm-function[%d]", known->code.index);

    /* The URL holds a hash of the module, so with it each build would have other functions. Only a
     * bare number needs it. */
    add(sink, (struct frame){
                  .name = name ?: number,
                  .file = name ? RUNTIME_NAME_WASM_FILE : known->module->url,
                  .kind = FRAME_JAVASCRIPT,
                  .category = CATEGORY_APP,
              });
    return true;
}
