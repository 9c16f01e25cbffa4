/* x86-64 instructions, decoded by Zydis. */
#pragma once

#include <Zydis/Zydis.h>

#include "target/module.h"

#define GENERAL_REGISTERS 16

struct instruction {
    uint64_t address, next;
    ZydisDecodedInstruction info;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

bool decode_instruction(const struct module *module, uint64_t address,
                        struct instruction *instruction);

/* Where a relative branch leads, or 0 for any other instruction. */
uint64_t branch_target(const struct instruction *instruction);

/* The number, 0 to 15, of the general register that this is or is part of; else -1. */
int general_register(ZydisRegister reg);

enum { RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, R8, R9, R10, R11 };
