/* The arguments of a USDT probe, which its note gives as assembler operands such as -4@8(%rbp). */
#pragma once

#include "base/types.h"
#include "target/module.h"

/* They are called arg0, arg1 and so on. `words` gets the word of struct pt_regs for each argument
 * register. */
const struct signature *usdt_signature(struct module *module, const char *operands, uint8_t *words);
