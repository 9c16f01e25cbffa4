/* Gives each row its time: which columns hold it, and what their text means. */
#pragma once

#include "logs/calendar.h"
#include "logs/columns.h"
#include "logs/numbers.h"

enum time_kind { TIME_UNSEEN, TIME_NUMBER, TIME_DATE, TIME_WITHOUT_YEAR, TIME_OF_DAY };
enum date_order { ORDER_UNKNOWN, MONTH_FIRST, DAY_FIRST };

struct times {
    const struct columns *columns;
    const char *format; /* for strptime */
    bool is_needed;

    const char *file;
    int slots[2], slot_count; /* the columns in use in that file, unless the user named them */
    struct number_style style;
    char decimal_mark;

    enum time_kind kind;
    bool has_clock, has_unit;
    int unit; /* a bare number counts 10^unit nanoseconds */
    enum date_order order;
    struct calendar calendar;
    GString *joined;
};

void times_init(struct times *times, const struct log_options *options,
                const struct columns *columns);
void times_clear(struct times *times);
/* Before the rows of a sheet are read. */
void times_begin_sheet(struct times *times, const struct sheet *sheet);
/* NULL, or what is wrong, for the caller to free. */
char *times_read(struct times *times, const struct sheet *sheet, size_t row, int64_t *time);
/* The row's time as it is written. It lasts until the next call. */
const char *times_text(struct times *times, const struct sheet *sheet, size_t row);
