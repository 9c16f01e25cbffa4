/* Gives each key of a monitor its own state, for as long as that differs from a new one. */
#include "monitors/monitor.h"

#define FIRST_SWEEP 4096

static void sweep(struct measure_state *state)
{
    guint kept = 0;

    state->is_crowded = state->monitored->len >= state->engine->limits.capacity;
    FOR_EACH_POINTER (struct group, group, state->monitored) {
        if (state->kind->is_idle(state, group->monitor))
            remove_group(state, group);
        else
            state->monitored->pdata[kept++] = group;
    }
    state->monitored->len = kept;
}

/* Idle keys stay for a while, since most come back. */
static bool make_room(struct measure_state *state)
{
    size_t capacity = state->engine->limits.capacity;

    if (state->groups.count + state->omissions.refused >= state->sweep_at) {
        sweep(state);

        size_t count = state->groups.count;
        state->sweep_at = state->omissions.refused +
                          MAX(MIN(MAX(2 * count, FIRST_SWEEP), capacity), count + count / 8);
    }
    return state->groups.count < capacity;
}

static void add_monitor(struct turn *turn)
{
    turn->group = add_group(turn->state, turn->frame.key);
    turn->group->monitor = turn->state->kind->create(turn);
    g_ptr_array_add(turn->state->monitored, turn->group);
}

struct turn turn_for(struct measure_state *state, struct group *group, const struct key *key)
{
    return (struct turn){state->engine, state, group,
                         .frame = frame_for(state->engine, state->measure, key)};
}

void start_monitor(struct measure_state *state)
{
    struct key key = {0};
    struct turn turn = turn_for(state, NULL, &key);

    add_monitor(&turn);
}

struct group *monitor_for(struct measure_state *state, const struct key *key)
{
    struct turn turn = turn_for(state, find_group(state, key), key);

    if (!turn.group && make_room(state))
        add_monitor(&turn);
    return turn.group;
}

void step_monitor(struct turn *turn)
{
    struct measure_state *state = turn->state;
    const struct monitor_kind *kind = state->kind;

    turn->group = turn->cause.alarm ? turn->cause.alarm->group : find_group(state, turn->frame.key);
    if (!turn->group && !kind->wakes(turn))
        return;
    if (!turn->group && !make_room(state)) {
        state->omissions.refused++;
        return;
    }
    if (!turn->group)
        add_monitor(turn);
    if (kind->takes_updates_at_once && turn->group->last_step == turn->engine->steps)
        return;
    turn->group->last_step = turn->engine->steps;
    kind->step(turn, turn->group->monitor);
}

static struct datum *evaluate_arguments(const struct turn *turn, const GPtrArray *formulas)
{
    struct datum *values = g_new(struct datum, formulas->len);

    for (guint i = 0; i < formulas->len; i++)
        values[i] = evaluate(formulas->pdata[i], &turn->frame);
    return values;
}

void raise_flag(struct turn *turn, struct flag flag)
{
    struct engine *engine = turn->engine;
    const struct measure *measure = flag.measure = turn->state->measure;

    if (measure->is_watched && !flag.is_provisional && !flag.is_cumulative)
        post_update(engine, measure, turn->frame.key, datum_truth(true), false);
    if (measure->statistic->kind == DECLARED_EVENT && !measure->is_emitted)
        return;
    if (engine->listener.look_for_losses)
        engine->listener.look_for_losses(engine->listener.context);
    g_autofree struct datum *arguments =
        measure->arguments ? evaluate_arguments(turn, measure->arguments) : NULL;

    flag.arguments = arguments;
    flag.key = turn->frame.key;
    flag.time = engine->now;
    flag.row = engine->row;
    flag.is_incomplete |= engine_is_incomplete(engine, measure);
    if (engine->listener.on_flag(&flag, engine->listener.context))
        turn->state->counts.verdicts[TRUTH_FALSE] += !flag.is_provisional;
}

void engine_finish(struct engine *engine, bool is_final)
{
    FOR_EACH_POINTER (struct measure_state, state, engine->streamed) {
        if (!state->kind || !state->kind->finish)
            continue;
        FOR_EACH_POINTER (struct group, group, state->monitored) {
            struct turn turn = turn_for(state, group, &group->key);

            state->counts.pending += state->kind->finish(&turn, group->monitor, is_final);
        }
    }
}
