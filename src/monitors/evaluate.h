/* The value of a formula. */
#pragma once

#include "monitors/row.h"
#include "monitors/time_queue.h"

struct update {
    const struct measure *measure;
    bool is_closing;
    struct key key;
    struct datum value;
};

/* What a formula can see. It finds undefined whatever is NULL. */
struct frame {
    const struct row *row, *opening;
    const struct update *update;
    const struct datum *memory, *cells, *variables, *previous;
    const struct time_queue *queues;
    const struct key *key;
    const GArray *key_names;
    /* For statistics, their updates and the time. */
    struct datum (*read_engine)(const struct frame *frame, const struct formula *formula);
    void *engine;
    uint64_t atoms;
    double load;
};

struct datum evaluate(const struct formula *formula, const struct frame *frame);
