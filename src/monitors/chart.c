/*
 * Statecharts. A configuration is a set of runs, kept in a list for each state, so that a row
 * visits only the runs that have a transition for it.
 */
#include <string.h>

#include "base/diagnostics.h"
#include "monitors/runs.h"

#define MAX_RUNS_COMPARED 16 /* to a new one that has a timer running, and so will not last */

#define MAX_STALLS 1000

/* One step of one configuration. */
struct stepping {
    struct turn *turn;
    const struct chart *chart;
    struct configuration *configuration;
    bool has_flagged, is_partial, has_ended_a_run;
};

static bool has_timer_running(const struct chart *chart, const struct run *run)
{
    for (int i = 0; i < chart->member_counts[MEMBER_TIMER]; i++)
        if (timers_of(chart, run)[i].place)
            return true;
    return false;
}

/* Equal runs are merged; those of a branch, once its step is over. */
static void settle_run(struct stepping *stepping, struct run *run)
{
    struct run **list = &stepping->configuration->runs[run->leaf];
    size_t left = *list && has_timer_running(stepping->chart, run) ? MAX_RUNS_COMPARED : SIZE_MAX;

    for (const struct run *other = stepping->turn->branch ? NULL : *list; other && left--;
         other = other->next) {
        if (compare_runs(stepping->chart, run, other, true) == 0) {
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

static void report_move(const struct stepping *stepping, const struct run *run,
                        const struct run *original, const struct transition *transition)
{
    struct step_report *report = stepping->turn->engine->report;

    if (G_UNLIKELY(report))
        report_add_move(report, run, original, transition);
}

/* `original` is the run itself, or the one that it was just forked from. */
static void take(struct stepping *stepping, struct run *run, const struct run *original,
                 const struct transition *transition)
{
    report_move(stepping, run, original, transition);
    stepping->has_flagged |= transition->flags;
    if (!transition->stays)
        leave_states(stepping, run, transition->pivot);
    act(stepping, run, transition->actions);
    if (!transition->stays && transition->leaf == NO_STATE) {
        stepping->has_ended_a_run = true;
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
        if (chosen &&
            stepping->turn->state->instances >= 2 * stepping->turn->engine->limits.capacity) {
            stepping->turn->state->omissions.refused++;
            continue;
        }
        if (chosen)
            take(
                stepping,
                new_run(stepping->turn->state, stepping->turn->group, stepping->configuration, run),
                run, chosen);
        chosen = transition;
    }
    if (chosen)
        take(stepping, run, run, chosen);
    else
        link_run(&stepping->configuration->runs[run->leaf], run);
}

static void start_run(struct stepping *stepping)
{
    struct run *run =
        new_run(stepping->turn->state, stepping->turn->group, stepping->configuration, NULL);

    report_move(stepping, run, run, NULL);
    enter_states(stepping, run, state_at(stepping->chart, 0)->initial_leaf, NO_STATE);
    settle_run(stepping, run);
}

uint64_t events_of(struct turn *turn)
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
    uint64_t events = stepping->turn->frame.atoms;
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
        turn->frame.atoms = turn->branch ? turn->frame.atoms : events_of(turn);
        step_all(&stepping);
    }
    /* The run that ended may have been a vague configuration's only one. */
    if (!stepping.configuration->count ||
        (stepping.has_ended_a_run && turn->branch && turn->branch->is_vague))
        start_run(&stepping);
    if (turn->branch) {
        turn->branch->has_flagged |= stepping.has_flagged;
        turn->branch->is_partial |= stepping.is_partial;
        return;
    }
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

    return chart->acts_at_start || state_at(chart, state_at(chart, 0)->initial_leaf)
                                       ->on_events[turn->frame.atoms = events_of(turn)];
}

static void *create_chart(struct turn *turn)
{
    struct configuration *configuration = new_configuration(turn->state);

    start_run(&(struct stepping){turn, turn->state->measure->chart, configuration});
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

const struct monitor_kind chart_kind = {wakes_chart,
                                        create_chart,
                                        step_chart,
                                        chart_is_idle,
                                        finish_chart,
                                        free_configuration,
                                        .portray = portray_chart};
