/* Runs a network's statistics over rows and time, and says what their values are. */
#pragma once

#include "models/hmm.h"
#include "monitors/evaluate.h"
#include "monitors/key_set.h"
#include "monitors/memory.h"

enum occasion { OCCASION_REPORT, OCCASION_OPEN, OCCASION_CLOSED, OCCASION_UPDATE };

/* A statistic's value for one key. */
struct reading {
    const struct measure *measure;
    enum occasion occasion;
    int64_t time, opened; /* the second for an interval */
    const struct key *key;
    struct datum value;
    const struct memory *memory; /* for a median's middle letters, and for tables */
    struct omissions omissions;
    bool is_incomplete;
};

/* The values of a temporal monitor's terms at one row. */
struct traced_row {
    int64_t time;
    uint64_t number;
    size_t count;
    struct datum values[];
};

/* That a rule flagged at this step, and that it ever has. They are lower bounds once it is pruned.
 */
struct probability {
    double now, ever, now_at_most, ever_at_most;
    bool is_pruned;
};

/* What is believed after one of a model's rows. */
struct belief_report {
    const struct measure *measure;
    const struct key *key;
    const struct row *row;
    const double *states;
    size_t rule_count;
    struct {
        const struct measure *measure;
        struct probability probability;
    } rules[MAX_STATISTICS];
};

/* One row of a model that has not been learned yet. */
struct sighting {
    const struct measure *measure;
    const struct row *row;
    uint32_t sequence;
    bool goes_back; /* in time, within its sequence */
    struct datum label;
    const struct datum *values;
};

/* A rule's or an alarm's flag, a temporal monitor's violation, or a derived event. */
struct flag {
    const struct measure *measure;
    const struct key *key;
    int64_t time;
    const struct row *row; /* NULL if time or the end caused it */
    bool is_partial, is_incomplete, is_provisional;
    bool is_cumulative; /* the rule has probably flagged at some time, but not now */
    const struct probability *probability; /* NULL without hidden state */
    const GQueue *trace;
    const struct traced_row *shown;
    struct datum caller, comm;
    const struct datum *arguments; /* of the actions that it invokes, one after another */
};

struct monitor_counts {
    uint64_t verdicts[TRUTH_COUNT], pending;
    struct likelihood likelihood; /* a model's */
};

struct step_report;

struct engine_listener {
    void (*on_reading)(const struct reading *reading,
                       void *context); /* closings, and emitted updates */
    void *context;
    /* Returns whether it counts, which a suppressed one does not. */
    bool (*on_flag)(const struct flag *flag, void *context);
    /* Optional: before each flag, so that it is never called complete after a loss. */
    void (*look_for_losses)(void *context);
    /* Optional: the first loss of all, and the first undecided row of each event. */
    void (*on_loss)(const struct event *event, int64_t time, void *context);
    bool is_attached; /* the rows began before we saw them */
    /* Both optional. */
    void (*on_belief)(const struct belief_report *report, void *context);
    void (*on_sighting)(const struct sighting *sighting, void *context);
    /* Optional, and slow: after each step of a rule, temporal monitor or alarm, and its flag. */
    void (*on_step)(const struct step_report *report, void *context);
};

struct engine_limits {
    size_t capacity;       /* the keys, open intervals and distinct values of each statistic */
    size_t configurations; /* of one key of a rule that reads hidden state */
    bool is_marginal;      /* such rules take the hidden states of different rows as independent */
};

struct engine;

struct engine *engine_new(const struct network *network, struct engine_limits limits, int64_t start,
                          struct engine_listener listener);
void engine_free(struct engine *engine);

/* A row that is older than the engine's time is taken at that time. */
void engine_step(struct engine *engine, const struct row *row);
/* Once a measure's keys outgrow the cache, it pays to name each KEYS_AHEAD rows before it comes. */
bool engine_has_many_keys(const struct engine *engine, const struct measure *measure);
void engine_expect_key(struct engine *engine, const struct measure *measure, const struct key *key);
/* A monitor holds nothing for a key that it has dropped as idle. */
bool engine_holds_key(const struct engine *engine, const struct measure *measure,
                      const struct key *key);
/* Fires the timers that are due up to and at `time`. */
void engine_advance(struct engine *engine, int64_t time);

/* Settles the monitors. Without `is_final`, the rows go on unseen. */
void engine_finish(struct engine *engine, bool is_final);
struct monitor_counts engine_counts(const struct engine *engine, const struct measure *measure);

/* Something was lost that the statistics in user space, or all of them, should have seen. */
void engine_note_loss(struct engine *engine, bool only_rows);
struct omissions *engine_omissions(struct engine *engine, const struct measure *measure);
bool engine_is_incomplete(const struct engine *engine, const struct measure *measure);
/* Makes its results incomplete. */
void engine_doubt(struct engine *engine, const struct measure *measure);

void engine_doubt_event(struct engine *engine, const struct event *event);

/* For the statistics that the kernel keeps: empty one, then fill it key by key. */
void engine_clear(struct engine *engine, const struct measure *measure);
struct memory *engine_memory(struct engine *engine, const struct measure *measure,
                             const struct key *key);

/* The keys that have values, in order. The caller frees these arrays, which last until the next
 * step. */
GPtrArray *engine_keys(struct engine *engine, const struct measure *measure);
/* For an interval, one reading for each open one. */
GArray *engine_read(struct engine *engine, const struct measure *measure, const GPtrArray *keys);

/* With a NULL key, as for a key that has had no row. */
struct datum engine_evaluate(struct engine *engine, const struct measure *scope,
                             const struct formula *formula, const struct key *key, double load);
