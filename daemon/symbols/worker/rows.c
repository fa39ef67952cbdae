/* Builds a file's unwind rows. Each source adds spans of code in any order, and they are then
 * sorted into one table. */
#include "symbols/worker/rows.h"

#include <stdlib.h>
#include <string.h>

#include "symbols/worker/arm64_leaf.h"
#include "symbols/worker/debug_sections.h"
#include "symbols/worker/fde.h"
#include "symbols/worker/go_rule.h"
#include "symbols/worker/symtab.h"
#include "symbols/worker/x86_gaps.h"

enum {
    ENTRY_CODE_BYTES = 64, /* reaches past the last call in the _start of glibc, ld.so and musl */
    PLT_ENTRY_BYTES = 16,
    PLT_PUSHED_AT = 11,
};

struct rows_builder {
    Elf *elf;
    const struct machine *machine;
    GArray *rows;
    GArray *covered; /* the ranges that have call frame information */
    uint64_t base;
};

static void add_span(struct rows_builder *builder, uint64_t start, uint64_t end,
                     struct unwind_rule rule)
{
    const struct unwind_row pair[] = {{start - builder->base, rule}, {end - builder->base}};
    GArray *rows = builder->rows;

    if (start >= end || start < builder->base || end - builder->base > UINT32_MAX)
        return;
    if (rows->len > 0 &&
        g_array_index(rows, struct unwind_row, rows->len - 1).address == pair[0].address)
        g_array_set_size(rows, rows->len - 1);
    g_array_append_vals(rows, pair, 2);
}

/* The walker looks a return address up at one byte less, so the span starts a byte early. */
static void add_trampoline(struct rows_builder *builder, uint64_t start, uint64_t end,
                           struct unwind_rule rule)
{
    add_span(builder, start - 1, start, rule);
    add_span(builder, start, end, rule);
}

/* Whether its last instruction, whose rule this is, is a `ret` or a `jmp` with another function
 * straight after it. Where there is padding between them, that is marked instead. */
static bool ends_without_call(const struct rows_builder *builder, const struct range *function,
                              const struct unwind_rule *rule)
{
    enum {
        RET = 0xc3,
        JMP = 0xe9,
        JMP_BYTES = 5
    };
    struct section_data code;

    return builder->machine->id == EM_X86_64 && rule->kind == UNWIND_OFFSET &&
           rule->cfa_register == builder->machine->sp && rule->cfa_offset == 8 &&
           ranges_find(builder->covered, range_end(function)) &&
           elf_file_bytes_at(builder->elf, range_end(function) - JMP_BYTES, &code) &&
           code.size_bytes >= JMP_BYTES &&
           (code.bytes[JMP_BYTES - 1] == RET || code.bytes[0] == JMP);
}

static void add_function(struct rows_builder *builder, Dwarf_CFI *cfi, const struct range *function)
{
    Dwarf_Addr end;

    for (uint64_t address = function->start; address < range_end(function); address = end) {
        g_autofree Dwarf_Frame *frame = NULL;

        if (dwarf_cfi_addrframe(cfi, address, &frame) != 0 ||
            dwarf_frame_info(frame, NULL, &end, NULL) < 0 || end <= address)
            return;

        struct unwind_rule rule = cfi_rule(builder->machine, frame);

        end = MIN(end, range_end(function));

        const bool is_marked =
            end == range_end(function) && ends_without_call(builder, function, &rule);

        if (rule.kind == UNWIND_SIGNAL && address == function->start &&
            !ranges_find(builder->covered, address - 1))
            add_trampoline(builder, address, address, rule);
        add_span(builder, address, end - is_marked, rule);
        rule.flags |= UNWIND_NO_CALL;
        add_span(builder, end - is_marked, end, rule);
    }
}

static void add_eh_frame(struct rows_builder *builder)
{
    Dwarf_CFI *cfi = dwarf_getcfi_elf(builder->elf);

    for (guint i = 0; cfi && i < builder->covered->len; i++)
        add_function(builder, cfi, &g_array_index(builder->covered, struct range, i));
    dwarf_cfi_end(cfi);
}

