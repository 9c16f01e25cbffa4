/* The register machine that contracts compile to. Code only ever jumps forwards. */
#pragma once

#include "statistics.h"

#define CODE_SIZE 16384
#define MAX_OPS 14000 /* leaves room for the OP_END of each routine */
#define MAX_CHECKS 1024
#define MAX_LITERALS 256
#define TEXT_SIZE 256 /* of a literal, or of a string shown in a violation, with its NUL */
#define MAX_SHOWN_TEXTS 4

#define ARGUMENT_REGISTERS 6
#define MAX_OLD_VALUES 24

/* The registers below FIRST_TEMPORARY survive from a call's entry to its return. */
enum {
    REGISTER_ARGUMENT = 0,
    REGISTER_STACK = ARGUMENT_REGISTERS, /* the address of the return address */
    REGISTER_RESULT,
    FIRST_OLD_VALUE,
    FIRST_TEMPORARY = FIRST_OLD_VALUE + MAX_OLD_VALUES,
    REGISTER_COUNT = 128,
};

/* Those before OP_EXTRACT share one stage of the interpreter; those before OP_SKIP give a result.
 */
enum op_code {
    OP_COPY,       /* b */
    OP_LOAD,       /* a bit field of the `mode` bytes at address a + immediate */
    OP_ROW,        /* the enum row_field `mode` */
    OP_GLOBAL,     /* where the address b in the module numbered a is in this process */
    OP_INVOCATION, /* value number b of the waiting invocation of action `mode`; 0 if none waits */
    OP_ARITHMETIC, /* a, the enum arithmetic `mode`, b */
    OP_SELECT,     /* a ? b : register `mode` */
    OP_COMPARE,    /* strncmp(a, register `mode`, b) */
    OP_CONTAINS,   /* strstr(a, register `mode`) != NULL */
    OP_LABELS,     /* those of the row's labels that are in the mask b */
    OP_INTERN,     /* an id for the packed values, at the expense of statistic `mode` */
    OP_DIGEST,     /* a hash of the packed values */
    OP_SAMPLE,     /* whether to take this occurrence of event `mode`, whose key has the digest b */
    OP_EXTRACT,    /* a bit field of a */
    OP_LENGTH,     /* of the string at a, in characters of `mode` bytes, and at most b */
    OP_FITS,       /* fits(a, b) */
    OP_SKIP,       /* skips `immediate` operations if a has the enum truth `mode` */
    OP_VERDICT,    /* a is the outcome of check number `immediate` */
    OP_FILTER,     /* skips `immediate` operations unless a is true; see omissions_index() */
    OP_LABEL,      /* gives the row the label of event `mode` */
    OP_RECORD,     /* adds a, under the key b, to statistic `mode` */
    OP_PACK,       /* packs a, as the string that it points to if `mode` */
    OP_SEND,  /* sends the packed row of the events in the mask `immediate`; even unlabelled, if
                 `mode` */
    OP_STEER, /* has the actions that are packed carried out */
    OP_END,
};

enum row_field { ROW_PID, ROW_TID, ROW_UID, ROW_CALLER, ROW_DURATION };

struct op {
    __u8 code;
    __u8 result, a, b;
    __u8 mode;
    __u8 shift;
    __u8 width : 7, is_signed : 1;
    __u8 immediate_state; /* unless VALUE_UNKNOWN, `immediate` stands in for register b */
    __u64 immediate;
};

/* An OP_FILTER counts unknown conditions for event `mode` or, with `shift`, for that statistic. */
SHARED_INLINE __u32 omissions_index(const struct op *op)
{
    return op->shift ? OMISSIONS_OF_STATISTIC(op->mode) : op->mode;
}

struct kernel_check {
    __u8 responses;
    __u8 is_suppressed; /* wherever it is called from */
    __u16 subject;      /* its tag in TABLE_SUPPRESSED */
    __u16 registers;    /* how many a violation needs */
    __u8 text_count;
    __u8 texts[MAX_SHOWN_TEXTS]; /* the registers that point to strings to show */
};
