/*
 * Makes a stopped thread do some stores and calls, and then go on as it was. Each step ends in a
 * signal frame on its own stack, and one change of its registers starts them all. So the thread
 * does all of it or none, and needs no more of us: we may be killed at any moment.
 */
#pragma once

#include "shared/code.h"
#include "x86/gadgets.h"
#include "x86/registers.h"

#define REAL_REGISTERS 8
#define SCRATCH_BYTES 128

struct step {
    uint64_t address; /* of the place, or of the function */
    uint8_t size;     /* that is stored; 0 for a call */
    uint8_t integer_count, real_count;
    uint8_t
        in_scratch; /* a mask of the integers that are offsets into memory that all steps share */
    bool blocks_signals;
    uint64_t integers[ARGUMENT_REGISTERS],
        reals[REAL_REGISTERS]; /* a store's value is the first integer */
    const char
        *texts[ARGUMENT_REGISTERS]; /* each is copied, and its address stands in for the integer */
};

struct detour {
    uint64_t first_frame;
    guint step_count;
};

/* `after` is where the thread is to go on. Returns NULL, or else why nothing was done. */
const char *begin_detour(struct detour *detour, const struct process *process,
                         const struct gadgets *gadgets, pid_t thread, thread_registers after,
                         const GArray *steps);

enum { DETOUR_BUSY = -1, DETOUR_LEFT = -2 };

/* At a stop for a system call: how many steps are done, or one of the above. */
int detour_progress(const struct detour *detour, const thread_registers *registers);
