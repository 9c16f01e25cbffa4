/* The traced processes, in a table that the kernel and user space both write. */
#pragma once

#include "sites.h"

#define MAX_PROCESSES 8192
#define PROCESS_PROBES 16
#define NO_SLOT 0 /* its record stays empty, and serves the tasks that need none */
#define FREED_PID 0xffffffffU
#define REUSED_PID                                                                                 \
    0xfffffffeU /* its process is gone and its pid is taken, but it is not free yet */
#define MAX_SITE_SETS 256
#define HEAP_GENERATIONS 3

struct site_set {
    __u64 words[MAX_SITES / 64];
};

#define EXIT_UNTOLD 2 /* as has_exited: the notice found no room */

#define MAX_WATCHES 4 /* the processor's debug registers */

struct watch {
    __u64 address, value; /* the latest that was seen */
    __u32 site, size;
};

struct process_state {
    __u32 pid, inner_pid; /* as the tracer sees it, and as it sees itself */
    /* A fork or an exec gives it a new serial, which voids what user space said of the old one. */
    __u32 serial, loading_serial, ready_serial;
    __u32 segment_table, callee_table, site_set;
    /* Odd while a library is being unloaded. Tables of removable modules need both equal. */
    __u32 unloads, unloads_seen;
    __u32 asked, answered; /* it waits while these differ */
    __u32 has_exited, exit_status;
    __u64 loader_state; /* the address of r_debug.r_state */
    /* Its own, then its ancestors', of which it inherited the blocks that are older than `until`.
     */
    struct {
        __u32 id, until;
    } heaps[HEAP_GENERATIONS];
    __u32 invoked; /* a mask of the actions that wait */
    struct watch watches[MAX_WATCHES];
    __u8 has_glibc_heap, is_tracked, heap_is_damaged;
    __u8 tracking_in_doubt; /* an untraced process has shared the heap */
    __u8 is_seized;         /* by our ptrace, all the time */
    __u8 refuses_ptrace;
    __u8 is_spared; /* no response may touch it */
};

enum notice_kind {
    NOTICE_FORK,
    NOTICE_EXEC,
    NOTICE_WAITING,
    NOTICE_SEIZE,
    NOTICE_EXIT,
    NOTICE_MAIN_THREAD_EXIT
};

struct notice {
    __u32 kind, slot, serial;
    __u32 parent_slot, pid;
    __u32 signalled_thread; /* which got a SIGURG, so that ptrace stops it */
    __u32 thread;           /* which waits to be seized */
    __u8 is_held, has_new_leader;
};

SHARED_INLINE __u32 slot_at(__u32 pid, __u32 probe)
{
    return ((pid * 0x9e3779b1U >> 16) + probe) % (MAX_PROCESSES - 1) + 1;
}

#ifdef __bpf__
#define SLOT_PID(table, slot) (table)[masked(slot, MAX_PROCESSES - 1)].pid
#else
#define SLOT_PID(table, slot) (table)[slot].pid
#endif

SHARED_INLINE __u32 find_slot(const struct process_state *table, __u32 pid)
{
    for (__u32 probe = 0; probe < PROCESS_PROBES; probe++) {
        __u32 slot = slot_at(pid, probe), found = SLOT_PID(table, slot);

        if (!found || found == pid)
            return found ? slot : NO_SLOT;
    }
    return NO_SLOT;
}

/* Gives the slot that the pid has already, if it has one. A slot is zeroed when it is freed. */
SHARED_INLINE __u32 claim_slot(struct process_state *table, __u32 pid)
{
    __u32 known = find_slot(table, pid);

    for (__u32 probe = 0; !known && probe < PROCESS_PROBES; probe++) {
        __u32 slot = slot_at(pid, probe), found = SLOT_PID(table, slot);

        if (!found || found == FREED_PID)
            __sync_val_compare_and_swap(&SLOT_PID(table, slot), found, pid);
        if (SLOT_PID(table, slot) == pid)
            return slot;
    }
    return known;
}
