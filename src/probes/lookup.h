/* Finds the code that a probe point names in the target. */
#pragma once

#include "language/syntax.h"
#include "shared/code.h"
#include "target/process.h"

struct definition {
    struct module *module; /* NULL in the kernel */
    const char *name;
    uint64_t symbol; /* an IFUNC's resolver; otherwise the same as `entry` */
    uint64_t entry;
    enum point_kind kind;
    const struct signature *signature; /* NULL: from DWARF */
    uint8_t words[ARGUMENT_REGISTERS]; /* a USDT probe's, for its site */
    uint32_t tracepoints[2];           /* ids, for the entry and for the return */
};

/* What the target's calls to `name` reach through linking, in each version that it uses. */
GArray *find_linked_function(const struct process *process, const char *name);

/* The program's own function, or else what it links to, or else any of that name. */
GArray *find_by_name(const struct process *process, const char *name);

/* For a point in user space. NULL after an error. */
GArray *find_definitions(const struct process *process, const struct contract *contract);
/* Whether the program has a function of almost that name. */
bool looks_misspelt(const struct process *process, const struct probe_point *point);
/* Why there are none, with a hint. */
const char *describe_absence(const struct process *process, const struct probe_point *point);

/* The optimiser's copies of the function, such as name.constprop.0; NULL if there are none. */
const char *find_clone(const struct process *process, const char *name);

/* lookup_variable.c: for the points that are not code. False after an error. */
bool add_variable(const struct process *process, const struct contract *contract,
                  GArray *definitions);
const char *describe_missing_variable(const struct process *process,
                                      const struct probe_point *point);
