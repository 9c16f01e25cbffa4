/* Where control can go from a function's entry, and what that means for probing its return. */
#pragma once

#include "target/process.h"

struct flow {
    GArray *returns;     /* the addresses of its ret instructions */
    GHashTable *reached; /* the addresses of all its instructions */
    bool has_calls;
    bool reads_return_address;
    bool has_jump_table;  /* or some other jump through a register */
    bool has_hidden_exit; /* it may return through code that was not seen */
    bool leaves_module;   /* by a jump through the GOT */
};

/* Follows direct jumps into other functions too, since their returns are this one's. */
struct flow explore_flow(struct module *module, uint64_t entry);
void flow_free(struct flow *flow);

/* Whether the module's code seems to load the stack pointer, as coroutine libraries do. */
bool module_switches_stacks(const struct module *module);
