/* What the kernel sends to user space. */
#pragma once

#include "code.h"
#include "limit_monitors.h"

#define MAX_STACK_FRAMES 32
#define COMM_SIZE 16

enum region { REGION_NONE, REGION_STACK, REGION_HEAP, REGION_GLOBAL };

/* The object that fits() found. */
struct buffer {
    __u64 pointer, need, room;
    __u64 start;  /* 0 if only the end is known */
    __u64 origin; /* an address in the code that owns the frame, or that allocated the block */
    __u32 id;     /* a row of the module's slots or globals; 0 without one */
    __u8 region, exact;
};

struct shown_text {
    __u64 length; /* TEXT_SIZE if the string goes on; -1 if it is unreadable */
    char bytes[TEXT_SIZE];
};

struct call_header {
    __u64 return_address, started;
    __u32 binding, epoch;
};

/* Violations with the same key are repeats of one another. */
struct repeat_key {
    __u64 site, buffer_origin; /* within their modules */
    __u32 check, buffer_id;
    __u32 module, unused; /* the first table of the site's, or 0 */
};

struct repeat_counts {
    __u64 count, reported;
};

#define ROW_WORDS 128
#define PACKED_TEXT_WORDS (2 + TEXT_SIZE / 8)

SHARED_INLINE __u64 text_words(__u64 length)
{
    return length / 8 + 1;
}

/* Ids are as the tracer sees them. */
struct identity {
    __u32 pid, tid, inner_pid, serial;
};

/* One hit of a probe. It has the columns of each event that is labelled or sends its misses too. */
struct row_message {
    union {
        __u64 time;
        __u64 word_count; /* where it holds actions */
    };
    struct identity who;
    __u64 labels, events; /* masks: what matched, and what this probe sends rows for */
    __u64 words[ROW_WORDS + PACKED_TEXT_WORDS]; /* the spare ones are for the verifier */
};

struct monitor_cell {
    __u64 is_busy;
    struct limit_monitor monitor;
    __u64 texts[2][PACKED_TEXT_WORDS];
};

struct violation_message {
    struct identity who;
    __u8 shows_texts, frame_count, site_frame;
    __u64 time, count;
    struct repeat_key key;
    char comm[COMM_SIZE];
    struct buffer buffer;
    union {
        struct {
            __u64 frames[MAX_STACK_FRAMES]; /* inside each call instruction */
            struct shown_text texts[MAX_SHOWN_TEXTS];
        };
        struct row_message row; /* borrows the space once the checks are done */
    };
    struct call_header call;
    struct value registers[REGISTER_COUNT]; /* cut to the ones that the check uses */
};
