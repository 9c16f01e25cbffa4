/* Makes a SARIF 2.1.0 log of a run's records: one result for each check or rule at each site. */
#pragma once

#include <jansson.h>

#include "language/source.h"

struct sarif;

struct sarif *sarif_new();
/* Of a check in the kernel. Only the summary knows how often it happened. */
void sarif_add_violation(struct sarif *sarif, const json_t *record);
/* A flag or a temporal violation. One that has no site is shown at its declaration. */
void sarif_add_flag(struct sarif *sarif, const json_t *record, struct span declaration);
void sarif_add_summary(struct sarif *sarif, const json_t *record);
/* The caller frees it. */
char *sarif_text(const struct sarif *sarif, int exit_status, bool is_successful);
