/* Known violations. The kernel has to recognise them too, or it would kill for them. */
#pragma once

#include "language/program.h"
#include "target/module.h"

enum { BY_CONTRACT, BY_FUNCTION, BY_FILE, BY_MODULE, SUPPRESSION_FIELDS };

/* One line: all of its patterns must match. */
struct suppression {
    const char *patterns[SUPPRESSION_FIELDS];
};

bool suppressions_read(const char *path, GArray *suppressions);

bool is_suppressed_everywhere(const GArray *suppressions, const struct compiled_check *check);
/* TABLE_SUPPRESSED. */
GArray *suppression_table(const GArray *suppressions, const GArray *checks, struct module *module);
