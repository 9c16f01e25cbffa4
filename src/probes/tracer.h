/* The BPF side, from loading to the final counts: prepare, load, attach, then one switch. */
#pragma once

#include "probes/feed.h"
#include "probes/follower.h"

struct tracer_settings {

    const GArray *suppressions;
    double budget; /* a share of the target's time, or 0 */
    bool show_data, dry_run, verbose;
    void (*on_violation)(const struct violation *violation, void *context);
    struct feed_settings feed; /* its listener's context serves on_violation too */
};

struct tracer;

struct tracer *tracer_new(const struct tracer_settings *settings, struct plan *plan,
                          struct targets *targets);
bool tracer_attach(struct tracer *tracer);
/* Rows and timers count from `start`. NULL after an error. */
struct feed *tracer_activate(struct tracer *tracer, int64_t start);

/* Readable when tracer_consume has work. */
int tracer_descriptor(const struct tracer *tracer);
void tracer_consume(struct tracer *tracer);
/* Names its addresses, and hands it to on_violation. */
void tracer_pass_on(struct tracer *tracer, const struct violation_message *message,
                    struct responded responded);

/* "function file:line" for a return address, or NULL for what is not code. */
const char *tracer_name_address(uint64_t address, void *tracer);

struct code_place tracer_site(struct tracer *tracer, uint32_t serial, uint64_t return_address);

/* The next three are for the main thread, which no slow reader can hold up. */
struct follower *tracer_follower(struct tracer *tracer);
/* Returns when it is next due. */
int64_t tracer_review(struct tracer *tracer);
void tracer_begin_detaching(struct tracer *tracer);
/* Any thread can wait for the probes that are still running, after which the counts are final. */
void tracer_await_detaching(struct tracer *tracer);

/* The counts so far, without the sites. They last until the next call. */
const struct totals *tracer_progress(struct tracer *tracer);
/* After detaching: hands over the violations that were still queued, and counts. */
struct totals tracer_finish(struct tracer *tracer);
void tracer_free(struct tracer *tracer);
