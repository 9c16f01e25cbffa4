/* The maps, the settings that user space fills in, and each thread's working memory. */
#pragma once

#include <linux/bpf.h>

#include "vmlinux.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

/* Keeps the compiler from dropping a bound that the verifier needs to see. */
static inline __attribute__((always_inline)) __u64 masked(__u64 index, __u64 mask)
{
    barrier_var(index);
    return index & mask;
}

#include "shared/halts.h"
#include "shared/processes.h"
#include "shared/tables.h"

/*
 * The verifier checks a global function once, whoever calls it, which keeps loading quick.
 * In return it assumes that pointer arguments may be null.
 */
#define VERIFIED_ALONE __attribute__((noinline))
#define INLINE static inline __attribute__((always_inline))

/* The same code makes a second object, for the probes in the kernel, which cannot sleep. */
#ifndef IN_KERNEL
#define IN_KERNEL false
#endif

enum { LOOP_ON, LOOP_END };

/* The compiler knows that a global function returns one of these, but the verifier does not. */
INLINE long loop_verdict(int returned)
{
    return (long)masked(returned, LOOP_END);
}

#define LOOP_LIMIT (1 << 23) /* the most that bpf_loop accepts */
#define PAGE_BYTES 4096ULL
#define WINDOW_WORDS 64

#define MAP(name, kind, flags, entries, key_type, value_type)                                      \
    struct {                                                                                       \
        __uint(type, BPF_MAP_TYPE_##kind);                                                         \
        __uint(map_flags, flags);                                                                  \
        __uint(max_entries, entries);                                                              \
        __type(key, key_type);                                                                     \
        __type(value, value_type);                                                                 \
    } name SEC(".maps")

/* Constant once loaded, so that the verifier skips the code that a job does not use. */
const volatile bool uses_fits = !IN_KERNEL, uses_events = true, measures_cost = true,
                    uses_halts = true, uses_actions = true;

/* The tracer is in the first PID namespace. */
const volatile bool sees_kernels_pids = false;

/* An initialiser keeps a variable in written order, so that both objects lay them out alike. */
struct target_state target = {};
struct process_state processes[MAX_PROCESSES] = {};
struct site_set site_sets[MAX_SITE_SETS] = {};
struct site sites[MAX_SITES] = {};
struct kernel_binding bindings[MAX_BINDINGS] = {};
struct kernel_check checks[MAX_CHECKS] = {};
struct op code[CODE_SIZE] = {};
char literals[MAX_LITERALS][TEXT_SIZE] = {};
__u64 losses[LOSS_CAUSES] = {};
__u64 halt_cells[HALT_CELLS] = {};
struct omissions omissions[2 * MAX_STATISTICS] = {};
struct site_cost site_costs[MAX_SITES][2] = {}; /* of the probe, and of its return probe */

struct cached_row {
    struct range_row row; /* or the gap between two rows */
    __u32 table, found;
};

struct frame {
    __u64 pc; /* inside the instruction that the frame is executing */
    __u64 sp, bp;
    __u64 bp_address; /* if not 0, bp is yet to be read from here */
    __u64 cfa;
    struct segment segment;
    struct frame_rule rule;
};

/* Under 64 bytes, the kernel copies without its slow-starting loop. */
#define SHORT_READ_WORDS 7

struct stack_top {
    __u64 words[SHORT_READ_WORDS + 1];
    __u64 address; /* 0 if nothing has been read */
};

struct text_cursor {
    __u64 address; /* 0 if the whole text is in `bytes` */
    __u64 offset, filled;
    unsigned char bytes[TEXT_SIZE];
};

struct chunk_walk {
    __u64 start, end; /* of the arena */
    __u64 chunk, size;
    __u8 mapped, seeks_first_chunk, arrived;
};

struct allocation {
    __u64 sp, size, out, site;
    __u32 role;
};

#define CACHED_ROWS 64
#define CACHED_CALLEES 32

/* A sleepable program can be preempted, so its scratch memory belongs to the thread. */
struct thread {
    __u32 slot, is_busy;
    __u64 cookie; /* in the kernel */
    __u32 site, at_return, next_op;
    __u64 sp, bp;     /* at the function's entry */
    __u64 call_place; /* the same at a call's entry and its return */
    struct value a, b, result;
    __u64 labels;
    __u64 hits, began;            /* for timing some of the hits */
    __u32 packed, packed_unknown; /* words of message.row, and whether any value was unknown */

    struct frame frame;
    struct stack_top stack_top; /* from `sp` up, once the return address has been read */
    struct buffer found;
    __u64 cursor, limit, count; /* for whichever loop is running */
    union {
        __u64 window[WINDOW_WORDS];
        struct text_cursor texts[2];
    };

    struct chunk_walk walk;
    __u64
        suspect; /* the address of a word that the write covers, and that may be a chunk's header */
    __u64 credit, credit_time, unsure_writes;
    struct {
        __u64 start, first_chunk;
    } arena;
    struct {
        __u64 chunk, size, suspect;
    } last_walk;
    struct {
        __u64 start, end, threads;
    } mapping, stackless;
    struct allocation allocation;

    /* The latest call into libc from outside it that was reported, or that will be at return. */
    struct {
        __u64 sp, return_address, pointer, need;
        __u32 site, forwards;
    } reported;
    __u64 awaited_sp;
    struct {
        __u64 sp;
        __u32 site;
    } side_entrance, repeated;
    __u32 is_skipped;

    struct {
        __u64 key, binding;
    } callees[CACHED_CALLEES];
    struct cached_row rows[CACHED_ROWS];
    struct violation_message message; /* holds the registers, so that a report copies nothing */
};

static_assert(sizeof(struct thread) <= 7936,
              "newer kernels allocate at most 8 KiB of task storage");

MAP(threads, TASK_STORAGE, BPF_F_NO_PREALLOC, 0, int, struct thread);
MAP(call_counts, PERCPU_ARRAY, 0, MAX_BINDINGS, __u32, struct call_counts);
MAP(verdict_counts, PERCPU_ARRAY, 0, MAX_CHECKS, __u32, struct verdict_counts);

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 1 << 21);
} messages SEC(".maps");

/* Atomic even on per-CPU counters, again because of preemption. */
INLINE void count_one(__u64 *counter)
{
    __sync_fetch_and_add(counter, 1);
}

INLINE void count_loss(enum loss_cause cause)
{
    count_one(&losses[cause]);
}

/* Faults the page in if it must and may, as the target's own read would. */
INLINE bool read_user(void *into, __u32 size, __u64 address)
{
    if (!IN_KERNEL)
        return bpf_copy_from_user(into, size, (const void *)address) == 0;
    return ((__s64)address < 0 ? bpf_probe_read_kernel(into, size, (const void *)address)
                               : bpf_probe_read_user(into, size, (const void *)address)) == 0;
}

/* Onto the stack, where the kernel's checks on a copy from user space are cheapest. 0 on failure.
 */
INLINE __u64 read_word(__u64 address)
{
    __u64 word;

    read_user(&word, sizeof(word), address);
    return word;
}

INLINE __u64 at_most(__u64 number, __u64 limit)
{
    barrier_var(number);
    if (number > limit)
        number = limit;
    barrier_var(number);
    return number;
}

INLINE __u64 smaller(__u64 a, __u64 b)
{
    return a < b ? a : b;
}

INLINE __u32 highest_bit(__u64 word)
{
    return bit_length(word) - 1;
}

#define AT(array, index) (array)[masked(index, sizeof(array) / sizeof((array)[0]) - 1)]

INLINE struct process_state *process_of(const struct thread *thread)
{
    return &AT(processes, thread->slot);
}
