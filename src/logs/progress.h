/* A bar on stderr that shows how much of the logs has been read. */
#pragma once

#include "base/memory.h"

struct progress {
    uint64_t total; /* bytes, or 0 if a pipe makes that unknown */
    int64_t due;    /* 0 if it is never shown */
    bool is_shown;
};

void progress_start(struct progress *progress, const GPtrArray *paths);
void progress_update(struct progress *progress, uint64_t bytes);
void progress_erase(struct progress *progress);
