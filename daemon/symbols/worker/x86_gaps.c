/* Runs x86_infer_rules() on each gap in a file's rows. Decoding is much slower than reading call
 * frame information, so padding is skipped and the total is limited. */
#include "symbols/worker/x86_gaps.h"

#include <string.h>

#include "symbols/worker/elf_file.h"
#include "symbols/worker/x86_rules.h"

enum {
    MAX_PADDING_BYTES = 64,
    MAX_GAP_BYTES = 1 << 20, /* musl has 400 KB; what is larger is data, or a JIT's builtins */
    MAX_DECODED_BYTES = 4 << 20,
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
    x86_infer_rules(bytes, end - start, (uint32_t)start, filler->rows);
}

bool x86_fill_gaps(Elf *elf, GArray *rows)
{
    static const char *const names[] = {".init", ".text", ".fini"};
    struct filler filler = {rows, rows->len};
    struct section_data code;

    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        uint64_t gap_start = 0;
        bool in_gap = true;

        if (!elf_file_section(elf, names[i], &code))
            continue;
        for (guint index = 0; index < filler.known_count; index++) {
            struct unwind_row row = g_array_index(rows, struct unwind_row, index);

            if (in_gap)
                fill(&filler, &code, gap_start, row.address);
            in_gap = row.rule.kind == UNWIND_NONE;
            gap_start = row.address;
        }
        fill(&filler, &code, gap_start, UINT32_MAX);
    }
    return rows->len > filler.known_count;
}
