/* Adds up the kernel's counters. */
#pragma once

#include "probes/plan.h"
#include "probes/symbolize.h"

struct totals totals_new();
struct totals count_totals(const struct plan *plan, struct symbolizer *symbolizer, int call_map,
                           int verdict_map, int repeat_map);

/* Adds to `sum`, a struct of nothing but 64-bit counters, an entry of a per-CPU array. */
void sum_over_cpus(int map, uint32_t index, void *sum, size_t size);
/* The part of that which is cheap enough to repeat: the calls and the verdicts. */
void count_checks(struct totals *totals, const struct plan *plan, int call_map, int verdict_map);
void add_calls(GArray *calls, const char *function, uint64_t count);
