/* Answers the compiler's questions about names, as they are seen from one function in the target.
 */
#pragma once

#include "language/program.h"
#include "probes/lookup.h"

struct target_names {
    struct environment environment;
    const struct process *process;
    const struct definition *function;
};

struct target_names target_names(const struct process *process, const struct definition *function);
