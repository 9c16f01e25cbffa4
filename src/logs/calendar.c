#include "logs/calendar.h"

#include "base/clock.h"

#define NS_PER_DAY (86400L * NS_PER_SECOND)
/* A longer step over midnight is more likely a row out of order. */
#define LONGEST_STEP_OVER_MIDNIGHT (NS_PER_DAY / 4)

static const int days_before_month[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};

static bool is_leap(int year)
{
    return year % 4 == 0 && (year % 100 || year % 400 == 0);
}

static int64_t first_day_of(int year)
{
    const int leap_days_before_1970 = 477;
    int before = year - 1;

    return (year - 1970) * 365L + before / 4 - before / 100 + before / 400 - leap_days_before_1970;
}

static void follow_days(struct calendar *calendar, const struct stamp *stamp)
{
    int64_t step = calendar->has_started ? stamp->time - calendar->time_of_day : 0;

    if (step + NS_PER_DAY <= LONGEST_STEP_OVER_MIDNIGHT)
        calendar->first_day++;
    else if (calendar->is_unordered && calendar->first_day &&
             NS_PER_DAY - step <= LONGEST_STEP_OVER_MIDNIGHT)
        calendar->first_day--;
    calendar->time_of_day = stamp->time;
}

static void follow_years(struct calendar *calendar, const struct stamp *stamp)
{
    int step = calendar->has_started ? stamp->month - calendar->month : 0;

    if (step <= -6) {
        calendar->first_day += 365 + calendar->is_leap_year;
        calendar->is_leap_year = false;
    } else if (step == 11) {
        calendar->first_day -= 365;
    }
    calendar->is_leap_year |= stamp->month == 2 && stamp->day == 29;
    calendar->month = stamp->month;
}

bool calendar_place(struct calendar *calendar, const struct stamp *stamp, int64_t *time)
{
    int month = stamp->month;

    if (month < 0 || month > 12)
        return false;
    if (!month)
        follow_days(calendar, stamp);
    else if (!stamp->year)
        follow_years(calendar, stamp);
    calendar->has_started = true;
    int64_t day = stamp->year ? first_day_of(stamp->year) : calendar->first_day;
    if (month) {
        bool leaps = stamp->year ? is_leap(stamp->year) : calendar->is_leap_year;
        int length = days_before_month[month] - days_before_month[month - 1];

        if (stamp->day < 1 || stamp->day > length + (leaps && month == 2))
            return false;
        day += days_before_month[month - 1] + (leaps && month > 2) + stamp->day - 1;
    }
    return !__builtin_mul_overflow(day, NS_PER_DAY, time) &&
           !__builtin_add_overflow(*time, stamp->time, time);
}
