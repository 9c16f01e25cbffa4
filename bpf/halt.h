/* Hands a thread to user space at a probe: for a violation's responses, or for waiting actions. */
#pragma once

#include "waiting.h"

/* User space sizes these. */
MAP(invocations, HASH, BPF_F_NO_PREALLOC, 1, __u32, struct invocation_values);
struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, PAGE_BYTES);
} halts SEC(".maps");

INLINE bool may_change(const struct thread *thread)
{
    return !target.dry_run && !process_of(thread)->is_spared && thread->message.who.pid > 1;
}

VERIFIED_ALONE int send_halt(struct thread *thread, __u32 flags, __u64 ticket)
{
    struct halt_message *halt =
        uses_halts && thread ? bpf_ringbuf_reserve(&halts, sizeof(*halt), 0) : NULL;

    if (!halt)
        return false;
    halt->ticket = ticket;
    halt->slot = thread->slot;
    halt->flags = flags | (thread->at_return ? HALT_AT_RETURN : 0);
    halt->site_flags = thread->at_return ? 0 : AT(sites, thread->site).flags;
    halt->entry_sp = thread->sp;
    bpf_probe_read_kernel(halt->registers, sizeof(halt->registers),
                          (const void *)bpf_task_pt_regs(bpf_get_current_task_btf()));
    bpf_probe_read_kernel(&halt->message, sizeof(halt->message), &thread->message);
    bpf_ringbuf_submit(halt, 0);
    return true;
}

/* 0 if the thread cannot wait. */
INLINE __u64 take_ticket()
{
    __u64 ticket =
        IN_KERNEL || target.is_stalled ? 0 : __sync_fetch_and_add(&target.last_ticket, 1) + 1;

    __u64 before = AT(halt_cells, ticket);

    return ticket && before % HALT_STATES <= HALT_DIES &&
                   __sync_bool_compare_and_swap(&AT(halt_cells, ticket), before,
                                                halt_cell(ticket, HALT_ASKED))
               ? ticket
               : 0;
}

/* Returns whether user space has had the thread. */
VERIFIED_ALONE int await_halt(struct thread *thread, __u64 ticket, __u32 is_sent)
{
    if (IN_KERNEL || !uses_halts || !thread || !ticket)
        return false;
    if (is_sent)
        await_answer(AWAITS_HALT, thread->slot, ticket);
    __u64 state =
        __sync_lock_test_and_set(&AT(halt_cells, ticket),
                                 halt_cell(ticket, is_dying() ? HALT_DIES : HALT_MISSED)) %
        HALT_STATES;

    if (state == HALT_REPEATS) {
        __sync_fetch_and_add(&target.invocations, 1);
        thread->repeated.sp = thread->sp;
        thread->repeated.site = thread->site;
    } else if (state == HALT_SKIPS) {
        thread->is_skipped = true;
        thread->reported.sp = 0;
    }
    return state >= HALT_ANSWERED;
}

VERIFIED_ALONE int read_invocation(struct thread *thread, __u32 action)
{
    if (!uses_actions || !thread)
        return 0;
    __u32 key = invocation_key(thread->slot, action);
    const struct invocation_values *waiting =
        process_of(thread)->invoked >> action % MAX_ACTIONS & 1
            ? bpf_map_lookup_elem(&invocations, &key)
            : NULL;

    thread->result = waiting ? waiting->values[at_most(thread->b.bits, MAX_ACTION_PARAMETERS)]
                             : value_unsigned(0);
    return 0;
}

/* Only ptrace sees the signal of a watchpoint. If we are gone by then, it is ignored. */
INLINE __u32 stop_after_write()
{
    struct task_struct *task = current_task();

    if (blocks_our_signal(task))
        return HALT_IS_DEAF;
    return is_held(task) && bpf_send_signal_thread(SIGURG) == 0 ? HALT_SIGNALLED : 0;
}

/* If this comes to nothing, the invocations go on waiting. */
VERIFIED_ALONE int steer(struct thread *thread)
{
    if (!uses_actions || !thread || !thread->packed)
        return 0;
    thread->message.row.word_count = thread->packed;
    thread->packed = thread->packed_unknown = 0;
    if (IN_KERNEL && target.dry_run) {
        send_halt(thread, HALT_STEERS, 0);
    } else if (IN_KERNEL) {
        send_halt(thread, HALT_STEERS | stop_after_write(), 0);
    } else {
        __u64 ticket = take_ticket();

        await_halt(thread, ticket, ticket && send_halt(thread, HALT_STEERS, ticket));
    }
    return 0;
}
