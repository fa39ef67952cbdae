/* Decodes x86-64 code with Zydis, and classifies each instruction by its effect on the stack. */
#include "symbols/worker/x86_decode.h"

#include <Zydis/Zydis.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_FRAME_BYTES = 1 << 24,
    MAX_PROLOGUE_SPREAD = 6,
    KEY_BYTES = 7,
    CACHE_BITS = 11,
    MIN_CACHED_BYTES = 2048,
};

struct known_instruction {
    uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
    uint8_t length; /* 0 if the bytes are no instruction */
    bool refers_to_code;
    uint64_t distance;
    struct x86_instruction instruction;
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

/* X86_NO_REGISTER for any but a whole general register. */
static uint8_t number_of(ZydisRegister name)
{
    static const uint8_t numbers[] = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};

    return name >= ZYDIS_REGISTER_RAX && name <= ZYDIS_REGISTER_R15
               ? numbers[name - ZYDIS_REGISTER_RAX]
               : X86_NO_REGISTER;
}

static uint8_t register_of(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? number_of(operand->reg.value)
                                                        : X86_NO_REGISTER;
}

/* The register of an operand such as 16(%rsp). */
static uint8_t base_of(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
                   operand->mem.index == ZYDIS_REGISTER_NONE &&
                   llabs(operand->mem.disp.value) < MAX_FRAME_BYTES
               ? number_of(operand->mem.base)
               : X86_NO_REGISTER;
}

static uint16_t written_by(const struct decoded *decoded)
{
    uint32_t written = 0;

    for (size_t i = 0; i < decoded->instruction.operand_count; i++) {
        const ZydisDecodedOperand *operand = &decoded->operands[i];

        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
            operand->reg.value <= ZYDIS_REGISTER_R15 &&
            (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
            written |= 1U << number_of(ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64,
                                                                        operand->reg.value));
    }
    return (uint16_t)written;
}

static void set_effect(struct x86_instruction *out, enum x86_effect effect, uint8_t operand,
                       int64_t displacement)
{
    if (operand == X86_NO_REGISTER)
        return;
    out->effect = effect;
    out->operand = operand;
    out->displacement = (int32_t)displacement;
}

