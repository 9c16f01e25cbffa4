/* Reads CSV and JSON-lines logs as one stream of timed lines, in bounded memory. */
#pragma once

#include "base/datum.h"

/* How a cell is wanted. An empty or absent cell is undefined in each. */
enum cell_use {
    CELL_AS_TEXT,
    CELL_AS_NUMBER, /* a failure if it is not one */
    CELL_AS_EITHER, /* a number if it is written as one without leading zeros, else text */
    CELL_AS_KEY,    /* text unless it is a plain integer, so that 1.10 and 1.1 stay apart */
    CELL_AS_TRUTH,  /* as a number; for a match, whether there is one */
};

/* A cell's name that asks for all of its row, as text that logs/whole_row.h can take apart. */
#define WHOLE_ROW "\x1f"

struct cell_request {
    const char *name; /* case, and spaces or punctuation against underscores, make no difference */
    enum cell_use use;
    /* Tells the user that no column has this name. `hint` starts with "; " or is empty. */
    void (*report_missing)(const struct cell_request *request, const char *file, const char *hint);
    const void *context;
};

struct log_options {
    const GPtrArray *paths;                 /* "-" is stdin */
    const GArray *cells;                    /* requests */
    const char *time_columns, *time_format; /* each NULL unless the user gave it */
    char decimal_mark;                      /* 0 unless the user gave it */
    bool sorts, reverses, lets_time_go_back;
    bool needs_time; /* otherwise a log without a time column is fine, and every line has time 0 */
    bool shows_progress;
};

struct log_line {
    int64_t time; /* in nanoseconds, never decreasing; since 1970 if the clock is known */
    const struct datum *cells; /* one for each request */
};

struct log_batch {
    const struct log_line *lines;
    size_t count;
    bool has_clock; /* the times are dates, not just seconds */
};

enum log_result { LOG_LINES, LOG_END, LOG_FAILED };

struct log;

struct log *log_open(const struct log_options *options);
/*
 * The next lines, which last until the next call. Lines that have arrived on a pipe never wait for
 * more. The lines before a broken one are delivered, and then LOG_FAILED, with the error told.
 */
enum log_result log_read(struct log *log, struct log_batch *batch);
/* Whether more lines, or the end, came within that time. */
bool log_await(struct log *log, uint64_t microseconds);
void log_close(struct log *log);

/* Text as a cell of that use would read, with a decimal point. The result borrows the text. */
struct datum cell_from_text(const char *text, enum cell_use use);
