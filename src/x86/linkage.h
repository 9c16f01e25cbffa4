/* The GOT slots and PLT entries through which a module calls functions. */
#pragma once

#include "target/module.h"

struct import {
    uint64_t slot, slot_end;
    uint64_t stub;     /* the PLT entry, or 0 */
    const char *name;  /* NULL for an IFUNC of the module's own */
    uint64_t resolver; /* of that IFUNC */
};

/* By slot. */
const GArray *module_imports(struct module *module);
