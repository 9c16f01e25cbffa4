#include "x86/resolver.h"

#include <string.h>

#include "x86/decode.h"
#include "x86/linkage.h"

#define MAX_STEPS 4096
#define STACK_WORDS 64
#define STACK_TOP 0x1000 /* where nothing is mapped, so that no other memory is taken for it */

struct machine {
    const struct process *process;
    uint64_t bias, thread_pointer;
    uint64_t registers[GENERAL_REGISTERS];
    uint64_t stack[STACK_WORDS];
    bool zero, sign, carry, overflow;
    bool stuck;
    struct instruction instruction;
};

static uint64_t low_bits(uint64_t value, unsigned width)
{
    return width < 64 ? value & ((1ULL << width) - 1) : value;
}

static unsigned register_shift(ZydisRegister reg)
{
    return reg >= ZYDIS_REGISTER_AH && reg <= ZYDIS_REGISTER_BH ? 8 : 0;
}

static uint64_t read_register(struct machine *machine, ZydisRegister reg)
{
    if (reg == ZYDIS_REGISTER_NONE)
        return 0;
    if (reg == ZYDIS_REGISTER_RIP)
        return machine->bias + machine->instruction.next;
    machine->stuck |= general_register(reg) < 0;
    return machine->registers[general_register(reg) & 15] >> register_shift(reg);
}

static uint64_t effective_address(struct machine *machine, const ZydisDecodedOperand *operand)
{
    return read_register(machine, operand->mem.base) +
           read_register(machine, operand->mem.index) * operand->mem.scale +
           operand->mem.disp.value;
}

static uint64_t read_operand(struct machine *machine, int index)
{
    const ZydisDecodedOperand *operand = &machine->instruction.operands[index];
    uint64_t value = 0;

    if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return operand->imm.value.u;
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
        return low_bits(read_register(machine, operand->reg.value), operand->size);
    uint64_t segment = operand->mem.segment == ZYDIS_REGISTER_FS ? machine->thread_pointer : 0;

    machine->stuck |= operand->size > 64 ||
                      !process_read(machine->process, segment + effective_address(machine, operand),
                                    &value, operand->size / 8);
    return value;
}

static void write_result(struct machine *machine, uint64_t value)
{
    const ZydisDecodedOperand *operand = &machine->instruction.operands[0];
    int number =
        operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? general_register(operand->reg.value) : -1;

    if (number < 0) {
        machine->stuck = true;
        return;
    }
    unsigned shift = register_shift(operand->reg.value);
    uint64_t untouched = operand->size < 32 ? ~(low_bits(UINT64_MAX, operand->size) << shift) : 0;
    machine->registers[number] =
        (machine->registers[number] & untouched) | low_bits(value, operand->size) << shift;
}

static uint64_t *stack_slot(struct machine *machine)
{
    uint64_t depth = (STACK_TOP - machine->registers[RSP]) / 8;

    machine->stuck |= depth >= STACK_WORDS;
    return &machine->stack[depth % STACK_WORDS];
}

static void push(struct machine *machine, uint64_t value)
{
    machine->registers[RSP] -= 8;
    *stack_slot(machine) = value;
}

static uint64_t pop(struct machine *machine)
{
    uint64_t value = *stack_slot(machine);

    machine->registers[RSP] += 8;
    return value;
}

/* Jumps, moves and sets all have their condition in the opcode's low four bits. */
static bool condition_holds(struct machine *machine)
{
    unsigned code = machine->instruction.info.opcode & 15;
    bool less = machine->sign != machine->overflow;
    const bool holds[] = {
        machine->overflow, machine->carry, machine->zero, machine->carry || machine->zero,
        machine->sign,     false,          less,          less || machine->zero};

    machine->stuck |= code / 2 == 5 || machine->instruction.info.opcode >= 0xe0;
    return holds[code / 2] != (code & 1);
}

static void calculate(struct machine *machine)
{
    ZydisMnemonic mnemonic = machine->instruction.info.mnemonic;
    unsigned width = machine->instruction.operands[0].size, top = (width - 1) & 63;
    uint64_t a = read_operand(machine, 0), b = low_bits(read_operand(machine, 1), width),
             result = 0;

    machine->carry = machine->overflow = false;
    if (mnemonic == ZYDIS_MNEMONIC_AND || mnemonic == ZYDIS_MNEMONIC_TEST) {
        result = a & b;
    } else if (mnemonic == ZYDIS_MNEMONIC_OR || mnemonic == ZYDIS_MNEMONIC_XOR) {
        result = mnemonic == ZYDIS_MNEMONIC_OR ? a | b : a ^ b;
    } else if (mnemonic == ZYDIS_MNEMONIC_SUB || mnemonic == ZYDIS_MNEMONIC_CMP) {
        result = a - b;
        machine->carry = a < b;
        machine->overflow = ((a ^ b) & (a ^ result)) >> top & 1;
    } else if (mnemonic == ZYDIS_MNEMONIC_ADD) {
        result = a + b;
        machine->carry = low_bits(result, width) < a;
        machine->overflow = (~(a ^ b) & (a ^ result)) >> top & 1;
    } else {
        machine->stuck = true;
    }
    machine->zero = low_bits(result, width) == 0;
    machine->sign = result >> top & 1;
    if (mnemonic != ZYDIS_MNEMONIC_TEST && mnemonic != ZYDIS_MNEMONIC_CMP)
        write_result(machine, result);
}

