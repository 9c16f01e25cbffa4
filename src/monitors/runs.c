#include "monitors/runs.h"

struct run *new_run(struct measure_state *state, struct group *group,
                    struct configuration *configuration, const struct run *original)
{
    const struct chart *chart = state->measure->chart;
    struct run *run = pool_take(&state->engine->pool, run_size(chart));

    run->leaf = original ? original->leaf : 0;
    for (int i = 0; i < chart->member_counts[MEMBER_VARIABLE]; i++)
        variables_of(run)[i] =
            datum_copy(original ? variables_of(original)[i] : chart->first_values[i]);
    for (int i = 0; i < chart->member_counts[MEMBER_TIMER]; i++) {
        const struct alarm *running =
            original && timers_of(chart, original)[i].place ? &timers_of(chart, original)[i] : NULL;
        struct alarm *timer = &timers_of(chart, run)[i];

        if (running && running->is_private)
            *timer = *running;
        timer->state = state;
        timer->group = group;
        timer->owner = run;
        timer->timer = i;
        timer->is_private = state->measure->hidden != NULL;
        if (running && !running->is_private)
            set_alarm(state->engine, timer, running->due, is_boundary(running));
    }
    for (int i = 0; original && i < chart->member_counts[MEMBER_QUEUE]; i++)
        queues_of(chart, run)[i] = time_queue_copy(&queues_of(chart, original)[i]);
    configuration->count++;
    state->instances++;
    return run;
}

void free_run(struct measure_state *state, struct configuration *configuration, struct run *run)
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

int compare_runs(const struct chart *chart, const struct run *a, const struct run *b,
                 bool with_times)
{
    int order = 0;

    for (int i = 0; !order && i < chart->member_counts[MEMBER_TIMER]; i++) {
        const struct alarm *x = &timers_of(chart, a)[i], *y = &timers_of(chart, b)[i];

        order = COMPARE(!x->place, !y->place);
        if (!order && x->place && with_times)
            order = COMPARE(y->due, x->due) ?: COMPARE(is_boundary(x), is_boundary(y));
    }
    for (int i = 0; !order && i < chart->member_counts[MEMBER_VARIABLE]; i++)
        order = datum_compare(&variables_of(a)[i], &variables_of(b)[i]);
    for (int i = 0; !order && i < chart->member_counts[MEMBER_QUEUE]; i++)
        order = compare_time_queues(&queues_of(chart, a)[i], &queues_of(chart, b)[i]);
    return order;
}

struct configuration *new_configuration(struct measure_state *state)
{
    struct configuration *configuration =
        pool_take(&state->engine->pool, configuration_size(state->measure->chart));

    configuration->last_timer_flag = INT64_MIN;
    return configuration;
}

void free_configuration(struct measure_state *state, void *monitor)
{
    struct configuration *configuration = monitor;

    for (guint leaf = 1; configuration->count; leaf++) {
        for (struct run *run = configuration->runs[leaf], *next; run; run = next) {
            next = run->next;
            free_run(state, configuration, run);
        }
    }
    pool_give(&state->engine->pool, configuration, configuration_size(state->measure->chart));
}
