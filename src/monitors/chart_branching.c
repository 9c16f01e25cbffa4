/* A statechart's configurations as values: to copy, to compare and to join. */
#include "monitors/runs.h"

static bool is_moved(const struct turn *turn, const void *monitor)
{
    const struct configuration *configuration = monitor;
    const struct chart *chart = turn->state->measure->chart;

    for (guint leaf = 1; leaf < chart->states->len; leaf++)
        if (configuration->runs[leaf] && state_at(chart, (int)leaf)->on_events[turn->frame.atoms])
            return true;
    return false;
}

static void *copy(struct measure_state *state, const void *monitor, bool with_times)
{
    const struct configuration *original = monitor;
    struct configuration *twin = new_configuration(state);

    twin->stalls = original->stalls;
    for (guint leaf = 1, left = original->count; left; leaf++) {
        struct run **end = &twin->runs[leaf], *latest = NULL;

        for (const struct run *run = original->runs[leaf]; run; run = run->next, left--) {
            if (with_times || !latest ||
                compare_runs(state->measure->chart, latest, run, false) != 0) {
                link_run(end, latest = new_run(state, NULL, twin, run));
                end = &latest->next;
            }
        }
    }
    return twin;
}

/* Of two lists in order, with one of each pair that is equal. It leaves `link` to the caller. */
static struct run *merge(struct measure_state *state, struct configuration *configuration,
                         struct run *a, struct run *b)
{
    struct run *first, **end = &first;

    while (a && b) {
        int order = compare_runs(state->measure->chart, a, b, true);
        struct run **lower = order < 0 ? &a : &b, *run = *lower;

        *lower = run->next;
        if (order) {
            *end = run;
            end = &run->next;
        } else {
            free_run(state, configuration, run);
        }
    }
    *end = a ?: b;
    return first;
}

/* Sorts the first `count` runs, and moves `rest` past them. */
static struct run *sort(struct measure_state *state, struct configuration *configuration,
                        struct run **rest, size_t count)
{
    struct run *first = *rest;

    if (first && count > 1) {
        first = sort(state, configuration, rest, count / 2);
        return merge(state, configuration, first,
                     sort(state, configuration, rest, count - count / 2));
    }
    if (first) {
        *rest = first->next;
        first->next = NULL;
    }
    return first;
}

static void absorb(struct measure_state *state, void *monitor, void *other)
{
    struct configuration *configuration = monitor, *absorbed = other;

    configuration->count += absorbed->count;
    for (guint leaf = 1; leaf < state->measure->chart->states->len; leaf++)
        configuration->runs[leaf] =
            merge(state, configuration, configuration->runs[leaf], absorbed->runs[leaf]);
    absorbed->count = 0;
    free_configuration(state, absorbed);
}

static uint64_t mix(uint64_t hash, uint64_t word)
{
    hash = (hash + word) * 0x9e3779b97f4a7c15ULL;
    return (hash ^ hash >> 32) * 0x9e3779b97f4a7c15ULL;
}

static uint64_t hash_run(const struct chart *chart, const struct run *run, uint64_t hash)
{
    hash = mix(hash, run->leaf);
    for (int i = 0; i < chart->member_counts[MEMBER_TIMER]; i++)
        hash = mix(hash, timers_of(chart, run)[i].place ? timers_of(chart, run)[i].due : 0);
    for (int i = 0; i < chart->member_counts[MEMBER_VARIABLE]; i++)
        hash = mix(hash, datum_hash(&variables_of(run)[i]));
    for (int i = 0; i < chart->member_counts[MEMBER_QUEUE]; i++)
        for (uint32_t at = 0; at < queues_of(chart, run)[i].count; at++)
            hash = mix(hash, time_queue_at(&queues_of(chart, run)[i], at));
    return hash;
}

static bool is_in_order(const struct chart *chart, const struct run *run)
{
    while (run && run->next && compare_runs(chart, run, run->next, true) < 0)
        run = run->next;
    return !run || !run->next;
}

static uint64_t settle(struct measure_state *state, void *monitor)
{
    const struct chart *chart = state->measure->chart;
    struct configuration *configuration = monitor;
    uint64_t hash = 0;

    for (guint leaf = 1; leaf < chart->states->len; leaf++) {
        struct run **link = &configuration->runs[leaf], *rest = *link;

        if (!is_in_order(chart, rest))
            *link = sort(state, configuration, &rest, configuration->count);
        for (; *link; link = &(*link)->next) {
            (*link)->link = link;
            hash = hash_run(chart, *link, hash);
        }
    }
    return hash;
}

static bool match(const struct measure_state *state, const void *first, const void *second,
                  bool with_times)
{
    const struct configuration *a = first, *b = second;

    for (guint leaf = 1; leaf < state->measure->chart->states->len; leaf++) {
        const struct run *x = a->runs[leaf], *y = b->runs[leaf];

        for (; x && y && compare_runs(state->measure->chart, x, y, with_times) == 0; x = x->next)
            y = y->next;
        if (x || y)
            return false;
    }
    return true;
}

static size_t size(const void *monitor)
{
    return ((const struct configuration *)monitor)->count;
}

static struct alarm *first_alarm(const struct measure_state *state, void *monitor, uint64_t *oldest)
{
    const struct chart *chart = state->measure->chart;
    const struct configuration *configuration = monitor;
    struct alarm *first = NULL;

    for (guint leaf = 1; leaf < chart->states->len; leaf++) {
        for (const struct run *run = configuration->runs[leaf]; run; run = run->next) {
            for (struct alarm *timer = timers_of(chart, run);
                 timer < timers_of(chart, run) + chart->member_counts[MEMBER_TIMER]; timer++) {
                first = timer->place && (!first || is_earlier(timer, first)) ? timer : first;
                if (timer->place && oldest)
                    *oldest = MIN(*oldest, timer->order & ~DEADLINE_ORDER);
            }
        }
    }
    return first;
}

static bool has_flag(const GPtrArray *transitions)
{
    for (guint i = 0; transitions && i < transitions->len; i++)
        if (((const struct transition *)transitions->pdata[i])->flags)
            return true;
    return false;
}

static bool may_flag(const struct turn *turn)
{
    const struct chart *chart = turn->state->measure->chart;
    bool is_possible = false;

    FOR_EACH (struct chart_state, state, chart->states) {
        is_possible |= !turn->cause.alarm && has_flag(state->on_events[turn->frame.atoms]);
        for (int i = 0; turn->cause.alarm && i < chart->member_counts[MEMBER_TIMER]; i++)
            is_possible |= has_flag(state->on_timer[i]);
    }
    return is_possible;
}

const struct branching chart_branching = {events_of, is_moved, copy,        absorb,  settle,
                                          match,     size,     first_alarm, may_flag};
