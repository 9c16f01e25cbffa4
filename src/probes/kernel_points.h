/* Kernel functions, system calls and tracepoints, and the names that their contracts can use. */
#pragma once

#include "language/program.h"
#include "probes/lookup.h"

bool find_kernel_definition(const struct probe_point *point, struct definition *found);

struct kernel_names {
    struct environment environment;
    const struct definition *function;
    GPtrArray *blind_spots;
};

struct kernel_names kernel_names(const struct definition *function, GPtrArray *blind_spots);
