/* What a recording holds besides rows: the kernel's verdicts, its counts, and call sites. */
#pragma once

#include "cli/reporter.h"
#include "logs/recording.h"

struct recall {
    struct reporter *reporter;
    struct totals *totals;
    GHashTable *sites; /* places, by return address */
};

struct recall recall_new(struct reporter *reporter, struct totals *totals);
void recall_record(struct recall *recall, const struct entry *entry);
/* Whether a suppression matches a violation, or an element of the summary's `by_site`. */
bool recall_is_known(const struct recall *recall, const json_t *record);
/* NULL unless the live run reported something there. */
const struct code_place *recall_site(const struct recall *recall, struct datum caller);
