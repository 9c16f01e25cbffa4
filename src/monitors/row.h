/* A row, and a key. Monitors see these and a clock, and nothing of where rows come from. */
#pragma once

#include "language/network.h"

struct row {
    int64_t time;
    uint64_t number;  /* from 1 */
    const char *host; /* in a recording that names one */
    uint32_t pid, tid;
    uint32_t inner_pid, serial; /* in its own namespace, and of its program; each may be 0 */
    uint64_t labels;            /* a mask of the events that it is */
    uint64_t present;           /* and of those whose columns it has */
    const struct datum *columns[MAX_EVENTS];
};

struct key {
    unsigned count;
    struct datum values[MAX_KEYS]; /* a stored key has only `count` of them */
};

static inline size_t key_size(unsigned count)
{
    return offsetof(struct key, values) + count * sizeof(struct datum);
}
