/*
 * Statecharts. A configuration is a set of runs, kept in a list for each state, so that a row
 * visits only the runs that have a transition for it.
 */
#include <string.h>

#include "base/diagnostics.h"
#include "monitors/monitor.h"

#define MAX_RUNS_COMPARED 16 /* to a new one that has a timer running, and so will not last */

#define MAX_STALLS 1000

/* Its variables, timers and queues follow it. */
struct run {
    struct run *next, **link;
    int leaf;
};

struct configuration {
    int64_t last_timer_flag;
    unsigned count;
    unsigned stalls;    /* timers in a row that a timer started, and that were due at once */
    struct run *runs[]; /* for each state, the newest first */
};

/* One step of one configuration. */
struct stepping {
    struct turn *turn;
    const struct chart *chart;
    struct configuration *configuration;
    bool has_flagged, is_partial;
};

static const struct chart_state *state_at(const struct chart *chart, int index)
{
    return ELEMENT(struct chart_state, chart->states, index);
}

static struct datum *variables_of(const struct run *run)
{
    return (struct datum *)(run + 1);
}

static struct alarm *timers_of(const struct chart *chart, const struct run *run)
{
    return (struct alarm *)(variables_of(run) + chart->member_counts[MEMBER_VARIABLE]);
}

static struct time_queue *queues_of(const struct chart *chart, const struct run *run)
{
    return (struct time_queue *)(timers_of(chart, run) + chart->member_counts[MEMBER_TIMER]);
}

static size_t run_size(const struct chart *chart)
{
    return sizeof(struct run) + chart->member_counts[MEMBER_VARIABLE] * sizeof(struct datum) +
           chart->member_counts[MEMBER_TIMER] * sizeof(struct alarm) +
           chart->member_counts[MEMBER_QUEUE] * sizeof(struct time_queue);
}

static size_t configuration_size(const struct chart *chart)
{
    return sizeof(struct configuration) + chart->states->len * sizeof(struct run *);
}

static void link_run(struct run **list, struct run *run)
{
    run->next = *list;
    run->link = list;
    if (*list)
        (*list)->link = &run->next;
    *list = run;
}

static void unlink_run(struct run *run)
{
    *run->link = run->next;
    if (run->next)
        run->next->link = run->link;
}

/* A copy of `original`, or else a run that has not entered its first state yet. */
static struct run *new_run(struct stepping *stepping, const struct run *original)
{
    const struct chart *chart = stepping->chart;
    struct measure_state *state = stepping->turn->state;
    struct run *run = pool_take(&state->engine->pool, run_size(chart));

    run->leaf = original ? original->leaf : 0;
    for (int i = 0; i < chart->member_counts[MEMBER_VARIABLE]; i++)
        variables_of(run)[i] =
            datum_copy(original ? variables_of(original)[i] : chart->first_values[i]);
    for (int i = 0; i < chart->member_counts[MEMBER_TIMER]; i++) {
        const struct alarm *running =
            original && timers_of(chart, original)[i].place ? &timers_of(chart, original)[i] : NULL;

        timers_of(chart, run)[i] = (struct alarm){
            .state = state, .group = stepping->turn->group, .owner = run, .timer = i};
        if (running)
            set_alarm(stepping->turn->engine, &timers_of(chart, run)[i], running->due,
                      is_boundary(running));
    }
    for (int i = 0; original && i < chart->member_counts[MEMBER_QUEUE]; i++)
        queues_of(chart, run)[i] = time_queue_copy(&queues_of(chart, original)[i]);
    stepping->configuration->count++;
    state->instances++;
    return run;
}

static void free_run(struct measure_state *state, struct configuration *configuration,
                     struct run *run)
{
    const struct chart *chart = state->measure->chart;

    for (int i = 0; i < chart->member_counts[MEMBER_VARIABLE]; i++)
        datum_free(&variables_of(run)[i]);
    for (int i = 0; i < chart->member_counts[MEMBER_TIMER]; i++)
        cancel_alarm(state->engine, &timers_of(chart, run)[i]);
    for (int i = 0; i < chart->member_counts[MEMBER_QUEUE]; i++)
        time_queue_clear(&queues_of(chart, run)[i]);
    pool_give(&state->engine->pool, run, run_size(chart));
    configuration->count--;
    state->instances--;
}

