/* What the parser of each format works with, on the reading thread. */
#pragma once

#include "logs/columns.h"
#include "logs/input.h"
#include "logs/sheet.h"

/* Memory stays bounded even if a quote or a brace is never closed. */
#define LONGEST_ROW ((size_t)16 * 1024 * 1024)

struct scan {
    const struct log_options *options;
    const struct columns *columns;
    struct input input;
    struct sheet *sheet;
    void (*hand_over)(struct scan *scan); /* passes on the sheet's finished rows */

    bool *has_slot;      /* in this CSV file, or in any JSON line so far */
    GPtrArray *names;    /* some of the columns that were there, as hints */
    const char *checked; /* the file that should have had every column, if any */
    char *problem;
};

/* Each returns false if the scan cannot go on: there is a problem, or a column is missing. */
bool scan_csv(struct scan *scan);
bool scan_json(struct scan *scan);

/* Hands over the finished rows, so that they never wait, and reads on. */
bool scan_more(struct scan *scan);
/* Keeps the first problem. Always false. */
bool scan_fail(struct scan *scan, uint64_t line, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* False if the input ended for a bad reason. */
bool scan_ended_well(struct scan *scan, uint64_t line);
void scan_note_column(struct scan *scan, const char *name, int slot);
bool scan_has_every_column(const struct scan *scan);
/* Tells of the problem or the missing column, on the main thread. False if there was one. */
bool scan_report(const struct scan *scan);
