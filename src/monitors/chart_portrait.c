/* A statechart's configuration, as a step's report shows it. */
#include "monitors/runs.h"

static void portray_run(const struct turn *turn, const struct run *run, struct portrait *portrait)
{
    const struct chart *chart = turn->state->measure->chart;

    portrait_add(portrait, PART_RUNS, datum_integer(run->leaf));
    for (int i = 0; i < chart->member_counts[MEMBER_VARIABLE]; i++)
        portrait_add(portrait, PART_RUNS, variables_of(run)[i]);
    for (int i = 0; i < chart->member_counts[MEMBER_TIMER]; i++) {
        const struct alarm *timer = &timers_of(chart, run)[i];

        portrait_add(portrait, PART_RUNS,
                     timer->place ? datum_integer(timer->due - turn->engine->start)
                                  : datum_undefined());
    }
    for (int i = 0; i < chart->member_counts[MEMBER_QUEUE]; i++) {
        const struct time_queue *queue = &queues_of(chart, run)[i];

        portrait_add(portrait, PART_RUNS, datum_integer(queue->count));
        portrait_add(portrait, PART_RUNS,
                     queue->count ? datum_integer(time_queue_at(queue, 0)) : datum_undefined());
    }
}

void portray_runs(const struct turn *turn, const struct configuration *configuration,
                  struct portrait *portrait)
{
    guint leaves = turn->state->measure->chart->states->len;
    int left = MOST_RUNS_SHOWN, active = 0;

    portrait->open = configuration->count;
    for (guint leaf = 1; leaf < leaves; leaf++)
        active += configuration->runs[leaf] != NULL;
    for (guint leaf = 1; leaf < leaves && left; leaf++) {
        const struct run *run = configuration->runs[leaf];

        /* Room is left for one run of each later state. */
        for (active -= run != NULL; run; run = left > active ? run->next : NULL) {
            portray_run(turn, run, portrait);
            left--;
        }
    }
}

static void portray_first_run(const struct chart *chart, struct portrait *portrait)
{
    struct datum leaf = datum_integer(state_at(chart, 0)->initial_leaf);

    portrait->open = 1;
    portrait_add(portrait, PART_STATES, leaf);
    portrait_add(portrait, PART_STATES, datum_integer(1));
    portrait_add(portrait, PART_RUNS, leaf);
    for (int i = 0; i < chart->member_counts[MEMBER_VARIABLE]; i++)
        portrait_add(portrait, PART_RUNS, chart->first_values[i]);
    for (int i = 0; i < chart->member_counts[MEMBER_TIMER]; i++)
        portrait_add(portrait, PART_RUNS, datum_undefined());
    for (int i = 0; i < chart->member_counts[MEMBER_QUEUE]; i++) {
        portrait_add(portrait, PART_RUNS, datum_integer(0));
        portrait_add(portrait, PART_RUNS, datum_undefined());
    }
}

void portray_chart(struct turn *turn, const void *monitor, struct portrait *portrait)
{
    const struct chart *chart = turn->state->measure->chart;
    const struct configuration *configuration = monitor;

    portrait->events = turn->cause.alarm ? 0 : turn->frame.atoms;
    if (!configuration) {
        portray_first_run(chart, portrait);
        return;
    }
    for (guint leaf = 1; leaf < chart->states->len; leaf++) {
        int count = 0;

        for (const struct run *run = configuration->runs[leaf]; run && count < MOST_RUNS_COUNTED;
             run = run->next)
            count++;
        if (count) {
            portrait_add(portrait, PART_STATES, datum_integer(leaf));
            portrait_add(portrait, PART_STATES, datum_integer(count));
        }
    }
    portray_runs(turn, configuration, portrait);
}
