/* Converts one frame of call frame information into an unwind rule. DWARF expressions are not
 * evaluated: they are matched against the few shapes that compilers and OpenSSL emit. */
#include "symbols/worker/cfi.h"

#include <dwarf.h>
#include <glib.h>
#include <stdbool.h>

enum {
    X86_RBX = 3,
    X86_RBP = 6,
    X86_RSP = 7,
    X86_RIP = 16,
    I386_EBX = 3,
    I386_ESP = 4,
    I386_EBP = 5,
    I386_EIP = 8,
    ARM_X19 = 19,
    ARM_X29 = 29,
    ARM_X30 = 30,
    ARM_SP = 31,
    MAX_REGISTER = 31,
    MAX_SHAPE = 9,
};

static const struct machine machines[] = {
    {EM_X86_64,
     X86_RSP,
     X86_RBP,
     X86_RBX,
     {.kind = UNWIND_OFFSET, .cfa_register = X86_RSP, .cfa_offset = 8, .ra_offset = -8},
     /* mov $15, %rax; syscall */
     "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05",
     9},
    {EM_386,
     I386_ESP,
     I386_EBP,
     I386_EBX,
     {.kind = UNWIND_OFFSET, .cfa_register = X86_RSP, .cfa_offset = 4, .ra_offset = -4},
     .walker_numbers = (const uint8_t[I386_EIP]){0, 2, 1, 3, 7, 6, 4, 5}},
    {EM_AARCH64,
     ARM_SP,
     ARM_X29,
     ARM_X19,
     {.kind = UNWIND_OFFSET,
      .cfa_register = ARM_SP,
      .flags = UNWIND_RA_IN_REGISTER,
      .operand = ARM_X30},
     /* mov x8, #139; svc #0 */
     "\x68\x11\x80\xd2\x01\x00\x00\xd4",
     8},
};

const struct machine *machine_find(uint16_t id)
{
    for (size_t i = 0; i < G_N_ELEMENTS(machines); i++)
        if (machines[i].id == id)
            return &machines[i];
    return NULL;
}

/* In a shape, DW_OP_bregx stands for any register plus offset, and DW_OP_constu for any literal. */
static const struct shape {
    enum unwind_kind kind;
    uint8_t length;
    uint8_t atoms[MAX_SHAPE];
} shapes[] = {
    {UNWIND_OFFSET, 1, {DW_OP_bregx}},
    {UNWIND_DEREF, 2, {DW_OP_bregx, DW_OP_deref}},
    {UNWIND_DEREF, 3, {DW_OP_bregx, DW_OP_deref, DW_OP_plus_uconst}},
    {UNWIND_INDEXED,
     7,
     {DW_OP_bregx, DW_OP_bregx, DW_OP_lit8, DW_OP_mul, DW_OP_plus, DW_OP_deref, DW_OP_plus_uconst}},
    {UNWIND_PLT,
     9,
     {DW_OP_bregx, DW_OP_breg0 + X86_RIP, DW_OP_lit15, DW_OP_and, DW_OP_constu, DW_OP_ge,
      DW_OP_lit3, DW_OP_shl, DW_OP_plus}},
    {UNWIND_PLT,
     9,
     {DW_OP_bregx, DW_OP_breg0 + I386_EIP, DW_OP_lit15, DW_OP_and, DW_OP_constu, DW_OP_ge,
      DW_OP_lit2, DW_OP_shl, DW_OP_plus}},
};

struct register_offset {
    uint64_t number;
    int64_t offset;
};

static bool read_register_offset(const Dwarf_Op *op, struct register_offset *out)
{
    if (op->atom == DW_OP_bregx)
        *out = (struct register_offset){op->number, (int64_t)op->number2};
    else
        *out = (struct register_offset){(uint8_t)(op->atom - DW_OP_breg0), (int64_t)op->number};
    return out->number <= MAX_REGISTER && out->offset == (int32_t)out->offset;
}

static bool has_shape(const Dwarf_Op *ops, size_t count, const struct shape *shape)
{
    struct register_offset unused;
    bool same = count == shape->length;

    for (size_t i = 0; same && i < count; i++) {
        if (shape->atoms[i] == DW_OP_bregx)
            same = read_register_offset(&ops[i], &unused);
        else if (shape->atoms[i] == DW_OP_constu)
            same = ops[i].atom >= DW_OP_lit0 && ops[i].atom <= DW_OP_lit31;
        else
            same = ops[i].atom == shape->atoms[i];
    }
    return same;
}

static bool read_cfa(Dwarf_Frame *frame, struct unwind_rule *rule)
{
    const struct shape *shape = NULL;
    struct register_offset base;
    Dwarf_Op *ops;
    size_t count;

    if (dwarf_frame_cfa(frame, &ops, &count) != 0 || count == 0)
        return false;
    for (size_t i = 0; !shape && i < G_N_ELEMENTS(shapes); i++)
        shape = has_shape(ops, count, &shapes[i]) ? &shapes[i] : NULL;
    if (!shape || !read_register_offset(&ops[0], &base))
        return false;
    rule->kind = shape->kind;
    rule->cfa_register = base.number;
    rule->cfa_offset = (int32_t)base.offset;
    if (shape->kind == UNWIND_PLT)
        rule->operand = ops[4].atom - DW_OP_lit0;
    if (shape->kind == UNWIND_INDEXED) {
        if (!read_register_offset(&ops[1], &base) || base.offset != 0)
            return false;
        rule->operand = base.number;
    }
    if (ops[count - 1].atom != DW_OP_plus_uconst)
        return true;
    rule->cfa_addend = (int16_t)ops[count - 1].number;
    return ops[count - 1].number <= INT16_MAX;
}

