/* What a trap costs here, measured on probes in contrace's own code. */
#pragma once

#include "base/memory.h"

struct trap_costs {
    double emulated, stepped; /* in nanoseconds */
};

/* Leaves its links open, since closing one can take longer than all of the start-up. */
bool measure_trap_costs(bool has_multi_links, GArray *links, struct trap_costs *costs);
