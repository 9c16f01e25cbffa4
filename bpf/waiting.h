/* Keeps a thread in a sleepable probe until user space has done something. */
#pragma once

#include "identity.h"

#define SIGKILL 9
#define SIGURG 23
#define LONGEST_WAIT_NS 2000000000ULL

enum awaited { AWAITS_TABLES, AWAITS_SEIZURE, AWAITS_HALT };

struct waiting {
    __u64 deadline, ticket;
    __u32 slot, awaited;
};

INLINE bool is_held(struct task_struct *task)
{
    return BPF_CORE_READ(task, ptrace) &&
           (__u32)visible_id((__u64)BPF_CORE_READ(task, parent, group_leader)) == target.own_pid;
}

INLINE bool blocks_our_signal(struct task_struct *task)
{
    return BPF_CORE_READ(task, blocked.sig[0]) >> (SIGURG - 1) & 1;
}

/* Such a thread must not wait, since it would no longer offer the processor to others. */
INLINE bool is_dying()
{
    return bpf_get_current_task_btf()->pending.signal.sig[0] >> (SIGKILL - 1) & 1;
}

INLINE bool is_answered(const struct waiting *waiting)
{
    volatile struct process_state *process = &AT(processes, waiting->slot);

    if (waiting->awaited == AWAITS_HALT)
        return *(volatile __u64 *)&AT(halt_cells, waiting->ticket) % HALT_STATES >= HALT_ANSWERED;
    if (waiting->awaited == AWAITS_SEIZURE)
        return bpf_get_current_task_btf()->ptrace || process->refuses_ptrace;
    return (__s32)(process->answered - waiting->ticket) >= 0;
}

static long wait_a_moment(__u32 turn, struct waiting *waiting)
{
    struct task_struct *task = bpf_get_current_task_btf();
    char byte;

    /* No helper sleeps. This one offers the processor to others, on any kernel. */
    if (!IN_KERNEL)
        bpf_copy_from_user_task(&byte, sizeof(byte), (const void *)task->mm->start_stack, task, 0);
    return is_answered(waiting) || is_dying() || !target.active ||
                   bpf_ktime_get_ns() > waiting->deadline
               ? LOOP_END
               : LOOP_ON;
}

VERIFIED_ALONE int await_answer(__u32 awaited, __u32 slot, __u64 ticket)
{
    struct waiting waiting = {bpf_ktime_get_ns() + LONGEST_WAIT_NS, ticket, slot, awaited};

    if (!IN_KERNEL && target.active && !target.is_stalled) {
        bpf_loop(LOOP_LIMIT, wait_a_moment, &waiting, 0);
        target.is_stalled = !is_answered(&waiting) && !is_dying();
    }
    return 0;
}
