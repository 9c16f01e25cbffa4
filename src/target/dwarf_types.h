/* C types, signatures and named things from DWARF. */
#pragma once

#include "base/types.h"
#include "target/scopes.h"

/* The type that a DIE's DW_AT_type names. */
const struct type *type_of_die(Dwarf_Die *die);

/* Of the function that starts at `entry`; NULL if DWARF does not describe it. */
const struct signature *dwarf_signature(struct module *module, uint64_t entry);

/* "struct conn" or "conn_t". NULL if no definition has that name. */
const struct type *dwarf_find_type(Dwarf_Die *scope, const char *name);

/* A variable or an enumerator that is declared directly in the scope. */
bool dwarf_find_value(Dwarf_Die *scope, const char *name, Dwarf_Die *found);
