/*
 * Carries out responses and actions. The work is the main thread's, since that holds threads with
 * ptrace and no slow reader can delay it. The writer asks for some, and is told of all.
 */
#pragma once

#include "probes/findings.h"
#include "probes/follower.h"

struct steerer_settings {
    bool dry_run;
    int core_folder;
    const char *core_folder_name;
    size_t max_cores; /* for each check, rule or alarm */
    /* These are called by steerer_deliver. */
    void (*on_violation)(const struct violation_message *message, struct responded responded,
                         void *context);
    void (*on_action)(const struct action_report *report, void *context);
    void *context;
};

/* A flag that has responses. */
struct demand {
    const struct statistic *statistic;
    unsigned responses;
    uint32_t pid, tid, serial; /* each may be 0 */
    int64_t time_ns;
    const struct datum *arguments;
    const char *obstacle; /* why nothing may be done, or NULL */
};

struct steerer;

/* NULL after an error. */
struct steerer *steerer_new(struct follower *follower, const struct steerer_settings *settings);
void steerer_free(struct steerer *steerer);

/* For the main thread: steerer_serve is due after follower_serve, and when this is readable. */
int steerer_requests(const struct steerer *steerer);
/* Returns when it is next due anyway, or 0. */
int64_t steerer_serve(struct steerer *steerer);

/* The rest is for the writer. steerer_deliver is due when this is readable. */
int steerer_news(const struct steerer *steerer);
void steerer_deliver(struct steerer *steerer);
/* Waits for its responses, but not for its actions. */
struct responded steerer_respond(struct steerer *steerer, const struct demand *demand);
/* So far. Each count only grows, so they need not be of one moment. */
struct steering_totals steerer_totals(const struct steerer *steerer);
/* Once the probes are gone: ends what is under way, and delivers the last news. */
void steerer_finish(struct steerer *steerer, struct totals *totals);
