#include "x86/placement.h"

#include <string.h>

#include "shared/sites.h"
#include "target/symbols.h"
#include "x86/decode.h"
#include "x86/frames.h"

#define MAX_BLOCK_BYTES 96
#define NEARBY_SYMBOL_BYTES 1024
#define NOT_AN_ARGUMENT (-1)

static const int argument_registers[ARGUMENT_REGISTERS] = {RDI, RSI, RDX, RCX, R8, R9};

/* The registers that the kernel side can take arguments from, and their words in pt_regs. */
static const struct {
    int reg;
    uint8_t word;
} readable_registers[] = {{RDI, 14}, {RSI, 13}, {RDX, 12}, {RCX, 11}, {RAX, 10},
                          {R8, 9},   {R9, 8},   {R10, 7},  {R11, 6}};

/* What the instructions since the entry have done. */
struct block {
    int holds[GENERAL_REGISTERS]; /* an argument's number, or NOT_AN_ARGUMENT */
    uint32_t stack_used;
    bool only_landing_pad, may_read;
};

static bool is_emulated(const struct instruction *instruction)
{
    const ZydisDecodedInstruction *info = &instruction->info;

    if (info->raw.prefix_count > (info->attributes & ZYDIS_ATTRIB_HAS_REX ? 1 : 0))
        return false;
    if (info->mnemonic == ZYDIS_MNEMONIC_PUSH)
        return (info->opcode & 0xf8) == 0x50 &&
               (info->length == 1 || info->raw.prefixes[0].value == 0x41);
    if (info->mnemonic == ZYDIS_MNEMONIC_NOP)
        return info->length == 1;
    if (info->meta.category == ZYDIS_CATEGORY_COND_BR)
        return (info->opcode & 0xf0) == 0x70 || (info->opcode & 0xf0) == 0x80;
    return branch_target(instruction) != 0;
}

bool is_emulated_at(const struct module *module, uint64_t address)
{
    struct instruction instruction;

    return decode_instruction(module, address, &instruction) && is_emulated(&instruction);
}

bool can_probe(const struct module *module, uint64_t address)
{
    struct instruction instruction;

    return decode_instruction(module, address, &instruction) &&
           instruction.info.encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY;
}

uint16_t effects_at(const struct module *module, uint64_t address)
{
    struct instruction instruction;
    bool reads = false, can_be_undone = true;

    if (!decode_instruction(module, address, &instruction) || is_emulated(&instruction))
        return 0;
    for (int i = 0; i < instruction.info.operand_count; i++) {
        const ZydisDecodedOperand *operand = &instruction.operands[i];
        bool is_read = operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ,
             is_written = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
        bool is_memory =
            operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.base != ZYDIS_REGISTER_RSP;

        if (is_memory && is_written)
            return SITE_WRITES;
        reads |= is_memory && is_read;
        /* A probe sees only the general registers and the flags. */
        if (is_read && is_written && operand->visibility != ZYDIS_OPERAND_VISIBILITY_HIDDEN)
            can_be_undone &= operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
                             general_register(operand->reg.value) >= 0;
    }
    if (instruction.info.meta.category == ZYDIS_CATEGORY_SYSCALL)
        return SITE_WRITES;
    return reads && can_be_undone ? SITE_REREADS : 0;
}

/* Other memory could fault before the probe, or be what the check has to read or protect. */
static bool is_harmless_access(const struct block *block, const ZydisDecodedOperand *operand)
{
    if (operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN)
        return true;
    if (operand->mem.index != ZYDIS_REGISTER_NONE)
        return false;
    if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
        return operand->mem.base == ZYDIS_REGISTER_RSP &&
               operand->mem.disp.value + operand->size / 8 <= block->stack_used;
    return operand->mem.base == ZYDIS_REGISTER_RSP ||
           (block->may_read &&
            (operand->mem.base == ZYDIS_REGISTER_RIP || operand->mem.base == ZYDIS_REGISTER_NONE));
}

static bool is_whole_register(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->size == 64 &&
           general_register(operand->reg.value) >= 0;
}