static bool has_timer_running(const struct chart *chart, const struct run *run)
{
    for (int i = 0; i < chart->member_counts[MEMBER_TIMER]; i++)
        if (timers_of(chart, run)[i].place)
            return true;
    return false;
}

static bool runs_match(const struct chart *chart, const struct run *a, const struct run *b)
{
    for (int i = 0; i < chart->member_counts[MEMBER_TIMER]; i++) {
        const struct alarm *x = &timers_of(chart, a)[i], *y = &timers_of(chart, b)[i];

        if (!x->place != !y->place ||
            (x->place && (x->due != y->due || is_boundary(x) != is_boundary(y))))
            return false;
    }
    for (int i = 0; i < chart->member_counts[MEMBER_VARIABLE]; i++)
        if (datum_compare(&variables_of(a)[i], &variables_of(b)[i]) != 0)
            return false;
    for (int i = 0; i < chart->member_counts[MEMBER_QUEUE]; i++)
        if (!time_queues_match(&queues_of(chart, a)[i], &queues_of(chart, b)[i]))
            return false;
    return true;
}

/* Equal runs are merged. */
static void settle_run(struct stepping *stepping, struct run *run)
{
    struct run **list = &stepping->configuration->runs[run->leaf];
    size_t left = *list && has_timer_running(stepping->chart, run) ? MAX_RUNS_COMPARED : SIZE_MAX;

    for (const struct run *other = *list; other && left--; other = other->next) {
        if (runs_match(stepping->chart, run, other)) {
            free_run(stepping->turn->state, stepping->configuration, run);
            return;
        }
    }
    link_run(list, run);
}

static struct turn *turn_of_run(struct stepping *stepping, const struct run *run)
{
    stepping->turn->frame.variables = variables_of(run);
    stepping->turn->frame.queues = queues_of(stepping->chart, run);
    return stepping->turn;
}

static void start_timer(struct stepping *stepping, struct alarm *timer, const struct action *action,
                        struct datum value)
{
    struct engine *engine = stepping->turn->engine;
    wide_integer due =
        value.integer + (action->kind == ACTION_START_FOR ? engine->now : engine->start);
    struct measure_state *state = stepping->turn->state;
    unsigned *stalls = &stepping->configuration->stalls;

    *stalls = stepping->turn->cause.alarm && due <= engine->now ? *stalls + 1 : 0;
    if (*stalls > MAX_STALLS && !state->omissions.unknown++)
        warn("a timer of '%s' keeps restarting itself with no delay, so it is stopped",
             state->measure->name);
    if (value.kind != DATUM_INTEGER || due > INT64_MAX || *stalls > MAX_STALLS)
        cancel_alarm(engine, timer);
    else
        set_alarm(engine, timer, (int64_t)MAX(due, engine->now), action->kind == ACTION_START_AT);
}

static void act(struct stepping *stepping, struct run *run, const GArray *actions)
{
    const struct chart *chart = stepping->chart;
    struct engine *engine = stepping->turn->engine;

    FOR_EACH (struct action, action, actions) {
        const struct frame *frame = &turn_of_run(stepping, run)->frame;
        struct datum value = action->value ? evaluate(action->value, frame) : datum_undefined();

        stepping->turn->state->omissions.unknown += value.is_failure;
        if (action->kind == ACTION_START_FOR || action->kind == ACTION_START_AT)
            start_timer(stepping, &timers_of(chart, run)[action->member], action, value);
        else if (action->kind == ACTION_ASSIGN)
            datum_assign(&variables_of(run)[action->member], value);
        else if (action->kind == ACTION_STOP)
            cancel_alarm(engine, &timers_of(chart, run)[action->member]);
        else if (action->kind == ACTION_REMEMBER && value.kind == DATUM_INTEGER)
            time_queue_push(&queues_of(chart, run)[action->member], engine->now - engine->start,
                            (size_t)CLAMP(value.integer, 0, INT32_MAX));
        else if (action->kind == ACTION_FORGET)
            time_queue_clear(&queues_of(chart, run)[action->member]);
        else if (action->kind == ACTION_PARTIAL)
            stepping->is_partial = true;
        else if (action->kind == ACTION_IF && datum_is_true(value))
            act(stepping, run, action->body);
    }
}

