/* Splits a written date or time of day into its parts. */
#pragma once

#include "base/memory.h"

struct stamp {
    int year, month, day; /* each 0 if it is not written */
    bool may_be_swapped;  /* 01/02/2020: `month` is the first number, and `day` the second */
    char date_separator;
    bool has_time;
    int64_t time; /* nanoseconds from midnight UTC of that day, so a zone can make it negative */
};

/* Each is false unless the whole text is understood. */
bool parse_stamp(const char *text, struct stamp *stamp);
/* As strptime, with %f for a fraction. A time of day or a zone may follow what the format covers.
 */
bool parse_formatted_stamp(const char *text, const char *format, struct stamp *stamp);
