/* Runs an engine over logs or a recording, for the commands that read those. */
#pragma once

#include "cli/commands.h"
#include "logs/recording.h"
#include "probes/findings.h"

struct playback {
    const struct options *options;
    struct job *job;
    const struct sink *sink; /* once that is closed, no more is read */
    struct engine_listener listener;
    bool lets_time_go_back, wants_whole_rows;
    /* These take the listener's context. All but on_row may be NULL. */
    void (*on_start)(int64_t start, int64_t wall_us, void *context);
    void (*on_row)(const struct row *row, void *context); /* it steps the engine */
    void (*on_record)(const struct entry *entry, void *context);
    void (*on_pause)(void *context); /* the next row may be long in coming */

    const struct line_reader *lines; /* while logs are being read */

    /* What `play` leaves. */
    struct engine *engine; /* the caller frees it, unless it is NULL */
    struct totals totals;
    uint32_t pid; /* of a recording's first target */
    bool is_recording, is_final;
    bool is_merged, has_many_hosts;
    const char *host;   /* NULL unless all rows are known to be of one */
    GPtrArray *unended; /* recordings */
};

/* Checks that the logs are there, and reads and binds -f and -e. */
bool read_log_job(const struct options *options, struct job *job, enum row_source source);
/* During on_row, with wants_whole_rows: the row as logs/whole_row.h has it. NULL in a recording. */
const char *playback_whole_row(const struct playback *playback);
/* Takes the engine to the end of the rows. */
bool play(struct playback *playback, const GPtrArray *paths);
/* Whether a recording of that host is under way. */
bool playback_covers(const struct playback *playback, const char *host, int64_t time);
/* Whether a target of one of several recordings was running unrecorded at that time. */
bool playback_has_gap(const struct playback *playback, int64_t time);
/* For on_start: has the sink's records count from there, and name the rows' host. */
void playback_set_clock(const struct playback *playback, struct sink *sink, int64_t start,
                        int64_t wall_us);
