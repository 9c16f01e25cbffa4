/* What /proc says of a process, for `env` and `res`. */
#pragma once

#include <sys/types.h>

#include "base/datum.h"

/* For the processes met most recently, by their serials. */
GHashTable *contexts_new();
/* A text lasts until a call for another process.  */
struct datum context_value(GHashTable *contexts, pid_t pid, uint32_t serial, const char *label);
