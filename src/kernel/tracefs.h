/* The kernel's tracing file system, which need not be mounted anywhere. */
#pragma once

#include "base/diagnostics.h"
#include "base/types.h"

/* Its root, or a negative errno. */
int tracefs();
/* 0 if there is no such event. */
uint32_t tracepoint_id(const char *group, const char *name);
/* Its own fields, where its record has them. */
struct signature *tracepoint_signature(const char *group, const char *name);
/* Considers the group's events, or with a NULL group, the groups. Only names with the prefix count,
 * and without it. */
void suggest_tracepoint(const char *group, const char *prefix, struct suggestion *suggestion);
