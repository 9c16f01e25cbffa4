/* Copies of rows and of monitors' steps. Each lasts while something holds it. */
#pragma once

#include "base/pool.h"
#include "monitors/watch.h"

#define MILESTONES 3

struct kept_row {
    uint32_t holders, size;
    uint64_t number, labels;
    int64_t time; /* since the start */
    uint32_t pid, tid;
    char text[];
};

/* One key of one monitor, and its latest steps. */
struct trail {
    uint32_t holders; /* its steps, wherever they are */
    uint32_t length;
    struct step *oldest, *newest;
    struct scene *scene; /* that still wants its next steps, or NULL */
    uint64_t steps, flags;
    struct key key; /* last, since it is cut short; its text follows it */
};

struct step {
    uint32_t holders, size;
    struct step *next; /* in its trail */
    struct trail *trail;
    const struct measure *measure;
    struct kept_row *row;     /* NULL if time or the end caused it */
    uint64_t serial, ordinal; /* among all steps, and among its trail's; both from 1 */
    int64_t time;
    uint64_t rows_before, events;
    const struct measure *source;
    char *flag;                      /* the record that a replay prints, or NULL */
    uint64_t milestones[MILESTONES]; /* serials of the latest moves of the run that flagged, or 0 */
    const struct probability *probability;
    const struct transition **transitions;
    uint32_t open;
    uint16_t counts[PARTS];
    uint8_t cause, timer, transition_count;
    bool is_suppressed;
    struct datum values[]; /* of each part in turn */
};

struct store {
    struct pool pool;
    size_t bytes; /* of all that is held */
};

/* Each new one has one holder. */
struct kept_row *row_copy(struct store *store, const struct row *row, int64_t time,
                          const char *text);
void row_release(struct store *store, struct kept_row *row);
struct step *step_copy(struct store *store, const struct step_report *report, struct trail *trail,
                       struct kept_row *row);
void step_release(struct store *store, struct step *step);

struct trail *trail_new(struct store *store, const struct key *key);
/* Drops the oldest steps beyond `length`. */
void trail_shorten(struct store *store, struct trail *trail, uint32_t length);
void trail_free(struct store *store, struct trail *trail);

static inline struct trail *trail_of(struct key *key)
{
    return key ? (void *)((char *)key - offsetof(struct trail, key)) : NULL;
}

#define HOLD(thing) ((thing)->holders++, (thing))
