/* The types of the running kernel and of its modules, from their BTF. Each gives NULL or false if
 * BTF has no such thing. */
#pragma once

#include "base/types.h"
#include "shared/value.h"

const struct signature *kernel_signature(const char *function);
/* By a name such as "struct file", "umode_t" or "unsigned int". */
const struct type *kernel_type(const char *name);
bool kernel_enumerator(const char *name, struct value *value);
