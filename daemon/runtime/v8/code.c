/* Finds and caches the V8 Code object that holds a PC. Instructions follow a short header that
 * points at their Code object, which points back, so this searches down from the PC for such a
 * header. Going through the function would not work: it may have other code by now, and from V8 13
 * its code is kept in a table that no symbol leads to. */
#include "runtime/v8/code.h"

#include "base/clock.h"
#include "base/cursor.h"
#include "runtime/common/peek.h"

enum {
    HEADER_ALIGNMENT = 16,
    HEADER_MAX_BYTES = 128,
    SEARCH_STEP_BYTES = 4096,
    CODE_MAX_BYTES = 1 << 20,
    TABLE_MAX_BYTES = 1 << 20,
    INLININGS_MAX_BYTES = 64 << 10,
    INLINING_BYTES = 256, /* with the function that it keeps alive */
    KEPT_MAX_BYTES = 4 << 20,
    KIND_REGEXP = 3, /* one more from V8 14 */
    FIRST_MAJOR_WITH_FLAG_BITS = 14,
};
#define CHECK_AGAIN_NS (200 * NS_PER_MS)

struct position_row {
    int64_t offset;
    struct v8_position position;
};

struct v8_codes {
    const struct v8_heap *heap;
    struct v8_functions *functions;
    GTree *by_start;
    size_t kept_bytes;
};

static void code_free(void *data)
{
    struct v8_code *code = data;

    for (guint i = 0; i < code->inlinings->len; i++)
        v8_function_unref(g_array_index(code->inlinings, struct v8_inlining, i).function);
    v8_function_unref(code->function);
    g_array_unref(code->inlinings);
    g_array_unref(code->positions);
    g_free(code);
}

/* Ranges that overlap compare as equal. */
static int compare_ranges(const void *left, const void *right, void *data)
{
    const struct v8_code *first = left;
    const struct v8_code *second = right;

    return (first->start >= second->end) - (first->end <= second->start);
}

struct v8_codes *v8_codes_new(const struct v8_heap *heap, struct v8_functions *functions)
{
    struct v8_codes *codes = g_new(struct v8_codes, 1);

    *codes =
        (struct v8_codes){heap, functions, g_tree_new_full(compare_ranges, NULL, code_free, NULL)};
    return codes;
}

void v8_codes_free(struct v8_codes *codes)
{
    g_tree_unref(codes->by_start);
    g_free(codes);
}

size_t v8_codes_bytes(const struct v8_codes *codes)
{
    return codes->kept_bytes;
}

/* Bit 0 marks a position in C++. Both other fields are stored plus one. */
static struct v8_position decode_position(uint64_t bits)
{
    return (struct v8_position){bits & 1 ? -1 : (int32_t)(bits >> 1 & 0x3fffffff) - 1,
                                (int32_t)(bits >> 31 & 0xffff) - 1};
}

/* The table holds pairs of deltas, in the code and in the source. The first carries flags: as its
 * sign or, from V8 14, as its two low bits. */
static void read_positions(const struct v8_heap *heap, struct v8_code *code)
{
    g_autoptr(GBytes) table = v8_heap_bytes(heap, code->positions_object, TABLE_MAX_BYTES);
    struct position_row row = {.offset = -1};
    uint64_t bits = 0;

    if (!table)
        return;

    struct cursor cursor = cursor_over(g_bytes_get_data(table, NULL), g_bytes_get_size(table));

    while (cursor_remaining(&cursor)) {
        row.offset += (uint32_t)cursor_varint(&cursor) >>
                      (heap->layout.major >= FIRST_MAJOR_WITH_FLAG_BITS ? 2 : 1);
        bits += cursor_zigzag(&cursor);
        row.position = decode_position(bits);
        g_array_append_val(code->positions, row);
    }
}

static void read_inlinings(struct v8_codes *codes, struct v8_code *code, uint64_t data)
{
    const struct v8_heap *heap = codes->heap;
    uint64_t literals = v8_heap_element(heap, data, heap->layout.index_literals);
    g_autoptr(GBytes) table = v8_heap_bytes(
        heap, v8_heap_element(heap, data, heap->layout.index_inlinings), INLININGS_MAX_BYTES);

    if (!table)
        return;

    struct cursor cursor = cursor_over(g_bytes_get_data(table, NULL), g_bytes_get_size(table));

    while (cursor_remaining(&cursor)) {
        struct v8_inlining inlining = {decode_position(cursor_u64(&cursor))};
        int32_t literal = (int32_t)cursor_u64(&cursor);

        /* A function inlined in itself has no literal. The others' are weak, with bit 1 set. */
        if (literal >= 0)
            inlining.function = v8_functions_get(
                codes->functions, v8_heap_element(heap, literals, literal) & ~UINT64_C(2), NULL);
        else if (code->function)
            inlining.function = g_rc_box_acquire(code->function);
        g_array_append_val(code->inlinings, inlining);
    }
}

static void read_optimized(struct v8_codes *codes, struct v8_code *code)
{
    const struct v8_heap *heap = codes->heap;
    uint64_t data = v8_heap_field(heap, code->object, heap->layout.code_deoptimization);
    uint64_t shared = v8_heap_element(heap, data, heap->layout.index_shared);

    /* From V8 12 a wrapper stands in between. */
    if (v8_heap_type(heap, shared) != heap->layout.type_shared)
        shared = v8_heap_field(heap, shared, sizeof(uint64_t));
    code->function = v8_functions_get(codes->functions, shared, NULL);
    read_positions(heap, code);
    read_inlinings(codes, code, data);
}

