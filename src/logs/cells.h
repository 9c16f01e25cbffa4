/* Makes rows of a log's lines: each event's condition and columns, as formulas over cells. */
#pragma once

#include "logs/log.h"
#include "monitors/evaluate.h"

struct line_event {
    const struct formula *condition; /* NULL if every line is the event */
    /* The commonest condition, a cell against an integer, laid out flat. Else `orders` is 0. */
    struct {
        unsigned cell, orders; /* a bit each for below, equal and above */
        wide_integer bound;
    } test;
    const struct formula **columns;
    struct datum *values;
    guint count;
    uint8_t index;
    bool sends_misses;
    uint64_t undecided;
};

/* A measure whose keys are plain cells, so that they are known before their row is made. */
struct cell_keys {
    const struct measure *measure;
    unsigned cells[MAX_KEYS];
};

struct line_reader {
    GArray *requests; /* each one's context is a struct cell_origin */
    GArray *events, *keyed;
    struct frame frame;
    uint64_t unreadable; /* a mask of the events that some line could not be told from */
};

struct cell_origin {
    const struct event *event;
    struct span span;
    bool is_declared; /* something else has its name */
};

/*
 * For a recording, `is_recorded` says which expressions have a cell of their own, named by their
 * text. For any other log it is NULL.
 */
bool line_reader_build(struct line_reader *reader, struct specification *specification,
                       struct network *network,
                       bool (*is_recorded)(const struct event *event, const char *label,
                                           const void *context),
                       const void *context);

/* False if the measure will surely pass the line over. */
bool line_reader_key(const struct line_reader *reader, const struct cell_keys *keys,
                     const struct datum *cells, struct key *key);

/* Fills in the row's labels and columns. A recording gives the labels and the events present
 * itself. */
void line_reader_fill(struct line_reader *reader, const struct datum *cells, struct row *row,
                      bool has_labels);
