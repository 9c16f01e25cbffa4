/* What charts, temporal formulas and alarms have in common. step.c gives each key a state of its
 * own. */
#pragma once

#include "language/monitors.h"
#include "monitors/state.h"
#include "monitors/watch.h"

/* One measure and one key, during a step. */
struct turn {
    struct engine *engine;
    struct measure_state *state;
    struct group *group;
    struct cause cause;
    struct frame frame;
    struct branch_step *branch; /* NULL unless the step is only one that may have happened */
};

/* A step of one of the configurations that a monitor may be in. The frame's atoms are set. */
struct branch_step {
    bool is_vague; /* the configuration is some part of this one */
    bool has_flagged, is_partial;
};

/* What a kind of monitor needs, so that hidden state can make it be in several states at once. */
struct branching {
    /* The turn's atoms. Two turns with the same ones differ only to guards. */
    uint64_t (*view)(struct turn *turn);
    bool (*is_moved)(const struct turn *turn, const void *monitor);
    /* Without `with_times`, it may leave out parts that differ from another only in their timers.
     */
    void *(*copy)(struct measure_state *state, const void *monitor, bool with_times);
    /* Makes `monitor` stand for itself or for `other`, which it uses up. */
    void (*absorb)(struct measure_state *state, void *monitor, void *other);
    /* Puts it in the one form that equal ones share, and returns a hash of that. */
    uint64_t (*settle)(struct measure_state *state, void *monitor);
    /* Without `with_times`, it makes no difference when their timers are due. */
    bool (*match)(const struct measure_state *state, const void *a, const void *b, bool with_times);
    /* Its parts, of which a vague one stands for any. */
    size_t (*size)(const void *monitor);
    /* NULL if none is set. `oldest` gets the lowest order of any, unless it is NULL. */
    struct alarm *(*first_alarm)(const struct measure_state *state, void *monitor,
                                 uint64_t *oldest);
    /* Whether any configuration at all could flag in this turn. */
    bool (*may_flag)(const struct turn *turn);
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
    /* Optional: makes what all keys share. */
    void (*prepare)(struct measure_state *state);
    /* Tells of its state, and changes nothing. `monitor` is NULL for a key that did not wake. */
    void (*portray)(struct turn *turn, const void *monitor, struct portrait *portrait);
};

extern const struct monitor_kind chart_kind, temporal_kind, signal_kind, model_kind, product_kind;
extern const struct branching chart_branching;

static inline bool holds_in(struct measure_state *state, const struct formula *condition,
                            const struct frame *frame)
{
    enum decision verdict = decide(condition, frame);

    state->omissions.unknown += verdict == DECIDED_FAILURE;
    return verdict == DECIDED_TRUE;
}

static inline bool holds(struct turn *turn, const struct formula *condition)
{
    return holds_in(turn->state, condition, &turn->frame);
}

/* step.c */
bool is_triggered(const struct turn *turn, const struct trigger *trigger);
bool passes_guard(struct turn *turn, const struct trigger *trigger);
void post_update(struct engine *engine, const struct measure *measure, const struct key *key,
                 struct datum value, bool is_closing);

/* watch.c: the same kind, but it reports its steps. */
const struct monitor_kind *watched_kind(struct measure_state *state,
                                        const struct monitor_kind *kind);

/* monitor.c */
struct turn turn_for(struct measure_state *state, struct group *group, const struct key *key);
void start_monitor(struct measure_state *state);
/* Makes it if need be. NULL if there is no room. */
struct group *monitor_for(struct measure_state *state, const struct key *key);
/* For the key in the turn's frame. */
void step_monitor(struct turn *turn);
/* Fills in the rest, tells the listener, and makes it an event for the layers above. */
void raise_flag(struct turn *turn, struct flag flag);
