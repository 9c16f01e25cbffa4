/* Turns the kernel's messages into findings. */
#pragma once

#include "probes/findings.h"
#include "probes/roster.h"

struct symbolizer {
    const struct roster *roster;
    GHashTable *places; /* by module and address: a report's cost in memory is paid once for each */
};

struct symbolizer symbolizer_new(const struct roster *roster);
void symbolizer_free(struct symbolizer *symbolizer);

/* The user's own line at that address, past any inlined wrapper from a system header. With a NULL
 * module, in the kernel or nowhere. */
struct code_place symbolize_offset(struct symbolizer *symbolizer, struct module *module,
                                   uint64_t address);
/* The same in the process with that serial. */
struct code_place symbolize_site(struct symbolizer *symbolizer, uint32_t serial, uint64_t address);

/* "function file:line", or NULL if the address is not in any code that we know. */
const char *symbolize_return_address(struct symbolizer *symbolizer, uint64_t address);

/* The result points into the message, and needs violation_free. */
struct violation symbolize_violation(struct symbolizer *symbolizer,
                                     const struct compiled_check *check,
                                     const struct violation_message *message);
void violation_free(struct violation *violation);
