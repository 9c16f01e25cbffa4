/*
 * Very large debug information takes seconds to read, so that is done after attaching. Until then,
 * the module's stack buffers are bounded by their frames.
 */
#pragma once

#include "target/module.h"

struct late_tables {
    GMutex *lock; /* under which records are named from modules */
    GPtrArray *jobs;
    guint started;
    GThreadPool *worker;
    int chunk_map;
};

bool is_slow_to_read(struct module *module);
/* Shares the rows of its TABLE_FRAMES. */
void postpone_stack_tables(struct late_tables *late, struct module *module, GArray *frames);
void start_late_tables(struct late_tables *late, int chunk_map);
/* Gives up on those that are not done. */
void stop_late_tables(struct late_tables *late);
