/* What the kernel found, with addresses turned into names. The output code sees only this. */
#pragma once

#include <sys/wait.h>

#include "language/program.h"
#include "monitors/engine.h"
#include "shared/messages.h"
#include "shared/sites.h"

struct code_place {
    const char *function, *file, *module; /* each NULL if unknown */
    const char *root;                     /* where the file's path starts for us */
    int line;
    uint64_t offset; /* in the module, as nm counts */
};

struct found_value {
    const struct term *term;
    struct value value;
    const char *text; /* NULL unless the string is shown */
    size_t text_length;
    bool is_cut;
};

struct found_buffer {
    enum region region;
    uint64_t address, need, room;
    uint64_t size; /* 0 if unknown */
    bool is_exact;
    const char *name;
    struct code_place origin; /* its declaration or allocation, or else its frame or module */
    bool is_allocation;
};

/* What became of the responses to one violation or flag. */
struct responded {
    unsigned asked, applied; /* masks, without log and invoke */
    bool is_dry, is_prevented;
    const char *problem; /* why the first one failed; NULL if none did */
    const char *core;    /* its path */
};

enum outcome {
    OUTCOME_APPLIED,
    OUTCOME_FAILED,
    OUTCOME_SUPERSEDED,
    OUTCOME_EXPIRED,
    OUTCOME_DRY_RUN,
    OUTCOMES
};

static inline enum outcome outcome_of(const struct responded *responded, unsigned response)
{
    return responded->applied & response ? OUTCOME_APPLIED
           : responded->is_dry           ? OUTCOME_DRY_RUN
                                         : OUTCOME_FAILED;
}

/* How one invocation ended. */
struct action_report {
    const struct steering_action *action;
    const char *cause; /* the name of what invoked it */
    uint32_t pid, tid; /* each may be 0 */
    int64_t invoked_ns, time_ns;
    enum outcome outcome;
    const char *statement, *problem; /* each may be NULL */
    struct datum arguments[MAX_ACTION_PARAMETERS];
};

struct steering_totals {
    uint64_t prevented;
    uint64_t responses[RESPONSE_KINDS][OUTCOMES];
    uint64_t actions[OUTCOMES];
};

struct violation {
    const struct compiled_check *check;
    uint64_t time_ns, count;
    uint32_t pid, tid, inner_pid;
    const char *comm;
    struct responded responded;
    GArray *values, *stack;
    guint site; /* its index in the stack */
    struct found_buffer buffer;
};

struct check_totals {
    const struct compiled_check *check;
    struct verdict_counts counts;
};

struct call_total {
    const char *function;
    uint64_t count;
};

struct site_total {
    const struct compiled_check *check;
    struct code_place site;
    uint64_t count;
};

/* Of an event, or of an incomplete statistic. */
struct omissions_total {
    const char *name;
    struct omissions omissions;
};

struct shed_total {
    const char *name;
    int64_t nanoseconds;
};

struct monitor_total {
    const struct measure *measure;
    struct monitor_counts counts;
};

struct totals {
    GArray *calls, *checks, *sites, *events, *incomplete, *shed, *monitors, *models;
    uint64_t rows, late_rows, flags;
    int64_t end_ns;
    struct verdict_counts verdicts;
    struct steering_totals steering;
    uint64_t losses[LOSS_CAUSES];
    uint64_t unreturned;
    bool has_exited, is_replay;
    int wait_status;
};

static inline uint64_t verdict_total(const struct verdict_counts *counts)
{
    uint64_t total = counts->suppressed;

    for (int truth = 0; truth < TRUTH_COUNT; truth++)
        total += counts->by_truth[truth];
    return total;
}

static inline int shell_status(int wait_status)
{
    return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

static inline uint64_t total_lost(const struct totals *totals)
{
    uint64_t lost = 0;

    for (int cause = 0; cause < LOSS_CAUSES; cause++)
        lost += totals->losses[cause];
    return lost;
}
