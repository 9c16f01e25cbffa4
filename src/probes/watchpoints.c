/* Gives each thread of a process a hardware watchpoint on each variable that is watched. */
#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "probes/follower.h"
#include "probes/links.h"
#include "target/census.h"

#define ATTEMPTS 20

static void close_events(GArray *events)
{
    FOR_EACH (int, event, events)
        close(*event);
    g_array_set_size(events, 0);
}

static void switch_events(const GArray *events, bool is_on)
{
    FOR_EACH (int, event, events)
        ioctl(*event, is_on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

/* The threads that they start inherit it. 0 or a negative errno. */
static int open_events(const struct follower *follower, const GArray *threads,
                       const struct watch *watch, GArray *events)
{
    struct perf_event_attr attributes = {.type = PERF_TYPE_BREAKPOINT,
                                         .bp_type = HW_BREAKPOINT_W,
                                         .bp_addr = watch->address,
                                         .bp_len = watch->size,
                                         .sample_period = 1,
                                         .exclude_kernel = true,
                                         .exclude_hv = true,
                                         .inherit = true,
                                         .inherit_thread = true,
                                         .remove_on_exec = true};

    FOR_EACH (pid_t, thread, threads) {
        int event = open_perf_event(attributes, *thread);

        if (event == -ESRCH)
            continue;
        if (event < 0)
            return event;
        g_array_append_val(events, event);
        if (ioctl(event, PERF_EVENT_IOC_SET_BPF, follower->watch_program) != 0)
            return -errno;
    }
    return 0;
}

/* A thread that starts meanwhile may have inherited one or not, so then it is done again. */
static int watch_all_threads(const struct follower *follower, pid_t pid, const struct watch *watch,
                             GArray *events)
{
    for (int attempt = 1;; attempt++) {
        g_autoptr(GArray) before = threads_of(pid);
        int error = open_events(follower, before, watch, events);
        g_autoptr(GArray) after = threads_of(pid);
        bool has_new = false;

        FOR_EACH (pid_t, thread, after)
            has_new |= !has_pid(before, *thread);
        if (error || !has_new)
            return error;
        if (attempt == ATTEMPTS)
            return -EAGAIN;
        close_events(events);
    }
}

static bool can_rest(const struct follower *follower, const struct watch *watch)
{
    return follower->bpf->bss->sites[watch->site].flags & SITE_ONLY_STEERS;
}

static void switch_watch(const struct tracee *tracee, struct watch *watch, const GArray *events,
                         bool is_on)
{
    watch->value = 0;
    process_read(tracee->process, watch->address, &watch->value, watch->size);
    switch_events(events, is_on);
}

static int add_watch(struct follower *follower, struct tracee *tracee,
                     const struct function *function)
{
    const struct binding *binding = function->bindings->pdata[0];
    struct watch *watches = state_of(follower, tracee->slot)->watches;
    int index = -1;

    for (int i = MAX_WATCHES - 1; i >= 0; i--) {
        if (tracee->watchpoints[i] && watches[i].site == function->site)
            return 0;
        index = tracee->watchpoints[i] ? index : i;
    }
    if (index < 0)
        return -ENOSPC;
    watches[index] = (struct watch){
        process_bias(tracee->process, function->module) + function->placement.entry, 0,
        function->site,
        ELEMENT(struct parameter, binding->definition.signature->parameters, 0)->type->size};
    int error = watch_all_threads(follower, tracee->process->pid, &watches[index],
                                  tracee->watchpoints[index] = NEW_ARRAY(int));

    switch_watch(tracee, &watches[index], tracee->watchpoints[index],
                 !can_rest(follower, &watches[index]) || tracee->awaits_write);
    return error;
}

void drop_watches(struct follower *follower, struct tracee *tracee, const struct image *kept)
{
    struct watch *watches = state_of(follower, tracee->slot)->watches;

    for (int i = 0; i < MAX_WATCHES; i++) {
        if (!tracee->watchpoints[i] || (kept && has_site(&kept->sites, watches[i].site)))
            continue;
        close_events(tracee->watchpoints[i]);
        g_array_unref(g_steal_pointer(&tracee->watchpoints[i]));
        if (kept)
            watches[i] = (struct watch){0};
    }
}

int watch_variables(struct follower *follower, struct tracee *tracee, const struct image *image)
{
    int error = 0;

    drop_watches(follower, tracee, image);
    FOR_EACH_POINTER (const struct function, function, image->functions)
        if (function->kind == POINT_WRITE)
            error = error ?: add_watch(follower, tracee, function);
    return error;
}

void await_writes(struct follower *follower, struct tracee *tracee, bool is_awaited)
{
    struct watch *watches = state_of(follower, tracee->slot)->watches;

    for (int i = 0; i < MAX_WATCHES && is_awaited != tracee->awaits_write; i++)
        if (tracee->watchpoints[i] && can_rest(follower, &watches[i]))
            switch_watch(tracee, &watches[i], tracee->watchpoints[i], is_awaited);
    tracee->awaits_write = is_awaited;
}
