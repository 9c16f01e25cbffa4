/* A statechart's configuration: a set of runs, in a list for each state. */
#pragma once

#include "monitors/monitor.h"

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

static inline const struct chart_state *state_at(const struct chart *chart, int index)
{
    return ELEMENT(struct chart_state, chart->states, index);
}

static inline struct datum *variables_of(const struct run *run)
{
    return (struct datum *)(run + 1);
}

static inline struct alarm *timers_of(const struct chart *chart, const struct run *run)
{
    return (struct alarm *)(variables_of(run) + chart->member_counts[MEMBER_VARIABLE]);
}

static inline struct time_queue *queues_of(const struct chart *chart, const struct run *run)
{
    return (struct time_queue *)(timers_of(chart, run) + chart->member_counts[MEMBER_TIMER]);
}

static inline size_t run_size(const struct chart *chart)
{
    return sizeof(struct run) + chart->member_counts[MEMBER_VARIABLE] * sizeof(struct datum) +
           chart->member_counts[MEMBER_TIMER] * sizeof(struct alarm) +
           chart->member_counts[MEMBER_QUEUE] * sizeof(struct time_queue);
}

static inline size_t configuration_size(const struct chart *chart)
{
    return sizeof(struct configuration) + chart->states->len * sizeof(struct run *);
}

static inline void link_run(struct run **list, struct run *run)
{
    run->next = *list;
    run->link = list;
    if (*list)
        (*list)->link = &run->next;
    *list = run;
}

static inline void unlink_run(struct run *run)
{
    *run->link = run->next;
    if (run->next)
        run->next->link = run->link;
}

/* A copy of `original`, or else a run that has not entered its first state yet. It is in no list.
 */
struct run *new_run(struct measure_state *state, struct group *group,
                    struct configuration *configuration, const struct run *original);
void free_run(struct measure_state *state, struct configuration *configuration, struct run *run);
/* An order among the runs of one state. */
int compare_runs(const struct chart *chart, const struct run *a, const struct run *b,
                 bool with_times);

struct configuration *new_configuration(struct measure_state *state);
void free_configuration(struct measure_state *state, void *monitor);

/* chart_portrait.c */
void portray_chart(struct turn *turn, const void *monitor, struct portrait *portrait);
void portray_runs(const struct turn *turn, const struct configuration *configuration,
                  struct portrait *portrait);

/* watch.c. A new run has no transition. */
void report_add_move(struct step_report *report, const struct run *run, const struct run *original,
                     const struct transition *transition);

/* chart.c: a bit for each of the chart's events that occurs in this turn. */
uint64_t events_of(struct turn *turn);