static void leave_states(struct stepping *stepping, struct run *run, int pivot)
{
    const struct chart *chart = stepping->chart;

    for (int index = run->leaf; index != pivot; index = state_at(chart, index)->parent) {
        const struct chart_state *state = state_at(chart, index);

        act(stepping, run, state->exit);
        for (uint32_t rest = state->members[MEMBER_VARIABLE]; rest; rest &= rest - 1)
            datum_assign(&variables_of(run)[__builtin_ctz(rest)],
                         chart->first_values[__builtin_ctz(rest)]);
        for (uint32_t rest = state->members[MEMBER_TIMER]; rest; rest &= rest - 1)
            cancel_alarm(stepping->turn->engine, &timers_of(chart, run)[__builtin_ctz(rest)]);
        for (uint32_t rest = state->members[MEMBER_QUEUE]; rest; rest &= rest - 1)
            time_queue_clear(&queues_of(chart, run)[__builtin_ctz(rest)]);
    }
}

static void enter_states(struct stepping *stepping, struct run *run, int index, int pivot)
{
    if (index == pivot)
        return;
    enter_states(stepping, run, state_at(stepping->chart, index)->parent, pivot);
    act(stepping, run, state_at(stepping->chart, index)->entry);
    run->leaf = index;
}

static void take(struct stepping *stepping, struct run *run, const struct transition *transition)
{
    stepping->has_flagged |= transition->flags;
    if (!transition->stays)
        leave_states(stepping, run, transition->pivot);
    act(stepping, run, transition->actions);
    if (!transition->stays && transition->leaf == NO_STATE) {
        free_run(stepping->turn->state, stepping->configuration, run);
        return;
    }
    if (!transition->stays)
        enter_states(stepping, run, transition->leaf, transition->pivot);
    settle_run(stepping, run);
}

/* The run is in no list. It stays as it was until the last enabled transition, for the guards'
 * sake. */
static void step_run(struct stepping *stepping, struct run *run, const GPtrArray *candidates)
{
    const struct transition *chosen = NULL;

    for (guint i = 0; candidates && i < candidates->len; i++) {
        const struct transition *transition = candidates->pdata[i];

        if (chosen && transition->source != chosen->source)
            break;
        if (transition->guard && !holds(turn_of_run(stepping, run), transition->guard))
            continue;
        if (chosen && stepping->turn->state->instances >= 2 * stepping->turn->engine->capacity) {
            stepping->turn->state->omissions.refused++;
            continue;
        }
        if (chosen)
            take(stepping, new_run(stepping, run), chosen);
        chosen = transition;
    }
    if (chosen)
        take(stepping, run, chosen);
    else
        link_run(&stepping->configuration->runs[run->leaf], run);
}

static void start_run(struct stepping *stepping)
{
    struct run *run = new_run(stepping, NULL);

    enter_states(stepping, run, state_at(stepping->chart, 0)->initial_leaf, NO_STATE);
    settle_run(stepping, run);
}

static unsigned events_of(struct turn *turn)
{
    const struct chart *chart = turn->state->measure->chart;
    unsigned events = 0;

    if (chart->has_plain_events && turn->cause.row) {
        for (int i = 0; i < chart->event_count; i++)
            events |= (unsigned)((turn->cause.row->labels & chart->events[i].events) != 0) << i;
        return events;
    }
    for (int i = 0; i < chart->event_count; i++)
        events |= (unsigned)(is_triggered(turn, &chart->events[i]) &&
                             passes_guard(turn, &chart->events[i]))
                  << i;
    return events;
}

