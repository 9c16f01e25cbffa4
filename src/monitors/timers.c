/* Period boundaries and deadlines, in the order in which they fall due. */
#include "monitors/state.h"

static int compare_alarms(const void *left, const void *right, void *unused)
{
    const struct alarm *a = left, *b = right;

    return COMPARE(a->due, b->due) ?: COMPARE(b->is_boundary, a->is_boundary) ?: COMPARE(a->serial, b->serial);
}

GSequenceIter *set_alarm(struct engine *engine, struct alarm alarm)
{
    alarm.serial = engine->alarms_set++;
    return g_sequence_insert_sorted(engine->alarms, g_memdup2(&alarm, sizeof(alarm)),
                                    compare_alarms, NULL);
}

static GSequenceIter *set_timer(struct engine *engine, struct measure_state *state,
                                struct group *group, unsigned index, int64_t from)
{
    const struct timer *timer = ELEMENT(struct timer, state->measure->timers, index);

    return set_alarm(engine, (struct alarm){.due = from + (int64_t)timer->nanoseconds,
                                            .is_boundary = timer->repeats,
                                            .state = state,
                                            .group = group,
                                            .timer = index});
}

void restart_timer(struct engine *engine, struct measure_state *state, struct group *group,
                   unsigned timer, int64_t from)
{
    if (!group->resettable)
        group->resettable = g_new0(GSequenceIter *, state->measure->timers->len);
    if (group->resettable[timer])
        g_sequence_remove(group->resettable[timer]);
    group->resettable[timer] = set_timer(engine, state, group, timer, from);
}

void start_key_timers(struct engine *engine, struct measure_state *state, struct group *group)
{
    for (guint i = 0; i < state->measure->timers->len; i++) {
        const struct timer *timer = ELEMENT(struct timer, state->measure->timers, i);

        if (timer->reset && engine->start + (int64_t)timer->nanoseconds >= engine->now)
            restart_timer(engine, state, group, i, engine->start);
    }
}

void start_timers(struct engine *engine, struct measure_state *state)
{
    const struct measure *measure = state->measure;

    for (guint i = 0; i < measure->timers->len; i++)
        if (!ELEMENT(struct timer, measure->timers, i)->reset)
            set_timer(engine, state, NULL, i, engine->start);
    if (!measure->keys->len && measure->timers->len)
        start_key_timers(engine, state, add_group(state, &(struct key){0}));
}

void fire_alarms(struct engine *engine, int64_t time, bool after_rows)
{
    while (!g_sequence_is_empty(engine->alarms)) {
        GSequenceIter *first = g_sequence_get_begin_iter(engine->alarms);
        struct alarm alarm = *(const struct alarm *)g_sequence_get(first);

        if (alarm.due > time || (alarm.due == time && !alarm.is_boundary && !after_rows))
            break;
        g_sequence_remove(first);
        engine->now = MAX(engine->now, alarm.due);
        if (alarm.instance)
            alarm.instance->deadline = NULL;
        else if (alarm.group)
            alarm.group->resettable[alarm.timer] = NULL;
        else if (alarm.is_boundary)
            set_timer(engine, alarm.state, NULL, alarm.timer, alarm.due);
        take_step(engine, (struct cause){.alarm = &alarm});
    }
    engine->now = MAX(engine->now, time);
}
