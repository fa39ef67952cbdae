/* Runs x86_infer_rules() on each gap in a file's rows. Decoding is much slower than reading call
 * frame information, so padding is skipped and the total is limited. */
#include "symbols/worker/x86_gaps.h"

#include <string.h>

#include "symbols/worker/elf_file.h"
#include "symbols/worker/x86_rules.h"

enum {
    MAX_PADDING_BYTES = 64,
    MAX_GAP_BYTES = 1 << 20,      /* musl has 400 KB; what is larger is data, or a JIT's builtins */
    MAX_DECODED_BYTES = 32 << 20, /* OpenBLAS has 12 MB */
};

struct filler {
    GArray *rows;
    guint known_count;
    size_t decoded_bytes;
};

static bool is_padding(const uint8_t *code, size_t size_bytes)
{
    static const uint8_t long_nop[] = {0x0f, 0x1f};
    static const uint8_t first_bytes[] = {0x00, 0x66, 0x90, 0xcc};

    return size_bytes < MAX_PADDING_BYTES &&
           (size_bytes < sizeof(long_nop) || memcmp(code, long_nop, sizeof(long_nop)) == 0 ||
            memchr(first_bytes, code[0], sizeof(first_bytes)));
}

/* Stricter than is_padding(): every byte is one that the assemblers' long NOPs have, or int3. The
 * room between two sections counts too. */
static bool is_only_nops(const struct section_data *code, uint64_t start, uint64_t end)
{
    static const uint8_t nop_bytes[] = {0x00, 0x0f, 0x1f, 0x2e, 0x40, 0x44,
                                        0x66, 0x80, 0x84, 0x90, 0xcc};

    if (end == code->address)
        return end - start < MAX_PADDING_BYTES;
    if (start < code->address || end - code->address > code->size_bytes ||
        end - start >= MAX_PADDING_BYTES)
        return false;
    for (uint64_t at = start; at < end; at++)
        if (!memchr(nop_bytes, code->bytes[at - code->address], sizeof(nop_bytes)))
            return false;
    return true;
}

/* glibc leaves this part of `clone` and `clone3` undescribed, since two threads run it:
 * syscall; test %rax, %rax; jl error; jz child; ret */
static bool is_after_clone(const uint8_t *code, size_t size_bytes)
{
    return size_bytes == 10 && memcmp(code, "\x0f\x05\x48\x85\xc0\x7c", 6) == 0 &&
           memcmp(code + 7, "\x74\x01\xc3", 3) == 0;
}

static void fill(struct filler *filler, const struct section_data *code, uint64_t start,
                 uint64_t end)
{
    start = MAX(start, code->address);
    end = MIN(end, code->address + code->size_bytes);
    if (start >= end || end - start > MAX_GAP_BYTES ||
        filler->decoded_bytes + (end - start) > MAX_DECODED_BYTES)
        return;

    const uint8_t *bytes = code->bytes + (start - code->address);

    if (is_padding(bytes, end - start))
        return;
    filler->decoded_bytes += end - start;

    const guint first = filler->rows->len;

    x86_infer_rules(bytes, end - start, (uint32_t)start, filler->rows);
    if (filler->rows->len > first && is_after_clone(bytes, end - start))
        g_array_index(filler->rows, struct unwind_row, first).rule.flags |= UNWIND_AFTER_CLONE;
}

bool x86_fill_gaps(Elf *elf, uint64_t base, bool mark_padding, GArray *rows)
{
    static const char *const names[] = {".init", ".text", ".fini"};
    struct filler filler = {rows, rows->len};
    struct section_data code;

    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        uint64_t gap_start = 0;
        bool in_gap = true;

        if (!elf_file_section(elf, names[i], &code))
            continue;
        code.address -= base;
        for (guint index = 0; index < filler.known_count; index++) {
            struct unwind_row row = g_array_index(rows, struct unwind_row, index);

            if (in_gap && mark_padding && index > 0 && is_only_nops(&code, gap_start, row.address))
                g_array_index(rows, struct unwind_row, index - 1).rule.flags = UNWIND_NO_CALL;
            else if (in_gap)
                fill(&filler, &code, gap_start, row.address);
            in_gap = row.rule.kind == UNWIND_NONE;
            gap_start = row.address;
        }
        fill(&filler, &code, gap_start, UINT32_MAX);
    }
    return rows->len > filler.known_count;
}
