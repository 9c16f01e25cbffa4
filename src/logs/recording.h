/*
 * Recordings, as JSON lines: a header, then rows, losses and the kernel's violations in the order
 * in which the live run met them, then the end and the summary. docs/records.md has the format.
 */
#pragma once

#include <jansson.h>

#include "logs/cells.h"

#define RECORDING_VERSION 1

struct recording;

/* Whether the file starts as one does. Reads nothing from a pipe. */
bool is_recording(const char *path);
/* NULL after an error. */
struct recording *recording_open(const char *path);
void recording_close(struct recording *recording);

struct recording_header {
    int64_t start_us; /* since 1970 */
    uint32_t pid;
    bool was_attached;
};

struct recording_header recording_header(const struct recording *recording);
/* How the header lists a check that ran in the kernel. */
const char *recorded_name(const struct contract *contract, const struct check *check);
/* Finds each event's columns among the recorded ones. */
bool recording_bind(struct recording *recording, struct specification *specification,
                    struct network *network);

enum entry_kind { ENTRY_ROW, ENTRY_LOSS, ENTRY_END, ENTRY_RECORD, ENTRY_NONE, ENTRY_FAILED };

struct entry {
    enum entry_kind kind;
    struct row *row;
    int64_t time;     /* of the end */
    bool is_final;    /* the target had exited */
    const char *line; /* a violation or the summary, as it was printed */
    const json_t *record;
};

/* The entry lasts until the next call. */
struct entry recording_next(struct recording *recording);
