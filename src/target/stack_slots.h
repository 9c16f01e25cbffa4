/*
 * The bounds of stack variables.
 *
 * Compilers let objects share a slot, and some of those have no name in DWARF: temporaries,
 * compound literals, and variables whose code was merged with another branch's. So a slot is as
 * large as its largest variable, and counts as exact only where alignment explains the gap after it
 * and nothing hints at a larger object.
 */
#pragma once

#include "target/variables.h"

struct stack_tables {
    GArray *functions, *slots, *scopes;
};

/* A slot's id, less one, indexes module->slot_names, which holds its largest variable's DIE. */
struct stack_tables stack_tables(struct module *module, const GArray *frame_rows);
