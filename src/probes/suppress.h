/* Known violations. The kernel has to recognise them too, or it would kill for them. */
#pragma once

#include "probes/findings.h"
#include "target/module.h"

enum { BY_CONTRACT, BY_FUNCTION, BY_FILE, BY_MODULE, SUPPRESSION_FIELDS };

/* One line: all of its patterns must match. */
struct suppression {
    const char *patterns[SUPPRESSION_FIELDS];
};

bool suppressions_read(const char *path, GArray *suppressions);

/* With a NULL site, whoever the caller is. */
bool is_suppressed(const GArray *suppressions, const char *contract, const char *function,
                   const struct code_place *site);
/* TABLE_SUPPRESSED. */
GArray *suppression_table(const GArray *suppressions, const GArray *subjects,
                          struct module *module);
