#include "logs/times.h"

#include "base/clock.h"

#define SECONDS 9
/* Smaller numbers are not taken for dates: as seconds since 1970, this is in 1979. */
#define EARLIEST_EPOCH (300000000L * NS_PER_SECOND)

void times_init(struct times *times, const struct log_options *options,
                const struct columns *columns)
{
    static const struct {
        const char *name;
        int unit;
    } units[] = {{"s", SECONDS}, {"%s", SECONDS}, {"ms", 6}, {"us", 3}, {"ns", 0}};

    *times = (struct times){.columns = columns,
                            .decimal_mark = options->decimal_mark,
                            .format = options->time_format,
                            .is_needed = options->needs_time || columns->named_times,
                            .calendar.is_unordered = options->sorts,
                            .joined = g_string_new(NULL)};
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++) {
        if (!g_strcmp0(options->time_format, units[i].name)) {
            times->format = NULL;
            times->has_unit = true;
            times->unit = units[i].unit;
        }
    }
}

void times_clear(struct times *times)
{
    g_string_free(times->joined, true);
}

static void use_slot(struct times *times, int slot)
{
    times->slots[times->slot_count++] = slot;
}

static bool is_understood(const struct times *times, const char *text, struct stamp *stamp)
{
    return times->format ? parse_formatted_stamp(text, times->format, stamp)
                         : parse_stamp(text, stamp);
}

static bool is_full_time(const struct times *times, const char *text)
{
    struct stamp stamp;
    struct decimal number;

    if (!times->format && read_plain_number(text, &number))
        return strcspn(text, ".") >= strlen("300000000");
    return is_understood(times, text, &stamp) && stamp.month && stamp.has_time;
}

static void choose_slots(struct times *times, const struct sheet *sheet, size_t row)
{
    const char *time = sheet_cell(sheet, row, SLOT_TIME), *date = sheet_cell(sheet, row, SLOT_DATE);

    if (*sheet_cell(sheet, row, SLOT_TIMESTAMP)) {
        use_slot(times, SLOT_TIMESTAMP);
    } else if (is_full_time(times, time)) {
        use_slot(times, SLOT_TIME);
    } else {
        if (*date)
            use_slot(times, SLOT_DATE);
        if (*time && (strchr(time, ':') || !is_full_time(times, date)))
            use_slot(times, SLOT_TIME);
    }
}

void times_begin_sheet(struct times *times, const struct sheet *sheet)
{
    if (sheet->file != times->file) {
        times->file = sheet->file;
        times->style = (struct number_style){times->decimal_mark};
        times->slot_count = times->columns->named_times ? times->columns->time_slots : 0;
    }
    for (size_t row = 0; row < sheet->count && !times->slot_count; row++)
        choose_slots(times, sheet, row);
}

static int slot_at(const struct times *times, int index)
{
    return times->columns->named_times ? index : times->slots[index];
}

const char *times_text(struct times *times, const struct sheet *sheet, size_t row)
{
    if (times->slot_count == 1)
        return sheet_cell(sheet, row, slot_at(times, 0));
    g_string_truncate(times->joined, 0);
    for (int i = 0; i < times->slot_count; i++) {
        const char *cell = sheet_cell(sheet, row, slot_at(times, i));

        if (!*cell)
            return "";
        /* A spreadsheet may add midnight to a column of dates. */
        if (i == 1 && g_str_has_suffix(times->joined->str, " 00:00:00") && strchr(cell, ':'))
            g_string_truncate(times->joined, times->joined->len - strlen(" 00:00:00"));
        if (i)
            g_string_append_c(times->joined, ' ');
        g_string_append(times->joined, cell);
    }
    return times->joined->str;
}

static bool scale(const struct decimal *number, int unit, int64_t *time)
{
    static const int64_t powers[] = {1,      10,      100,      1000,      10000,
                                     100000, 1000000, 10000000, 100000000, 1000000000};
    wide_integer digits = number->digits;
    int exponent = number->exponent + unit;

    for (; exponent < 0; exponent++)
        digits = (exponent < -1 ? digits : digits + (digits < 0 ? -5 : 5)) / 10;
    for (; exponent > SECONDS && digits == (int64_t)digits; exponent--)
        digits *= 10;
    return digits == (int64_t)digits &&
           !__builtin_mul_overflow((int64_t)digits, powers[exponent], time);
}

