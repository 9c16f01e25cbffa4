/* Adds up the kernel's counters. */
#pragma once

#include "probes/plan.h"
#include "probes/symbolize.h"

struct totals count_totals(const struct plan *plan, struct symbolizer *symbolizer, int call_map,
                           int verdict_map, int repeat_map);