static void add_debug_frame(struct rows_builder *builder, Elf *elf)
{
    static const char *const wanted[] = {"frame", NULL};
    g_autoptr(GPtrArray) buffers = g_ptr_array_new_with_free_func(g_free);
    Elf_Scn *section = elf_file_find_section(elf, ".debug_frame");
    g_autoptr(Dwarf) dwarf = section ? debug_sections_open(elf, wanted, buffers) : NULL;
    Dwarf_CFI *cfi = dwarf_getcfi(dwarf);
    const Elf_Data *data = cfi ? elf_getdata(section, NULL) : NULL;

    if (!data)
        return;

    g_autoptr(GArray) functions =
        fde_parse(&(struct section_data){data->d_buf, data->d_size}, false, gelf_getclass(elf));

    for (guint i = 0; i < functions->len; i++) {
        const struct range *function = &g_array_index(functions, struct range, i);

        if (!ranges_find(builder->covered, function->start))
            add_function(builder, cfi, function);
    }
    g_array_append_vals(builder->covered, functions->data, functions->len);
    ranges_sort(builder->covered);
}

static void add_go_function(struct rows_builder *builder, const struct go_table *table,
                            const struct go_function *function)
{
    struct go_steps steps = go_steps_begin(table, function, function->frame_sizes);

    while (go_steps_next(&steps)) {
        const struct unwind_rule rule = go_rule(builder->machine, function, steps.value);

        if (rule.kind == UNWIND_SIGNAL)
            add_trampoline(builder, steps.start, steps.end, rule);
        else
            add_span(builder, steps.start, steps.end, rule);
    }
}

static bool add_go(struct rows_builder *builder)
{
    struct go_table table;
    struct go_function function;

    if (!go_table_open(builder->elf, &table))
        return false;
    for (size_t i = 0; i < table.function_count; i++)
        if (go_table_function(&table, i, &function) &&
            !ranges_find(builder->covered, function.start))
            add_go_function(builder, &table, &function);
    return true;
}

/* lld, and every linker on arm64, writes no call frame information for the PLT. */
static void add_plt(struct rows_builder *builder)
{
    static const char *const names[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
    struct section_data plt;

    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        struct unwind_rule rule = builder->machine->at_entry;

        if (!elf_file_section(builder->elf, names[i], &plt) ||
            ranges_find(builder->covered, plt.address))
            continue;

        const bool lazy = i == 0 && plt.size_bytes > PLT_ENTRY_BYTES;
        const bool has_second = elf_file_find_section(builder->elf, ".plt.sec");

        if (lazy && builder->machine->id != EM_AARCH64) {
            if (has_second)
                continue;
            rule.kind = UNWIND_PLT;
            rule.operand = PLT_PUSHED_AT;
        }
        add_span(builder, plt.address + (lazy ? PLT_ENTRY_BYTES : 0), plt.address + plt.size_bytes,
                 rule);
    }
}

/* Where the first range that starts after `address` does, or UINT64_MAX. */
static uint64_t next_covered(const struct rows_builder *builder, uint64_t address)
{
    const struct range *first = (const struct range *)(void *)builder->covered->data;
    const struct range *before = ranges_before(builder->covered, address);
    const size_t index = before ? (size_t)(before - first) + 1 : 0;

    return index < builder->covered->len ? first[index].start : UINT64_MAX;
}

static void add_entry(struct rows_builder *builder, uint64_t entry)
{
    if (entry != 0 && !ranges_find(builder->covered, entry))
        add_span(builder, entry, MIN(entry + ENTRY_CODE_BYTES, next_covered(builder, entry)),
                 (struct unwind_rule){.kind = UNWIND_STOP});
}

/* musl and arm64's vDSO leave their signal trampolines undescribed, so look in the gaps. */
static void add_trampolines(struct rows_builder *builder, const GElf_Phdr *segment)
{
    const struct machine *machine = builder->machine;
    struct section_data code;

    if (!machine->sigreturn || !elf_file_bytes_at(builder->elf, segment->p_vaddr, &code))
        return;
    for (uint64_t offset = 0; offset < code.size_bytes;) {
        const struct range *function = ranges_find(builder->covered, code.address + offset);
        const uint64_t next =
            function ? range_end(function) : next_covered(builder, code.address + offset);
        const uint64_t end = MIN(next - code.address, code.size_bytes);
        const uint8_t *found = function ? NULL
                                        : memmem(code.bytes + offset, end - offset,
                                                 machine->sigreturn, machine->sigreturn_bytes);

        if (found) {
            const uint64_t start = code.address + (found - code.bytes);

            add_trampoline(builder, start, start + machine->sigreturn_bytes,
                           (struct unwind_rule){.kind = UNWIND_SIGNAL});
        }
        offset = MAX(end, offset + 1);
    }
}