/* For `mov` and `lea`. Those that involve neither the stack nor its pointer stay as they are. */
static void classify_move(const struct decoded *decoded, struct x86_instruction *out)
{
    const ZydisDecodedOperand *to = &decoded->operands[0];
    const ZydisDecodedOperand *from = &decoded->operands[1];
    const bool is_lea = decoded->instruction.mnemonic == ZYDIS_MNEMONIC_LEA;
    const uint8_t source = is_lea ? base_of(from) : register_of(from);
    const int64_t addend = is_lea ? from->mem.disp.value : 0;
    const bool to_sp = register_of(to) == X86_SP;

    if (to_sp && source == X86_SP) {
        out->effect = X86_PLAIN;
        out->pushed_bytes = (int32_t)-addend;
    } else if (!is_lea && base_of(from) == X86_SP) {
        set_effect(out, to_sp ? X86_LOAD_SP : X86_LOAD, register_of(to), from->mem.disp.value);
    } else if (to_sp) {
        set_effect(out, X86_SET_SP, source, addend);
    } else if (base_of(to) == X86_SP) {
        set_effect(out, X86_STORE, source, to->mem.disp.value);
    } else if (source == X86_SP) {
        set_effect(out, X86_COPY_SP, register_of(to), addend);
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
    if (llabs(bytes) < MAX_FRAME_BYTES)
        out->pushed_bytes = (int32_t)bytes;
    else
        out->effect = X86_LOSE_SP;
}

static void classify_push(uint8_t operand, bool pops, struct x86_instruction *out)
{
    out->pushed_bytes = pops ? -8 : 8;
    if (pops)
        set_effect(out, operand == X86_SP ? X86_LOAD_SP : X86_LOAD, operand, 0);
    else
        set_effect(out, X86_STORE, operand, -8);
}

static void classify(const struct decoded *decoded, struct x86_instruction *out)
{
    const ZydisDecodedOperand *first = &decoded->operands[0];
    const ZydisDecodedOperand *second = &decoded->operands[1];
    ZydisInstructionCategory category = decoded->instruction.meta.category;
    ZydisMnemonic mnemonic = decoded->instruction.mnemonic;

    out->effect = control_effect(decoded);
    out->written = out->effect == X86_CALL ? (uint16_t)~X86_KEPT_BY_CALLS : written_by(decoded);
    if (out->effect != X86_PLAIN)
        return;
    if (category == ZYDIS_CATEGORY_PUSH || category == ZYDIS_CATEGORY_POP)
        classify_push(register_of(first), category == ZYDIS_CATEGORY_POP, out);
    else if (mnemonic == ZYDIS_MNEMONIC_LEAVE)
        out->effect = X86_LEAVE;
    else if (mnemonic == ZYDIS_MNEMONIC_UD2 || mnemonic == ZYDIS_MNEMONIC_HLT ||
             mnemonic == ZYDIS_MNEMONIC_INT3)
        out->effect = X86_TRAP;
    else if (is_register(first, ZYDIS_REGISTER_RSP) &&
             (first->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
        classify_adjustment(decoded, out);
    else if (mnemonic == ZYDIS_MNEMONIC_XOR && is_register(first, ZYDIS_REGISTER_EBP) &&
             is_register(second, ZYDIS_REGISTER_EBP))
        out->effect = X86_CLEAR_FP;
    if (mnemonic == ZYDIS_MNEMONIC_MOV || mnemonic == ZYDIS_MNEMONIC_LEA)
        classify_move(decoded, out);
}

/* Finds the code that it calls, jumps to or takes the address of, counted from its own end. */
static bool refers_to_code(const struct decoded *decoded, uint64_t *distance)
{
    const ZydisDecodedOperand *operands = decoded->operands;

    if (decoded->instruction.mnemonic == ZYDIS_MNEMONIC_LEA) {
        *distance = (uint64_t)operands[1].mem.disp.value;
        return operands[1].mem.base == ZYDIS_REGISTER_RIP;
    }
    *distance = operands[0].imm.value.u;
    return operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE && operands[0].imm.is_relative;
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
    if (all[index].effect != X86_STORE || all[index].operand != X86_FP ||
        !all[index].pushed_bytes || (index > 0 && all[index - 1].pushed_bytes > 0))
        return false;
    for (size_t i = index + 1; i < MIN(count, index + MAX_PROLOGUE_SPREAD); i++) {
        if (all[i].effect > X86_COPY_SP || all[i].effect == X86_PADDING || all[i].pushed_bytes ||
            x86_sets_fp(&all[i]))
            return x86_sets_fp(&all[i]);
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

        if (target && all[i].effect < X86_CALL)
            target->is_pointed_at = true;
        all[i].target =
            target && all[i].effect >= X86_CALL ? (int32_t)(target - all) : X86_NO_TARGET;
        if (target && all[i].effect == X86_CALL)
            target->is_entry = true;
        all[i].is_entry |= begins_frame_record(all, count, i);
    }
}

static void decode(const ZydisDecoder *decoder, const uint8_t *code, size_t size_bytes,
                   struct known_instruction *out)
{
    struct decoded decoded;

    *out = (struct known_instruction){.instruction.effect = X86_TRAP};
    if (ZYAN_FAILED(ZydisDecoderDecodeFull(decoder, code, size_bytes, &decoded.instruction,
                                           decoded.operands)))
        return;
    out->length = decoded.instruction.length;
    memcpy(out->bytes, code, out->length);
    classify(&decoded, &out->instruction);
    out->refers_to_code = refers_to_code(&decoded, &out->distance);
}

/* Unrolled loops repeat a few instructions, and comparing bytes is much faster than decoding them.
 */
static const struct known_instruction *recall(struct known_instruction *cache, size_t slots,
                                              const ZydisDecoder *decoder, const uint8_t *code,
                                              size_t size_bytes)
{
    uint64_t key = 0;

    memcpy(&key, code, MIN(size_bytes, KEY_BYTES));

    struct known_instruction *known =
        &cache[(key * 0x9e3779b97f4a7c15 >> (64 - CACHE_BITS)) & (slots - 1)];

    if (!known->length || known->length > size_bytes ||
        memcmp(known->bytes, code, known->length) != 0)
        decode(decoder, code, size_bytes, known);
    return known;
}

GArray *x86_decode(const uint8_t *code, size_t size_bytes)
{
    GArray *all = g_array_new(FALSE, FALSE, sizeof(struct x86_instruction));
    const size_t slots = size_bytes < MIN_CACHED_BYTES ? 1 : 1 << CACHE_BITS;
    g_autofree struct known_instruction *cache = g_new0(struct known_instruction, slots);
    ZydisDecoder decoder;

    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    for (size_t at = 0; at < size_bytes;) {
        const struct known_instruction *known =
            recall(cache, slots, &decoder, code + at, size_bytes - at);
        struct x86_instruction next = known->instruction;

        next.offset = (uint32_t)at;
        at += MAX(known->length, 1);
        next.target = known->refers_to_code && at + known->distance < size_bytes
                          ? (int32_t)(at + known->distance)
                          : X86_NO_TARGET;
        g_array_append_val(all, next);
    }
    link_targets((struct x86_instruction *)(void *)all->data, all->len);
    return all;
}
