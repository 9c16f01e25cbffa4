/* The one program behind every probe in user space. */
#include "calls.h"
#include "process.h"

/* NULL unless it is traced. */
INLINE struct thread *current_thread()
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct thread *thread = bpf_task_storage_get(&threads, task, NULL, 0);

    if (thread)
        return target.scope != SCOPE_CGROUP || is_in_cgroup() ? thread : NULL;

    __u32 pid = current_pid();
    bool is_wanted = is_in_wide_scope(pid);
    __u32 slot = is_wanted ? slot_for(pid) : target.scope < SCOPE_CGROUP ? slot_of(pid) : NO_SLOT;
    if (slot &&
        (thread = bpf_task_storage_get(&threads, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE))) {
        AT(processes, slot).inner_pid = inner_pid_of(task);
        identify(thread, slot, pid);
    } else if (slot || is_wanted) {
        count_loss(LOSS_THREAD_STATE);
        AT(processes, slot).is_tracked = false;
    }
    return thread;
}

INLINE void pass_site(struct thread *thread, const struct site *site, struct pt_regs *registers)
{
    if (thread->side_entrance.sp == registers->sp && thread->side_entrance.site == thread->site) {
        thread->side_entrance.sp = 0;
    } else if (site->flags & SITE_ENTRY) {
        take_arguments(thread, site, registers);
        thread->message.call.return_address = site->flags & SITE_INLINE ? registers->ip + 1 : 0;
        enter(thread, site);
    }
    if (site->flags & SITE_SIDE_ENTRANCE) {
        thread->side_entrance.sp = registers->sp;
        thread->side_entrance.site = site->leads_to;
    }
}

INLINE void handle_hit(struct thread *thread, __u64 cookie, struct pt_regs *registers)
{
    const struct site *site = &AT(sites, cookie);

    thread->site = (__u32)cookie;
    thread->bp = registers->bp;
    thread->stack_top.address = 0;
    if (cookie & COOKIE_RETURN) {
        thread->sp = registers->sp - 8;
    } else {
        thread->call_place = thread->sp = registers->sp + (__s32)site->stack_used;
        if (uses_halts && thread->repeated.sp == thread->sp &&
            thread->repeated.site == thread->site) {
            thread->repeated.sp = 0;
            __sync_fetch_and_add(&target.invocations, -1);
            return;
        }
        pass_site(thread, site, registers);
        if (!(site->flags & SITE_EXIT))
            return;
        thread->sp = registers->sp;
        thread->site = site->leads_to;
    }
    thread->call_place = thread->sp;
    barrier();
    leave(thread, &AT(sites, thread->site), registers->ax);
}

SEC("uprobe.s")
int on_probe(struct pt_regs *registers)
{
    __u64 cookie = bpf_get_attach_cookie(registers);
    const struct site *site = &AT(sites, cookie);

    if (uses_actions && site->flags & SITE_ONLY_STEERS && !target.invocations)
        return 0;
    struct thread *thread = current_thread();

    if (!thread)
        return 0;
    if (site->flags & SITE_SPAWN)
        return await_seizure(thread->slot);
    if (site->flags & (SITE_LOADER | SITE_START)) {
        pass_loader_hook(thread, site);
        return 0;
    }
    /* A probe may be here for another process's sake, or from before an exec. */
    if (!target.active || !is_ready(thread) ||
        !(AT(AT(site_sets, process_of(thread)->site_set).words, cookie / 64) >> cookie % 64 & 1))
        return 0;

    if (measures_cost)
        thread->began = ++thread->hits % COST_SAMPLING ? 0 : bpf_ktime_get_ns();
    barrier();
    handle_hit(thread, cookie, registers);
    barrier();
    if (measures_cost && thread->began) {
        struct site_cost *cost = &AT(site_costs, cookie)[(cookie & COOKIE_RETURN) != 0];

        count_one(&cost->samples);
        __sync_fetch_and_add(&cost->nanoseconds, bpf_ktime_get_ns() - thread->began);
    }
    return 0;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
