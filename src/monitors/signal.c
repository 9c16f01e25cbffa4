/* Alarms, safety properties and derived events: slots that are worked out in order at each step. */
#include "base/clock.h"
#include "monitors/monitor.h"

struct signal_state {
    struct datum *values, *previous;
    struct alarm *deadlines;
};

static bool wakes_signal(struct turn *turn)
{
    return true;
}

static void *create_signal(struct turn *turn)
{
    const GArray *slots = turn->state->measure->signal->slots;
    struct signal_state state = {g_new0(struct datum, slots->len),
                                 g_new0(struct datum, slots->len)};

    for (guint i = 0; i < slots->len; i++)
        state.values[i] = datum_copy(ELEMENT(struct slot, slots, i)->first);
    return g_memdup2(&state, sizeof(state));
}

static void set_deadline(struct turn *turn, struct signal_state *state, guint index)
{
    const GArray *slots = turn->state->measure->signal->slots;
    struct engine *engine = turn->engine;
    struct datum due = state->values[index];

    state->deadlines = state->deadlines ?: g_new0(struct alarm, slots->len);
    cancel_alarm(engine, &state->deadlines[index]);
    state->deadlines[index] =
        (struct alarm){.state = turn->state, .group = turn->group, .owner = state};
    if (due.kind == DATUM_INTEGER && due.integer >= engine->now - engine->start &&
        due.integer < INT64_MAX / 2)
        set_alarm(engine, &state->deadlines[index], time_after(engine->start, due.integer),
                  ELEMENT(struct slot, slots, index)->is_boundary);
}

static void step_signal(struct turn *turn, void *monitor)
{
    const struct signal *signal = turn->state->measure->signal;
    struct signal_state *state = monitor;
    struct datum *spare = state->previous;

    turn->frame.previous = state->previous = state->values;
    turn->frame.variables = state->values = spare;
    for (guint i = 0; i < signal->slots->len; i++) {
        const struct slot *slot = ELEMENT(struct slot, signal->slots, i);

        datum_assign(&state->values[i], evaluate(slot->value, &turn->frame));
        turn->state->omissions.unknown += state->values[i].is_failure;
        if (slot->is_deadline && datum_compare(&state->values[i], &state->previous[i]) != 0)
            set_deadline(turn, state, i);
    }
    if (datum_is_true(evaluate(signal->occurs, &turn->frame)))
        raise_flag(turn, (struct flag){0});
}

static bool signal_is_idle(const struct measure_state *owner, const void *monitor)
{
    const struct signal_state *state = monitor;
    const GArray *slots = owner->measure->signal->slots;

    for (guint i = 0; i < slots->len; i++) {
        const struct slot *slot = ELEMENT(struct slot, slots, i);

        if ((slot->is_remembered && datum_compare(&state->values[i], &slot->first) != 0) ||
            (state->deadlines && state->deadlines[i].place))
            return false;
    }
    return true;
}

static void destroy_signal(struct measure_state *owner, void *monitor)
{
    struct signal_state *state = monitor;

    for (guint i = 0; i < owner->measure->signal->slots->len; i++) {
        datum_free(&state->values[i]);
        datum_free(&state->previous[i]);
        if (state->deadlines)
            cancel_alarm(owner->engine, &state->deadlines[i]);
    }
    g_free(state->values);
    g_free(state->previous);
    g_free(state->deadlines);
    g_free(state);
}

static void portray_signal(struct turn *turn, const void *monitor, struct portrait *portrait)
{
    const struct signal_state *state = monitor;
    const GArray *slots = turn->state->measure->signal->slots;

    for (guint i = 0; i < slots->len; i++)
        if (ELEMENT(struct slot, slots, i)->name)
            portrait_add(portrait, PART_VALUES, state->values[i]);
    for (guint i = 0; state->deadlines && i < slots->len; i++)
        if (state->deadlines[i].place)
            portrait_add(portrait, PART_DEADLINES, state->values[i]);
}

const struct monitor_kind signal_kind = {.wakes = wakes_signal,
                                         .create = create_signal,
                                         .step = step_signal,
                                         .is_idle = signal_is_idle,
                                         .destroy = destroy_signal,
                                         .takes_updates_at_once = true,
                                         .portray = portray_signal};
