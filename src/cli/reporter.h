/* Prints what the monitors find, for a live run and for a replay alike. */
#pragma once

#include "cli/commands.h"
#include "cli/exports.h"
#include "output/records.h"

struct reporter {
    const struct options *options;
    const struct job *job;
    struct sink *sink;
    const struct record_writer *writer;
    struct event_names event_names[MAX_EVENTS];
    uint64_t emitted; /* a mask of events */
    uint64_t suppressed;
    GPtrArray *logs; /* the files that `log` responses name */
    struct exports *exports;
};

/* Opens the files that responses name. */
bool reporter_open(struct reporter *reporter, const struct options *options, const struct job *job,
                   struct sink *sink);
/* Once the sink's clock has started. */
void reporter_begin(struct reporter *reporter);
void reporter_flush(struct reporter *reporter);
/* False if a record could not be written to a named file. */
bool reporter_close(struct reporter *reporter);

void report_row(struct reporter *reporter, const struct row *row);
void report_violation(struct reporter *reporter, const struct violation *violation);
/* Counts it, if so. */
bool reporter_suppresses(struct reporter *reporter, const struct flag *flag,
                         const struct code_place *site);
/* That of its row, or else of its key. */
uint32_t pid_of_flag(const struct flag *flag, uint32_t otherwise);
/* As a mask, without log. */
unsigned responses_to(const struct reporter *reporter, const struct flag *flag);
void report_flag(struct reporter *reporter, const struct flag_report *report);
void report_statistics(struct reporter *reporter, struct engine *engine, bool as_panel);
/* Brings the metrics up to date. */
void report_progress(struct reporter *reporter, struct engine *engine, const struct totals *so_far);
/* Adds the engine's counts, prints the summary, and gives the exit status that they call for. */
enum exit_status report_summary(struct reporter *reporter, struct engine *engine,
                                struct totals *totals);
/* Tells the user once of each table that has filled. */
void warn_of_full_table(const struct measure *measure, size_t capacity);
