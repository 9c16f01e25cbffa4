/* Adds up the kernel's counters. */
#pragma once

#include "probes/plan.h"
#include "probes/symbolize.h"

struct totals totals_new(void);
struct totals count_totals(const struct plan *plan, struct symbolizer *symbolizer, int call_map,
                           int verdict_map, int repeat_map);

/* Adds to `sum`, a struct of nothing but 64-bit counters, an entry of a per-CPU array. */
void sum_over_cpus(int map, uint32_t index, void *sum, size_t size);
