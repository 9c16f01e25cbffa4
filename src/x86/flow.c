#include "x86/flow.h"

#include <string.h>

#include "target/symbols.h"
#include "x86/frame_use.h"
#include "x86/frames.h"

#define MAX_INSTRUCTIONS 200000

struct exploration {
    struct module *module;
    struct flow flow;
    GArray *pending;
    const struct symbol *swept;
};

static bool frame_is_empty_at(struct module *module, uint64_t address)
{
    struct range_row row;

    return !frame_row_at(module, address, &row) || frame_is_empty(&row.frame);
}

/* What follows a call that never returns may not be an instruction, and must get no breakpoint. */
static bool continues_after(struct module *module, const struct instruction *call)
{
    const struct symbol *function = module_function_at(module, call->address);
    struct range_row row;

    if (function)
        return call->next < function->end;
    return frame_row_at(module, call->address, &row) && call->next < row.end;
}

/* Compilers keep no data among x86 code, so a jump table's cases are found by reading on. */
static void sweep_function(struct exploration *exploration, uint64_t address)
{
    const struct symbol *function = module_function_at(exploration->module, address);
    struct instruction instruction;

    if (!function || frame_is_empty_at(exploration->module, address)) {
        exploration->flow.has_hidden_exit = true;
        return;
    }
    if (function == exploration->swept)
        return;
    exploration->swept = function;
    for (uint64_t at = function->start;
         at < function->end && decode_instruction(exploration->module, at, &instruction);
         at = instruction.next)
        g_array_append_val(exploration->pending, at);
}

static bool reads_return_address(struct module *module, const struct instruction *instruction)
{
    const ZydisDecodedOperand *source =
        &instruction->operands[instruction->info.mnemonic != ZYDIS_MNEMONIC_PUSH];
    struct range_row row;
    int64_t offset;

    return (instruction->info.mnemonic == ZYDIS_MNEMONIC_MOV ||
            instruction->info.mnemonic == ZYDIS_MNEMONIC_PUSH) &&
           source->type == ZYDIS_OPERAND_TYPE_MEMORY &&
           (source->mem.base == ZYDIS_REGISTER_RSP || source->mem.base == ZYDIS_REGISTER_RBP) &&
           frame_row_at(module, instruction->address, &row) &&
           frame_offset(source, &row.frame, &offset) && offset == -8;
}

/* Returns whether control can go on to the next instruction. */
static bool visit(struct exploration *exploration, const struct instruction *instruction)
{
    const ZydisDecodedOperand *operand = &instruction->operands[0];
    struct flow *flow = &exploration->flow;
    uint64_t target = branch_target(instruction);

    switch (instruction->info.meta.category) {
    case ZYDIS_CATEGORY_RET:
        g_array_append_val(flow->returns, instruction->address);
        return false;
    case ZYDIS_CATEGORY_CALL:
        flow->has_calls = true;
        return continues_after(exploration->module, instruction);
    case ZYDIS_CATEGORY_COND_BR:
        if (target)
            g_array_append_val(exploration->pending, target);
        return true;
    case ZYDIS_CATEGORY_UNCOND_BR:
        if (target) {
            g_array_append_val(exploration->pending, target);
        } else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
                   operand->mem.base == ZYDIS_REGISTER_RIP) {
            flow->leaves_module = flow->has_hidden_exit = true;
        } else {
            flow->has_jump_table = true;
            sweep_function(exploration, instruction->address);
        }
        return false;
    default:
        flow->reads_return_address |= reads_return_address(exploration->module, instruction);
        return instruction->info.mnemonic != ZYDIS_MNEMONIC_UD2 &&
               instruction->info.mnemonic != ZYDIS_MNEMONIC_HLT &&
               instruction->info.mnemonic != ZYDIS_MNEMONIC_INT3;
    }
}

struct flow explore_flow(struct module *module, uint64_t entry)
{
    g_autoptr(GArray) pending = NEW_ARRAY(uint64_t);
    struct exploration exploration = {
        .module = module,
        .flow = {.returns = NEW_ARRAY(uint64_t), .reached = g_hash_table_new(NULL, NULL)},
        .pending = pending};
    struct flow *flow = &exploration.flow;
    struct instruction instruction;

    g_array_append_val(pending, entry);
    while (pending->len) {
        uint64_t at = *ELEMENT(uint64_t, pending, pending->len - 1);

        g_array_set_size(pending, pending->len - 1);
        if (!g_hash_table_add(flow->reached, GSIZE_TO_POINTER(at)))
            continue;
        if (g_hash_table_size(flow->reached) > MAX_INSTRUCTIONS ||
            !decode_instruction(module, at, &instruction))
            flow->has_hidden_exit = flow->has_jump_table = flow->has_calls = true;
        else if (visit(&exploration, &instruction))
            g_array_append_val(pending, instruction.next);
    }
    return *flow;
}

void flow_free(struct flow *flow)
{
    g_array_unref(flow->returns);
    g_hash_table_unref(flow->reached);
}

/* A move into rsp from memory outside the frame, or from an argument register. */
static bool loads_stack_pointer(const uint8_t *bytes)
{
    unsigned mode = bytes[2] >> 6, reg = bytes[2] >> 3 & 7, other = bytes[2] & 7;

    if (bytes[1] == 0x89)
        return bytes[0] == 0x48 && mode == 3 && other == RSP && (reg == RSI || reg == RDI);
    if (bytes[1] != 0x8b || reg != RSP)
        return false;
    return bytes[0] == 0x49 || mode == 0 || (other != RBP && other != RSP);
}

bool module_switches_stacks(const struct module *module)
{
    FOR_EACH (GElf_Phdr, load, module->loads) {
        const uint8_t *bytes = module->image + load->p_offset;

        for (size_t at = 0; load->p_flags & PF_X && at + 3 <= load->p_filesz; at++)
            if ((bytes[at] & 0xfe) == 0x48 && loads_stack_pointer(bytes + at))
                return true;
    }
    return false;
}
