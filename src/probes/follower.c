#include "probes/follower.h"

#include <errno.h>
#include <sys/pidfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "target/census.h"

#define LAST_MOMENTS_NS 100000000 /* of a process, after the kernel has told of its exit */

struct exited {
    uint32_t slot;
    int64_t time;
};

static struct tracee *add_tracee(struct follower *follower, struct process *process, uint32_t slot,
                                 uint32_t serial)
{
    struct tracee *tracee = roster_add(&follower->roster, process, slot, serial);

    tracee->holder = follower->everyone
                         ? NULL
                         : holder_new(&follower->attachments, process->pid, follower->is_running);
    follower->roster.ever++;
    return tracee;
}

static void retire(struct follower *follower, struct tracee *tracee)
{
    drop_watches(follower, tracee, NULL);
    tables_hold(&follower->tables, tracee->tables, -1);
    roster_retire(&follower->roster, tracee);
    follower->unswept++;
}

static bool wants_seizure(const struct follower *follower, const struct tracee *tracee)
{
    return follower->plan->has_uprobes && follower->targets->scope == SCOPE_TREES &&
           tracee->process->executable && spawns_unseen(tracee->process);
}

static void seize_if_needed(struct follower *follower, const struct tracee *tracee)
{
    struct process_state *state = state_of(follower, tracee->slot);

    if (!state->is_seized && follower->is_running && wants_seizure(follower, tracee))
        state->is_seized = seize(tracee->process->pid);
}

/* A new program stays held until it is linked. */
static bool needs_hold(void *context, pid_t pid)
{
    struct follower *follower = context;
    const struct tracee *tracee =
        follower->roster.by_slot[find_slot(follower->bpf->bss->processes, pid)];

    if (tracee)
        seize_if_needed(follower, tracee);
    return tracee && (!tracee->image || state_of(follower, tracee->slot)->is_seized);
}

static void warn_of_late_child(struct follower *follower, pid_t parent)
{
    if (!follower->has_warned_of_tracer && follower->is_running && follower->plan->has_uprobes &&
        follower->plan->follows) {
        follower->has_warned_of_tracer = true;
        warn("a child of process %d got its probes a moment late: a debugger or tracer holds the "
             "parent, ptrace is forbidden, or it does not fork through libc",
             parent);
    }
}

static void note_failure(struct follower *follower, const struct tracee *tracee, int error)
{
    g_atomic_int_set(&state_of(follower, tracee->slot)->loading_serial, tracee->serial);
    if (error != -ESRCH) {
        note_blind_spot(follower->plan, "cannot place probes in some processes: %s",
                        strerror(-error));
        install_plan(&follower->installer);
    }
    if (error != -ESRCH || !tracee->image)
        count_loss(follower, error == -ESRCH ? LOSS_EXEC : LOSS_UNPLANNED);
}

static void take_fork(struct follower *follower, const struct notice *notice)
{
    const struct tracee *parent = follower->roster.by_slot[notice->parent_slot];

    if (follower->roster.by_slot[notice->slot] || (!parent && follower->everyone))
        return;

    struct tracee *child =
        add_tracee(follower, process_new((pid_t)notice->pid, parent ? parent->process : NULL),
                   notice->slot, notice->serial);
    if (!parent || !parent->image)
        return;
    if (!notice->is_held)
        warn_of_late_child(follower, parent->process->pid);
    child->image = parent->image;
    child->risk = parent->risk;
    tables_hold(&follower->tables, child->tables = parent->tables, 1);

    int error = child->holder
                    ? holder_attach(&follower->attachments, child->holder, &child->image->sites)
                    : 0;

    error = MIN(error, 0) ?: watch_variables(follower, child, child->image);
    if (error < 0 && error != -ESRCH)
        note_failure(follower, child, error);
}

/* The one for the program that the notice is about. */
static struct tracee *current_tracee(struct follower *follower, const struct notice *notice)
{
    struct tracee *old = follower->roster.by_slot[notice->slot];

    if (old && old->serial >= notice->serial)
        return old;

    struct process *process = process_new((pid_t)notice->pid, NULL);
    if (!old)
        return add_tracee(follower, process, notice->slot, notice->serial);

    struct tracee before = *old;
    retire(follower, old);

    struct tracee *tracee = roster_add(&follower->roster, process, notice->slot, notice->serial);
    tracee->holder = before.holder;
    tracee->first_serial = before.first_serial;
    tracee->is_root = before.is_root;
    return tracee;
}

static void take_change(struct follower *follower, const struct notice *notice)
{
    struct process_state *state = state_of(follower, notice->slot);
    struct tracee *tracee = current_tracee(follower, notice);
    uint32_t asked = g_atomic_int_get(&state->asked);
    bool is_held = notice->signalled_thread || (notice->kind == NOTICE_EXEC && notice->is_held);

    /* Links belong to the first thread, which an exec from another one replaces. */
    if (notice->has_new_leader && tracee->holder)
        holder_drop_stale(&follower->attachments, tracee->holder, NULL);
    if (!follower->bpf->bss->target.needs_layouts)
        return;

    int error = state->serial == tracee->serial ? describe(follower, tracee, is_held) : -ESRCH;
    if (error)
        note_failure(follower, tracee, error);
    if (state->serial == tracee->serial)
        g_atomic_int_set(&state->answered, asked);
}

