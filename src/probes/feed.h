/* Feeds the engine from the kernel: rows, the time, snapshots and losses. Sets sampling rates in
 * return. */
#pragma once

#include "monitors/engine.h"
#include "probes/findings.h"
#include "probes/plan.h"

struct tracer_bpf;
struct feed;

struct feed_settings {
    struct engine_limits limits;

    void (*on_row)(const struct row *row, void *context);
    void (*on_full_table)(const struct measure *measure, size_t capacity);
    struct engine_listener listener;
};

/* Before loading. */
void size_row_ring(struct tracer_bpf *bpf, const struct network *network);

/* NULL after an error. */
struct feed *feed_new(struct tracer_bpf *bpf, const struct plan *plan,
                      const struct feed_settings *settings, int64_t start);
void feed_free(struct feed *feed);

/* feed_pump is due at this time, or when the descriptor is readable. 0 and -1 stand for never. */
int64_t feed_due(const struct feed *feed);
int feed_descriptor(const struct feed *feed);
/* Returns whether more rows are waiting. `horizon` is when tracing ended, or 0. */
bool feed_pump(struct feed *feed, int64_t horizon);
void feed_note_losses(struct feed *feed);
/* From now on rows are only counted as lost. */
void feed_discard_backlog(struct feed *feed);
/* Brings the statistics that the kernel keeps up to date. */
struct engine *feed_snapshot(struct feed *feed);
void feed_add_totals(struct feed *feed, struct totals *totals);
