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

/* NULL after an error. It is held by ptrace, until release_launched. */
struct process *launch_held(const struct launch_options *options);

/* Kills the program and waits for it. */
void launch_abandon(pid_t pid);