static void step_all(struct stepping *stepping)
{
    unsigned events = stepping->turn->frame.atoms = events_of(stepping->turn);
    struct run *waiting = NULL;

    /* All are taken out first, so that none takes two transitions in one step. */
    for (guint leaf = 1; leaf < stepping->chart->states->len; leaf++) {
        struct run **list = &stepping->configuration->runs[leaf];

        while (*list && state_at(stepping->chart, (int)leaf)->on_events[events]) {
            struct run *run = *list;

            unlink_run(run);
            link_run(&waiting, run);
        }
    }
    for (struct run *run = waiting, *next; run; run = next) {
        next = run->next;
        step_run(stepping, run, state_at(stepping->chart, run->leaf)->on_events[events]);
    }
}

static void step_chart(struct turn *turn, void *monitor)
{
    struct stepping stepping = {turn, turn->state->measure->chart, monitor};
    const struct alarm *alarm = turn->cause.alarm;

    if (alarm) {
        struct run *run = alarm->owner;

        unlink_run(run);
        step_run(&stepping, run, state_at(stepping.chart, run->leaf)->on_timer[alarm->timer]);
    } else {
        step_all(&stepping);
    }
    if (!stepping.configuration->count)
        start_run(&stepping);
    /* Several timers that are due together are one flag point. */
    if (!stepping.has_flagged ||
        (alarm && stepping.configuration->last_timer_flag == turn->engine->now))
        return;
    if (alarm)
        stepping.configuration->last_timer_flag = turn->engine->now;
    raise_flag(turn, (struct flag){.is_partial = stepping.is_partial});
}

static bool wakes_chart(struct turn *turn)
{
    const struct chart *chart = turn->state->measure->chart;

    return chart->acts_at_start ||
           state_at(chart, state_at(chart, 0)->initial_leaf)->on_events[events_of(turn)];
}

static void *create_chart(struct turn *turn)
{
    const struct chart *chart = turn->state->measure->chart;
    struct configuration *configuration = pool_take(&turn->engine->pool, configuration_size(chart));

    configuration->last_timer_flag = INT64_MIN;
    start_run(&(struct stepping){turn, chart, configuration});
    return configuration;
}

static bool is_fresh(const struct chart *chart, const struct run *run)
{
    bool is_same = run->leaf == state_at(chart, 0)->initial_leaf && !has_timer_running(chart, run);

    for (int i = 0; i < chart->member_counts[MEMBER_VARIABLE]; i++)
        is_same &= datum_compare(&variables_of(run)[i], &chart->first_values[i]) == 0;
    for (int i = 0; i < chart->member_counts[MEMBER_QUEUE]; i++)
        is_same &= !queues_of(chart, run)[i].count;
    return is_same;
}

static bool chart_is_idle(const struct measure_state *state, const void *monitor)
{
    const struct measure *measure = state->measure;
    const struct configuration *configuration = monitor;
    const struct run *run = configuration->runs[state_at(measure->chart, 0)->initial_leaf];

    return !measure->chart->acts_at_start && configuration->count == 1 && run &&
           is_fresh(measure->chart, run);
}

/* A run is open once it has left the first state. */
static size_t finish_chart(struct turn *turn, void *monitor, bool is_final)
{
    const struct configuration *configuration = monitor;
    size_t open = configuration->count;

    for (const struct run *run =
             configuration->runs[state_at(turn->state->measure->chart, 0)->initial_leaf];
         run; run = run->next)
        open--;
    return open;
}

static void destroy_chart(struct measure_state *state, void *monitor)
{
    struct configuration *configuration = monitor;

    for (guint leaf = 1; leaf < state->measure->chart->states->len; leaf++) {
        for (struct run *run; (run = configuration->runs[leaf]);) {
            unlink_run(run);
            free_run(state, configuration, run);
        }
    }
    pool_give(&state->engine->pool, configuration, configuration_size(state->measure->chart));
}

const struct monitor_kind chart_kind = {wakes_chart,   create_chart, step_chart,
                                        chart_is_idle, finish_chart, destroy_chart};
