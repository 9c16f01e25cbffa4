/* Instructions that a program already has, with which a thread can be made to do our work. */
#pragma once

#include "target/process.h"

/* A store of one register at another plus a displacement, followed by a return. */
struct store_gadget {
    uint64_t address;
    int base, source, displacement;
};

struct gadgets;

struct gadgets *find_gadgets(const struct module *module);

/* These pass over code that has a breakpoint in it. The address is 0 if nothing is left. */
uint64_t choose_restorer(const struct gadgets *gadgets, const struct process *process);
struct store_gadget choose_store(const struct gadgets *gadgets, const struct process *process,
                                 unsigned size);
