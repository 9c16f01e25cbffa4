/* The BPF side, from loading to the final counts: prepare, load, attach, then one switch. */
#pragma once

#include "probes/feed.h"

struct tracer_settings {
    enum response default_response;
    const GArray *suppressions;
    double budget; /* a share of the target's time, or 0 */
    bool show_data, dry_run, verbose;
    void (*on_violation)(const struct violation *violation, void *context);
    struct feed_settings feed; /* its listener's context serves on_violation too */
};

struct tracer;

struct tracer *tracer_new(const struct tracer_settings *settings, const struct plan *plan);
bool tracer_attach(struct tracer *tracer);
/* Rows and timers count from `start`. NULL after an error. */
struct feed *tracer_activate(struct tracer *tracer, int64_t start);

/* Readable when tracer_consume has work. */
int tracer_descriptor(const struct tracer *tracer);
void tracer_consume(struct tracer *tracer);

/* "function file:line" for a return address, or NULL for what is not code. */
const char *tracer_name_address(uint64_t address, void *tracer);

struct code_place tracer_site(struct tracer *tracer, uint64_t return_address);

/* These two are for a thread that no slow reader can hold up. The first returns when it is next
 * due. */
int64_t tracer_review(struct tracer *tracer);
void tracer_detach(struct tracer *tracer);

/* After detaching: hands over the violations that were still queued, and counts. */
struct totals tracer_finish(struct tracer *tracer);
void tracer_free(struct tracer *tracer);
