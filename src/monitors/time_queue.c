#include "monitors/time_queue.h"

static struct time_queue copy_with_room(const struct time_queue *queue, uint32_t capacity)
{
    struct time_queue copy = {g_new(int64_t, capacity), 0, queue->count, capacity};

    for (uint32_t i = 0; i < queue->count; i++)
        copy.times[i] = time_queue_at(queue, i);
    return copy;
}

struct time_queue time_queue_copy(const struct time_queue *queue)
{
    return copy_with_room(queue, queue->capacity);
}

void time_queue_push(struct time_queue *queue, int64_t time, size_t most)
{
    if (queue->count == queue->capacity) {
        struct time_queue larger = copy_with_room(queue, MAX(2 * queue->capacity, 4));

        g_free(queue->times);
        *queue = larger;
    }
    queue->times[(queue->first + queue->count++) & (queue->capacity - 1)] = time;
    for (; queue->count > most; queue->count--)
        queue->first++;
}

void time_queue_clear(struct time_queue *queue)
{
    g_free(queue->times);
    *queue = (struct time_queue){0};
}

int compare_time_queues(const struct time_queue *a, const struct time_queue *b)
{
    int order = COMPARE(a->count, b->count);

    for (uint32_t i = 0; !order && i < a->count; i++)
        order = COMPARE(time_queue_at(a, i), time_queue_at(b, i));
    return order;
}
