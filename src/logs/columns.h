/* The columns that are wanted from a log. Each has one slot in a sheet, however often it is used.
 */
#pragma once

#include "logs/json_walk.h"
#include "logs/log.h"

/* The first slots, unless the user named the time columns. */
enum { SLOT_TIMESTAMP, SLOT_TIME, SLOT_DATE, USUAL_TIME_SLOTS };

struct columns {
    GPtrArray *names;  /* each slot's plain name */
    GStrv named_times; /* NULL unless the user named them */
    int time_slots;    /* they come first */
    int *request_slots;
    int whole_slot; /* NO_SLOT unless WHOLE_ROW is wanted */
};

void columns_init(struct columns *columns, const struct log_options *options);
void columns_clear(struct columns *columns);
/* The slot for a column of a log, or NO_SLOT. */
int columns_find(const struct columns *columns, const char *name);

/* In lower case, with one underscore for each run of spaces and punctuation inside it. */
char *plain_name(const char *name);