/* Returns why the probe cannot come after this instruction, or NULL. */
static const char *pass_over(struct block *block, const struct instruction *instruction)
{
    const ZydisDecodedOperand *operands = instruction->operands;
    ZydisMnemonic mnemonic = instruction->info.mnemonic;

    if (mnemonic == ZYDIS_MNEMONIC_ENDBR64 || mnemonic == ZYDIS_MNEMONIC_NOP)
        return NULL;
    block->only_landing_pad = false;
    if (mnemonic == ZYDIS_MNEMONIC_SUB && is_whole_register(&operands[0]) &&
        operands[0].reg.value == ZYDIS_REGISTER_RSP &&
        operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE && operands[1].imm.value.s > 0) {
        block->stack_used += operands[1].imm.value.u;
        return NULL;
    }
    if (mnemonic == ZYDIS_MNEMONIC_DIV || mnemonic == ZYDIS_MNEMONIC_IDIV ||
        mnemonic == ZYDIS_MNEMONIC_UD2 || mnemonic == ZYDIS_MNEMONIC_HLT ||
        instruction->info.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE ||
        instruction->info.meta.category == ZYDIS_CATEGORY_SYSCALL ||
        instruction->info.meta.category == ZYDIS_CATEGORY_INTERRUPT)
        return "control may leave before any emulated instruction";

    bool copies = mnemonic == ZYDIS_MNEMONIC_MOV && is_whole_register(&operands[0]) &&
                  is_whole_register(&operands[1]);
    int copied = copies ? block->holds[general_register(operands[1].reg.value)] : NOT_AN_ARGUMENT;
    for (int i = 0; i < instruction->info.operand_count; i++) {
        if (operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY &&
            !is_harmless_access(block, &operands[i]))
            return "it touches memory before any emulated instruction";
        if (operands[i].type != ZYDIS_OPERAND_TYPE_REGISTER ||
            !(operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
            continue;
        int written = general_register(operands[i].reg.value);
        if (written == RSP || written == RBP || written == RBX || written > R11)
            return "it changes the frame before any emulated instruction";
        if (written >= 0)
            block->holds[written] = copied;
    }
    return NULL;
}

static struct block entry_block()
{
    struct block block = {.only_landing_pad = true};

    for (int i = 0; i < GENERAL_REGISTERS; i++)
        block.holds[i] = NOT_AN_ARGUMENT;
    for (int i = 0; i < ARGUMENT_REGISTERS; i++)
        block.holds[argument_registers[i]] = i;
    return block;
}

/* False if an argument that the contracts use is gone. */
static bool settle(struct placement *placement, const struct block *block,
                   const struct instruction *instruction)
{
    uint8_t found = 0;

    for (size_t i = 0; i < G_N_ELEMENTS(readable_registers); i++) {
        int argument = block->holds[readable_registers[i].reg];

        if (argument != NOT_AN_ARGUMENT) {
            placement->arguments[argument] = readable_registers[i].word;
            found |= 1 << argument;
        }
    }
    placement->address = instruction->address;
    placement->mnemonic = ZydisMnemonicGetString(instruction->info.mnemonic);
    placement->is_emulated = is_emulated(instruction);
    placement->stack_used = block->stack_used;
    return !(placement->used_arguments & ~found);
}

static void stay_at_entry(struct module *module, struct placement *placement, const char *obstacle)
{
    struct instruction instruction = {.address = placement->entry};
    struct block block = entry_block();

    decode_instruction(module, placement->entry, &instruction);
    settle(placement, &block, &instruction);
    placement->obstacle = obstacle;
    g_array_set_size(placement->side_entrances, 0);
}

static const char *find_emulated(struct module *module, struct placement *placement)
{
    struct instruction instruction = {.next = placement->entry};
    struct block block = entry_block();

    block.may_read = !placement->precedes_reads;

    for (;;) {
        if (instruction.next - placement->entry > MAX_BLOCK_BYTES ||
            !decode_instruction(module, instruction.next, &instruction))
            return "no emulated instruction is near the entry";
        if (is_emulated(&instruction))
            break;
        const char *obstacle = pass_over(&block, &instruction);
        if (obstacle)
            return obstacle;
    }
    if (block.stack_used && placement->needs_return_address_on_top)
        return "a return probe needs the return address on top of the stack";
    /* No case of a switch starts at the function's first push. */
    if (placement->has_jump_table && instruction.address != placement->entry &&
        !(block.only_landing_pad && instruction.info.mnemonic == ZYDIS_MNEMONIC_PUSH))
        return "a jump table may lead into its first block";
    return settle(placement, &block, &instruction)
               ? NULL
               : "an argument is overwritten before any emulated instruction";
}

static bool is_inside_block(const struct placement *placement, uint64_t address)
{
    return address > placement->entry && address <= placement->address;
}

/* Where an instruction is known to start, not far before `address`; or 0. */
static uint64_t known_start(struct module *module, uint64_t address, bool *has_rules)
{
    const GArray *symbols = module_symbols(module)->defined;
    guint after = ranges_after(symbols, address);
    const struct symbol *symbol = after ? ELEMENT(struct symbol, symbols, after - 1) : NULL;
    struct range_row row;

    *has_rules = frame_row_at(module, address, &row);
    if (*has_rules)
        return row.start;
    return symbol && symbol_is_code(symbol) && address - symbol->start < NEARBY_SYMBOL_BYTES
               ? symbol->start
               : 0;
}

static bool decode_covering(struct module *module, uint64_t start, uint64_t address,
                            struct instruction *instruction)
{
    for (instruction->next = start; start && instruction->next <= address;)
        if (!decode_instruction(module, instruction->next, instruction))
            return false;
    return start != 0;
}

/* The bytes before `end` would refer to the inside of the block, if they ended an instruction. */
static void judge_reference(struct module *module, struct placement *placement, uint64_t end)
{
    struct instruction instruction = {0};

    bool has_rules;

    if (!decode_covering(module, known_start(module, end - 1, &has_rules), end - 1, &instruction)) {
        stay_at_entry(module, placement,
                      "code without unwinding rules may jump into its first block");
        return;
    }
    bool is_branch = is_inside_block(placement, branch_target(&instruction));
    if (instruction.next != end || (!is_branch && instruction.info.mnemonic != ZYDIS_MNEMONIC_LEA))
        return;
    /* A plain jump is emulated too, and a probe on it can excuse the hit that follows. */
    if (has_rules && instruction.info.mnemonic == ZYDIS_MNEMONIC_JMP && is_emulated(&instruction) &&
        !placement->stack_used && instruction.address != placement->address)
        g_array_append_val(placement->side_entrances, instruction.address);
    else
        stay_at_entry(module, placement, "other code leads into its first block");
}

static void judge_short_branches(struct module *module, struct placement *placement)
{
    for (uint64_t at = placement->entry - 130; at != placement->entry + MAX_BLOCK_BYTES + 130;
         at++) {
        size_t available;
        const uint8_t *bytes = module_bytes(module, at, &available);

        if (available >= 2 &&
            ((bytes[0] & 0xf0) == 0x70 || (bytes[0] & 0xfc) == 0xe0 || bytes[0] == 0xeb) &&
            is_inside_block(placement, at + 2 + (int8_t)bytes[1]))
            judge_reference(module, placement, at + 2);
    }
}

/* jmp, call, a conditional jump, or lea from rip: the two bytes before a 32-bit displacement. */
static bool takes_displacement(const uint8_t *before)
{
    return (before[1] & 0xfe) == 0xe8 || (before[0] == 0x0f && (before[1] & 0xf0) == 0x80) ||
           (before[0] == 0x8d && (before[1] & 0xc7) == 0x05);
}

/* Decoding all of libc would take ten times as long as trying every offset as a displacement. */
static void judge_long_references(struct module *module, const GPtrArray *moved)
{
    bool may_be_inside[UINT16_MAX + 1] = {false};

    FOR_EACH_POINTER (struct placement, placement, moved)
        for (uint64_t at = placement->entry + 1; at <= placement->address; at++)
            may_be_inside[(uint16_t)at] = true;
    FOR_EACH (GElf_Phdr, load, module->loads) {
        const uint8_t *bytes = module->image + load->p_offset;

        for (size_t at = 2; load->p_flags & PF_X && at + 4 <= load->p_filesz; at++) {
            int32_t displacement;

            memcpy(&displacement, bytes + at, sizeof(displacement));
            uint64_t end = load->p_vaddr + at + 4, target = end + displacement;
            if (!may_be_inside[(uint16_t)target] || !takes_displacement(bytes + at - 2))
                continue;
            FOR_EACH_POINTER (struct placement, placement, moved)
                if (is_inside_block(placement, target))
                    judge_reference(module, placement, end);
        }
    }
}

static bool has_inner_entry(struct module *module, const struct placement *placement,
                            const GPtrArray *placements)
{
    const GArray *symbols = module_symbols(module)->defined;

    FOR_EACH_POINTER (struct placement, other, placements)
        if (is_inside_block(placement, other->entry))
            return true;
    return ranges_after(symbols, placement->entry) != ranges_after(symbols, placement->address);
}

void place_probes(struct module *module, const GPtrArray *placements)
{
    g_autoptr(GPtrArray) moved = g_ptr_array_new();

    FOR_EACH_POINTER (struct placement, placement, placements) {
        placement->side_entrances = keep_array(sizeof(uint64_t));

        const char *obstacle = find_emulated(module, placement);
        if (!obstacle && has_inner_entry(module, placement, placements))
            obstacle = "another function starts inside its first block";
        if (obstacle)
            stay_at_entry(module, placement, obstacle);
        if (placement->address != placement->entry) {
            judge_short_branches(module, placement);
            g_ptr_array_add(moved, placement);
        }
    }
    if (moved->len)
        judge_long_references(module, moved);
}

void place_at_entry(struct placement *placement)
{
    placement->address = placement->entry;
    placement->side_entrances = keep_array(sizeof(uint64_t));
    for (int i = 0; i < ARGUMENT_REGISTERS; i++)
        for (size_t j = 0; j < G_N_ELEMENTS(readable_registers); j++)
            if (readable_registers[j].reg == argument_registers[i])
                placement->arguments[i] = readable_registers[j].word;
}
