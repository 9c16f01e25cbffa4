/*
 * Breakpoints that stop a new program once its libraries are linked and its IFUNCs are chosen, and
 * before any constructor.
 */
#pragma once

#include "target/process.h"

bool is_loader(const struct module *module);
/* For a static program. */
bool has_chosen_ifuncs(const struct process *process);
/* Their addresses in the process. The caller frees the array. */
GArray *startup_points(struct process *process);

/* For a process that is stopped under ptrace. Sets none if the program is already that far. */
GArray *set_startup_breakpoints(struct process *process);
void clear_startup_breakpoints(const struct process *process, const GArray *breakpoints);
