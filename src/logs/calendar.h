/* Turns stamps into nanoseconds, counting the years and days that they leave out. */
#pragma once

#include "logs/stamp.h"

struct calendar {
    bool is_unordered; /* so a stamp may belong to the day before the last one */
    bool has_started, is_leap_year;
    int month;
    int64_t time_of_day;
    int64_t first_day; /* of the current year, or the current day itself for times of day alone */
};

/* Since 1970 if the stamp has a year, else since its first year or day began. False if invalid. */
bool calendar_place(struct calendar *calendar, const struct stamp *stamp, int64_t *time);
