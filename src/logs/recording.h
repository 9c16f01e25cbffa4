/*
 * One recording, as JSON lines: a header, then rows, losses and the kernel's violations in the
 * order in which the live run met them, then the end and the summary. docs/records.md has the
 * format.
 */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "logs/cells.h"
#include "logs/row_decoder.h"

#define RECORDING_VERSION 1

struct recording {
    const char *path;
    const char *host; /* interned; NULL if it is not known */
    int64_t start_us; /* since 1970 */
    int64_t delay_ns; /* since the start of the earliest one that is replayed with it */
    uint32_t pid;
    bool was_attached, has_ended;

    FILE *file;
    off_t bytes_left;
    char *line;
    size_t line_size, line_number;
    json_t *header;
    int64_t time; /* of the last row, loss or end */
    struct row_decoder *rows;
};

/* Whether the file starts as one does. Reads nothing from a pipe. */
bool is_recording(const char *path);
/* Adds each one that the file or pipe holds. The caller closes them, after an error too. */
bool recordings_in_file(const char *path, GPtrArray *recordings);
void recording_close(struct recording *recording);

/* How the header lists a check that ran in the kernel. */
const char *recorded_name(const struct contract *contract, const struct check *check);
/* Whether it has those checks and events. */
bool recording_suits(const struct recording *recording, const struct specification *specification,
                     const struct network *network);
bool recording_has_column(const struct recording *recording, const struct event *event,
                          const char *label);
/* For `emit EVENT`. */
void print_recorded_fields(const struct recording *recording, struct stream *stream);
bool recording_find_cells(struct recording *recording, const struct network *network,
                          const GArray *requests);

enum entry_kind { ENTRY_ROW, ENTRY_LOSS, ENTRY_END, ENTRY_RECORD, ENTRY_NONE, ENTRY_FAILED };

struct entry {
    enum entry_kind kind;
    const struct recording *source;
    int64_t time;
    struct row *row;
    bool is_final; /* the target had exited */
    bool is_cut;   /* the end was never written */
    char *line;    /* a violation, a site or the summary, as it was printed */
    json_t *record;
};

/* The caller clears the entry, which has no row yet. One end comes, even if none was written. */
struct entry recording_read(struct recording *recording);
void entry_clear(struct entry *entry);
