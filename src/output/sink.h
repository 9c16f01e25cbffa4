/* Where records go. Each is written whole and at once. */
#pragma once

#include "base/memory.h"

enum format { FORMAT_AUTOMATIC, FORMAT_JSON, FORMAT_TEXT };

struct sink {
    int fd;
    const char *name;
    bool is_json, has_colour;
    bool awaits_truncation;
    bool is_closed; /* the reader has gone, or writing has failed */
    bool has_failed;
    GString *record;
    int64_t start_ns, start_wall_us;
};

/* With a NULL path, stdout. An existing file keeps its contents until the first record. */
bool sink_open(struct sink *sink, const char *path, enum format format);
/* The moment from which records count `t`. */
void sink_start_clock(struct sink *sink);
/* On the clock that BPF programs read. */
int64_t monotonic_ns(void);
GDateTime *sink_wall_time(const struct sink *sink, int64_t time_ns);

/* Writes and empties sink->record. */
void sink_flush(struct sink *sink);
void sink_close(struct sink *sink);
