/*
 * All of a row, for a person to read. It travels as one more cell, so that it is sorted and
 * reversed with the rest: its origin, its line and each cell, with a separator before each.
 */
#pragma once

#include "base/memory.h"

#define LONGEST_WHOLE_ROW 1000 /* bytes of its cells; the rest is cut */

struct scan;
struct whole_row;

/* NULL unless the scan wants whole rows. JSON has no `names`. g_free takes it back. */
struct whole_row *whole_row_new(const struct scan *scan, const GPtrArray *names);
void whole_row_add(struct whole_row *row, const char *cell, size_t length);
/* Puts it in the sheet's unfinished row, and starts the next. */
void whole_row_end(struct whole_row *row, struct scan *scan, uint64_t line);

struct row_parts {
    GQuark origin;
    uint64_t line;
    bool is_cut;
    GStrv cells; /* the caller frees them */
};

struct row_parts whole_row_parts(const char *text);
/* The file's name, and then those of its columns. The caller frees them. */
GStrv whole_row_origin(GQuark origin);
