/* No v8dbg_ constant describes these objects, and their fields move in every release. So each field
 * is found by what it points at. What is assumed is the start of a WasmCode, and the layout of
 * libstdc++'s map and vector (see wasm-code-manager.h in V8). */
#include "runtime/v8/wasm_module.h"

#include "runtime/common/peek.h"

enum {
    WORD = sizeof(uint64_t),
    FIELDS_MAX = 48,
    MODULE_WORDS = 128,
    RECORD_WORDS = 8,
    WASM_MAGIC = 0x6d736100,
    TREE_DEPTH_MAX = 64,
    NEW_CODE_MAX = 1 << 14,
};

/* In words: a std::map, the std::vector that follows it, and one of the map's nodes. */
enum {
    MAP_HEADER = 1,
    MAP_ROOT = 2,
    MAP_FIRST = 3,
    VECTOR_BEGIN = 6,
    VECTOR_END = 7,
    NODE_PARENT = 1,
    NODE_LEFT = 2,
    NODE_RIGHT = 3,
    NODE_KEY = 4,
    NODE_VALUE = 5,
    NODE_WORDS = 6,
};

struct code_header {
    uint64_t module;
    uint64_t start;
    uint64_t unused;
    /* The code's size, the sizes of four or five tables, and the function's index. From V8 13 one
     * more word comes first. */
    int32_t numbers[10];
};

enum {
    FIRST_INDEX_AT = 5,
    INDEX_AT_FROM_13 = 8,
};

static uint64_t word_at(const struct v8_heap *heap, uint64_t base, size_t index)
{
    return peek_word(heap->memory, base + index * WORD);
}

static uint64_t find_field(const struct v8_heap *heap, uint64_t object, int type)
{
    for (int i = 1; v8_is_object(object) && i < FIELDS_MAX; i++) {
        uint64_t field = v8_heap_field(heap, object, (int64_t)i * WORD);

        if (v8_heap_type(heap, field) == type)
            return field;
    }
    return 0;
}

/* From V8 12 a frame holds the instance's data, and that holds the instance. */
uint64_t wasm_instance_script(const struct v8_heap *heap, uint64_t instance)
{
    const struct v8_layout *layout = &heap->layout;

    if (layout->major > 11)
        instance = find_field(heap, instance, layout->type_wasm_instance);
    return find_field(heap, find_field(heap, instance, layout->type_wasm_module),
                      layout->type_script);
}

static bool find_wire_bytes(const struct v8_heap *heap, const uint64_t *words,
                            struct wasm_module *module)
{
    for (size_t i = 0; i < MODULE_WORDS; i++) {
        module->wire_bytes = word_at(heap, words[i], 0);
        if (peek_int(heap->memory, module->wire_bytes) != WASM_MAGIC)
            continue;
        module->wire_size = word_at(heap, words[i], 1);
        return true;
    }
    return false;
}

/* The module points at its jump tables, which are code with the index -1. */
static bool find_index(const struct v8_heap *heap, const uint64_t *words,
                       struct wasm_module *module)
{
    for (size_t i = 0; i < MODULE_WORDS; i++) {
        struct code_header code;

        if (process_memory_read(heap->memory, words[i], &code, sizeof(code)) ||
            code.module != module->address || code.start == module->address)
            continue;
        for (module->index_at = FIRST_INDEX_AT; module->index_at < G_N_ELEMENTS(code.numbers);
             module->index_at++) {
            if (code.numbers[module->index_at] == -1)
                return true;
        }
    }
    return false;
}

/* Code waits in the vector until V8 next looks one up, so either may be empty. */
static bool find_owned_code(const struct v8_heap *heap, const uint64_t *words,
                            struct wasm_module *module)
{
    for (size_t i = 0; i + VECTOR_END < MODULE_WORDS; i++) {
        uint64_t header = module->address + (i + MAP_HEADER) * WORD;
        uint64_t root = words[i + MAP_ROOT];
        bool is_map =
            root ? word_at(heap, root, NODE_PARENT) == header : words[i + MAP_FIRST] == header;
        uint64_t object =
            root ? word_at(heap, root, NODE_VALUE) : word_at(heap, words[i + VECTOR_BEGIN], 0);
        struct wasm_code code;

        module->owned_code = module->address + i * WORD;
        if (is_map && wasm_code_read(heap, module, object, &code))
            return true;
    }
    return false;
}

static bool open_at(const struct v8_heap *heap, uint64_t address, struct wasm_module *out)
{
    uint64_t words[MODULE_WORDS];

    *out = (struct wasm_module){.address = address};
    return !process_memory_read(heap->memory, address, words, sizeof(words)) &&
           find_index(heap, words, out) && find_wire_bytes(heap, words, out) &&
           find_owned_code(heap, words, out);
}

/* The script holds a Foreign. That points at a record, in which is a pointer to a shared_ptr. */
bool wasm_module_open(const struct v8_heap *heap, uint64_t script, struct wasm_module *out)
{
    uint64_t record =
        v8_heap_field(heap, v8_heap_field(heap, script, heap->layout.script_wasm_module), WORD);

    for (size_t i = 0; record && i < RECORD_WORDS; i++) {
        if (open_at(heap, word_at(heap, word_at(heap, record, i), 0), out))
            return true;
    }
    return false;
}

bool wasm_code_read(const struct v8_heap *heap, const struct wasm_module *module, uint64_t object,
                    struct wasm_code *out)
{
    struct code_header code;

    if (process_memory_read(heap->memory, object, &code, sizeof(code)) ||
        code.module != module->address)
        return false;

    uint32_t size_bytes = code.numbers[module->index_at < INDEX_AT_FROM_13 ? 0 : 2];

    *out = (struct wasm_code){code.start, code.start + size_bytes, object,
                              code.numbers[module->index_at]};
    return out->start < out->end;
}

static uint64_t search_map(const struct v8_heap *heap, const struct wasm_module *module,
                           uint64_t pc)
{
    uint64_t next = word_at(heap, module->owned_code, MAP_ROOT);
    uint64_t object = 0;
    uint64_t node[NODE_WORDS];

    for (int depth = 0; next && depth < TREE_DEPTH_MAX; depth++) {
        if (process_memory_read(heap->memory, next, node, sizeof(node)))
            break;
        object = node[NODE_KEY] <= pc ? node[NODE_VALUE] : object;
        next = node[node[NODE_KEY] <= pc ? NODE_RIGHT : NODE_LEFT];
    }
    return object;
}

void wasm_module_visit(const struct v8_heap *heap, struct wasm_module *module, uint64_t pc,
                       void (*visit)(const struct wasm_code *code, void *data), void *data)
{
    struct wasm_code code;

    if (wasm_code_read(heap, module, search_map(heap, module, pc), &code) && pc >= code.start &&
        pc < code.end) {
        visit(&code, data);
        return;
    }

    uint64_t begin = word_at(heap, module->owned_code, VECTOR_BEGIN);
    uint64_t count = (word_at(heap, module->owned_code, VECTOR_END) - begin) / WORD;
    uint64_t first = word_at(heap, begin, 0);

    if (first != module->first_new || count < module->new_count)
        module->new_count = 0;
    module->first_new = first;
    for (int i = 0; i < NEW_CODE_MAX && module->new_count < count; i++) {
        if (!wasm_code_read(heap, module, word_at(heap, begin, module->new_count), &code))
            break;
        module->new_count++;
        visit(&code, data);
    }
}
