/*
 * Keeps each traced process's probes and tables in step with its forks, execs and libraries. The
 * kernel tells of each change, and the process waits meanwhile wherever that can be arranged.
 */
#pragma once

#include "base/errand.h"
#include "probes/install.h"
#include "probes/roster.h"
#include "target/seizure.h"
#include "target/targets.h"

struct follower {
    /* Given. */
    struct tracer_bpf *bpf;
    struct targets *targets;
    struct plan *plan;
    struct installer installer;
    struct table_store tables;
    struct attachments attachments;
    int watch_program;

    GMutex lock; /* for the plan, the modules and the roster, which records are named from */
    struct roster roster;
    struct holder *everyone; /* with --cgroup and --all */
    struct seizure seizure;
    struct ring_buffer *notices, *seizures;
    /* Placing a probe can wait for a thread that spins in it, which waits to be seized. */
    struct errand taking_notices;
    uint32_t notices_seen;
    GArray *spared; /* pids */
    GArray *exited; /* slots, which the last moments of a process may still use */
    GThread *sweeper;
    int is_sweeping;
    guint unswept;
    int64_t swept_ns;
    bool is_running, is_done, has_warned_of_tracer;
    bool root_has_exited;
    int root_status;
};

/* Takes over the targets' processes. */
bool follower_attach(struct follower *follower);
/* From now on, follower_serve must be called as soon as a ring or `stops` is readable. */
void follower_start(struct follower *follower);
/* Lets a program that was started run. */
void follower_release(struct follower *follower);
void follower_serve(struct follower *follower);
/* A few times a second. */
void follower_review(struct follower *follower);
void follower_stop(struct follower *follower);
void follower_free(struct follower *follower);

/* describe.c: tells the kernel what the tracee has now. 0 or a negative errno. */
int describe(struct follower *follower, struct tracee *tracee, bool is_held);
/* watchpoints.c. The first gives 0 or a negative errno. */
int watch_variables(struct follower *follower, struct tracee *tracee, const struct image *image);
/* All but those of that image, unless it is NULL. */
void drop_watches(struct follower *follower, struct tracee *tracee, const struct image *kept);
/* A watchpoint that serves only actions is off while none waits. */
void await_writes(struct follower *follower, struct tracee *tracee, bool is_awaited);
/* sweep.c: has the heap blocks and open calls of ended programs taken out of the kernel's maps. */
void sweep_when_due(struct follower *follower);

static inline struct process_state *state_of(const struct follower *follower, uint32_t slot)
{
    return &follower->bpf->bss->processes[slot];
}

static inline void count_loss(const struct follower *follower, enum loss_cause cause)
{
    if (follower->bpf->bss->target.active && follower->plan->has_uprobes)
        __sync_fetch_and_add(&follower->bpf->bss->losses[cause], 1);
}
