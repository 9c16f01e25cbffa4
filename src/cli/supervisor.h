/*
 * The thread that decides when tracing ends, and keeps it to its budget meanwhile. It writes no
 * records, so a stalled reader cannot keep the probes in the target.
 */
#pragma once

#include "cli/options.h"
#include "probes/tracer.h"

struct supervisor {
    /* Given. */
    const struct options *options;
    const struct process *process;
    struct tracer *tracer;
    int signals, output;
    const gsize *written; /* to the output so far */
    int64_t deadline_ns;  /* 0 for none */

    int detached; /* readable once the probes are gone */
    int requests;
    GThread *thread;
    int64_t end_ns;
    bool is_stopping, ended_the_target;
    int was_signalled, is_dismissed;
};

void supervisor_start(struct supervisor *supervisor);
/* For when records can no longer be written. */
void supervisor_request_stop(struct supervisor *supervisor);
/* When tracing ended, or 0 if it has not. */
int64_t supervisor_end(const struct supervisor *supervisor);
/* Once the last record has been written. */
void supervisor_dismiss(struct supervisor *supervisor);
