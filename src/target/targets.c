#include "target/targets.h"

#include "target/census.h"

bool targets_open(struct targets *targets, const struct launch_options *launch)
{
    targets->processes = g_ptr_array_new();
    targets->is_launched = launch->command != NULL;
    for (guint i = 0; i < targets->roots->len + targets->is_launched; i++) {
        struct process *process = launch->command
                                      ? launch_held(launch)
                                      : process_open(*ELEMENT(pid_t, targets->roots, i), true);

        if (!process)
            break;
        g_ptr_array_add(targets->processes, process);
    }
    if (targets->processes->len < targets->roots->len + targets->is_launched ||
        (targets->cgroup && !(targets->cgroup_id = cgroup_id(targets->cgroup)))) {
        targets_abandon(targets);
        return false;
    }
    if (launch->command)
        g_array_append_val(targets->roots, ((struct process *)targets->processes->pdata[0])->pid);
    return true;
}

GArray *targets_list(const struct targets *targets)
{
    if (targets->scope >= SCOPE_CGROUP)
        return targets->cgroup ? processes_in_cgroup(targets->cgroup) : all_processes();

    GArray *pids = g_array_copy(targets->roots);
    if (targets->scope == SCOPE_TREES && !targets->is_launched)
        add_descendants(pids);
    return pids;
}

struct process *targets_try(pid_t pid)
{
    struct process *process = process_new(pid, NULL);

    /* A 32-bit program cannot be refreshed, but the kernel's probes see it, and it may start
     * others. */
    if (!process_refresh(process) && !status_field(pid, "\nVmSize:", 10))
        g_clear_pointer(&process, process_close);
    return process;
}

void targets_widen(struct targets *targets)
{
    g_autoptr(GArray) pids = targets_list(targets);

    FOR_EACH (pid_t, pid, pids) {
        struct process *process = has_pid(targets->roots, *pid) ? NULL : targets_try(*pid);

        if (process)
            g_ptr_array_add(targets->processes, process);
    }
}

void targets_abandon(struct targets *targets)
{
    if (targets->is_launched && targets->roots->len)
        launch_abandon(*ELEMENT(pid_t, targets->roots, 0));
    if (targets->processes)
        g_ptr_array_set_free_func(targets->processes, (GDestroyNotify)process_close);
    g_clear_pointer(&targets->processes, g_ptr_array_unref);
}
