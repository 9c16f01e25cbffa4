#include "x86/decode.h"

bool decode_instruction(const struct module *module, uint64_t address,
                        struct instruction *instruction)
{
    ZydisDecoder decoder;
    size_t available;
    const uint8_t *bytes = module_bytes(module, address, &available);

    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (!bytes || !ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes, available,
                                                       &instruction->info, instruction->operands)))
        return false;
    instruction->address = address;
    instruction->next = address + instruction->info.length;
    return true;
}

uint64_t branch_target(const struct instruction *instruction)
{
    const ZydisDecodedOperand *operand = &instruction->operands[0];

    if (!instruction->info.operand_count || operand->type != ZYDIS_OPERAND_TYPE_IMMEDIATE ||
        !operand->imm.is_relative)
        return 0;
    return instruction->next + operand->imm.value.u;
}

int general_register(ZydisRegister reg)
{
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg);

    return whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15
               ? (int)(whole - ZYDIS_REGISTER_RAX)
               : -1;
}