/* The vDSO's functions have neither rows nor frame records, and a walk by the frame pointer would
 * skip their callers. */
static void add_arm64_leaves(struct rows_builder *builder)
{
    struct symtab symtab;
    struct section_data code;

    if (!symtab_open(builder->elf, SHT_DYNSYM, &symtab))
        return;

    g_autoptr(GArray) functions = symtab_index(&symtab);
    uint64_t read_up_to = 0;

    for (guint i = 0; i < functions->len; i++) {
        const struct range *function = &g_array_index(functions, struct range, i);

        if (function->start < read_up_to ||
            !elf_file_bytes_at(builder->elf, function->start, &code) ||
            function->size_bytes > code.size_bytes)
            continue;
        read_up_to = range_end(function);
        if (arm64_is_leaf(code.bytes, function->size_bytes))
            add_span(builder, function->start, read_up_to, builder->machine->at_entry);
    }
}

/* The end of one span goes before the start of another at the same address. */
static int compare_rows(const void *left, const void *right)
{
    const struct unwind_row *a = left;
    const struct unwind_row *b = right;

    if (a->address != b->address)
        return a->address < b->address ? -1 : 1;
    return (a->rule.kind != UNWIND_NONE) - (b->rule.kind != UNWIND_NONE);
}

/* Nearly all rows come from .eh_frame, in order. So only the rest is sorted, and then merged in. */
static void sort_rows(struct unwind_row *all, size_t count)
{
    size_t head = 1;

    while (head < count && compare_rows(&all[head - 1], &all[head]) <= 0)
        head++;
    if (head >= count)
        return;

    size_t tail = count - head;

    /* Unlike g_array_sort(), it sorts in place when there is no memory for a second copy. */
    qsort(all + head, tail, sizeof(*all), compare_rows);

    g_autofree struct unwind_row *rest = g_memdup2(all + head, tail * sizeof(*all));

    while (tail > 0) {
        const bool takes_head = head > 0 && compare_rows(&all[head - 1], &rest[tail - 1]) > 0;

        all[--count] = takes_head ? all[--head] : rest[--tail];
    }
}

static void sort_and_merge(GArray *rows)
{
    struct unwind_row *all = (struct unwind_row *)(void *)rows->data;
    guint kept = 0;

    if (!all)
        return;
    sort_rows(all, rows->len);
    for (guint i = 0; i < rows->len; i++) {
        if (i + 1 < rows->len && all[i + 1].address == all[i].address)
            continue;
        if (kept == 0 || memcmp(&all[kept - 1].rule, &all[i].rule, sizeof(all->rule)) != 0)
            all[kept++] = all[i];
    }
    g_array_set_size(rows, kept);
}

GArray *rows_build(Elf *elf, Elf *debug)
{
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(struct unwind_row));
    struct file_layout layout = {0};
    GElf_Ehdr header;
    GElf_Phdr segment;

    if (!gelf_getehdr(elf, &header) || !machine_find(header.e_machine) ||
        gelf_getclass(elf) != (header.e_machine == EM_386 ? ELFCLASS32 : ELFCLASS64))
        return rows;
    elf_file_segments(elf, &layout);

    g_autoptr(GArray) covered = fde_list(elf);
    struct rows_builder builder = {elf, machine_find(header.e_machine), rows, covered,
                                   file_layout_rows_base(&layout)};

    add_eh_frame(&builder);
    add_plt(&builder);

    /* Go preempts a function by making up a return address, which may be its first instruction. */
    const bool is_go = add_go(&builder);

    if (!is_go) {
        add_debug_frame(&builder, debug ? debug : elf);
        if (header.e_machine == EM_AARCH64 && rows->len == 0)
            add_arm64_leaves(&builder);
        add_entry(&builder, header.e_entry);
        for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
            if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X))
                add_trampolines(&builder, &segment);
    }
    sort_and_merge(rows);
    if (header.e_machine == EM_X86_64 && x86_fill_gaps(elf, builder.base, !is_go, rows))
        sort_and_merge(rows);
    return rows;
}
