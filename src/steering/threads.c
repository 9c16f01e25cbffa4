/* Decides what happens to each thread that ptrace has stopped. */
#include <sys/ptrace.h>

#include "base/clock.h"
#include "steering/state.h"
#include "target/census.h"

#define LONGEST_DRAINING_NS 100000000
#define DRAINING_PAUSE_US 50
#define FAULTS (SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS))

struct held_thread *held_thread(struct steerer *steerer, pid_t pid, pid_t id)
{
    struct held_thread *thread = g_hash_table_lookup(steerer->threads, GINT_TO_POINTER(id));

    if (!thread)
        g_hash_table_insert(steerer->threads, GINT_TO_POINTER(id),
                            thread = g_memdup2(&(struct held_thread){pid, id}, sizeof(*thread)));
    return thread;
}

struct held_thread *stop_thread(struct steerer *steerer, pid_t pid, pid_t id)
{
    struct held_thread *thread = interrupt_thread(pid, id) ? held_thread(steerer, pid, id) : NULL;

    if (thread)
        thread->is_elder = true;
    return thread;
}

void abandon_thread(struct steerer *steerer, struct held_thread *thread, const char *problem)
{
    struct held_thread last = *thread;

    g_hash_table_remove(steerer->threads, GINT_TO_POINTER(last.id));
    for (struct reaction *next; last.reaction; last.reaction = next) {
        next = last.reaction->next;
        last.reaction->has_thread = false;
        note_problem(last.reaction, problem);
        finish_reaction(steerer, last.reaction);
    }
    if (last.prepared)
        end_performance(steerer, last.prepared, problem);
    if (last.running)
        end_performance(steerer, last.running, problem);
    if (last.threaded)
        unmark_invocation(last.threaded);
    g_free(last.halt);
}

/*
 * The probed instruction has run, and may have faulted on the very pointer that the check found
 * wrong. If the call is to be skipped, that fault is taken first and swallowed.
 */
static bool awaits_fault(struct steerer *steerer, const struct held_thread *thread, int status)
{
    const struct halt_message *halt = thread->reaction->halt;
    thread_registers now, probed;
    bool skips = false;

    for (const struct reaction *reaction = thread->reaction; reaction; reaction = reaction->next)
        skips |= can_skip(steerer, reaction);
    if (!skips || !is_plain_stop(status) || has_shadow_stack(thread->id) ||
        !get_registers(thread->id, &now))
        return false;
    probed = now;
    rewind_to_probe(&probed, halt->registers);
    if (instruction_pointer(&now) != instruction_pointer(&probed) ||
        !(status_field(thread->id, "\nSigPnd:", 16) & FAULTS))
        return false;
    swallow_signal(&steerer->follower->seizure, thread->id,
                   status_field(thread->id, "\nSigPnd:", 16) & SIGNAL_BIT(SIGSEGV) ? SIGSEGV
                                                                                   : SIGBUS);
    return true;
}

static enum wish standing_wish(const struct steerer *steerer, const struct held_thread *thread,
                               int status)
{
    pid_t pid = thread->pid;

    if (g_hash_table_contains(steerer->freezes, GINT_TO_POINTER(pid)))
        return WISH_STOPPED;
    if (is_job_stop(status) && g_hash_table_contains(steerer->stopped, GINT_TO_POINTER(pid)))
        return WISH_FREED;
    FOR_EACH_POINTER (const struct performance, performance, steerer->newborn)
        if (performance->pid == pid && !thread->is_elder)
            return WISH_CALLS;
    return steerer->kernel->processes[find_slot(steerer->kernel->processes, pid)].invoked &
                   steerer->write_actions
               ? WISH_HELD
               : WISH_NONE;
}

static bool wants_core(const struct reaction *reaction)
{
    return reaction && (reaction->result.asked & RESPONSE_CORE || wants_core(reaction->next));
}

static enum wish serve_thread(struct steerer *steerer, struct held_thread *thread, int status)
{
    if (thread->reaction && awaits_fault(steerer, thread, status))
        return WISH_HELD;
    /* A core is taken in a stop that can last. */
    if (!is_plain_stop(status) && wants_core(thread->reaction))
        return WISH_STOPPED;
    if (thread->running && status == SYSTEM_CALL_STOP)
        follow_detour(steerer, thread);
    for (struct reaction *reaction; (reaction = thread->reaction);) {
        thread->reaction = reaction->next;
        react_at_stop(steerer, reaction);
    }
    if (thread->halt)
        steer_at_stop(steerer, thread);
    if (thread->threaded)
        steer_from_anywhere(steerer, thread, status);
    enum wish wish = standing_wish(steerer, thread, status);

    thread->status = wish == WISH_STOPPED && is_plain_stop(status) ? status : 0;
    if (wish != WISH_STOPPED && thread->running)
        return WISH_CALLS;
    if (wish != WISH_STOPPED)
        g_hash_table_remove(steerer->threads, GINT_TO_POINTER(thread->id));
    return wish;
}

/* A watchpoint's message was sent before its signal, but may lie behind one that is not finished.
 */
static void await_halt_message(const struct steerer *steerer, pid_t id)
{
    struct follower *follower = steerer->follower;
    struct pollfd unread = {ring_buffer__epoll_fd(follower->seizures), POLLIN};
    int64_t deadline = monotonic_ns() + LONGEST_DRAINING_NS;

    while (!g_hash_table_contains(follower->seizure.signalled, GINT_TO_POINTER(id)) &&
           poll(&unread, 1, 0) > 0 && monotonic_ns() < deadline)
        if (!ring_buffer__consume(follower->seizures))
            g_usleep(DRAINING_PAUSE_US);
}

static void forget_thread(struct steerer *steerer, pid_t id)
{
    struct held_thread *thread = g_hash_table_lookup(steerer->threads, GINT_TO_POINTER(id));

    if (thread)
        abandon_thread(steerer, thread, HAS_GONE);
    g_hash_table_remove(steerer->stopped, GINT_TO_POINTER(id));
}

enum wish consult(void *context, pid_t id, int status)
{
    struct steerer *steerer = context;
    unsigned long former_id;

    /* An exec gives its thread the id of the first one. */
    if (status >> 8 == PTRACE_EVENT_EXEC && ptrace(PTRACE_GETEVENTMSG, id, NULL, &former_id) == 0)
        forget_thread(steerer, (pid_t)former_id);
    if (status == THREAD_EXITED || status >> 8 == PTRACE_EVENT_EXEC) {
        forget_thread(steerer, id);
        return WISH_NONE;
    }
    if (status == SIGURG && steerer->write_actions)
        await_halt_message(steerer, id);
    if (status == SYSTEM_CALL_STOP && steerer->newborn->len)
        greet_newborn(steerer, id);
    struct held_thread *thread = g_hash_table_lookup(steerer->threads, GINT_TO_POINTER(id));

    if (!thread && !g_hash_table_size(steerer->freezes) && !g_hash_table_size(steerer->stopped) &&
        !steerer->newborn->len && !(steerer->write_actions && steerer->kernel->target.invocations))
        return WISH_NONE;
    return serve_thread(steerer,
                        thread ?: held_thread(steerer, (pid_t)status_field(id, "\nTgid:", 10), id),
                        status);
}
