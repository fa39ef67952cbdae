/* Two kinds of instruction are searched for, each with a 32-bit operand that is known beforehand,
 * so no disassembler is needed. */
#include "collect/kernel/usercopy.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <elf.h>
#include <glib.h>
#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"

#include "kernel_code.skel.h"

#ifdef __aarch64__
#define OWN_MACHINE EM_AARCH64
#else
#define OWN_MACHINE EM_X86_64
#endif

enum {
    MAX_PARTS = 8
};

/* Where the check may lie, by the kernel's version and by what its compiler inlined. */
static const char *const check_functions[] = {"__check_object_size", "check_non_stack_object",
                                              "check_heap_object", NULL};

struct symbols {
    bool were_listed;
    uint64_t find_vmap_area;
    size_t part_count;
    /* The compiler may split the check, as into __check_object_size.part.0. */
    struct {
        uint64_t start;
        uint64_t end;
    } parts[MAX_PARTS];
};

static uint32_t word_at(const struct usercopy_code *code, size_t at)
{
    uint32_t word;

    memcpy(&word, code->bytes + at, sizeof(word));
    return word;
}

/* `at` is where the operand would be: CALL rel32. */
static bool x86_calls(const struct usercopy_code *code, size_t at)
{
    return at >= 1 && code->bytes[at - 1] == 0xe8 &&
           code->address + at + 4 + (int32_t)word_at(code, at) == code->find_vmap_area;
}

/* A MOV or CMP with a 32-bit displacement, whose ModRM byte may have a SIB byte after it. */
static bool x86_reads_flag(const struct usercopy_code *code, size_t at)
{
    static const uint8_t opcodes[] = {0x8b, 0x83, 0x39, 0x3b};

    if (word_at(code, at) != code->pagefault_disabled_offset)
        return false;
    for (size_t sib_bytes = 0; sib_bytes <= 1 && at >= sib_bytes + 2; sib_bytes++) {
        uint8_t modrm = code->bytes[at - sib_bytes - 1];

        if (modrm >> 6 == 2 && ((modrm & 7) == 4) == sib_bytes &&
            memchr(opcodes, code->bytes[at - sib_bytes - 2], sizeof(opcodes)))
            return true;
    }
    return false;
}

/* BL, whose low 26 bits are a signed count of instructions. */
static bool arm64_calls(const struct usercopy_code *code, size_t at)
{
    uint32_t word = word_at(code, at);
    int64_t distance = (int64_t)((int32_t)(word << 6) >> 6) * 4;

    return word >> 26 == 0x25 && code->address + at + distance == code->find_vmap_area;
}

/* LDR Wt, [Xn, #offset]. */
static bool arm64_reads_flag(const struct usercopy_code *code, size_t at)
{
    uint32_t word = word_at(code, at);

    return word >> 22 == 0x2e5 && (word >> 10 & 0xfff) * 4 == code->pagefault_disabled_offset;
}

enum usercopy_check usercopy_classify(const struct usercopy_code *code)
{
    bool is_arm64 = code->machine == EM_AARCH64;
    bool calls = false;

    for (size_t at = 0; at + 4 <= code->size_bytes; at += is_arm64 ? 4 : 1) {
        if (is_arm64 ? arm64_reads_flag(code, at) : x86_reads_flag(code, at))
            return USERCOPY_FIXED;
        calls |= is_arm64 ? arm64_calls(code, at) : x86_calls(code, at);
    }
    return calls ? USERCOPY_LOCKS : USERCOPY_NO_CALL;
}

/* The kernel's own symbols are listed in the order of their addresses. */
static struct symbols find_symbols(void)
{
    g_autoptr(FILE) list = fopen("/proc/kallsyms", "re");
    struct symbols found = {0};
    char line[1024];

    while (list && fgets(line, sizeof(line), list)) {
        char *name;
        uint64_t address = g_ascii_strtoull(line, &name, 16);

        for (size_t i = 0; i < found.part_count; i++)
            if (!found.parts[i].end && address > found.parts[i].start)
                found.parts[i].end = address;
        if (g_ascii_strncasecmp(name, " t ", 3) != 0)
            continue;
        name += 3;
        name[strcspn(name, ".\n")] = '\0';
        found.were_listed |= strcmp(name, "copy_from_user_nofault") == 0;
        if (strcmp(name, "find_vmap_area") == 0 && !found.find_vmap_area)
            found.find_vmap_area = address;
        if (g_strv_contains(check_functions, name) && found.part_count < MAX_PARTS)
            found.parts[found.part_count++].start = address;
    }
    return found;
}

/* Returns 0 if the kernel's types do not say. */
static uint32_t find_flag_offset(void)
{
    struct btf *btf = btf__load_vmlinux_btf();
    int id = btf ? btf__find_by_name_kind(btf, "task_struct", BTF_KIND_STRUCT) : -1;
    const struct btf_type *task = id > 0 ? btf__type_by_id(btf, id) : NULL;
    uint32_t offset = 0;

    for (uint32_t i = 0; task && i < btf_vlen(task); i++)
        if (!strcmp(btf__name_by_offset(btf, btf_members(task)[i].name_off), "pagefault_disabled"))
            offset = btf_member_bit_offset(task, i) / 8;
    btf__free(btf);
    return offset;
}

static bool read_code(struct kernel_code_bpf *program, uint64_t start, uint64_t end)
{
    struct bpf_test_run_opts run = {.sz = sizeof(run)};

    program->bss->address = start;
    program->bss->size_bytes = end - start;
    return start && end - start <= sizeof(program->bss->code) &&
           bpf_prog_test_run_opts(bpf_program__fd(program->progs.read_code), &run) == 0 &&
           run.retval == 0;
}

static enum usercopy_check classify_parts(struct kernel_code_bpf *program,
                                          const struct symbols *symbols, uint32_t flag_offset)
{
    enum usercopy_check check = USERCOPY_NO_CALL;

    for (size_t i = 0; i < symbols->part_count; i++) {
        if (!read_code(program, symbols->parts[i].start, symbols->parts[i].end))
            return USERCOPY_UNREADABLE;

        enum usercopy_check part = usercopy_classify(&(struct usercopy_code){
            OWN_MACHINE, program->bss->address, program->bss->code, program->bss->size_bytes,
            symbols->find_vmap_area, flag_offset});

        check = MAX(check, part);
    }
    return check;
}

enum usercopy_check usercopy_inspect_kernel(void)
{
    struct symbols symbols = find_symbols();

    if (symbols.part_count == 0)
        return symbols.were_listed ? USERCOPY_ABSENT : USERCOPY_UNREADABLE;

    uint32_t flag_offset = find_flag_offset();
    struct kernel_code_bpf *program = flag_offset ? kernel_code_bpf__open_and_load() : NULL;
    enum usercopy_check check =
        program ? classify_parts(program, &symbols, flag_offset) : USERCOPY_UNREADABLE;

    kernel_code_bpf__destroy(program);
    return check;
}
