/* Answers the compiler's questions about names, as they are seen from one function in the target.
 */
#pragma once

#include "language/program.h"
#include "probes/lookup.h"

struct target_names {
    struct environment environment;
    const struct process *process;
    const struct definition *function;
};

struct target_names target_names(const struct process *process, const struct definition *function);

/* What a threaded action needs to make a call. */
enum { INIT_ATTRIBUTES, SET_DETACH_STATE, CREATE_THREAD, YIELD, THREAD_FUNCTIONS };
static const char *const thread_functions[THREAD_FUNCTIONS] = {
    "pthread_attr_init", "pthread_attr_setdetachstate", "pthread_create", "sched_yield"};
