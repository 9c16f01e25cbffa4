/* env.NAME and res.NAME: the target's surroundings and its use of resources, from /proc. */
#pragma once

#include <sys/types.h>

#include "base/datum.h"

struct context {
    pid_t pid;
    int64_t read_at;
    GHashTable *values; /* by "env.NAME" or "res.NAME" */
};

struct context context_new(pid_t pid);
/* As it was a moment ago, or when the target last could be read. Text lasts as long as the job. */
struct datum context_value(struct context *context, const char *label);
