/* Decodes with Zydis. A register's value is 0 while it is unknown. */
#include "runtime/common/machine_code.h"

#include <Zydis/Zydis.h>
#include <glib.h>

#include "runtime/common/peek.h"

enum {
    PAGE_BYTES = 4096,
    FIND_MAX_FUNCTIONS = 8,
    FIND_MAX_INSTRUCTIONS = 96,
};

/* Returns NULL unless it is a general register, or a part of one. */
static uint64_t *value_of(struct machine_code *code, ZydisRegister name)
{
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);

    return whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15
               ? &code->registers[whole - ZYDIS_REGISTER_RAX]
               : NULL;
}

/* The page after the code may not be mapped. */
static void move_window(struct machine_code *code)
{
    size_t in_page = MIN(PAGE_BYTES - code->next % PAGE_BYTES, sizeof(code->window));

    code->window_start = code->next;
    code->window_bytes = sizeof(code->window);
    if (process_memory_read(code->memory, code->next, code->window, sizeof(code->window)))
        code->window_bytes =
            process_memory_read(code->memory, code->next, code->window, in_page) ? 0 : in_page;
}

/* An index is left out, so that an array's address is found. */
static void take_memory(struct machine_code *code, const ZydisDecodedOperand *operand,
                        struct instruction *out)
{
    const uint64_t *base = value_of(code, operand->mem.base);

    if (operand->mem.base == ZYDIS_REGISTER_RIP)
        out->operand = code->next + operand->mem.disp.value;
    else if (!base || *base)
        out->operand = (base ? *base : 0) + operand->mem.disp.value;
    out->operand_bytes = operand->mem.type == ZYDIS_MEMOP_TYPE_MEM ? operand->size / 8 : 0;
    out->is_thread_local = operand->mem.segment == ZYDIS_REGISTER_FS;
}

/* What a move, a call or a jump takes from its last operand. */
static uint64_t source_value(struct machine_code *code, const ZydisDecodedOperand *source,
                             const struct instruction *out)
{
    if (source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return source->imm.value.u + (source->imm.is_relative ? code->next : 0);
    if (source->type == ZYDIS_OPERAND_TYPE_REGISTER)
        return value_of(code, source->reg.value) ? *value_of(code, source->reg.value) : 0;
    if (!out->operand_bytes)
        return out->operand;
    return out->operand && out->operand_bytes == sizeof(uint64_t) && !out->is_thread_local
               ? peek_word(code->memory, out->operand)
               : 0;
}

static enum instruction_kind kind_of(const ZydisDecodedInstruction *decoded)
{
    switch (decoded->meta.category) {
    case ZYDIS_CATEGORY_CALL:
        return INSTRUCTION_CALL;
    case ZYDIS_CATEGORY_UNCOND_BR:
        return INSTRUCTION_JUMP;
    case ZYDIS_CATEGORY_COND_BR:
        return INSTRUCTION_BRANCH;
    case ZYDIS_CATEGORY_RET:
        return INSTRUCTION_RETURN;
    default:
        return decoded->mnemonic == ZYDIS_MNEMONIC_SHR ? INSTRUCTION_SHIFT_RIGHT
                                                       : INSTRUCTION_OTHER;
    }
}

static int64_t stack_growth(ZydisMnemonic mnemonic, const ZydisDecodedOperand *operands,
                            int64_t immediate)
{
    if (operands[0].type != ZYDIS_OPERAND_TYPE_REGISTER ||
        operands[0].reg.value != ZYDIS_REGISTER_RSP)
        return 0;
    if (mnemonic == ZYDIS_MNEMONIC_LEA && operands[1].mem.base == ZYDIS_REGISTER_RSP)
        return -operands[1].mem.disp.value;
    if (mnemonic == ZYDIS_MNEMONIC_ADD)
        return -immediate;
    return mnemonic == ZYDIS_MNEMONIC_SUB ? immediate : 0;
}

static void follow(struct machine_code *code, const ZydisDecodedInstruction *decoded,
                   const ZydisDecodedOperand *operands, struct instruction *out)
{
    bool moves = decoded->mnemonic == ZYDIS_MNEMONIC_MOV || decoded->mnemonic == ZYDIS_MNEMONIC_LEA;
    uint64_t value = moves ? source_value(code, &operands[1], out) : 0;

    if (out->kind >= INSTRUCTION_CALL && out->kind <= INSTRUCTION_BRANCH) {
        out->target = source_value(code, &operands[0], out);
        out->is_indirect = operands[0].type != ZYDIS_OPERAND_TYPE_IMMEDIATE;
    }
    for (size_t i = 0; i < decoded->operand_count; i++) {
        if (operands[i].type == ZYDIS_OPERAND_TYPE_REGISTER &&
            operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE &&
            value_of(code, operands[i].reg.value))
            *value_of(code, operands[i].reg.value) = value;
    }
    if (out->kind == INSTRUCTION_CALL)
        *value_of(code, ZYDIS_REGISTER_RAX) = 0;
}

bool machine_code_next(struct machine_code *code, struct instruction *out)
{
    ZydisDecoder decoder;
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT] = {0};
    uint64_t at = code->next - code->window_start;

    if (at >= code->window_bytes || code->window_bytes - at < ZYDIS_MAX_INSTRUCTION_LENGTH) {
        move_window(code);
        at = 0;
    }
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, code->window + at, code->window_bytes - at,
                                           &decoded, operands)))
        return false;
    *out = (struct instruction){.address = code->next, .kind = kind_of(&decoded)};
    code->next += decoded.length;
    for (size_t i = 0; i < decoded.operand_count_visible; i++) {
        if (operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY && decoded.mnemonic != ZYDIS_MNEMONIC_NOP)
            take_memory(code, &operands[i], out);
        else if (operands[i].type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
            out->immediate = operands[i].imm.value.s;
    }
    out->stack_growth = stack_growth(decoded.mnemonic, operands, out->immediate);
    follow(code, &decoded, operands, out);
    return true;
}

uint64_t machine_code_find(const struct process_memory *memory, uint64_t function,
                           bool (*accept)(uint64_t address, void *data), void *data)
{
    uint64_t functions[FIND_MAX_FUNCTIONS] = {function};
    size_t count = 1;

    for (size_t i = 0; i < count; i++) {
        struct machine_code code = machine_code_at(memory, functions[i]);
        struct instruction instruction;

        for (int n = 0; n < FIND_MAX_INSTRUCTIONS && machine_code_next(&code, &instruction); n++) {
            bool leaves =
                instruction.kind == INSTRUCTION_CALL || instruction.kind == INSTRUCTION_JUMP;

            if (instruction.operand && accept(instruction.operand, data))
                return instruction.operand;
            if (leaves && instruction.target && count < FIND_MAX_FUNCTIONS)
                functions[count++] = instruction.target;
        }
    }
    return 0;
}
