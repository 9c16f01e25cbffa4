/* What the kernel knows about each probe and about the target, and what it counts. */
#pragma once

#include "code.h"

#define MAX_SITES 4096
#define MAX_BINDINGS 1024
#define NO_BINDING 0xffff

/* A probe's cookie is its site's index, plus this bit on a return probe. */
#define COOKIE_RETURN (1ULL << 32)

enum site_flag {
    SITE_ENTRY = 1 << 0,
    SITE_RETURN_PROBE = 1 << 1,  /* the kernel swaps the return address */
    SITE_EXIT = 1 << 2,          /* on a ret instruction */
    SITE_SIDE_ENTRANCE = 1 << 3, /* on a jump from other code into the block before `leads_to` */
    SITE_SHARED = 1 << 4,        /* several functions resolve to this code */
    SITE_FORWARDS = 1 << 5,      /* may end in a jump to another function */
    SITE_IN_LIBC = 1 << 6,
    SITE_LOADER = 1 << 7, /* the dynamic loader's hook for debuggers */
};

enum allocator_role {
    ALLOCATOR_NONE,
    ALLOCATOR_MALLOC,
    ALLOCATOR_CALLOC,
    ALLOCATOR_REALLOC,
    ALLOCATOR_MEMALIGN,
    ALLOCATOR_POSIX_MEMALIGN,
    ALLOCATOR_UNTRACKED, /* hands out more than was asked for */
    ALLOCATOR_RELEASE,   /* the block's recorded size stops being its limit */
};

struct site {
    __u16 flags;
    __u16 binding;
    __u16 leads_to;
    __u8 allocator;
    __u8 arguments[ARGUMENT_REGISTERS]; /* where each is by now, as a word of struct pt_regs */
    __u32 epoch;      /* changes when the probe is detached, which orphans its open calls */
    __u32 stack_used; /* between the function's entry and the probe */
};

enum binding_flag {
    BINDING_RETURNS = 1 << 0,
    BINDING_TIMED = 1 << 1,
    BINDING_FITS_AT_RETURN = 1 << 2,
};

/* The code of all contracts on one function. */
struct kernel_binding {
    __u32 entry, exit; /* where each starts */
    __u32 flags;
};

struct target_state {
    __u32 active;
    __u32 pid, pid_namespace; /* as the tracer sees them */
    __u32 segment_table, callee_table;
    __u32 glibc_heap, tracking, show_data, dry_run;
    __u32 needs_main_thread; /* older kernels drop the probes when it exits */
    __u32 heap_is_damaged;
    __u32 tracking_in_doubt; /* an untraced process has shared the heap */
    /* Odd while a library is being unloaded. Tables of removable modules need both equal. */
    __u32 unloads, unloads_seen;
    __u32 libraries_changed; /* and user space has been told, but has not looked yet */
    __u64 loader_state;      /* the address of r_debug.r_state */
};

enum loss_cause {
    LOSS_RING_FULL,
    LOSS_ROW_RING_FULL,
    LOSS_TABLE_FULL,
    LOSS_BUDGET,
    LOSS_THREAD_STATE,
    LOSS_CALL_TABLE,
    LOSS_RETURN_DEPTH,
    LOSS_HEAP_TABLE,
    LOSS_DESCENDANT,
    LOSS_EXEC,
    LOSS_MAIN_THREAD,
    LOSS_CUT_RECORDING,
    LOSS_PRUNED,
    LOSS_CAUSES,
};

struct call_counts {
    __u64 entries, awaited, returns;
};

struct verdict_counts {
    __u64 by_truth[TRUTH_COUNT];
    __u64 suppressed;
};

/* One hit in this many is timed. A prime, so that no loop's rhythm hides a probe. */
#define COST_SAMPLING 61

struct site_cost {
    __u64 samples, nanoseconds;
};
