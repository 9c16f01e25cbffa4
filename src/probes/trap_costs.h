/* What a trap costs here, measured on probes in contrace's own code. */
#pragma once

#include <stdbool.h>

struct trap_costs {
    double emulated, stepped; /* in nanoseconds */
};

bool measure_trap_costs(bool has_multi_links, struct trap_costs *costs);
