/* Whether the current task is traced, and under which ids. */
#pragma once

#include "state.h"

#define MAX_PID_LEVELS 33
#define MAX_CGROUP_LEVELS 32

struct pid_search {
    __u64 numbers;
    __u32 number;
};

INLINE __u64 numbers_of(struct pid *pid)
{
    return (__u64)pid + bpf_core_field_offset(struct pid, numbers);
}

INLINE struct upid *upid_at(__u64 numbers, __u64 level)
{
    return (struct upid *)(numbers + level * bpf_core_type_size(struct upid));
}

static long try_pid_level(__u32 level, struct pid_search *search)
{
    struct upid *upid = upid_at(search->numbers, level);

    if (BPF_CORE_READ(upid, ns, ns.inum) != target.pid_namespace)
        return LOOP_ON;
    search->number = BPF_CORE_READ(upid, nr);
    return LOOP_END;
}

/* The task's id in the tracer's namespace, or 0. */
VERIFIED_ALONE int visible_id(__u64 task_address)
{
    struct pid *pid = BPF_CORE_READ((struct task_struct *)task_address, thread_pid);
    struct pid_search search = {numbers_of(pid)};

    bpf_loop(smaller(BPF_CORE_READ(pid, level) + 1, MAX_PID_LEVELS), try_pid_level, &search, 0);
    return (int)search.number;
}

INLINE struct task_struct *current_task()
{
    return (struct task_struct *)bpf_get_current_task();
}

INLINE __u32 current_pid()
{
    struct task_struct *task = sees_kernels_pids ? NULL : current_task();

    return sees_kernels_pids ? bpf_get_current_pid_tgid() >> 32
                             : visible_id((__u64)BPF_CORE_READ(task, group_leader));
}

INLINE __u32 current_tid()
{
    return sees_kernels_pids ? (__u32)bpf_get_current_pid_tgid()
                             : visible_id(bpf_get_current_task());
}

/* The process's id in its own namespace. */
INLINE __u32 inner_pid_of(struct task_struct *task)
{
    struct pid *pid = BPF_CORE_READ(task, group_leader, thread_pid);
    struct upid *upid = upid_at(numbers_of(pid), BPF_CORE_READ(pid, level));

    return BPF_CORE_READ(upid, nr);
}

VERIFIED_ALONE int is_in_cgroup()
{
    if (target.cgroup_level)
        return bpf_get_current_ancestor_cgroup_id((int)target.cgroup_level) == target.cgroup;
    for (int level = 0; level < MAX_CGROUP_LEVELS; level++) {
        __u64 id = bpf_get_current_ancestor_cgroup_id(level);

        if (id == target.cgroup)
            target.cgroup_level = level;
        if (!id || id == target.cgroup)
            return id != 0;
    }
    return false;
}

/* For --cgroup and --all. Without the kernel's own pids, 0 is a process that we cannot see. */
INLINE bool is_in_wide_scope(__u32 pid)
{
    return target.scope >= SCOPE_CGROUP && pid != target.own_pid && (pid || sees_kernels_pids) &&
           (target.scope == SCOPE_ALL || is_in_cgroup());
}

VERIFIED_ALONE int slot_of(__u32 pid)
{
    return (int)find_slot(processes, pid);
}

VERIFIED_ALONE int slot_for(__u32 pid)
{
    __u32 slot = claim_slot(processes, pid);

    if (slot && !AT(processes, slot).serial)
        __sync_val_compare_and_swap(&AT(processes, slot).serial, 0,
                                    __sync_fetch_and_add(&target.last_serial, 1) + 1);
    return (int)slot;
}

INLINE void identify(struct thread *thread, __u32 slot, __u32 pid)
{
    thread->slot = slot;
    thread->message.who = (struct identity){pid, current_tid(), AT(processes, slot).inner_pid,
                                            AT(processes, slot).serial};
}
