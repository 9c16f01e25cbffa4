/* Decides what happens to each thread that ptrace has stopped. */
#include <sys/ptrace.h>

#include "steering/state.h"
#include "target/census.h"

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
    if (last.reaction) {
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

    if (!(thread->reaction->result.asked & RESPONSE_SKIP) || !is_plain_stop(status) ||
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

static enum wish standing_wish(const struct steerer *steerer, const struct held_thread *thread)
{
    pid_t pid = thread->pid;

    if (g_hash_table_contains(steerer->freezes, GINT_TO_POINTER(pid)))
        return WISH_STOPPED;
    FOR_EACH_POINTER (const struct performance, performance, steerer->newborn)
        if (performance->pid == pid && !thread->is_elder)
            return WISH_CALLS;
    if (steerer->kernel->processes[find_slot(steerer->kernel->processes, pid)].invoked &
        steerer->write_actions)
        return WISH_HELD;
    return g_hash_table_contains(steerer->stopped, GINT_TO_POINTER(pid)) ? WISH_FREED : WISH_NONE;
}

static enum wish serve_thread(struct steerer *steerer, struct held_thread *thread, int status)
{
    if (thread->reaction && awaits_fault(steerer, thread, status))
        return WISH_HELD;
    /* A core is taken in a stop that can last. */
    if (thread->reaction && !is_plain_stop(status) &&
        thread->reaction->result.asked & RESPONSE_CORE)
        return WISH_STOPPED;
    if (thread->running && status == SYSTEM_CALL_STOP)
        follow_detour(steerer, thread);
    if (thread->reaction)
        react_at_stop(steerer, g_steal_pointer(&thread->reaction));
    if (thread->halt)
        steer_at_stop(steerer, thread);
    if (thread->threaded)
        steer_from_anywhere(steerer, thread, status);
    enum wish wish = standing_wish(steerer, thread);

    thread->status = wish == WISH_STOPPED && is_plain_stop(status) ? status : 0;
    if (wish != WISH_STOPPED && thread->running)
        return WISH_CALLS;
    if (wish != WISH_STOPPED)
        g_hash_table_remove(steerer->threads, GINT_TO_POINTER(thread->id));
    return wish;
}

enum wish consult(void *context, pid_t id, int status)
{
    struct steerer *steerer = context;

    if (status == SYSTEM_CALL_STOP && steerer->newborn->len)
        greet_newborn(steerer, id);
    struct held_thread *thread = g_hash_table_lookup(steerer->threads, GINT_TO_POINTER(id));

    if (status == THREAD_EXITED || status >> 8 == PTRACE_EVENT_EXEC) {
        if (thread)
            abandon_thread(steerer, thread, HAS_GONE);
        g_hash_table_remove(steerer->stopped, GINT_TO_POINTER(id));
        return WISH_NONE;
    }
    if (!thread && !g_hash_table_size(steerer->freezes) && !g_hash_table_size(steerer->stopped) &&
        !steerer->newborn->len && !(steerer->write_actions && steerer->kernel->target.invocations))
        return WISH_NONE;
    return serve_thread(steerer,
                        thread ?: held_thread(steerer, (pid_t)status_field(id, "\nTgid:", 10), id),
                        status);
}
