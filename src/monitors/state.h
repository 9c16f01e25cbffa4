/* What the engine holds, for engine.c, step.c and timers.c. */
#pragma once

#include "base/pool.h"
#include "monitors/engine.h"

#define DEADLINE_ORDER (1ULL << 63)

struct alarm {
    int64_t due;
    uint64_t order; /* among those that are due together */
    guint place;    /* 0 unless it is set */
    uint8_t timer;
    bool is_private; /* its owner fires it, so it is in neither the queue nor the heap */
    struct alarm *earlier, *later;
    struct measure_state *state;
    struct group *group; /* NULL: every group */
    void *owner;         /* an instance, or a monitor's; NULL for the measure's timer */
};

static inline bool is_boundary(const struct alarm *alarm)
{
    return !(alarm->order & DEADLINE_ORDER);
}

static inline bool is_earlier(const struct alarm *a, const struct alarm *b)
{
    return a->due != b->due ? a->due < b->due : a->order < b->order;
}

struct instance {
    GList link; /* in its group's queue */
    struct memory memory;
    int64_t opened;
    struct row *opening; /* NULL unless a formula reads it; its columns follow it */
    size_t opening_count;
    struct alarm deadline;
};

/* What a statistic holds for one key. */
struct holding {
    struct memory memory; /* unless it is an interval */
    GQueue instances;     /* oldest first */
    struct alarm *timers; /* for each of the measure's that an event restarts */
};

/* A measure's state for one key. */
struct group {
    uint64_t last_step;
    union {
        struct holding *held;
        void *monitor;
    };
    struct key key; /* last, since it is cut short; its text follows it */
};

static inline struct group *group_of(struct key *key)
{
    return key ? (void *)((char *)key - offsetof(struct group, key)) : NULL;
}

struct measure_state {
    const struct measure *measure;
    struct engine *engine;
    struct turn *turn; /* kept from step to step, since clearing one takes longer than most steps */
    const struct monitor_kind *kind; /* NULL for a statistic */
    void *shared;                    /* by a monitor's keys */
    struct key_set groups;
    GPtrArray
        *monitored; /* a monitor's groups, oldest first: a walk in this order stays in the cache */
    struct group *latest; /* the one last looked for */
    size_t sweep_at;      /* this many groups */
    struct alarm *timers;
    struct monitor_counts counts;
    size_t instances, letters;
    struct memory untouched;
    struct omissions omissions;
    struct datum derived;
    uint64_t derived_in;
    bool is_in_doubt, keeps_opening, is_crowded;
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
    struct engine_limits limits;
    int64_t start, now;
    uint64_t
        evaluation; /* counts the outermost ones, within which a derived value is worked out once */
    int evaluation_depth;
    struct measure_state *states;
    struct pool pool;
    struct step_report *report; /* NULL unless the listener has on_step */
    GPtrArray *streamed;        /* states */
    GArray *updates;            /* of the current step */
    const struct row *row;      /* of the current step, if it has one */
    GPtrArray *alarms;          /* a heap */
    struct alarm queue;         /* both ends of a ring */
    int64_t nothing_due_before;
    uint64_t alarms_set, steps, doubted_events;
    bool lost_rows, lost_calls, is_after_rows;
};

/* groups.c */
struct group *find_group(struct measure_state *state, const struct key *key);
struct group *add_group(struct measure_state *state, const struct key *key);
void remove_group(struct measure_state *state, struct group *group);
void clear_groups(struct measure_state *state);
void remove_instance(struct measure_state *state, struct group *group, struct instance *instance);

/* engine.c */
struct frame frame_for(struct engine *engine, const struct measure *measure, const struct key *key);
struct reading reading_of(struct engine *engine, const struct measure *measure,
                          const struct key *key, const struct memory *memory);
/* Takes the parts that `wanted` names out of a key whose parts `given` names. */
struct key project_key(const struct key *key, const GArray *given, const GArray *wanted);

/* step.c */
void take_step(struct engine *engine, const struct row *row, const struct alarm *alarm);

/* timers.c */
void start_timers(struct engine *engine, struct measure_state *state);
void restart_timer(struct engine *engine, struct measure_state *state, struct group *group,
                   unsigned timer, int64_t from);
void start_key_timers(struct engine *engine, struct measure_state *state, struct group *group);
void set_alarm(struct engine *engine, struct alarm *alarm, int64_t due, bool is_boundary);
void cancel_alarm(struct engine *engine, struct alarm *alarm);
/* At `time` itself, period boundaries come before its rows and deadlines after them. */
void fire_alarms(struct engine *engine, int64_t time, bool after_rows);
