/* Decodes x86-64 code with Zydis, and classifies each instruction by its effect on the stack. */
#include "symbols/worker/x86_decode.h"

#include <Zydis/Zydis.h>
#include <stdlib.h>

enum {
    MAX_FRAME_BYTES = 1 << 24,
    MAX_PROLOGUE_SPREAD = 6
};

struct decoded {
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static bool is_register(const ZydisDecodedOperand *operand, ZydisRegister name)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->reg.value == name;
}

static enum x86_effect control_effect(const struct decoded *decoded)
{
    switch (decoded->instruction.meta.category) {
    case ZYDIS_CATEGORY_CALL:
        return X86_CALL;
    case ZYDIS_CATEGORY_COND_BR:
        return X86_BRANCH;
    case ZYDIS_CATEGORY_UNCOND_BR:
        return decoded->operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE ? X86_JUMP : X86_DISPATCH;
    case ZYDIS_CATEGORY_RET:
        return X86_RETURN;
    case ZYDIS_CATEGORY_NOP:
    case ZYDIS_CATEGORY_WIDENOP:
        return X86_PADDING;
    default:
        return X86_PLAIN;
    }
}

/* For an instruction whose first operand is the stack pointer. */
static void classify_adjustment(const struct decoded *decoded, struct x86_instruction *out)
{
    const ZydisDecodedOperand *source = &decoded->operands[1];
    ZydisMnemonic mnemonic = decoded->instruction.mnemonic;
    int64_t bytes = MAX_FRAME_BYTES;

    if (source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && mnemonic == ZYDIS_MNEMONIC_SUB)
        bytes = source->imm.value.s;
    else if (source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && mnemonic == ZYDIS_MNEMONIC_ADD)
        bytes = -source->imm.value.s;
    else if (mnemonic == ZYDIS_MNEMONIC_LEA && source->mem.base == ZYDIS_REGISTER_RSP &&
             source->mem.index == ZYDIS_REGISTER_NONE)
        bytes = -source->mem.disp.value;
    if (llabs(bytes) < MAX_FRAME_BYTES)
        out->pushed_bytes = (int32_t)bytes;
    else
        out->effect = X86_LOSE_SP;
}

static void classify_push(const ZydisDecodedOperand *operand, bool pops,
                          struct x86_instruction *out)
{
    out->pushed_bytes = pops ? -8 : 8;
    if (is_register(operand, ZYDIS_REGISTER_RBP))
        out->effect = pops ? X86_POP_FP : X86_PUSH_FP;
    else if (is_register(operand, ZYDIS_REGISTER_RBX))
        out->effect = pops ? X86_POP_BX : X86_PUSH_BX;
}

static void classify(const struct decoded *decoded, struct x86_instruction *out)
{
    const ZydisDecodedOperand *first = &decoded->operands[0];
    const ZydisDecodedOperand *second = &decoded->operands[1];
    ZydisInstructionCategory category = decoded->instruction.meta.category;
    ZydisMnemonic mnemonic = decoded->instruction.mnemonic;

    out->effect = control_effect(decoded);
    if (out->effect != X86_PLAIN)
        return;
    if (category == ZYDIS_CATEGORY_PUSH || category == ZYDIS_CATEGORY_POP)
        classify_push(first, category == ZYDIS_CATEGORY_POP, out);
    else if (mnemonic == ZYDIS_MNEMONIC_LEAVE)
        out->effect = X86_LEAVE;
    else if (mnemonic == ZYDIS_MNEMONIC_UD2 || mnemonic == ZYDIS_MNEMONIC_HLT ||
             mnemonic == ZYDIS_MNEMONIC_INT3)
        out->effect = X86_TRAP;
    else if (is_register(first, ZYDIS_REGISTER_RSP) &&
             (first->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
        classify_adjustment(decoded, out);
    else if (mnemonic == ZYDIS_MNEMONIC_MOV && is_register(first, ZYDIS_REGISTER_RBP) &&
             is_register(second, ZYDIS_REGISTER_RSP))
        out->effect = X86_SET_FP;
    else if (mnemonic == ZYDIS_MNEMONIC_XOR && is_register(first, ZYDIS_REGISTER_EBP) &&
             is_register(second, ZYDIS_REGISTER_EBP))
        out->effect = X86_CLEAR_FP;
}

static int compare_offset(const void *offset, const void *instruction)
{
    int64_t difference =
        *(const int32_t *)offset - (int64_t)((const struct x86_instruction *)instruction)->offset;

    return (difference > 0) - (difference < 0);
}

/* Compilers may put a few plain instructions between `push %rbp` and `mov %rsp, %rbp`. */
static bool begins_frame_record(const struct x86_instruction *all, size_t count, size_t index)
{
    if (all[index].effect != X86_PUSH_FP || (index > 0 && all[index - 1].pushed_bytes > 0))
        return false;
    for (size_t i = index + 1; i < MIN(count, index + MAX_PROLOGUE_SPREAD); i++) {
        if (all[i].effect != X86_PLAIN || all[i].pushed_bytes)
            return all[i].effect == X86_SET_FP;
    }
    return false;
}

/* Turns targets from offsets into indexes, and marks the entries. */
static void link_targets(struct x86_instruction *all, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct x86_instruction *target =
            all[i].target < 0 ? NULL
                              : bsearch(&all[i].target, all, count, sizeof(*all), compare_offset);

        all[i].target = target ? (int32_t)(target - all) : X86_NO_TARGET;
        if (target && all[i].effect == X86_CALL)
            target->is_entry = true;
        all[i].is_entry |= begins_frame_record(all, count, i);
    }
}

GArray *x86_decode(const uint8_t *code, size_t size_bytes)
{
    GArray *all = g_array_new(FALSE, FALSE, sizeof(struct x86_instruction));
    struct decoded decoded;
    ZydisDecoder decoder;

    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    for (size_t at = 0; at < size_bytes;) {
        struct x86_instruction next = {(uint32_t)at, 0, X86_NO_TARGET, X86_TRAP};
        const ZydisDecodedOperand *first = &decoded.operands[0];

        if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, code + at, size_bytes - at,
                                               &decoded.instruction, decoded.operands))) {
            at++;
        } else {
            at += decoded.instruction.length;
            classify(&decoded, &next);
            if (first->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && first->imm.is_relative &&
                at + first->imm.value.u < size_bytes)
                next.target = (int32_t)(at + first->imm.value.u);
        }
        g_array_append_val(all, next);
    }
    link_targets((struct x86_instruction *)(void *)all->data, all->len);
    return all;
}
