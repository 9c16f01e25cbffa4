/* What a monitor did in one step, and the state that this left, for a listener with on_step. */
#pragma once

#include "language/monitors.h"
#include "monitors/engine.h"

#define MOST_RUNS_SHOWN 8
#define MOST_RUNS_COUNTED 10 /* in one state; there may be more */

/* Times count from the start of the trace. */
enum part {
    PART_STATES, /* pairs of an active leaf and its runs or, with hidden state, its probability */
    /* Each is its leaf, its variables, when its timers are due, and its queues' size and oldest. */
    PART_RUNS,
    PART_VALUES,        /* a temporal monitor's terms, or an alarm's named slots */
    PART_STATISTICS,    /* those that it names */
    PART_DEADLINES,     /* an alarm's */
    PART_BELIEF,        /* the probability of each hidden state, */
    PART_EVENT_CHANCES, /* of each of the chart's events, */
    PART_LIKELIEST,     /* and of the configuration whose runs are shown */
    PARTS
};

/* Its text is borrowed. */
struct portrait {
    size_t open;     /* runs or obligations */
    uint64_t events; /* a bit for each of the chart's, or else the row's labels */
    const struct probability *probability; /* NULL without hidden state */
    GArray *parts[PARTS];
    unsigned counts[PARTS]; /* of the values in each part, which only ever grows */
};

static inline void portrait_add(struct portrait *portrait, enum part part, struct datum value)
{
    if (G_UNLIKELY(portrait->counts[part] == portrait->parts[part]->len))
        g_array_set_size(portrait->parts[part], portrait->counts[part] + 1);
    *ELEMENT(struct datum, portrait->parts[part], portrait->counts[part]++) = value;
}

/* A run has taken a transition, or has begun. With hidden state, it only may have. */
struct move {
    const void *run, *original; /* these differ after a fork, and are only names */
    int from;
    const struct transition *transition; /* NULL for a new run */
};

enum step_cause { STEP_ROW, STEP_UPDATE, STEP_TIMER, STEP_END };

struct step_report {
    const struct measure *measure;
    const struct key *key;
    int64_t time;
    enum step_cause cause;
    bool has_row;                 /* the engine's current one led to this */
    const struct measure *source; /* of an update */
    int timer;                    /* of a chart without hidden state */
    GArray *moves;
    struct portrait portrait;
};
