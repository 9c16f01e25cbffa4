/* What charts, temporal formulas and alarms have in common. step.c gives each key a state of its
 * own. */
#pragma once

#include "language/monitors.h"
#include "monitors/state.h"

/* One measure and one key, during a step. */
struct turn {
    struct engine *engine;
    struct measure_state *state;
    struct group *group;
    struct cause cause;
    struct frame frame;
};

struct monitor_kind {
    /* Whether a key that has no state yet needs one for this step. */
    bool (*wakes)(struct turn *turn);
    void *(*create)(struct turn *turn);
    /* For a row, an update or one of its own alarms. */
    void (*step)(struct turn *turn, void *monitor);
    /* Whether it equals a new one, so that it can be dropped. */
    bool (*is_idle)(const struct measure_state *state, const void *monitor);
    /* Returns how much is still open. Without `is_final`, the rows go on unseen. */
    size_t (*finish)(struct turn *turn, void *monitor, bool is_final);
    void (*destroy)(struct measure_state *state, void *monitor);
    /* Frees what all keys share, in state->shared. */
    void (*release)(struct measure_state *state);
    bool takes_updates_at_once;
};

extern const struct monitor_kind chart_kind, temporal_kind, signal_kind;

static inline bool holds(struct turn *turn, const struct formula *condition)
{
    enum decision verdict = decide(condition, &turn->frame);

    turn->state->omissions.unknown += verdict == DECIDED_FAILURE;
    return verdict == DECIDED_TRUE;
}

/* step.c */
bool is_triggered(const struct turn *turn, const struct trigger *trigger);
bool passes_guard(struct turn *turn, const struct trigger *trigger);
void post_update(struct engine *engine, const struct measure *measure, const struct key *key,
                 struct datum value, bool is_closing);

/* monitor.c */
void start_monitor(struct measure_state *state);
/* For the key in the turn's frame. */
void step_monitor(struct turn *turn);
/* Fills in the rest, tells the listener, and makes it an event for the layers above. */
void raise_flag(struct turn *turn, struct flag flag);
