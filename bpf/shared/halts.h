/* A thread that is held at a probe, so that user space can respond to it or steer it. */
#pragma once

#include "messages.h"

#define MAX_ACTIONS 32
#define MAX_ACTION_PARAMETERS 8
#define HALT_CELLS 4096
#define REGISTER_WORDS 21 /* of struct pt_regs */

/* Bits, in the order in which they are carried out. */
enum response {
    RESPONSE_LOG = 1 << 0,
    RESPONSE_CORE = 1 << 1,
    RESPONSE_SKIP = 1 << 2,
    RESPONSE_STOP = 1 << 3,
    RESPONSE_TERM = 1 << 4,
    RESPONSE_KILL = 1 << 5,
    RESPONSE_INVOKE = 1 << 6,
};

#define RESPONSE_KINDS 6 /* that a record lists */
#define PROCESS_RESPONSES                                                                          \
    (RESPONSE_CORE | RESPONSE_SKIP | RESPONSE_STOP | RESPONSE_TERM | RESPONSE_KILL)
/* With one of these, it is worth catching a bad write inside the function that was called. */
#define INTERRUPTING_RESPONSES (RESPONSE_CORE | RESPONSE_STOP | RESPONSE_TERM | RESPONSE_KILL)

/*
 * A halt's cell holds its ticket and one of these. Both sides change it atomically, so they agree
 * on whether the thread was still there.
 */
enum halt_state {
    HALT_MISSED,
    HALT_DIES, /* it has left with SIGKILL pending, so it runs no more. The cell is free. */
    HALT_ASKED,
    HALT_TAKEN,
    HALT_ANSWERED,
    HALT_REPEATS, /* the thread will be put back, and reach the probe once more */
    HALT_SKIPS,
    HALT_STATES = 8,
};

SHARED_INLINE __u64 halt_cell(__u64 ticket, enum halt_state state)
{
    return ticket * HALT_STATES + state;
}

enum halt_flag {
    HALT_STEERS = 1 << 0, /* the message's row holds actions; otherwise it is a violation */
    HALT_IS_DUE = 1 << 1, /* for a record, at the falling rate */
    HALT_KILLED = 1 << 2, /* by the probe itself */
    HALT_AT_RETURN = 1 << 3,
    HALT_SIGNALLED = 1 << 4, /* a watchpoint cannot wait, so it has sent SIGURG */
    HALT_IS_DEAF = 1 << 5,   /* it blocks that signal */
};

struct halt_message {
    __u64 ticket; /* 0 if the thread does not wait */
    __u32 slot;
    __u16 flags, site_flags;
    __u64 entry_sp;
    __u64 registers[REGISTER_WORDS];
    struct violation_message message;
};

/* What a waiting invocation gives the code of its action: its number, and then its arguments. */
struct invocation_values {
    struct value values[1 + MAX_ACTION_PARAMETERS];
};

SHARED_INLINE __u32 invocation_key(__u32 slot, __u32 action)
{
    return slot * MAX_ACTIONS + action;
}
