/*
 * Period boundaries and deadlines, in the order in which they fall due. Most are set in that order
 * too, and wait in a queue, where setting and cancelling take constant time. The rest are in a
 * heap.
 */
#include "base/clock.h"
#include "monitors/state.h"

#define IN_QUEUE G_MAXUINT
#define WITH_ITS_OWNER (G_MAXUINT - 1)

static void put(GPtrArray *heap, guint index, struct alarm *alarm)
{
    heap->pdata[index] = alarm;
    alarm->place = index + 1;
}

static void settle(GPtrArray *heap, guint index, struct alarm *alarm)
{
    for (; index && is_earlier(alarm, heap->pdata[(index - 1) / 2]); index = (index - 1) / 2)
        put(heap, index, heap->pdata[(index - 1) / 2]);
    for (guint child; (child = 2 * index + 1) < heap->len; index = child) {
        child += child + 1 < heap->len && is_earlier(heap->pdata[child + 1], heap->pdata[child]);
        if (!is_earlier(heap->pdata[child], alarm))
            break;
        put(heap, index, heap->pdata[child]);
    }
    put(heap, index, alarm);
}

void cancel_alarm(struct engine *engine, struct alarm *alarm)
{
    if (alarm->place == IN_QUEUE) {
        alarm->earlier->later = alarm->later;
        alarm->later->earlier = alarm->earlier;
    } else if (alarm->place && !alarm->is_private) {
        struct alarm *last = engine->alarms->pdata[--engine->alarms->len];

        if (last != alarm)
            settle(engine->alarms, alarm->place - 1, last);
    }
    alarm->place = 0;
}

void set_alarm(struct engine *engine, struct alarm *alarm, int64_t due, bool is_boundary)
{
    cancel_alarm(engine, alarm);
    alarm->due = due;
    alarm->order = (is_boundary ? 0 : DEADLINE_ORDER) | engine->alarms_set++;
    if (alarm->is_private) {
        alarm->place = WITH_ITS_OWNER;
        return;
    }
    engine->nothing_due_before = MIN(engine->nothing_due_before, due);
    if (is_earlier(alarm, engine->queue.earlier)) {
        g_ptr_array_add(engine->alarms, alarm);
        settle(engine->alarms, engine->alarms->len - 1, alarm);
        return;
    }
    alarm->place = IN_QUEUE;
    alarm->earlier = engine->queue.earlier;
    alarm->later = &engine->queue;
    alarm->earlier->later = engine->queue.earlier = alarm;
}

static struct alarm *first_alarm(struct engine *engine)
{
    struct alarm *queued = engine->queue.later != &engine->queue ? engine->queue.later : NULL;
    struct alarm *heaped = engine->alarms->len ? engine->alarms->pdata[0] : NULL;
    struct alarm *first = !queued || (heaped && is_earlier(heaped, queued)) ? heaped : queued;

    engine->nothing_due_before = first ? first->due : INT64_MAX;
    return first;
}

static const struct timer *timer_of(const struct measure_state *state, unsigned index)
{
    return ELEMENT(struct timer, state->measure->timers, index);
}

void restart_timer(struct engine *engine, struct measure_state *state, struct group *group,
                   unsigned timer, int64_t from)
{
    struct alarm **alarms = group ? &group->held->timers : &state->timers;

    *alarms = *alarms ?: g_new0(struct alarm, state->measure->timers->len);
    struct alarm *alarm = &(*alarms)[timer];
    alarm->state = state;
    alarm->group = group;
    alarm->timer = timer;
    set_alarm(engine, alarm, time_after(from, timer_of(state, timer)->nanoseconds),
              timer_of(state, timer)->repeats);
}

void start_key_timers(struct engine *engine, struct measure_state *state, struct group *group)
{
    for (guint i = 0; i < state->measure->timers->len; i++)
        if (timer_of(state, i)->reset &&
            time_after(engine->start, timer_of(state, i)->nanoseconds) >= engine->now)
            restart_timer(engine, state, group, i, engine->start);
}

void start_timers(struct engine *engine, struct measure_state *state)
{
    for (guint i = 0; i < state->measure->timers->len; i++)
        if (!timer_of(state, i)->reset)
            restart_timer(engine, state, NULL, i, engine->start);
}

void fire_alarms(struct engine *engine, int64_t time, bool after_rows)
{
    for (struct alarm *first; (first = first_alarm(engine));) {
        if (first->due > time || (first->due == time && !is_boundary(first) && !after_rows))
            break;
        cancel_alarm(engine, first);
        engine->now = MAX(engine->now, first->due);

        /* The step may free what holds it. */
        struct alarm fired = *first;
        if (!fired.group && is_boundary(&fired))
            restart_timer(engine, fired.state, NULL, fired.timer, fired.due);
        engine->is_after_rows = !is_boundary(&fired);
        take_step(engine, NULL, &fired);
        engine->is_after_rows = false;
    }
    engine->now = MAX(engine->now, time);
}
