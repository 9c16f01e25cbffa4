/* A module's symbols, from its dynamic table, its own table and its debug file's. */
#pragma once

#include "target/module.h"

struct symbol {
    uint64_t start, end;
    const char *name;
    const char *version; /* NULL if it has none */
    uint8_t type;        /* STT_FUNC, STT_GNU_IFUNC or STT_OBJECT */
    bool is_exported;
    bool is_local;
    bool is_old_version; /* only programs that ask for this version get it */
};

struct symbols {
    GArray *defined;       /* by address */
    GArray *imported;      /* by index in the dynamic table; `name` is NULL for the defined ones */
    GArray *thread_locals; /* by their tagged offsets */
    struct range libc;     /* the part of the module that is the C library's code */
};

const struct symbols *module_symbols(struct module *module);

static inline bool symbol_is_code(const struct symbol *symbol)
{
    return symbol->type != STT_OBJECT;
}

/* Prefers an exported symbol of the default version, then a global one. NULL if there is none. */
const struct symbol *module_symbol(struct module *module, const char *name);
/* The function around an address, under the plainest of its names; NULL if there is none. */
const struct symbol *module_function_at(struct module *module, uint64_t address);
bool module_imports_symbol(struct module *module, const char *name);

bool module_is_libc_at(struct module *module, uint64_t address);
/* Whether the module is the shared C library or its loader. */
bool module_is_libc(struct module *module);
