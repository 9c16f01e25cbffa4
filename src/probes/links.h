/* Attaching to uprobes. Closing a descriptor detaches, so the kernel cleans up if we are killed. */
#pragma once

#include <sys/types.h>

#include "base/memory.h"

#define UPROBE_TYPE_FILE "/sys/bus/event_source/devices/uprobe/type"

struct uprobe_batch {
    const char *path;
    const uint64_t *offsets, *cookies;
    uint32_t count;
    pid_t pid;
    bool on_return;
};

/* One uprobe_multi link for the whole batch: its descriptor, or a negative errno. */
int link_uprobes(int program, const struct uprobe_batch *batch);

/* Adds descriptors to `links`: a perf event for each probe unless `multi`. 0 or a negative errno.
 */
int attach_uprobes(int program, const struct uprobe_batch *batch, bool multi, GArray *links);

void close_links(GArray *links);
