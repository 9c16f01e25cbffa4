/* A value over a whole log of unknown length, in a fixed number of buckets that widen as needed. */
#pragma once

#include "output/sink.h"

#define SERIES_BUCKETS 256

/* A series runs over rows until the time has moved, which in a log without times it never does. */
struct moment_in_log {
    int64_t time; /* since the start */
    uint64_t row;
};

struct bucket {
    uint64_t count;
    double least, most, sum, last;
};

struct series {
    bool is_timed;
    int shift; /* a bucket is 2 to this power wide */
    struct bucket buckets[SERIES_BUCKETS];
};

/* Widens the buckets until one holds that moment. */
struct bucket *series_reach(struct series *series, struct moment_in_log moment);
void series_add(struct series *series, struct moment_in_log moment, double value);
/* Series with the same end have the same buckets. */
void json_put_series(struct sink *sink, const char *key, struct series *series,
                     struct moment_in_log end);
