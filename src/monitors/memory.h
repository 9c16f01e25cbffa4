/* One statistic's memory, for one key or one interval. It is the same whoever filled it. */
#pragma once

#include "language/network.h"
#include "monitors/moments.h"
#include "monitors/tally.h"
#include "shared/limit_monitors.h"

struct memory {
    union {
        struct {
            struct accumulator accumulator;
            struct real_moments *reals;
        };
        struct tally *tally;
        struct {
            struct limit_monitor monitor;
            struct datum *letters; /* a limit mode's two slots */
        };
        struct datum value;
    };
};

void memory_init(struct memory *memory, const struct measure *measure);
void memory_free(struct memory *memory, const struct measure *measure);

enum addition { ADDED, ADDED_LETTER, UNUSABLE, NO_ROOM };

/* A frequency formula takes the row's labels as its value. */
enum addition memory_add(struct memory *memory, const struct measure *measure, struct datum value,
                         bool may_grow);

/* Undefined for a histogram or a top. It borrows text from the memory. */
struct datum memory_value(const struct memory *memory, const struct measure *measure);
/* The two middle letters, for a median. */
struct datum memory_middle(const struct memory *memory, bool upper);

struct table_row {
    struct datum low, high; /* the same, in a top */
    uint64_t count;
};

/* Of a histogram or a top. The caller frees the array. */
GArray *memory_table(const struct memory *memory, const struct measure *measure);
