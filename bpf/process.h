/* The target's identity, and the moments in its life that change what can be trusted. */
#pragma once

#include "state.h"

#define MAX_PID_LEVELS 33
#define SIGNAL_GROUP_EXIT 4

enum { LOADER_CONSISTENT, LOADER_ADDING, LOADER_DELETING };

struct pid_search {
    struct upid *numbers;
    __u32 number;
};

static long try_pid_level(__u32 level, struct pid_search *search)
{
    struct upid *upid =
        (struct upid *)((__u64)search->numbers + level * bpf_core_type_size(struct upid));

    if (BPF_CORE_READ(upid, ns, ns.inum) != target.pid_namespace)
        return LOOP_ON;
    search->number = BPF_CORE_READ(upid, nr);
    return LOOP_END;
}

/* The task's id in the tracer's namespace, or 0. */
VERIFIED_ALONE int visible_id(__u64 task_address)
{
    struct pid *pid = BPF_CORE_READ((struct task_struct *)task_address, thread_pid);
    struct pid_search search = {
        .numbers = (struct upid *)((__u64)pid + bpf_core_field_offset(struct pid, numbers))};

    bpf_loop(smaller(BPF_CORE_READ(pid, level) + 1, MAX_PID_LEVELS), try_pid_level, &search, 0);
    return (int)search.number;
}

INLINE bool current_is_target(void)
{
    struct task_struct *task = (struct task_struct *)bpf_get_current_task();

    return (__u32)visible_id((__u64)BPF_CORE_READ(task, group_leader)) == target.pid;
}

INLINE void note_library_change(void)
{
    int state;

    /* After an unload, other data may come to live where a library's globals were. */
    read_user(&state, sizeof(state), target.loader_state);
    if ((state == LOADER_DELETING) != (target.unloads & 1))
        __sync_fetch_and_add(&target.unloads, 1);
    if (state == LOADER_CONSISTENT && !__sync_lock_test_and_set(&target.libraries_changed, true) &&
        !send_notice(MESSAGE_LIBRARIES))
        target.libraries_changed = false;
}

SEC("raw_tp/sched_process_fork")
int on_fork(struct bpf_raw_tracepoint_args *context)
{
    struct task_struct *parent = (struct task_struct *)context->args[0];
    struct task_struct *child = (struct task_struct *)context->args[1];

    if (!target.active || BPF_CORE_READ(child, tgid) == BPF_CORE_READ(parent, tgid) ||
        !current_is_target())
        return 0;
    if (BPF_CORE_READ(child, mm) == BPF_CORE_READ(parent, mm))
        target.tracking_in_doubt = true;
    if (__sync_fetch_and_add(&losses[LOSS_DESCENDANT], 1) == 0)
        send_notice(MESSAGE_FORK);
    return 0;
}

/* The probes on shared libraries would go on firing, against tables of the old program. */
SEC("raw_tp/sched_process_exec")
int on_exec(void *context)
{
    if (!target.active || !current_is_target())
        return 0;
    target.active = false;
    count_loss(LOSS_EXEC);
    send_notice(MESSAGE_EXEC);
    return 0;
}

SEC("raw_tp/sched_process_exit")
int on_task_exit(void *context)
{
    struct task_struct *task = (struct task_struct *)bpf_get_current_task();

    if (!current_is_target())
        return 0;
    if (BPF_CORE_READ(task, signal, live.counter) == 0) {
        exit_status = BPF_CORE_READ(task, exit_code);
        has_exited = true;
    } else if (target.needs_main_thread && task == BPF_CORE_READ(task, group_leader) &&
               !(BPF_CORE_READ(task, signal, flags) & SIGNAL_GROUP_EXIT)) {
        count_loss(LOSS_MAIN_THREAD);
        send_notice(MESSAGE_MAIN_THREAD_EXIT);
    }
    return 0;
}
