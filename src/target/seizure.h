/*
 * Holds processes with ptrace at each fork and exec, and at the signal that a probe sends for that,
 * so that their probes are in place before they go on. All of this is for one thread.
 */
#pragma once

#include "target/process.h"

struct seizure {

    void (*on_stop)(void *context); /* before a stopped thread goes on */
    void *context;

    int stops;             /* readable when seizure_serve has work */
    GHashTable *signalled; /* threads whose next SIGURG is ours */
};

/* Whether it can start a process or another program, or load a library. */
bool may_change(const struct process *process, bool counts_forks);

/* SIGCHLD must be blocked in every thread. */
void seizure_init(struct seizure *seizure);
void seizure_free(struct seizure *seizure);
/* All of its threads, without stopping any. False if something else traces it. */
bool seize(pid_t pid);
/* Lets a program from launch_held run. */
void release_launched(pid_t pid, bool stays_seized);
void seizure_serve(struct seizure *seizure);
