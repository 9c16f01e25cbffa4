/* What the command line says to trace, and the processes that are in it to begin with. */
#pragma once

#include "shared/sites.h"
#include "target/launch.h"

struct targets {
    /* Given. */
    enum target_scope scope;
    GArray *roots; /* pids; a program that is started adds its own */
    const char *cgroup;
    bool may_signal;

    uint64_t cgroup_id;
    bool is_launched;
    GPtrArray *processes; /* the roots first */
};

/* With a command, starts that and holds it. */
bool targets_open(struct targets *targets, const struct launch_options *launch);
/* Adds the descendants, or the processes of the cgroup or of the system. */
void targets_widen(struct targets *targets);
/* A program that was started never runs. */
void targets_abandon(struct targets *targets);

/* All that are in it now. The caller frees the array. */
GArray *targets_list(const struct targets *targets);
/* NULL, in silence, if it is gone or has no program. */
struct process *targets_try(pid_t pid);
