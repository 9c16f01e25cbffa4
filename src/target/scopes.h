/* Ways into a module's DWARF: its units, and the scopes and source lines at an address. */
#pragma once

#include <dwarf.h>

#include "target/module.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): `child` is being declared. */
#define FOR_EACH_CHILD(child, parent)                                                              \
    for (Dwarf_Die child, *child##_more = dwarf_child(parent, &child) == 0 ? &child : NULL;        \
         child##_more; child##_more = dwarf_siblingof(&child, &child) == 0 ? &child : NULL)
/* NOLINTEND(bugprone-macro-parentheses) */

#define MAX_DIE_DEPTH 256

/* Start with *unit == NULL. */
bool next_unit(struct module *module, Dwarf_CU **unit, Dwarf_Die *die);

bool unit_is_clangs(Dwarf_Die *unit);

void add_die_ranges(Dwarf_Die *die, GArray *ranges);
/* These follow specifications and abstract origins. */
const char *die_name(Dwarf_Die *die);
bool die_reference(Dwarf_Die *die, int attribute, Dwarf_Die *referenced);
uint64_t die_number(Dwarf_Die *die, int attribute, uint64_t otherwise);
bool die_flag(Dwarf_Die *die, int attribute);

/* The unit, then the function, then its blocks and inlined calls. The caller frees the array. */
GArray *scopes_at(struct module *module, uint64_t address);

/* The address of a variable that has a fixed one, or 0. */
uint64_t variable_address(Dwarf_Die *variable);
bool find_variable_at(struct module *module, uint64_t address, Dwarf_Die *found);

struct source_place {
    const char *function, *file; /* each NULL if unknown */
    int line;
    bool is_wrapper; /* an inlined stand-in from a system header, such as fortified strcpy */
};

/* One for each function that is inlined there, innermost first, and at least one. To be freed. */
GArray *source_places_at(struct module *module, uint64_t address);
struct source_place declaration_place(Dwarf_Die *die);
/* The file that DW_AT_decl_file or DW_AT_call_file names, or NULL. */
const char *die_file(Dwarf_Die *die, int attribute);
