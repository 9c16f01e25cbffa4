/* What recordings hold besides rows: the kernel's verdicts, its counts, and call sites. */
#pragma once

#include "cli/reporter.h"
#include "logs/recording.h"

struct recall {
    struct reporter *reporter;
    struct totals *totals;
    GHashTable *sites; /* the latest places, by host and return address */
};

struct recall recall_new(struct reporter *reporter, struct totals *totals);
void recall_record(struct recall *recall, const struct entry *entry);
/* NULL unless a live run reported something at the flag's caller. */
const struct code_place *recall_site(const struct recall *recall, const struct flag *flag);
/* Whether a suppression matches a violation, or an element of the summary's `by_site`. */
bool recall_is_known(const struct recall *recall, const json_t *record);
