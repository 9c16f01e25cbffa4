/* Any number of recordings, of one host or several, as one stream in order of time. */
#pragma once

#include "logs/recording.h"

struct merge {
    GPtrArray *recordings; /* by their starts */
    struct line_reader reader;
    GQueue queue;            /* of entries: each recording's, up to its next row, loss or end */
    struct recording *spent; /* none of its entries is in the queue */
    struct entry entry;
    struct datum *cells;
    struct row row;
};

/* `host` may be NULL, and is for recordings that name none. Close it after an error too. */
bool merge_open(struct merge *merge, const GPtrArray *paths, const char *host);
/* Finds each event's columns among the recorded ones. */
bool merge_bind(struct merge *merge, struct specification *specification, struct network *network);
/* The entry lasts until the next call. */
const struct entry *merge_next(struct merge *merge);
void merge_close(struct merge *merge);
