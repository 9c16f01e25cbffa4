#include "x86/jemalloc.h"

#include "target/symbols.h"
#include "x86/decode.h"

#define ROOT_OFFSET 120 /* in rtree_t, after a pointer and a mutex */

static bool scales_index_of(const struct instruction *instruction, int base)
{
    const ZydisDecodedOperand *source = &instruction->operands[1];

    return instruction->info.mnemonic == ZYDIS_MNEMONIC_MOV &&
           source->type == ZYDIS_OPERAND_TYPE_MEMORY && source->mem.scale == 8 &&
           general_register(source->mem.base) == base;
}

/*
 * malloc_usable_size takes both addresses: it indexes the sizes, and passes the tree to its slow
 * path as the second argument. The kernel checks what it reads there, so a wrong guess finds
 * nothing.
 */
bool find_jemalloc_tables(struct module *module, struct jemalloc_tables *tables)
{
    const struct symbol *measure = module_symbol(module, "malloc_usable_size");
    struct instruction instruction;
    uint64_t address = 0;
    int holder = -1;

    *tables = (struct jemalloc_tables){0};
    if (!measure || !module_symbol(module, "mallctl"))
        return false;
    for (uint64_t at = measure->start;
         at < measure->end && decode_instruction(module, at, &instruction); at = instruction.next) {
        const ZydisDecodedOperand *operands = instruction.operands;

        if (instruction.info.mnemonic == ZYDIS_MNEMONIC_LEA &&
            operands[1].mem.base == ZYDIS_REGISTER_RIP) {
            address = instruction.next + operands[1].mem.disp.value;
            holder = general_register(operands[0].reg.value);
        } else if (address && scales_index_of(&instruction, holder)) {
            tables->sizes = tables->sizes ?: address;
        } else if (instruction.info.meta.category == ZYDIS_CATEGORY_CALL) {
            tables->root = holder == RSI ? address + ROOT_OFFSET : tables->root;
            address = 0;
            holder = -1;
        }
    }
    return tables->root && tables->sizes;
}
