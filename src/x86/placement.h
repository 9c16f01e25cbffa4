/*
 * Where a function's probe goes. The kernel emulates push, nop and direct branches, and
 * single-steps everything else at the price of a second trap. So the probe goes on the first
 * emulated instruction, wherever a hit there is provably one call with its arguments intact.
 */
#pragma once

#include "shared/code.h"
#include "target/module.h"

struct placement {
    /* Asked. */
    uint64_t entry;
    uint8_t used_arguments;
    bool needs_return_address_on_top;
    bool has_jump_table;
    bool precedes_reads; /* an action may change what they read */

    /* Answered. */
    uint64_t address;
    const char *mnemonic;
    bool is_emulated;
    const char *obstacle; /* why the probe is single-stepped at the entry */
    uint8_t arguments[ARGUMENT_REGISTERS];
    uint32_t stack_used;
    GArray *side_entrances; /* addresses of jumps from other code to before the probe */
};

/* Takes all of a module's placements at once, because proving them reads all of its code. */
void place_probes(struct module *module, const GPtrArray *placements);

/* For what is no function of a module. */
void place_at_entry(struct placement *placement);

bool is_emulated_at(const struct module *module, uint64_t address);
/* The kernel refuses to probe some instructions, or on some versions mistakes their length. */
bool can_probe(const struct module *module, uint64_t address);
/* SITE_REREADS, SITE_WRITES or neither: what the instruction does before the thread can be stopped.
 */
uint16_t effects_at(const struct module *module, uint64_t address);
