/* The symbols of the running kernel and of its modules. */
#pragma once

#include "base/ranges.h"

struct kernel_symbol {
    uint64_t start, end; /* it ends at or before `end`; both are 0 where addresses are hidden */
    const char *name, *module; /* the second is NULL for the kernel itself */
    bool is_code;
};

/* By address. */
const GArray *kernel_symbols();
/* Prefers one in that module. NULL if there is none. */
const struct kernel_symbol *kernel_symbol(const char *name, const char *module, bool is_code);
const struct kernel_symbol *kernel_function_at(uint64_t address);
/* 0 if it is not known exactly, as it never is outside a module. */
uint64_t kernel_symbol_size(const struct kernel_symbol *symbol);
