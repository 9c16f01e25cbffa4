#include "logs/stamp.h"

#include "base/clock.h"

#include <string.h>

static bool skip(const char **at, char character)
{
    bool is_there = **at == character;

    *at += is_there;
    return is_there;
}

/* Newer locales put a narrow no-break space before AM and PM. */
static void skip_spaces(const char **at)
{
    while (**at == ' ' || (**at == '\xe2' && g_str_has_prefix(*at, "\u202f")))
        *at = g_utf8_next_char(*at);
}

static bool skip_word(const char **at, const char *word)
{
    if (g_ascii_strncasecmp(*at, word, strlen(word)) || g_ascii_isalpha((*at)[strlen(word)]))
        return false;
    *at += strlen(word);
    return true;
}

/* The count of digits read. */
static inline int read_digits(const char **at, int most, int *value)
{
    int count = 0, sum = 0;

    for (; count < most && (unsigned)((*at)[count] - '0') < 10; count++)
        sum = sum * 10 + ((*at)[count] - '0');
    *at += count;
    *value = sum;
    return count;
}

/* From 1, or 0 for none. Three letters of a name are enough. */
static int read_name(const char **at, const char *const *names)
{
    size_t length = 0;

    while (g_ascii_isalpha((*at)[length]))
        length++;
    for (int i = 0; length >= 3 && names[i]; i++) {
        if (!g_ascii_strncasecmp(*at, names[i], length)) {
            *at += length;
            skip(at, '.');
            return i + 1;
        }
    }
    return 0;
}

static int read_month(const char **at)
{
    static const char *const months[] = {"january",  "february", "march",  "april",     "may",
                                         "june",     "july",     "august", "september", "october",
                                         "november", "december", NULL};

    return read_name(at, months);
}

static void skip_weekday(const char **at)
{
    static const char *const weekdays[] = {"monday", "tuesday",  "wednesday", "thursday",
                                           "friday", "saturday", "sunday",    NULL};

    if (read_name(at, weekdays)) {
        skip(at, ',');
        skip_spaces(at);
    }
}

static int64_t read_fraction(const char **at)
{
    static const int scales[] = {0, 100000000, 10000000, 1000000, 100000, 10000, 1000, 100, 10, 1};
    int digits, count = read_digits(at, 9, &digits);

    while (g_ascii_isdigit(**at))
        ++*at;
    return (int64_t)digits * scales[count];
}

static int64_t read_marked_fraction(const char **at)
{
    return (**at == '.' || **at == ',') && g_ascii_isdigit((*at)[1]) ? ++*at, read_fraction(at) : 0;
}

/* Dec 4, or December 4, 2005. */
static bool read_month_first(const char **at, struct stamp *stamp)
{
    stamp->month = read_month(at);
    skip_spaces(at);
    if (!stamp->month || !read_digits(at, 2, &stamp->day))
        return false;
    const char *after = *at;
    int year;
    skip(&after, ',');
    skip_spaces(&after);
    if (read_digits(&after, 4, &year) == 4) {
        stamp->year = year;
        *at = after;
    }
    return true;
}

static bool read_date(const char **at, struct stamp *stamp)
{
    int first, second, count = read_digits(at, 8, &first);
    char separator = stamp->date_separator = **at;

    if (!count)
        return read_month_first(at, stamp);
    if (count == 8) {
        *stamp = (struct stamp){first / 10000, first / 100 % 100, first % 100};
        return true;
    }
    if (separator != '-' && separator != '/' && separator != '.' && separator != ' ')
        return false;
    ++*at;
    bool is_named = !read_digits(at, 2, &second);
    if (is_named)
        second = read_month(at);
    if (!second || !skip(at, separator))
        return false;
    if (count == 4) {
        *stamp = (struct stamp){first, second};
        return read_digits(at, 2, &stamp->day);
    }
    stamp->may_be_swapped = !is_named && separator != '.';
    stamp->month = stamp->may_be_swapped ? first : second;
    stamp->day = stamp->may_be_swapped ? second : first;
    count = read_digits(at, 4, &stamp->year);
    if (count == 2 && is_named)
        stamp->year += stamp->year < 69 ? 2000 : 1900;
    return count == 4 || (count == 2 && is_named);
}

static bool read_half_of_day(const char **at, int *hour)
{
    skip_spaces(at);
    if (!**at || **at == 'Z')
        return true;
    bool is_afternoon = skip_word(at, "pm") || skip_word(at, "p.m.");
    if (!is_afternoon && !skip_word(at, "am") && !skip_word(at, "a.m."))
        return true;
    bool is_valid = *hour <= 12;
    *hour = *hour % 12 + (is_afternoon ? 12 : 0);
    return is_valid;
}

