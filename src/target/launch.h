/* Starts a program, and holds it after linking and before its first constructor. */
#pragma once

#include <signal.h>

#include "target/process.h"

struct launch_options {
    char **command;
    bool stdout_to_stderr;
    sigset_t signal_mask;
    bool ignores_sigpipe;
};

/* NULL after an error. */
struct process *launch_held(const struct launch_options *options);
void launch_release(const struct process *process);
/* Kills the program and waits for it. */
void launch_abandon(pid_t pid);