static void move_data(struct machine *machine)
{
    switch (machine->instruction.info.mnemonic) {
    case ZYDIS_MNEMONIC_NOP:
    case ZYDIS_MNEMONIC_ENDBR64:
        break;
    case ZYDIS_MNEMONIC_MOV:
    case ZYDIS_MNEMONIC_MOVZX:
        write_result(machine, read_operand(machine, 1));
        break;
    case ZYDIS_MNEMONIC_NOT:
        write_result(machine, ~read_operand(machine, 0));
        break;
    case ZYDIS_MNEMONIC_LEA:
        write_result(machine, effective_address(machine, &machine->instruction.operands[1]));
        break;
    case ZYDIS_MNEMONIC_PUSH:
        push(machine, read_operand(machine, 0));
        break;
    case ZYDIS_MNEMONIC_POP:
        write_result(machine, pop(machine));
        break;
    default:
        if (machine->instruction.info.operand_count_visible == 2)
            calculate(machine);
        else
            machine->stuck = true;
    }
}

/* Returns the address of the next instruction; 0 once the resolver has returned. */
static uint64_t step(struct machine *machine)
{
    const struct instruction *instruction = &machine->instruction;
    ZydisInstructionCategory category = instruction->info.meta.category;

    if (category == ZYDIS_CATEGORY_RET)
        return pop(machine);
    if (category == ZYDIS_CATEGORY_CALL)
        push(machine, instruction->next);
    if (category == ZYDIS_CATEGORY_CALL || category == ZYDIS_CATEGORY_UNCOND_BR) {
        machine->stuck |= !branch_target(instruction);
        return branch_target(instruction);
    }
    if (category == ZYDIS_CATEGORY_COND_BR)
        return condition_holds(machine) ? branch_target(instruction) : instruction->next;
    if (category == ZYDIS_CATEGORY_CMOV)
        write_result(machine, read_operand(machine, condition_holds(machine)));
    else if (category == ZYDIS_CATEGORY_SETCC)
        write_result(machine, condition_holds(machine));
    else
        move_data(machine);
    return instruction->next;
}

static uint64_t code_address(const struct process *process, const struct module *module,
                             uint64_t address_in_process)
{
    uint64_t address = address_in_process - process_bias(process, module);
    const GElf_Phdr *load = module_load_at(module, address);

    return load && load->p_flags & PF_X ? address : 0;
}

uint64_t interpret_function(const struct process *process, const struct module *module,
                            uint64_t entry, uint64_t thread_pointer)
{
    struct machine machine = {process, process_bias(process, module), thread_pointer,
                              .registers[RSP] = STACK_TOP};
    uint64_t at = entry;

    for (int steps = 0; at; steps++) {
        if (steps == MAX_STEPS || !decode_instruction(module, at, &machine.instruction))
            return 0;
        at = step(&machine);
        if (machine.stuck)
            return 0;
    }
    return machine.registers[RAX];
}

uint64_t interpret_resolver(const struct process *process, const struct module *module,
                            uint64_t resolver)
{
    return code_address(process, module, interpret_function(process, module, resolver, 0));
}

/* A slot that is not bound yet leads back into its own module's PLT. */
static uint64_t read_slot(const struct process *process, struct module *user,
                          const struct import *import, const struct module *module)
{
    GElf_Shdr plt;
    uint64_t bound, bias = process_bias(process, user);

    if (!process_read(process, bias + import->slot, &bound, sizeof(bound)) ||
        (elf_find_section(user->elf, ".plt", &plt) && bound - bias - plt.sh_addr < plt.sh_size))
        return 0;
    return code_address(process, module, bound);
}

uint64_t resolve_ifunc(const struct process *process, struct module *module, uint64_t resolver,
                       const char *name)
{
    const GArray *own = module_imports(module);
    uint64_t variant = 0;

    FOR_EACH (struct import, import, own)
        if (!variant && import->resolver == resolver)
            variant = read_slot(process, module, import, module);
    variant = variant ?: interpret_resolver(process, module, resolver);

    /* Last, since a slot with this name may be bound to another version of it. */
    FOR_EACH_POINTER (struct module, user, process->modules) {
        const GArray *imports = variant ? NULL : module_imports(user);

        for (guint i = 0; imports && i < imports->len && !variant; i++)
            if (g_strcmp0(ELEMENT(struct import, imports, i)->name, name) == 0)
                variant = read_slot(process, user, ELEMENT(struct import, imports, i), module);
    }
    return variant;
}
