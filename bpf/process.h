/* The moments in a process's life that change what can be trusted, and waiting for user space then.
 */
#pragma once

#include "waiting.h"

#define SIGNAL_GROUP_EXIT 4
enum { LOADER_CONSISTENT, LOADER_ADDING, LOADER_DELETING };

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 1 << 18);
} notices SEC(".maps"), seizures SEC(".maps");

INLINE bool send_notice(struct notice notice)
{
    notice.serial = AT(processes, notice.slot).serial;
    notice.pid = AT(processes, notice.slot).pid;
    if (notice.kind == NOTICE_SEIZE)
        return bpf_ringbuf_output(&seizures, &notice, sizeof(notice), 0) == 0;

    bool is_sent = bpf_ringbuf_output(&notices, &notice, sizeof(notice), 0) == 0;
    __sync_fetch_and_add(&target.notices_sent, 1);
    return is_sent;
}

/* Under ptrace even an ignored signal cuts a blocked call short, so it is for moments only. */
VERIFIED_ALONE int await_seizure(__u32 slot)
{
    struct task_struct *task = current_task();

    if (target.scope == SCOPE_TREES && target.active && !target.is_stalled &&
        !BPF_CORE_READ(task, ptrace) && !AT(processes, slot).refuses_ptrace &&
        send_notice((struct notice){NOTICE_SEIZE, slot, .thread = current_tid()}))
        await_answer(AWAITS_SEIZURE, slot, 0);
    return 0;
}

/* Keeps the thread until user space has looked at its process: under ptrace if it may, or else
 * here. */
VERIFIED_ALONE int await_user_space(__u32 slot, bool may_leave)
{
    struct task_struct *task = current_task();
    struct notice notice = {NOTICE_WAITING, slot};

    if (may_leave && !blocks_our_signal(task)) {
        await_seizure(slot);
        if (is_held(task) && bpf_send_signal_thread(SIGURG) == 0)
            notice.signalled_thread = current_tid();
    }

    __u32 ticket = __sync_fetch_and_add(&AT(processes, slot).asked, 1) + 1;
    if (!send_notice(notice))
        count_loss(LOSS_LIBRARY);
    else if (!notice.signalled_thread)
        await_answer(AWAITS_TABLES, slot, ticket);
    return 0;
}

INLINE void pass_loader_hook(struct thread *thread, const struct site *site)
{
    struct process_state *process = process_of(thread);
    int state = LOADER_CONSISTENT;

    if (site->flags & SITE_START && process->ready_serial == process->serial)
        return;
    if (process->loader_state)
        read_user(&state, sizeof(state), process->loader_state);
    /* After an unload, other data may come to live where a library's globals were. */
    if ((state == LOADER_DELETING) != (process->unloads & 1))
        __sync_fetch_and_add(&process->unloads, 1);
    if (state == LOADER_CONSISTENT)
        await_user_space(thread->slot, true);
}

/* What a program calls while it is being linked is before its trace, and no loss. */
INLINE bool is_ready(struct thread *thread)
{
    struct process_state *process = process_of(thread);

    if (process->ready_serial == process->serial)
        return true;
    if (process->loading_serial != process->serial &&
        !(target.is_stalled && process->asked != process->answered))
        await_user_space(thread->slot, false);
    if (process->ready_serial != process->serial && process->loading_serial != process->serial)
        count_loss(LOSS_UNPREPARED);
    return process->ready_serial == process->serial;
}

INLINE void inherit(struct process_state *child, const struct process_state *parent,
                    bool shares_memory)
{
    __u32 pid = child->pid, serial = child->serial;

    *child = *parent;
    child->pid = pid;
    child->serial = serial;
    child->ready_serial = parent->ready_serial == parent->serial ? serial : 0;
    child->asked = child->answered = child->is_spared = child->invoked = 0;
    for (int i = HEAP_GENERATIONS - 1; !shares_memory && i > 0; i--) {
        child->heaps[i].id = parent->heaps[i - 1].id;
        child->heaps[i].until = i > 1 ? parent->heaps[i - 1].until : serial;
    }
    if (!shares_memory)
        child->heaps[0].id = serial;
}

