/* The System V x86-64 calling convention. */
#pragma once

#include "base/types.h"

/* Gives a location to each parameter that has none yet. */
void abi_place_parameters(struct signature *signature);

/* Where a function's result is at its return: only the first 8 bytes of it can be read. */
struct parameter abi_result(const struct type *type);

/* Which argument the register with this DWARF number carries, or NO_REGISTER. */
int abi_argument_in(unsigned dwarf_register);

enum { DWARF_BP = 6, DWARF_SP = 7, DWARF_RETURN_ADDRESS = 16 };
