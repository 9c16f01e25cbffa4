/* Which variant an IFUNC has in the target. */
#pragma once

#include "target/process.h"

/* The variant's address in the module, or 0. */
uint64_t resolve_ifunc(const struct process *process, struct module *module, uint64_t resolver,
                       const char *name);

/*
 * Interprets the resolver over the target's memory, so that its choice follows the target's CPU
 * features and tunables, and none of its code runs with our privileges. 0 if it does too much.
 */
uint64_t interpret_resolver(const struct process *process, const struct module *module,
                            uint64_t resolver);
/* The same for any simple function without arguments, as one thread would run it. */
uint64_t interpret_function(const struct process *process, const struct module *module,
                            uint64_t entry, uint64_t thread_pointer);
