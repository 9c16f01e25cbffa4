/* A process: its modules and its memory. Nothing here disturbs it. */
#pragma once

#include <sys/types.h>

#include "target/module.h"

struct process {
    pid_t pid;
    int pidfd, memory_fd;
    const char *root;
    GPtrArray *modules; /* the mapped ones, in the order in which the loader searches them */
    GPtrArray *known;   /* with the unloaded ones, which a queued violation may still name */
    struct module *executable;
    bool is_static;
    uint64_t loader_state, loader_hook; /* addresses in the process, or 0 */
};

/* NULL after an error. With `wait_for_loader`, gives a program that has just started time to link.
 */
struct process *process_open(pid_t pid, bool wait_for_loader);
void process_close(struct process *process);

/* Reads the list of modules again. False, in silence, if the process is gone. */
bool process_refresh(struct process *process);

bool process_read(const struct process *process, uint64_t address, void *into, size_t size);
struct module *process_module_at(const struct process *process, uint64_t address);
/* An entry of the auxiliary vector, or 0. */
uint64_t process_auxiliary(const struct process *process, uint64_t type);
