/* The latest few times at which something happened. */
#pragma once

#include "base/memory.h"

struct time_queue {
    int64_t *times; /* a ring */
    uint32_t first, count, capacity;
};

/* Drops the oldest ones beyond `most`. */
void time_queue_push(struct time_queue *queue, int64_t time, size_t most);
void time_queue_clear(struct time_queue *queue);
struct time_queue time_queue_copy(const struct time_queue *queue);
int compare_time_queues(const struct time_queue *a, const struct time_queue *b);

/* From the oldest. */
static inline int64_t time_queue_at(const struct time_queue *queue, uint32_t index)
{
    return queue->times[(queue->first + index) & (queue->capacity - 1)];
}