SEC("raw_tp/sched_process_fork")
int on_fork(struct bpf_raw_tracepoint_args *context)
{
    struct task_struct *parent = (struct task_struct *)context->args[0];
    struct task_struct *child = (struct task_struct *)context->args[1];

    if (BPF_CORE_READ(child, tgid) == BPF_CORE_READ(parent, tgid))
        return 0;

    __u32 pid = visible_id((__u64)child), parent_slot = slot_of(current_pid()), slot = slot_of(pid);
    bool shares_memory = BPF_CORE_READ(child, mm) == BPF_CORE_READ(parent, mm);
    struct process_state *elder = &AT(processes, parent_slot);
    if (slot)
        AT(processes, slot).pid = REUSED_PID;
    if (!parent_slot || !pid)
        return 0;

    bool child_waits = is_held(child);
    elder->tracking_in_doubt |= shares_memory && !child_waits;
    if (target.scope == SCOPE_PROCESSES)
        return 0;
    if ((slot = slot_for(pid))) {
        inherit(&AT(processes, slot), elder, shares_memory);
        AT(processes, slot).inner_pid = inner_pid_of(child);
        AT(processes, slot).is_seized &= child_waits;
        /* It may allocate before it has its probes. */
        AT(processes, slot).is_tracked &= child_waits;
    }
    if ((!slot ||
         !send_notice((struct notice){NOTICE_FORK, slot, 0, parent_slot, .is_held = child_waits}) ||
         (target.has_uprobes && !child_waits)) &&
        target.active && target.scope == SCOPE_TREES)
        count_loss(LOSS_DESCENDANT);
    return 0;
}

SEC("raw_tp/sched_process_exec")
int on_exec(struct bpf_raw_tracepoint_args *context)
{
    struct task_struct *task = current_task();
    __u32 pid = current_pid(),
          slot = target.needs_layouts && is_in_wide_scope(pid) ? slot_for(pid) : slot_of(pid);
    struct process_state *process = &AT(processes, slot);

    if (!slot)
        return 0;
    bpf_task_storage_delete(&threads, bpf_get_current_task_btf());
    *process = (struct process_state){pid, inner_pid_of(task),
                                      __sync_fetch_and_add(&target.last_serial, 1) + 1,
                                      .is_spared = process->is_spared};
    process->heaps[0].id = process->serial;
    if (target.scope >= SCOPE_CGROUP && !is_in_wide_scope(pid))
        return 0;
    if (!send_notice(
            (struct notice){NOTICE_EXEC, slot, .is_held = is_held(task),
                            .has_new_leader = (int)context->args[1] != BPF_CORE_READ(task, pid)}))
        count_loss(LOSS_EXEC);
    return 0;
}

SEC("raw_tp/sched_process_exit")
int on_task_exit(void *context)
{
    struct task_struct *task = current_task();
    __u32 pid = current_pid(), slot = slot_of(pid);
    struct process_state *process = &AT(processes, slot);

    /* Our programs outlive us for as long as somebody waits in one. */
    if (pid == target.own_pid && BPF_CORE_READ(task, signal, flags) & SIGNAL_GROUP_EXIT)
        target.active = false;
    if (!slot)
        return 0;
    if (BPF_CORE_READ(task, signal, live.counter) == 0) {
        process->exit_status = BPF_CORE_READ(task, exit_code);
        if (__sync_bool_compare_and_swap(&process->has_exited, false, true) &&
            !send_notice((struct notice){NOTICE_EXIT, slot}))
            process->has_exited = EXIT_UNTOLD;
    } else if (target.needs_main_thread && task == BPF_CORE_READ(task, group_leader) &&
               !(BPF_CORE_READ(task, signal, flags) & SIGNAL_GROUP_EXIT) &&
               !BPF_CORE_READ(task, signal, group_exec_task)) {
        count_loss(LOSS_MAIN_THREAD);
        send_notice((struct notice){NOTICE_MAIN_THREAD_EXIT, slot});
    }
    return 0;
}
