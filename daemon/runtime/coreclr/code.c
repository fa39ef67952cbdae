/* The structures are those of the runtime's codeman.h and readytoruninfo.h. */
#include "runtime/coreclr/code.h"

#include <string.h>

#include "runtime/common/peek.h"

enum {
    MAP_TOP_SHIFT = 49,
    MAP_BOTTOM_SHIFT = 17,
    MAX_FRAGMENTS = 16,
    SECTION_IS_HEAP = 2,
    SECTION_IS_STUBS = 4,
    HEAP_MAP_BASE = 32,
    HEAP_MAP = 40,
    BUCKET_BYTES = 32, /* of code, for each nibble */
    MAP_WORD_BYTES = 8 * BUCKET_BYTES,
    MAX_MAP_WORDS = 1024,
    LAST_STUB_KIND = 0xf,
    HEADER_METHOD = 24,
    IMAGE_COMPOSITE = 40,
    IMAGE_FUNCTIONS = 80,
    IMAGE_FUNCTION_COUNT = 88,
    MAX_FUNCLETS = 64,
    MAX_PROBES = 16,
    CODE_BYTES = 40,
};

struct range_fragment {
    uint64_t next;
    uint64_t start;
    uint64_t end;
    uint64_t section;
};

struct range_section {
    uint64_t start;
    uint64_t end;
    uint32_t flags;
    uint64_t manager;
    uint64_t module;
    uint64_t heap;
};

struct runtime_function {
    uint32_t start;
    uint32_t end;
    uint32_t unwind;
};

struct method_bucket {
    uint64_t keys[4];
    uint64_t values[4]; /* halved, with a flag in the top bit */
};

/* Five levels of 256 pointers lead to a list. A pointer's low bit marks code that can be unloaded.
 */
static bool find_section(const struct coreclr_reader *clr, uint64_t address,
                         struct range_section *out)
{
    const struct process_memory *memory = clr->reader.memory;
    struct range_fragment fragment = {clr->code_ranges};

    for (int shift = MAP_TOP_SHIFT; fragment.next && shift >= MAP_BOTTOM_SHIFT; shift -= 8)
        fragment.next = peek_word(memory, (fragment.next & ~1ULL) + 8 * (address >> shift & 255));
    for (int i = 0; i < MAX_FRAGMENTS; i++) {
        if (process_memory_read(memory, fragment.next & ~1ULL, &fragment, sizeof(fragment)))
            return false;
        if (address >= fragment.start && address < fragment.end)
            return process_memory_read(memory, fragment.section, out, sizeof(*out)) == 0;
    }
    return false;
}

/* A heap has a nibble for each 32 bytes, the first in the top of its word. It is 0, or from 1 to 8
 * for where a method starts in them. From .NET 10, a word whose last nibble is higher is itself the
 * start of the method that covers it. Returns the offset of the last start up to `offset`, or -1.
 */
static int64_t find_start(const struct process_memory *memory, uint64_t map, uint64_t offset)
{
    uint64_t index = offset / MAP_WORD_BYTES;

    for (int tried = 0; tried < MAX_MAP_WORDS && index != UINT64_MAX; tried++, index--) {
        uint32_t word = peek_int(memory, map + sizeof(word) * index);

        if (word % 16 > 8)
            return word - word % 16 + 4 * (word % 16 - 9);
        for (uint64_t bucket = 8; bucket-- > 0; word >>= 4) {
            uint64_t start =
                index * MAP_WORD_BYTES + bucket * BUCKET_BYTES + 4ULL * (word % 16) - 4;

            if (word % 16 && start <= offset)
                return (int64_t)start;
        }
    }
    return -1;
}

static struct coreclr_code find_in_heap(const struct process_memory *memory, uint64_t heap,
                                        uint64_t address)
{
    uint64_t base = peek_word(memory, heap + HEAP_MAP_BASE);
    int64_t offset = find_start(memory, peek_word(memory, heap + HEAP_MAP), address - base);
    uint64_t header = peek_word(memory, base + offset - 8);

    if (offset < 0)
        return (struct coreclr_code){CORECLR_CODE_UNKNOWN};
    if (header <= LAST_STUB_KIND)
        return (struct coreclr_code){CORECLR_CODE_STUB};
    return (struct coreclr_code){CORECLR_CODE_METHOD, base + offset,
                                 peek_word(memory, header + HEADER_METHOD)};
}

/* The map is hashed twice. Its first bucket holds the number of the others. */
static uint64_t method_of_entry(const struct process_memory *memory, uint64_t buckets,
                                uint64_t entry)
{
    uint32_t count = peek_word(memory, buckets);
    uint32_t seed = entry >> 2;
    struct method_bucket bucket;

    for (int i = 0; count > 1 && i < MAX_PROBES; i++) {
        if (process_memory_read(memory, buckets + sizeof(bucket) * (1ULL + seed % count), &bucket,
                                sizeof(bucket)))
            break;
        for (size_t slot = 0; slot < G_N_ELEMENTS(bucket.keys); slot++) {
            if (bucket.keys[slot] == entry)
                return bucket.values[slot] << 1;
        }
        if (!(bucket.values[0] >> 63))
            break;
        seed += 1 + ((uint32_t)(entry >> 5) + 1) % (count - 1);
    }
    return 0;
}

