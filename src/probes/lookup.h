/* Finds the code that a probe point names in the target. */
#pragma once

#include "language/syntax.h"
#include "target/process.h"

struct definition {
    struct module *module;
    const char *name;
    uint64_t symbol; /* an IFUNC's resolver; otherwise the same as `entry` */
    uint64_t entry;
};

/* What the target's calls to `name` reach through linking, in each version that it uses. */
GArray *find_linked_function(const struct process *process, const char *name);

/* NULL after an error. Empty only for a built-in contract. */
GArray *find_definitions(const struct process *process, const struct contract *contract);

/* The optimiser's copies of the function, such as name.constprop.0; NULL if there are none. */
const char *find_clone(const struct process *process, const char *name);
bool module_is_go(const struct module *module);
