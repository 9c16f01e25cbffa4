/* A process: its modules and its memory. Nothing here disturbs it. */
#pragma once

#include <sys/types.h>

#include "target/module.h"

/* A module in one process. Add `bias` to the file's addresses for the process's. */
struct mapped {
    struct module *module;
    uint64_t bias;
    uint64_t thread_local_depth; /* from its block up to the thread pointer, or 0 if that varies */
    bool is_permanent;           /* dlclose cannot remove it */
};

struct process {
    pid_t pid;
    int pidfd, memory_fd;

    GPtrArray *modules; /* the mapped ones, in the order in which the loader searches them */
    GArray *known; /* the same with their places, and then unloaded ones, which a queued violation
                      may still name */
    struct module *executable;
    bool is_static;
    bool is_linked;                     /* the loader is at rest, and the IFUNCs are chosen */
    uint64_t loader_state, loader_hook; /* addresses in the process, or 0 */
};

/* NULL after an error. With `wait_for_loader`, gives a program that has just started time to link.
 */
struct process *process_open(pid_t pid, bool wait_for_loader);
/* With no modules until it is refreshed, unless it is a fresh copy of `parent`. It may be gone. */
struct process *process_new(pid_t pid, const struct process *parent);
/* Keeps only where its modules were. */
void process_let_go(struct process *process);
void process_close(struct process *process);

/* Reads the list of modules again. False, in silence, if it is gone, or runs no x86-64 program. */
bool process_refresh(struct process *process);
/* The same, for whatever program it runs by now, which may be given time to link. */
bool process_settle(struct process *process, bool wait_for_loader);
/* It has exited or called exec since it was refreshed, so what was read of it may be wrong. */
bool process_is_stale(const struct process *process);
bool is_running(const struct process *process);
/* What it has now, dlclose cannot remove. */
void process_fix_modules(struct process *process);

bool process_read(const struct process *process, uint64_t address, void *into, size_t size);
const struct mapped *process_mapped_at(const struct process *process, uint64_t address);
uint64_t process_bias(const struct process *process, const struct module *module);
/* An entry of the auxiliary vector, or 0. */
uint64_t process_auxiliary(const struct process *process, uint64_t type);