/* 15:42, 15:42:50.675, and after a date also 15.42.50 and 154250. */
static bool read_time(const char **at, struct stamp *stamp)
{
    int hour, minute, second = 0, count = read_digits(at, 6, &hour);
    char separator = **at;
    int64_t fraction = 0;

    if (count == 6 && stamp->month) {
        second = hour % 100;
        minute = hour / 100 % 100;
        hour /= 10000;
        fraction = read_marked_fraction(at);
    } else if (!count || count > 2 || !(skip(at, ':') || (stamp->month && skip(at, '.'))) ||
               read_digits(at, 2, &minute) != 2 || (separator == '.' && **at != '.')) {
        return false;
    } else if (skip(at, separator)) {
        if (read_digits(at, 2, &second) != 2)
            return false;
        fraction = read_marked_fraction(at);
    }
    if (!read_half_of_day(at, &hour))
        return false;
    stamp->has_time = true;
    stamp->time += (hour * 3600L + minute * 60L + second) * NS_PER_SECOND + fraction;
    return minute < 60 && second <= 60 && (hour < 24 || (hour == 24 && !minute && !second));
}

/* Names other than UTC are left unread: CST and IST each stand for several zones. */
static bool read_zone(const char **at, struct stamp *stamp)
{
    int hours, minutes = 0;

    skip_spaces(at);
    if (!**at || skip(at, 'Z') || skip(at, 'z'))
        return true;
    if (skip_word(at, "utc") || skip_word(at, "gmt"))
        skip_spaces(at);
    int sign = skip(at, '+') ? 1 : skip(at, '-') ? -1 : 0;
    if (!sign)
        return true;
    if (!read_digits(at, 2, &hours))
        return false;
    skip(at, ':');
    if (read_digits(at, 2, &minutes) == 1)
        return false;
    stamp->time -= sign * (hours * 3600L + minutes * 60L) * NS_PER_SECOND;
    skip_spaces(at);
    skip_word(at, "utc");
    return hours < 24 && minutes < 60;
}

static bool read_after_date(const char **at, struct stamp *stamp)
{
    if (!**at)
        return true;
    if (**at == 'T' || **at == 't' || **at == ':' || **at == '-' || **at == '_' || **at == ',')
        ++*at;
    skip_spaces(at);
    return read_time(at, stamp) && read_zone(at, stamp);
}

bool parse_stamp(const char *text, struct stamp *stamp)
{
    const char *at = text;
    bool is_bracketed = skip(&at, '[');

    *stamp = (struct stamp){0};
    if (!g_ascii_isdigit(*at))
        skip_weekday(&at);
    if (at[0] && (at[1] == ':' || (at[1] && at[2] == ':'))) {
        if (!read_time(&at, stamp) || !read_zone(&at, stamp))
            return false;
    } else if (!read_date(&at, stamp) || !stamp->month || !read_after_date(&at, stamp)) {
        return false;
    }
    skip_spaces(&at);
    /* ctime puts the year last. */
    if (stamp->month && !stamp->year && g_ascii_isdigit(*at) &&
        (read_digits(&at, 4, &stamp->year) != 4 || !read_zone(&at, stamp)))
        return false;
    return (!is_bracketed || skip(&at, ']')) && !*at;
}

bool parse_formatted_stamp(const char *text, const char *format, struct stamp *stamp)
{
    const int unset = INT_MIN;
    struct tm parts = {.tm_year = unset, .tm_hour = -1};
    const char *fraction = strstr(format, "%f");
    char head[256];

    *stamp = (struct stamp){0};
    g_strlcpy(head, format,
              MIN(sizeof(head), fraction ? (size_t)(fraction - format + 1) : SIZE_MAX));
    const char *at = strptime(text, head, &parts);
    if (at && fraction) {
        stamp->time = read_fraction(&at);
        at = strptime(at, fraction + strlen("%f"), &parts);
    }
    if (!at)
        return false;
    stamp->year = parts.tm_year == unset ? 0 : parts.tm_year + 1900;
    if (stamp->year || parts.tm_mday || parts.tm_mon) {
        stamp->month = parts.tm_mon + 1;
        stamp->day = MAX(parts.tm_mday, 1);
    }
    stamp->has_time = parts.tm_hour >= 0;
    stamp->time +=
        (MAX(parts.tm_hour, 0) * 3600L + parts.tm_min * 60L + parts.tm_sec - parts.tm_gmtoff) *
        NS_PER_SECOND;
    if (!stamp->has_time)
        return read_after_date(&at, stamp) && !*at;
    stamp->time += read_marked_fraction(&at);
    return read_zone(&at, stamp) && !*at;
}
