/*
 * The main thread's work during a live run: it serves the processes that wait for us, keeps to the
 * budget, and decides when tracing ends. It writes no records, so a stalled reader holds up none of
 * that.
 */
#pragma once

#include "cli/options.h"
#include "output/sink.h"
#include "probes/tracer.h"
#include "steering/steerer.h"

struct supervisor {
    /* Given. */
    const struct options *options;
    struct tracer *tracer;
    struct steerer *steerer; /* NULL if there are no responses */
    struct sink *sink;
    int signals;
    int64_t deadline_ns; /* 0 for none */

    struct follower *follower;
    int detached; /* readable once the probes are gone */
    int requests;
    int64_t end_ns;
    bool is_stopping, ended_the_target;
    int was_signalled, is_dismissed;
};

/* Runs `write` on another thread, and returns its result once it is done. */
int supervise(struct supervisor *supervisor, int (*write)(void *context), void *context);
/* For when records can no longer be written. */
void supervisor_request_stop(struct supervisor *supervisor);
/* When tracing ended, or 0 if it has not. */
int64_t supervisor_end(const struct supervisor *supervisor);