static struct v8_code *keep(struct v8_codes *codes, struct v8_code found)
{
    const struct v8_heap *heap = codes->heap;
    struct v8_code *code = g_memdup2(&found, sizeof(found));
    int kind =
        (int)v8_heap_field(heap, code->object, heap->layout.code_flags) & heap->layout.kind_mask;
    int above_baseline = kind - heap->layout.kind_baseline;
    int regexp_kind = KIND_REGEXP + (heap->layout.major >= 14);

    code->checked_ns = clock_monotonic_ns();
    code->positions_object = v8_heap_field(heap, code->object, heap->layout.code_positions);
    code->inlinings = g_array_new(FALSE, FALSE, sizeof(struct v8_inlining));
    code->positions = g_array_new(FALSE, FALSE, sizeof(struct position_row));
    code->is_regexp = code->object && kind == regexp_kind;
    /* The kinds between these and the interpreter's are all of WebAssembly. */
    code->is_wasm_wrapper = code->object && kind > regexp_kind && above_baseline < -1;
    if (code->object && above_baseline >= 0 && above_baseline <= TIER_OPTIMIZED - TIER_BASELINE)
        code->tier = TIER_BASELINE + above_baseline;
    if (code->tier > TIER_BASELINE)
        read_optimized(codes, code);

    if (codes->kept_bytes > KEPT_MAX_BYTES) {
        g_tree_remove_all(codes->by_start);
        codes->kept_bytes = 0;
    }
    codes->kept_bytes += sizeof(*code) + code->positions->len * sizeof(struct position_row) +
                         (size_t)code->inlinings->len * INLINING_BYTES;
    while (g_tree_remove(codes->by_start, code))
        continue;
    g_tree_insert(codes->by_start, code, code);
    return code;
}

/* Whether `words`, read at `header`, begin an instruction stream. */
static bool check_header(const struct v8_heap *heap, uint64_t header, const uint64_t *words,
                         struct v8_code *code)
{
    if (!v8_is_object(words[0]) || !v8_is_object(words[1]) || (words[0] | words[1]) >> 48 ||
        v8_heap_type(heap, words[1]) != heap->layout.type_code)
        return false;

    uint64_t start = v8_heap_field(heap, words[1], heap->layout.code_start);
    uint32_t size = v8_heap_field(heap, words[1], heap->layout.code_size);

    *code =
        (struct v8_code){.start = start, .end = start + size, .header = header, .object = words[1]};
    return start - header <= HEADER_MAX_BYTES && size && size <= CODE_MAX_BYTES;
}

/* The nearest code at or below `pc`. */
static bool search_down(const struct v8_heap *heap, uint64_t pc, struct v8_code *code)
{
    uint64_t words[SEARCH_STEP_BYTES / sizeof(uint64_t)] = {0};
    uint64_t header = pc - pc % HEADER_ALIGNMENT;
    uint64_t loaded = UINT64_MAX;

    for (; pc - header < CODE_MAX_BYTES; header -= HEADER_ALIGNMENT) {
        if (header < loaded) {
            loaded = header - header % SEARCH_STEP_BYTES;
            if (process_memory_read(heap->memory, loaded, words, sizeof(words)))
                return false;
        }
        if (check_header(heap, header, &words[(header - loaded) / sizeof(uint64_t)], code))
            return true;
    }
    return false;
}

static struct v8_code *look_up(const struct v8_codes *codes, uint64_t pc)
{
    return g_tree_lookup(codes->by_start, &(struct v8_code){.start = pc, .end = pc + 1});
}

const struct v8_code *v8_codes_known(struct v8_codes *codes, uint64_t pc)
{
    const struct v8_heap *heap = codes->heap;
    struct v8_code *code = look_up(codes, pc);
    int64_t now_ns = clock_monotonic_ns();

    if (!code || now_ns - code->checked_ns < CHECK_AGAIN_NS)
        return code;
    code->checked_ns = now_ns;

    uint64_t object = code->object ? peek_word(heap->memory, code->header + sizeof(uint64_t)) : 1;

    /* If the header cannot be read, the process has gone, and the cached code is still right. */
    if (!object ||
        (object == code->object &&
         v8_heap_field(heap, object, heap->layout.code_positions) == code->positions_object))
        return code;
    g_tree_remove(codes->by_start, code);
    return NULL;
}

const struct v8_code *v8_codes_find(struct v8_codes *codes, uint64_t pc)
{
    const struct v8_code *known = v8_codes_known(codes, pc);
    struct v8_code found;

    if (known)
        return known;
    if (search_down(codes->heap, pc, &found))
        return pc >= found.start && pc < found.end ? keep(codes, found) : NULL;

    /* No Code object was found, as for WebAssembly. The search is slow, so cache the miss for this
     * page. */
    uint64_t page = pc - pc % SEARCH_STEP_BYTES;

    return keep(codes, (struct v8_code){.start = page, .end = page + SEARCH_STEP_BYTES});
}

const struct v8_code *v8_codes_find_afresh(struct v8_codes *codes, uint64_t pc)
{
    struct v8_code *code = look_up(codes, pc);

    if (code)
        code->checked_ns = 0;
    return v8_codes_find(codes, pc);
}

struct v8_position v8_code_position(const struct v8_code *code, uint64_t pc)
{
    const struct position_row *rows = (const struct position_row *)code->positions->data;
    guint low = 0;

    for (guint high = code->positions->len; low < high;) {
        guint middle = low + (high - low) / 2;

        if (rows[middle].offset <= (int64_t)(pc - code->start))
            low = middle + 1;
        else
            high = middle;
    }
    return low ? rows[low - 1].position : (struct v8_position){-1, -1};
}