static struct runtime_function function_at(const struct process_memory *memory, uint64_t functions,
                                           uint64_t index)
{
    struct runtime_function function;

    return process_memory_read(memory, functions + sizeof(function) * index, &function,
                               sizeof(function))
               ? (struct runtime_function){0}
               : function;
}

/* An exception handler is a function of its own, after its method's. Every method that has run is
 * in the map. What lies outside all functions is a stub. */
static struct coreclr_code find_in_image(const struct coreclr_reader *clr,
                                         const struct range_section *section, uint64_t address)
{
    const struct process_memory *memory = clr->reader.memory;
    uint64_t own = peek_word(memory, section->module + clr->layout->module_ready_to_run);
    uint64_t image = peek_word(memory, own + IMAGE_COMPOSITE);
    uint64_t functions = peek_word(memory, image + IMAGE_FUNCTIONS);
    uint64_t buckets = peek_word(memory, image + clr->layout->ready_to_run_methods);
    uint64_t low = 0;

    for (uint64_t high = (uint32_t)peek_int(memory, image + IMAGE_FUNCTION_COUNT); low < high;) {
        uint64_t middle = low + (high - low) / 2;

        if (section->start + function_at(memory, functions, middle).start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    if (functions &&
        (!low || address >= section->start + function_at(memory, functions, low - 1).end))
        return (struct coreclr_code){CORECLR_CODE_STUB};
    for (uint64_t back = 1; back <= MIN(low, MAX_FUNCLETS); back++) {
        uint64_t start = section->start + function_at(memory, functions, low - back).start;
        uint64_t method = method_of_entry(memory, buckets, start);

        if (method)
            return (struct coreclr_code){CORECLR_CODE_METHOD, start, method};
    }
    return (struct coreclr_code){CORECLR_CODE_UNKNOWN};
}

struct coreclr_code coreclr_find_code(const struct coreclr_reader *clr, uint64_t address)
{
    struct range_section section;

    /* Some stubs, such as the write barrier, are in no range. */
    if (!find_section(clr, address, &section))
        return (struct coreclr_code){peek_word(clr->reader.memory, clr->code_ranges)
                                         ? CORECLR_CODE_STUB
                                         : CORECLR_CODE_UNKNOWN};
    if (section.flags & SECTION_IS_STUBS)
        return (struct coreclr_code){CORECLR_CODE_STUB};
    if (section.flags & SECTION_IS_HEAP)
        return find_in_heap(clr->reader.memory, section.heap, address);
    return find_in_image(clr, &section, address);
}

/* An instruction of a prologue or an epilogue, in which those of the epilogue have other opcodes.
 */
struct frame_code {
    unsigned size_bytes; /* 0 if it is none */
    uint32_t stack_bytes;
};

static struct frame_code decode(const uint8_t *code, bool is_epilogue)
{
    uint8_t push = is_epilogue ? 0x58 : 0x50;
    uint8_t adjust = is_epilogue ? 0xc4 : 0xec;
    uint32_t wide;

    memcpy(&wide, code + 3, sizeof(wide));
    if ((code[0] & 0xf8) == push)
        return (struct frame_code){1, 8};
    if (code[0] == 0x41 && (code[1] & 0xf8) == push)
        return (struct frame_code){2, 8};
    if (code[0] == 0x48 && code[1] == 0x83 && code[2] == adjust)
        return (struct frame_code){4, code[3]};
    if (code[0] == 0x48 && code[1] == 0x81 && code[2] == adjust)
        return (struct frame_code){7, wide};
    return (struct frame_code){memcmp(code, "\xc5\xf8\x77", 3) ? 0 : 3}; /* vzeroupper */
}

/* Returns -1 unless `pc` is in an epilogue. That ends with a return or with a call's jump. */
static int64_t epilogue_words(const uint8_t *code)
{
    uint64_t stack_bytes = 0;
    size_t at = 0;

    for (struct frame_code next; at < CODE_BYTES - 8 && (next = decode(code + at, true)).size_bytes;
         at += next.size_bytes) {
        if (code[at] == 0x5d)
            return 0;
        stack_bytes += next.stack_bytes;
    }
    code += at;

    bool leaves = code[0] == 0xc3 || (code[0] == 0xff && code[1] == 0x25) ||
                  ((code[0] & 0xfe) == 0x48 && code[1] == 0xff && (code[2] & 0x38) == 0x20);

    return leaves || stack_bytes ? (int64_t)(stack_bytes / 8 + 1) : -1;
}

unsigned coreclr_frame_words(const struct process_memory *memory, uint64_t start, uint64_t pc)
{
    uint8_t code[CODE_BYTES];
    int64_t words = process_memory_read(memory, pc, code, sizeof(code)) ? -1 : epilogue_words(code);
    uint64_t stack_bytes = 0;
    size_t at = 0;

    if (words >= 0 || process_memory_read(memory, start, code, sizeof(code)))
        return MAX(words, 0);
    for (struct frame_code next;
         at < CODE_BYTES - 8 && start + at < pc && (next = decode(code + at, false)).size_bytes;
         at += next.size_bytes)
        stack_bytes += next.stack_bytes;

    /* A method that replaces a running one begins by loading its caller's frame pointer. */
    bool makes_record = code[0] == 0x55 || memcmp(code, "\x48\x8b\x45\x00", 4) == 0;

    return makes_record && start + at < pc ? 0 : stack_bytes / 8 + 1;
}
