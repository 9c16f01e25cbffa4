/* The BPF side, from loading to the final counts: prepare, load, attach, then one switch. */
#pragma once

#include "probes/findings.h"
#include "probes/plan.h"

struct tracer_settings {
    enum heap_mode heap;
    enum response default_response;
    const GArray *suppressions;
    bool show_data, dry_run, follows_children, verbose;
    void (*on_violation)(const struct violation *violation, void *context);
    void *context;
};

struct tracer;

/* Loads the BPF programs in the background, while the caller makes the plan. */
struct tracer *tracer_start(const struct tracer_settings *settings);
bool tracer_attach(struct tracer *tracer, const struct plan *plan);
void tracer_activate(struct tracer *tracer);

/* Readable when tracer_consume has work. */
int tracer_descriptor(const struct tracer *tracer);
void tracer_consume(struct tracer *tracer);

/* Detaches, hands over what was still queued, and counts. */
struct totals tracer_finish(struct tracer *tracer);
void tracer_free(struct tracer *tracer);