static int take_seizure(void *follower, void *data, size_t size)
{
    const struct notice *notice = data;
    struct process_state *state = state_of(follower, notice->slot);

    if (state->serial == notice->serial && !state->has_exited &&
        !seize_thread((pid_t)notice->pid, (pid_t)notice->thread))
        state->refuses_ptrace = true;
    return 0;
}

static void take_exit(struct follower *follower, uint32_t slot)
{
    struct tracee *tracee = follower->roster.by_slot[slot];
    struct exited exited = {slot, monotonic_ns()};

    g_array_append_val(follower->exited, exited);
    if (!tracee)
        return;
    if (tracee->is_root) {
        follower->root_has_exited = true;
        follower->root_status = (int)state_of(follower, slot)->exit_status;
    }
    if (tracee->holder)
        holder_free(&follower->attachments, tracee->holder);
    retire(follower, tracee);
}

static int take_notice(void *context, void *data, size_t size)
{
    struct follower *follower = context;
    const struct notice *notice = data;

    if (notice->signalled_thread)
        swallow_signal(&follower->seizure, (pid_t)notice->signalled_thread, SIGURG);
    if (follower->is_done)
        return 0;
    g_mutex_lock(&follower->lock);
    if (notice->kind == NOTICE_FORK)
        take_fork(follower, notice);

    else if (notice->kind == NOTICE_EXIT)
        take_exit(follower, notice->slot);
    else if (notice->kind == NOTICE_MAIN_THREAD_EXIT)
        warn("the main thread of process %u has exited, and this kernel's probes stop with it",
             notice->pid);
    else
        take_change(follower, notice);
    g_mutex_unlock(&follower->lock);
    return 0;
}

static void consume_notices(void *follower)
{
    ring_buffer__consume(((struct follower *)follower)->notices);
}

static void consume_seizures(void *follower)
{
    ring_buffer__consume(((struct follower *)follower)->seizures);
}

static void take_notices(void *context)
{
    struct follower *follower = context;
    uint32_t sent = g_atomic_int_get(&follower->bpf->bss->target.notices_sent);

    consume_seizures(follower);
    if (sent != follower->notices_seen)
        errand_run(&follower->taking_notices);
    follower->notices_seen = sent;
    g_atomic_int_set(&follower->bpf->bss->target.is_stalled, false);
}

static bool open_rings(struct follower *follower)
{
    struct tracer_bpf *bpf = follower->bpf;

    follower->notices =
        ring_buffer__new(bpf_map__fd(bpf->maps.notices), take_notice, follower, NULL);
    follower->seizures =
        ring_buffer__new(bpf_map__fd(bpf->maps.seizures), take_seizure, follower, NULL);
    if (!follower->notices || !follower->seizures)
        return fail("cannot map the ring buffers of notices");
    follower->taking_notices = (struct errand){consume_notices, consume_seizures, follower,
                                               ring_buffer__epoll_fd(follower->seizures)};
    errand_init(&follower->taking_notices);
    return true;
}

static uint32_t claim(struct follower *follower, pid_t pid)
{
    struct tracer_bpf__bss *kernel = follower->bpf->bss;
    uint32_t slot = claim_slot(kernel->processes, pid),
             serial = __sync_add_and_fetch(&kernel->target.last_serial, 1);
    struct process_state *state = &kernel->processes[slot];

    if (slot && __sync_bool_compare_and_swap(&state->serial, 0, serial))
        state->heaps[0].id = serial;
    if (slot) {
        state->inner_pid = status_field(pid, "\nNStgid:", 10);
        state->is_spared = has_pid(follower->spared, pid);
    }
    return slot;
}

/* Takes over a process that was running before the kernel could tell of it. 0 or a negative errno.
 */
static int adopt(struct follower *follower, struct process *process, bool is_root)
{
    uint32_t slot = claim(follower, process->pid);

    if (!slot || follower->roster.by_slot[slot]) {
        process_close(process);
        return slot ? 0 : -ENOSPC;
    }

    struct tracee *tracee = add_tracee(follower, process, slot, state_of(follower, slot)->serial);
    tracee->is_root = is_root;
    int error = follower->bpf->bss->target.needs_layouts ? describe(follower, tracee, false) : 0;
    if (error != -ESRCH && is_running(process))
        return error;
    /* It may have called exec just before it had a slot. */
    process_settle(process, is_root);
    if (is_running(process))
        return describe(follower, tracee, false);
    if (!__sync_lock_test_and_set(&state_of(follower, slot)->has_exited, true))
        take_exit(follower, slot);
    return -ESRCH;
}

