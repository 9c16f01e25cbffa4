/* What the engine holds, for engine.c, step.c and timers.c. */
#pragma once

#include "monitors/engine.h"

struct instance {
    GList link; /* in its group's queue */
    struct memory memory;
    int64_t opened;
    struct row *opening; /* NULL unless a formula reads it; its columns follow it */
    size_t opening_count;
    GSequenceIter *deadline;
};

/* A statistic's state for one key. */
struct group {
    const struct measure *measure;
    struct memory memory;       /* unless it is an interval */
    GQueue instances;           /* oldest first */
    GSequenceIter **resettable; /* for each of the measure's timers */
    struct key key;             /* last, since it is cut short */
};

struct measure_state {
    const struct measure *measure;
    GHashTable *groups; /* by key */
    size_t instances, letters;
    struct memory untouched;
    struct omissions omissions;
    struct datum derived;
    uint64_t derived_in;
    bool is_in_doubt, keeps_opening;
};

struct alarm {
    int64_t due;
    bool is_boundary;
    uint64_t serial;
    struct measure_state *state;
    struct group *group;       /* NULL: every group */
    struct instance *instance; /* NULL: timer number `timer` */
    unsigned timer;
};

/* What a step is about: one of these is set. */
struct cause {
    const struct row *row;
    const struct update *update;
    const struct alarm *alarm;
};

struct engine {
    const struct network *network;
    struct engine_listener listener;
    size_t capacity;
    int64_t start, now;
    uint64_t
        evaluation; /* counts the outermost ones, within which a derived value is worked out once */
    int evaluation_depth;
    struct measure_state *states;
    GPtrArray *streamed; /* states */
    GArray *updates;     /* of the current step */
    GSequence *alarms;
    uint64_t alarms_set;
    bool lost_rows, lost_calls;
};

/* engine.c */
struct group *find_group(const struct measure_state *state, const struct key *key);
struct group *add_group(struct measure_state *state, const struct key *key);
void remove_instance(struct measure_state *state, struct group *group, struct instance *instance);
struct frame frame_for(struct engine *engine, const struct measure *measure, const struct key *key);
struct reading reading_of(struct engine *engine, const struct measure *measure,
                          const struct key *key, const struct memory *memory);
/* Takes the parts that `wanted` names out of a key whose parts `given` names. */
struct key project_key(const struct key *key, const GArray *given, const GArray *wanted);

/* step.c */
void take_step(struct engine *engine, struct cause cause);

/* timers.c */
void start_timers(struct engine *engine, struct measure_state *state);
void restart_timer(struct engine *engine, struct measure_state *state, struct group *group,
                   unsigned timer, int64_t from);
void start_key_timers(struct engine *engine, struct measure_state *state, struct group *group);
GSequenceIter *set_alarm(struct engine *engine, struct alarm alarm);
/* At `time` itself, period boundaries come before its rows and deadlines after them. */
void fire_alarms(struct engine *engine, int64_t time, bool after_rows);
