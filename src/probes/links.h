/* Attaching programs. Closing a descriptor detaches, so the kernel cleans up if we are killed. */
#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include "base/memory.h"

/* Each close waits for RCU grace periods, and threads can wait for the same ones. */
#define MAX_CLOSING_THREADS 128

struct uprobe_batch {
    const char *path;
    const uint64_t *offsets, *cookies;
    uint32_t count;
    pid_t pid; /* 0 for every process */
    bool on_return;
    const uint64_t *semaphores; /* offsets in the file too, or 0; may be NULL */
};

/* Each of these gives a descriptor, or a negative errno. */
/* One uprobe_multi link for the whole batch. */
int link_uprobes(int program, const struct uprobe_batch *batch);
/* It is left disabled: a program runs all the same, on every CPU. A pid of 0 is every process. */
int open_perf_event(struct perf_event_attr attributes, pid_t pid);
/* Takes over the event, which may be an error. */
int link_perf_event(int program, int event, uint64_t cookie);

/* Adds descriptors to `links`, through tracefs unless `multi`. 0 or a negative errno. */
int attach_uprobes(int program, const struct uprobe_batch *batch, bool multi, GArray *links);
void close_links(GArray *links);

/* uprobe_events.c: for kernels without uprobe_multi. */
int open_uprobe_event(int program, const struct uprobe_batch *batch, uint32_t index);
/* Once the descriptors that it gave are closed. */
void remove_uprobe_events();
