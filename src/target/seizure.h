/*
 * Holds processes with ptrace at each fork and exec, and at the signal that a probe sends for that,
 * so that their probes are in place before they go on. All of this is for one thread.
 */
#pragma once

#include <signal.h>

#include "target/process.h"

/* What steering wants of a thread that has stopped. */
enum wish {
    WISH_NONE,
    WISH_HELD,
    WISH_CALLS,   /* a stop at each system call */
    WISH_STOPPED, /* until seizure_resume */
    WISH_FREED,   /* once job control has stopped it, so that a debugger can attach */
};

#define SIGNAL_BIT(number) (1ULL << ((number) - 1))
#define THREAD_EXITED (-1) /* as a status */
#define SYSTEM_CALL_STOP (SIGTRAP | 0x80)

struct seizure {
    void (*on_stop)(void *context);               /* before a stopped thread goes on */
    bool (*needs_hold)(void *context, pid_t pid); /* or else the thread is let go after its stop */
    void *context;

    int stops;             /* readable when seizure_serve has work */
    GHashTable *signalled; /* for some threads, a signal that is not to be delivered */

    enum wish (*consult)(void *steerer, pid_t thread, int status); /* optional */
    void *steerer;
};

/* Whether it can start a process or another program, or load a library. */
bool may_change(const struct process *process, bool counts_forks);

/* Whether it has no libc with symbols, where a probe could tell of a fork. */
bool spawns_unseen(const struct process *process);
/* The addresses in its libc that come just before a fork or an exec, if it may need any. */
GArray *spawning_points(const struct process *process);

/* SIGCHLD must be blocked in every thread. */
void seizure_init(struct seizure *seizure);
void seizure_free(struct seizure *seizure);
bool seize_thread(pid_t pid, pid_t thread);
/* All of its threads, without stopping any. False if something else traces it. */
bool seize(pid_t pid);
/* Lets a program from launch_held run. */
void release_launched(pid_t pid, bool stays_seized);
void seizure_serve(struct seizure *seizure);
/* Has the thread stop, with no signal, before it next runs its own code. False if something else
 * traces it. */
bool interrupt_thread(pid_t pid, pid_t thread);
/* Whether that is such a stop, or one for job control: neither has a signal that could be lost. */
bool is_plain_stop(int status);
bool is_job_stop(int status);
void seizure_resume(struct seizure *seizure, pid_t thread, int status);
void swallow_signal(struct seizure *seizure, pid_t thread, int number);
/* Or gone. Such a thread never stops. */
bool is_zombie(pid_t thread);
/* Or about to be: by job control, or by a debugger. */
bool is_stopped(pid_t thread);
