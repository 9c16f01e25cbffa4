/* Turns the kernel's messages into findings. */
#pragma once

#include "probes/findings.h"
#include "target/process.h"

struct symbolizer {
    const struct process *process;
    GHashTable *places; /* by address: a report's cost in memory is paid once for each */
};

struct symbolizer symbolizer_new(const struct process *process);
/* Addresses mean something else once libraries have changed. */
void symbolizer_forget(struct symbolizer *symbolizer);
void symbolizer_free(struct symbolizer *symbolizer);

/* The user's own line at that address, past any inlined wrapper from a system header. */
struct code_place symbolize_site(struct symbolizer *symbolizer, uint64_t address);

/* "function file:line", or NULL if the address is not in a module's code. */
const char *symbolize_return_address(struct symbolizer *symbolizer, uint64_t address);

/* The result points into the message, and needs violation_free. */
struct violation symbolize_violation(struct symbolizer *symbolizer,
                                     const struct compiled_check *check,
                                     const struct violation_message *message);
void violation_free(struct violation *violation);
