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
    SITE_START = 1 << 8,  /* where a static program has chosen its IFUNCs */
    SITE_INLINE =
        1 << 9, /* in the middle of a function of the target's, which counts as the caller */
    SITE_SYSTEM_CALL = 1 << 10,
    SITE_SPAWN = 1 << 11,    /* where libc starts a process or a program */
    SITE_REREADS = 1 << 12,  /* its instruction reads memory before the thread can be stopped */
    SITE_WRITES = 1 << 13,   /* or writes it */
    SITE_UNPROBED = 1 << 14, /* a variable, or a threaded action */
    SITE_ONLY_STEERS = 1 << 15,

};

enum allocator_role {
    ALLOCATOR_NONE,
    ALLOCATOR_MALLOC,
    ALLOCATOR_NEW, /* may throw */
    ALLOCATOR_CALLOC,
    ALLOCATOR_REALLOC,
    ALLOCATOR_MEMALIGN,
    ALLOCATOR_POSIX_MEMALIGN,
    ALLOCATOR_UNTRACKED, /* hands out more than was asked for */
    ALLOCATOR_RELEASE,   /* the block's recorded size stops being its limit */
    ALLOCATOR_MEASURE,   /* the program may use more than the recorded size */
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
    BINDING_READS_CALLER = 1 << 3,
    BINDING_READS_GLOBALS = 1 << 4,
    BINDING_STEERS_AT_ENTRY = 1 << 5,
};

/* The code of all contracts on one function. */
struct kernel_binding {
    __u32 entry, exit; /* where each starts */
    __u32 flags;
};

enum target_scope { SCOPE_PROCESSES, SCOPE_TREES, SCOPE_CGROUP, SCOPE_ALL };

struct target_state {
    __u32 active, scope;
    __u32 own_pid, pid_namespace;
    __u32 notices_sent;
    __u64 cgroup;
    __u32 cgroup_level; /* once it has been found */
    __u32 tracking, show_data, dry_run;
    __u32 has_uprobes, needs_layouts;
    __u32 needs_main_thread; /* older kernels drop the probes when it exits */
    __u32 is_stalled;        /* a process has waited in vain for user space, so no other does */
    __u32 last_serial;
    __u32 invocations;  /* that wait, in all processes, and the hits that are to be repeated */
    __u32 wants_waking; /* by the next row */
    __u64 last_ticket;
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
    LOSS_LIBRARY,
    LOSS_UNPREPARED,
    LOSS_UNPLANNED,
    LOSS_MISSED,
    LOSS_MAIN_THREAD,
    LOSS_CUT_RECORDING,
    LOSS_PRUNED,
    LOSS_CAUSES,
};

/* By stack address, which pairs recursive calls and ones that move between threads. */
struct call_key {
    __u32 process, site;
    __u64 place;
};

struct heap_key {
    __u32 heap, is_freed; /* the second marks a block that was inherited, by its address */
    __u64 place;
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