static bool report_attaching(pid_t pid, int error)
{
    if (error == -ESRCH)
        return fail("process %d exited while contrace was attaching to it", pid);
    return fail("cannot place probes in process %d: %s%s", pid, strerror(-error),
                error == -EACCES || error == -EPERM ? "; this kernel wants CAP_SYS_ADMIN for that"
                : error == -ENOSPC                  ? "; a debugger may be using its watchpoints"
                                                    : "");
}

/* Those that were started while the plan was made. From here on, the kernel tells of new ones. */
static void adopt_newcomers(struct follower *follower)
{
    for (bool has_new = true; has_new;) {
        g_autoptr(GArray) pids = targets_list(follower->targets);

        has_new = false;
        FOR_EACH (pid_t, pid, pids) {
            struct process *process =
                find_slot(follower->bpf->bss->processes, *pid) ? NULL : targets_try(*pid);

            has_new |= process && adopt(follower, process, false) == 0 && !follower->everyone;
        }
    }
}

/* So that a new program waits for us even if nothing that runs now has the usual loader. */
static void watch_own_loader(struct follower *follower)
{
    struct process *own = targets_try(getpid());
    struct site_set waits = {0};

    plan_waits(follower->plan, own, &waits);
    install_plan(&follower->installer);
    holder_attach(&follower->attachments, follower->everyone, &waits);
    process_close(own);
}

bool follower_attach(struct follower *follower)
{
    struct targets *targets = follower->targets;
    g_autoptr(GPtrArray) processes = g_steal_pointer(&targets->processes);
    bool is_whole = true;

    follower->seizure = (struct seizure){take_notices, needs_hold, follower};
    follower->exited = keep_array(sizeof(struct exited));
    follower->spared = keep_with(targets->may_signal ? own_pipeline() : NEW_ARRAY(pid_t),
                                 (GDestroyNotify)g_array_unref);
    follower->everyone =
        targets->scope >= SCOPE_CGROUP ? holder_new(&follower->attachments, 0, false) : NULL;
    follower->swept_ns = monotonic_ns();
    roster_init(&follower->roster);
    seizure_init(&follower->seizure);
    install_plan(&follower->installer);
    for (guint i = 0; i < processes->len; i++) {
        pid_t pid = ((struct process *)processes->pdata[i])->pid;
        int error = adopt(follower, processes->pdata[i], i == 0 && targets->roots->len);

        if (error && is_whole && (error != -ESRCH || has_pid(targets->roots, pid)))
            is_whole = report_attaching(pid, error);
    }
    if (follower->everyone)
        watch_own_loader(follower);
    FOR_EACH (pid_t, pid, follower->spared)
        if (follower->everyone)
            claim(follower, *pid);
    if (is_whole && !targets->is_launched &&
        (follower->bpf->bss->target.needs_layouts || !follower->everyone))
        adopt_newcomers(follower);
    return is_whole && open_rings(follower);
}

void follower_start(struct follower *follower)
{
    take_notices(follower);
    follower->is_running = true;
    FOR_EACH_TRACEE (tracee, &follower->roster.live) {
        if (follower->targets->is_launched)
            state_of(follower, tracee->slot)->is_seized = wants_seizure(follower, tracee);
        else
            seize_if_needed(follower, tracee);
    }
}

void follower_release(struct follower *follower)
{
    FOR_EACH_TRACEE (tracee, &follower->roster.live)
        release_launched(tracee->process->pid, state_of(follower, tracee->slot)->is_seized);
}

void follower_serve(struct follower *follower)
{
    take_notices(follower);
    seizure_serve(&follower->seizure);
}

void follower_review(struct follower *follower)
{
    guint freed = 0;

    FOR_EACH (struct exited, exited, follower->exited) {
        struct process_state *state = state_of(follower, exited->slot);

        if (monotonic_ns() < exited->time + LAST_MOMENTS_NS)
            break;
        *state = (struct process_state){state->pid};
        g_atomic_int_set(&state->pid, FREED_PID);
        freed++;
    }
    g_array_remove_range(follower->exited, 0, freed);
    /* The writer may hold it for long, to read debug information, and halted threads cannot wait.
     */
    if (!g_mutex_trylock(&follower->lock))
        return;
    FOR_EACH_TRACEE (tracee, &follower->roster.live)
        if (state_of(follower, tracee->slot)->has_exited == EXIT_UNTOLD)
            take_exit(follower, tracee->slot);
    g_mutex_unlock(&follower->lock);
    sweep_when_due(follower);
}

void follower_stop(struct follower *follower)
{
    if (follower->is_done || !follower->attachments.sets)
        return;
    follower->is_done = true;
    FOR_EACH_TRACEE (tracee, &follower->roster.live)
        drop_watches(follower, tracee, NULL);
    detach_all(&follower->attachments);
}

void follower_free(struct follower *follower)
{
    if (follower->sweeper)
        g_thread_join(follower->sweeper);
    if (!follower->exited)
        return;
    if (follower->taking_notices.worker)
        errand_free(&follower->taking_notices);
    ring_buffer__free(follower->notices);
    ring_buffer__free(follower->seizures);
    seizure_free(&follower->seizure);
    roster_free(&follower->roster);
}
