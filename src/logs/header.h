/* Finds the delimiter and the header of a CSV file, below any title. */
#pragma once

#include "logs/scan.h"

struct header {
    char delimiter;
    GPtrArray *names;  /* NULL if the file is blank */
    bool is_data;      /* no wanted name, and a number or a time */
    size_t start, end; /* in the input's text, without the line break */
};

/* Reads as much as it takes, and consumes nothing. */
struct header find_header(struct scan *scan);
