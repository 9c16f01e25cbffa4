/*
 * Chooses, in one pass, the rows and steps that a page can hold: all of one stretch of the log, and
 * a scene around each of a sample of the flags.
 */
#pragma once

#include "audit/series.h"
#include "audit/steps.h"

#define ROWS_AROUND 4 /* a flag, whatever their keys */

struct scene {
    GPtrArray *rows, *steps;
    struct trail *trail;
    unsigned rows_wanted, steps_wanted;
};

/* Every `stride`-th of the flags that it is offered. */
struct sample {
    GPtrArray *scenes;
    uint64_t offered, stride;
};

/* Keys' first flags are sampled apart, so that a noisy key does not crowd out a rare one. */
enum sample_kind { SAMPLE_IN_STRETCH, SAMPLE_FIRSTS, SAMPLE_REPEATS, SAMPLE_KINDS };

struct monitor_history {
    struct key_set trails;
    size_t sweep_at;
    uint64_t steps, flags, flagged_keys;
    struct sample samples[SAMPLE_KINDS];
    struct series flag_series, now_series, ever_series;
};

struct history {
    const struct network *network;
    struct moment_in_log focus; /* where the stretch begins */
    const struct engine *engine;

    struct store store;
    struct monitor_history **monitors; /* by measure; NULL if the page does not show it */
    unsigned scene_room;               /* in each sample */
    struct kept_row *latest[ROWS_AROUND + 1], *row;
    struct moment_in_log now;
    uint64_t serial, rows_taken;
    GHashTable *lineages; /* by run */
    GPtrArray *hungry;    /* scenes that want more rows */
    struct scene stretch;
    size_t stretch_bytes;
    bool is_stretch_over;
    char *flag; /* of the step that is about to be reported */
    bool is_suppressed;
};

static inline bool has_history(const struct measure *measure)
{
    return is_monitor(measure) && !measure->observer && measure->statistic->kind != DECLARED_EVENT;
}

void history_init(struct history *history, const struct network *network,
                  struct moment_in_log focus);
void history_clear(struct history *history);

/* Before the engine takes the row. */
void history_add_row(struct history *history, const struct row *row, int64_t time,
                     const char *text);
/* After it has, and so also after the timers that were due before that row. */
static inline void history_end_row(struct history *history)
{
    history->rows_taken = history->now.row;
}

/* A flag comes before its step. A suppressed one has no record. */
void history_add_flag(struct history *history, const char *record);
void history_add_step(struct history *history, const struct step_report *report);

/* All that was kept, in order. The caller frees the two arrays. */
void history_gather(const struct history *history, GPtrArray **rows, GPtrArray **steps);