/* The first number fixes the unit: the one that makes it a date, or else seconds. */
static void choose_unit(struct times *times, const struct decimal *number)
{
    int64_t time;

    for (int unit = SECONDS; unit >= 0 && !times->has_clock; unit -= 3) {
        if ((!times->has_unit || unit == times->unit) && scale(number, unit, &time) &&
            time >= EARLIEST_EPOCH) {
            times->has_clock = true;
            times->unit = unit;
        }
    }
    if (!times->has_clock && !times->has_unit)
        times->unit = SECONDS;
}

static char *describe_mixture(const char *text)
{
    return g_strdup_printf("the time '%.60s' is not of the same kind as those before it", text);
}

static char *read_count(struct times *times, const struct decimal *number, const char *text,
                        int64_t *time)
{
    if (G_UNLIKELY(times->kind != TIME_NUMBER)) {
        if (times->kind != TIME_UNSEEN)
            return describe_mixture(text);
        times->kind = TIME_NUMBER;
        choose_unit(times, number);
        if (!times->has_clock && !times->has_unit &&
            !strcmp(times->columns->names->pdata[slot_at(times, 0)], "date"))
            return g_strdup_printf("the date '%.60s' is a bare number; say how to read it with "
                                   "--time-format, such as '%%Y%%m%%d', or s for seconds",
                                   text);
    }
    if (scale(number, times->unit, time))
        return NULL;
    return g_strdup_printf("the time '%.60s' is out of range; give its unit (s, ms, us or ns) or "
                           "its strptime format with --time-format",
                           text);
}

static enum date_order proved_order(const struct stamp *stamp)
{
    if (!stamp->may_be_swapped)
        return ORDER_UNKNOWN;
    return stamp->month > 12 ? DAY_FIRST : stamp->day > 12 ? MONTH_FIRST : ORDER_UNKNOWN;
}

static char *order_date(struct times *times, const struct sheet *sheet, size_t row,
                        struct stamp *stamp)
{
    struct stamp other;

    if (stamp->month == stamp->day)
        return NULL;
    for (size_t later = row; later < sheet->count && !times->order; later++)
        if (parse_stamp(times_text(times, sheet, later), &other))
            times->order = proved_order(&other);
    if (!times->order) {
        char mark = stamp->date_separator;

        return g_strdup_printf("'%.60s' may have the month or the day first; say which with "
                               "--time-format '%%m%c%%d%c%%Y' or '%%d%c%%m%c%%Y'",
                               times_text(times, sheet, row), mark, mark, mark, mark);
    }
    if (times->order == DAY_FIRST) {
        int day = stamp->month;

        stamp->month = stamp->day;
        stamp->day = day;
    }
    return NULL;
}

static char *read_date(struct times *times, const struct sheet *sheet, size_t row, int64_t *time)
{
    const char *text = times_text(times, sheet, row);
    struct stamp stamp;

    if (!*text)
        return g_strdup("this row has no time; fill it in, or name another column with --time");
    if (!is_understood(times, text, &stamp))
        return times->format
                   ? g_strdup_printf("the time '%.60s' does not fit --time-format '%s'", text,
                                     times->format)
                   : g_strdup_printf("cannot read '%.60s' as a time; give its strptime format with "
                                     "--time-format, or name another column with --time",
                                     text);
    enum time_kind kind = stamp.year ? TIME_DATE : stamp.month ? TIME_WITHOUT_YEAR : TIME_OF_DAY;
    if (times->kind != kind && times->kind != TIME_UNSEEN)
        return describe_mixture(text);
    times->kind = kind;
    times->has_clock = kind == TIME_DATE;
    bool has_month = stamp.month;
    char *problem = stamp.may_be_swapped ? order_date(times, sheet, row, &stamp) : NULL;
    if (problem || (has_month == !!stamp.month && calendar_place(&times->calendar, &stamp, time)))
        return problem;
    return g_strdup_printf("'%.60s' is not a date between 1678 and 2261; if its parts are in "
                           "another order, give it with --time-format",
                           times_text(times, sheet, row));
}

char *times_read(struct times *times, const struct sheet *sheet, size_t row, int64_t *time)
{
    if (times->slot_count == 1 && !times->format && times->kind <= TIME_NUMBER) {
        int slot = slot_at(times, 0);
        const char *text = sheet_cell(sheet, row, slot);
        struct decimal number;
        enum number_result result = read_number(&times->style, sheet, row, slot, &number);

        if (result == NUMBER_READ)
            return read_count(times, &number, text, time);
        if (result == NUMBER_AMBIGUOUS)
            return g_strdup_printf("at the time '%.60s', " AMBIGUOUS_NUMBER, text);
    }
    if (!times->slot_count && !times->is_needed && times->kind == TIME_UNSEEN) {
        *time = 0;
        return NULL;
    }
    return read_date(times, sheet, row, time);
}
