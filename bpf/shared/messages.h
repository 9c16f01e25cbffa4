/* What the kernel sends to user space. */
#pragma once

#include "code.h"

#define MAX_STACK_FRAMES 32
#define COMM_SIZE 16

enum message_kind {
    MESSAGE_VIOLATION,
    MESSAGE_LIBRARIES,
    MESSAGE_EXEC,
    MESSAGE_FORK,
    MESSAGE_MAIN_THREAD_EXIT,
};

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
    __u32 binding;
};

/* Violations with the same key are repeats of one another. */
struct repeat_key {
    __u64 site, buffer_origin;
    __u32 check, buffer_id;
};

struct repeat_counts {
    __u64 count, reported;
};

struct violation_message {
    __u32 kind;
    __u32 pid, tid;
    __u8 killed, shows_texts, frame_count, site_frame;
    __u64 time, count;
    struct repeat_key key;
    char comm[COMM_SIZE];
    struct buffer buffer;
    __u64 frames[MAX_STACK_FRAMES]; /* inside each call instruction */
    struct shown_text texts[MAX_SHOWN_TEXTS];
    struct call_header call;
    struct value registers[REGISTER_COUNT]; /* cut to the ones that the check uses */
};
