#include "x86/frame_use.h"

#include <string.h>

#define LARGEST_BLOCK_WRITE (1 << 24)

enum content { CONTENT_UNKNOWN, CONTENT_NUMBER, CONTENT_FRAME_ADDRESS, CONTENT_CANARY };

struct known {
    enum content content;
    int64_t value;
};

static bool offset_from(ZydisRegister base, int64_t displacement, const struct frame_rule *rule,
                        int64_t *offset)
{
    *offset = displacement - rule->cfa_offset;
    return (base == ZYDIS_REGISTER_RSP && rule->cfa == CFA_SP) ||
           (base == ZYDIS_REGISTER_RBP && rule->cfa == CFA_BP);
}

bool frame_offset(const ZydisDecodedOperand *operand, const struct frame_rule *rule,
                  int64_t *offset)
{
    return operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
           operand->visibility == ZYDIS_OPERAND_VISIBILITY_EXPLICIT &&
           operand->mem.index == ZYDIS_REGISTER_NONE &&
           offset_from(operand->mem.base, operand->mem.disp.value, rule, offset);
}

static struct known content_of(const ZydisDecodedOperand *operand, const struct frame_rule *rule,
                               const struct known *registers)
{
    struct known known = {CONTENT_FRAME_ADDRESS};

    if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return (struct known){CONTENT_NUMBER, operand->imm.value.s};
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
        offset_from(operand->reg.value, 0, rule, &known.value))
        return known;
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER && general_register(operand->reg.value) >= 0)
        return registers[general_register(operand->reg.value)];
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.segment == ZYDIS_REGISTER_FS)
        return (struct known){CONTENT_CANARY};
    if (frame_offset(operand, rule, &known.value) && operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN)
        return known;
    return (struct known){CONTENT_UNKNOWN};
}

static void add_write(GArray *writes, int64_t offset, int64_t size)
{
    if (llabs(offset) < INT32_MAX / 2 && size > 0 && size < LARGEST_BLOCK_WRITE)
        ranges_add(writes, slot_key(0, (int32_t)offset), slot_key(0, (int32_t)offset) + size);
}

/* Registers are followed in the order of the text, which is how initialisers are laid out. */
static void note_instruction(const struct instruction *instruction, const struct frame_rule *rule,
                             struct known *registers, GArray *writes)
{
    const ZydisDecodedOperand *operands = instruction->operands;
    bool copies = instruction->info.mnemonic == ZYDIS_MNEMONIC_MOV ||
                  instruction->info.mnemonic == ZYDIS_MNEMONIC_LEA;
    struct known source =
        copies ? content_of(&operands[1], rule, registers) : (struct known){CONTENT_UNKNOWN};
    int64_t offset;

    if (instruction->info.attributes & ZYDIS_ATTRIB_HAS_REP &&
        registers[RDI].content == CONTENT_FRAME_ADDRESS && registers[RCX].content == CONTENT_NUMBER)
        add_write(writes, registers[RDI].value,
                  (int32_t)registers[RCX].value * (int64_t)instruction->info.operand_width / 8);
    for (int i = 0; i < instruction->info.operand_count; i++) {
        const ZydisDecodedOperand *operand = &operands[i];

        if (!(operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
            continue;
        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
            general_register(operand->reg.value) >= 0)
            registers[general_register(operand->reg.value)] = source;
        else if (frame_offset(operand, rule, &offset) && source.content != CONTENT_CANARY)
            add_write(writes, offset, operand->size / 8);
    }
}

GArray *frame_writes(const struct module *module, const GArray *code, const GArray *frame_rows)
{
    GArray *writes = NEW_ARRAY(struct range);
    struct known registers[GENERAL_REGISTERS] = {0};
    struct instruction instruction;

    FOR_EACH (struct range, range, code) {
        for (uint64_t at = range->start;
             at < range->end && decode_instruction(module, at, &instruction);
             at = instruction.next) {
            const struct range_row *row = ranges_find(frame_rows, at);

            if (row)
                note_instruction(&instruction, &row->frame, registers, writes);
        }
    }
    ranges_merge(writes);
    return writes;
}

GArray *frame_shifts(const struct module *module)
{
    static const uint8_t add_to_both[] = {0x48, 0x01, 0xc4, 0x48, 0x01, 0xc5};
    GArray *addresses = NEW_ARRAY(uint64_t);

    FOR_EACH (GElf_Phdr, load, module->loads) {
        const uint8_t *start = module->image + load->p_offset, *end = start + load->p_filesz;

        for (const uint8_t *at = start;
             load->p_flags & PF_X && (at = memmem(at, end - at, add_to_both, sizeof(add_to_both)));
             at++) {
            uint64_t address = load->p_vaddr + (at - start);

            g_array_append_val(addresses, address);
        }
    }
    return addresses;
}
