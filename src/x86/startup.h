/*
 * Breakpoints that stop a new program once its libraries are linked and its IFUNCs are chosen, and
 * before any constructor. The process must be stopped under ptrace.
 */
#pragma once

#include "target/process.h"

/* Sets none if the program is already that far. */
GArray *set_startup_breakpoints(struct process *process);
void clear_startup_breakpoints(const struct process *process, const GArray *breakpoints);
