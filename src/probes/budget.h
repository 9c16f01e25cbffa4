/* Caps the time that probes take from the target, by detaching the hottest for a while. */
#pragma once

#include "probes/attachments.h"
#include "probes/findings.h"

#define BUDGET_INTERVAL_NS 20000000

struct budget;

/* Measures what a trap costs on this machine. NULL after an error. */
struct budget *budget_new(struct attachments *attachments, double share);
/* Every BUDGET_INTERVAL_NS, with the processor time that the target has had since the last. */
void budget_review(struct budget *budget, int64_t cpu_ns);
void budget_add_totals(const struct budget *budget, struct totals *totals);