/* Where the caller's value of a register is. */
struct saved {
    enum {
        SAVED_UNDEFINED,
        SAVED_IN_REGISTER,
        SAVED_AT_CFA,
        SAVED_FAR_FROM_CFA, /* further than a rule can say */
        SAVED_AT_REGISTER,
        SAVED_OTHER
    } how;
    uint8_t number;
    int16_t offset;
    int64_t far_offset;
};

static struct saved saved_at(int how, uint64_t number, int64_t offset)
{
    if (how == SAVED_AT_CFA && offset != (int16_t)offset)
        return (struct saved){SAVED_FAR_FROM_CFA, .far_offset = offset};
    if (number > MAX_REGISTER || offset != (int16_t)offset)
        return (struct saved){SAVED_OTHER};
    return (struct saved){how, number, (int16_t)offset};
}

static struct saved read_saved(Dwarf_Frame *frame, int number)
{
    Dwarf_Op room[3];
    Dwarf_Op *ops;
    size_t count;
    struct register_offset base;

    if (dwarf_frame_register(frame, number, room, &ops, &count) != 0)
        return (struct saved){SAVED_OTHER};
    if (count == 0)
        return saved_at(ops ? SAVED_UNDEFINED : SAVED_IN_REGISTER, number, 0);
    if (count == 1 && ops[0].atom == DW_OP_regx)
        return saved_at(SAVED_IN_REGISTER, ops[0].number, 0);
    if (count > 2 || ops[0].atom != DW_OP_call_frame_cfa)
        return (struct saved){SAVED_OTHER};
    if (count == 1)
        return saved_at(SAVED_AT_CFA, 0, 0);
    if (ops[1].atom == DW_OP_plus_uconst)
        return saved_at(SAVED_AT_CFA, 0, (int64_t)ops[1].number);
    if (read_register_offset(&ops[1], &base))
        return saved_at(SAVED_AT_REGISTER, base.number, base.offset);
    return (struct saved){SAVED_OTHER};
}

/* i386 has two layouts of the kernel's frame, so its rule says how far above esp the saved eip is.
 */
static struct unwind_rule signal_rule(const struct machine *machine, Dwarf_Frame *frame,
                                      struct saved ra)
{
    struct unwind_rule cfa = {0};

    if (machine->id != EM_386)
        return (struct unwind_rule){.kind = UNWIND_SIGNAL};
    if (ra.how == SAVED_AT_REGISTER && ra.number == machine->sp)
        return (struct unwind_rule){.kind = UNWIND_SIGNAL, .cfa_offset = ra.offset};
    if (ra.how == SAVED_AT_CFA && read_cfa(frame, &cfa) && cfa.kind == UNWIND_OFFSET &&
        cfa.cfa_offset == (int16_t)cfa.cfa_offset)
        return (struct unwind_rule){.kind = UNWIND_SIGNAL,
                                    .cfa_offset = cfa.cfa_offset + ra.offset};
    return (struct unwind_rule){.kind = UNWIND_UNSUPPORTED};
}

static struct unwind_rule renumbered(const struct machine *machine, struct unwind_rule rule)
{
    if (!machine->walker_numbers)
        return rule;
    if (rule.cfa_register >= I386_EIP || (rule.kind != UNWIND_PLT && rule.operand >= I386_EIP))
        return (struct unwind_rule){.kind = UNWIND_UNSUPPORTED};
    rule.cfa_register = machine->walker_numbers[rule.cfa_register];
    if (rule.kind != UNWIND_PLT)
        rule.operand = machine->walker_numbers[rule.operand];
    return rule;
}

struct unwind_rule cfi_rule(const struct machine *machine, Dwarf_Frame *frame)
{
    bool is_signal = false;
    const struct saved ra = read_saved(frame, dwarf_frame_info(frame, NULL, NULL, &is_signal));
    const struct saved fp = read_saved(frame, machine->fp);
    const struct saved bx = read_saved(frame, machine->bx);
    struct unwind_rule rule = {0};

    if (is_signal)
        return signal_rule(machine, frame, ra);
    if (ra.how == SAVED_UNDEFINED)
        return (struct unwind_rule){.kind = UNWIND_STOP};
    /* On arm64 gcc saves x29 and x30 below the locals, however large, and points x29 at them. */
    if (machine->id == EM_AARCH64 && ra.how == SAVED_FAR_FROM_CFA && fp.how == SAVED_FAR_FROM_CFA &&
        (uint64_t)ra.far_offset - (uint64_t)fp.far_offset == 8)
        return (struct unwind_rule){.kind = UNWIND_FRAME_POINTER};
    if (!read_cfa(frame, &rule))
        return (struct unwind_rule){.kind = UNWIND_UNSUPPORTED};
    if (ra.how == SAVED_AT_CFA) {
        rule.ra_offset = ra.offset;
    } else if (ra.how == SAVED_IN_REGISTER && rule.kind == UNWIND_OFFSET) {
        rule.flags |= UNWIND_RA_IN_REGISTER;
        rule.operand = ra.number;
    } else {
        return (struct unwind_rule){.kind = UNWIND_UNSUPPORTED};
    }
    if (fp.how == SAVED_AT_REGISTER && fp.number == machine->fp)
        rule.flags |= UNWIND_FP_FROM_FP;
    if (fp.how == SAVED_AT_CFA || (rule.flags & UNWIND_FP_FROM_FP))
        rule.fp_offset = fp.offset;
    if (bx.how == SAVED_AT_CFA)
        rule.bx_offset = bx.offset;
    return renumbered(machine, rule);
}
