/* Where records go. Each is written whole and at once. */
#pragma once

#include "base/clock.h"
#include "base/memory.h"

#define NO_CLOCK INT64_MIN /* as start_wall_us: the times are not dates */
#define IN_MEMORY (-1)     /* as fd: the records stay in `record` */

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
    int64_t formatted_second; /* and its text, which a flood of rows shares */
    char second_text[32];
    bool is_terminal;
    gsize written;
    /* NULL unless the address is in the target's code. */
    const char *(*name_address)(uint64_t address, void *context);
    void *naming_context;
    int panel_lines; /* at the bottom of the terminal, which the next output replaces */
};

/* With a NULL path, stdout. An existing file keeps its contents until the first record. */
bool sink_open(struct sink *sink, const char *path, enum format format);
/* The moment from which records count `t`. */
void sink_start_clock(struct sink *sink);

void sink_share_clock(struct sink *sink, const struct sink *original);
/* Keeps what the file holds, and writes after it. */
void sink_append(struct sink *sink);

/* Writes and empties sink->record. */
void sink_flush(struct sink *sink);
/* For a record that may wait for others: the caller flushes within moments. */
void sink_flush_when_full(struct sink *sink);
void sink_close(struct sink *sink);

/* The file holds either the whole text or what it held before. Only its owner can read it. */
bool replace_file(const char *path, const char *text);
