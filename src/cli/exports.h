/* The files that other tools read: --metrics and --sarif. With neither, these do nothing. */
#pragma once

#include <jansson.h>

#include "cli/commands.h"
#include "output/records.h"

struct exports;

/* NULL after an error. The files keep their contents until the run has begun. */
struct exports *exports_open(const struct options *options, const struct job *job,
                             const struct sink *sink);
/* Once the sink's clock has started. */
void exports_begin(struct exports *exports);

void export_violation(struct exports *exports, const struct violation *violation);
void export_recorded_violation(struct exports *exports, const json_t *record);
void export_flag(struct exports *exports, const struct flag_report *report);

/* When export_progress is next wanted, or 0 for never. */
int64_t exports_due_ns(const struct exports *exports);
/* If they are, the time until export_progress returns counts as its cost. */
bool exports_are_due(struct exports *exports);
void export_progress(struct exports *exports, struct engine *engine, const struct totals *totals);
void export_summary(struct exports *exports, struct engine *engine, const struct totals *totals);

/* Takes the exit status, and gives it back unless a file could not be written. */
int exports_close(struct exports *exports, int status);
