/*
 * Actions without a point. Stores are safe anywhere, so any thread can make them. A call gets a new
 * thread, which one of the target's own has to start.
 */
#include <errno.h>
#include <pthread.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "steering/state.h"
#include "target/census.h"
#include "target/symbols.h"
#include "x86/restart.h"

#define RETRY_NS 500000 /* after a thread was in no state to help */
#define LONGEST_BIRTH_NS (2LL * NS_PER_SECOND)

static struct performance *prepare_if_due(struct steerer *steerer,
                                          const struct invocation *invocation, pid_t thread)
{
    const struct tracee *tracee = tracee_of(steerer, invocation->process.pid);
    g_autoptr(GArray) words = tracee ? interpret_action(tracee, invocation) : NULL;

    return words ? prepare_performance(steerer, invocation->process.slot, invocation->process.pid,
                                       thread, (const __u64 *)words->data, words->len)
                 : NULL;
}

static bool has_call(const struct steering_action *action)
{
    FOR_EACH (struct statement, statement, action->statements)
        if (!statement->place)
            return true;
    return false;
}

static void ask_for_thread(struct steerer *steerer, struct invocation *invocation)
{
    g_autoptr(GArray) ids = threads_of(invocation->process.pid);
    pid_t id = ids->len ? *ELEMENT(pid_t, ids, invocation->next_thread++ % ids->len) : 0;

    if (!id || g_hash_table_contains(steerer->threads, GINT_TO_POINTER(id)) || is_stopped(id))
        return;
    struct held_thread *thread = stop_thread(steerer, invocation->process.pid, id);

    /* After `stop`, a debugger is expected, and the invocation waits for it to leave. */
    if (thread)
        thread->threaded = mark_invocation(invocation);
    else if (!is_zombie(id) &&
             !g_hash_table_contains(steerer->stopped, GINT_TO_POINTER(invocation->process.pid)))
        end_invocation(steerer, invocation, OUTCOME_FAILED, HELD_BY_ANOTHER);
}

void try_threaded(struct steerer *steerer, struct invocation *invocation)
{
    const struct tracee *tracee = tracee_of(steerer, invocation->process.pid);
    g_autoptr(GArray) words =
        tracee && !invocation->is_marked && monotonic_ns() >= invocation->retry_ns
            ? interpret_action(tracee, invocation)
            : NULL;

    if (!words || !words->len)
        return;
    if (!steerer->settings.dry_run &&
        needs_thread(steerer, invocation->process.pid, (const struct value *)words->data)) {
        invocation->retry_ns = monotonic_ns() + RETRY_NS;
        ask_for_thread(steerer, invocation);
        return;
    }
    struct performance *performance =
        prepare_performance(steerer, invocation->process.slot, invocation->process.pid,
                            invocation->process.pid, (const __u64 *)words->data, words->len);

    if (performance && !perform_directly(steerer, performance))
        end_performance(steerer, performance, "it takes more than one store");
}

/* Starting a thread takes the locks of the C library and the allocator, so this one must hold none
 * of them. */
static bool is_outside_library(struct steerer *steerer, const struct process *process,
                               const thread_registers *registers)
{
    const struct mapped *mapped = process_mapped_at(process, instruction_pointer(registers));

    if (was_blocked(registers) || !mapped)
        return was_blocked(registers) && call_number(registers) != SYS_write;
    g_mutex_lock(&steerer->follower->lock);
    const struct symbol *allocate = module_symbol(mapped->module, "malloc");
    bool is_outside =
        !module_is_libc_at(mapped->module, instruction_pointer(registers) - mapped->bias) &&
        (!allocate || module_is_libc_at(mapped->module, allocate->start));

    g_mutex_unlock(&steerer->follower->lock);
    return is_outside;
}

/* The new thread only yields. We know it there by its argument, and send it on the detour. */
static void start_thread(struct steerer *steerer, struct held_thread *thread,
                         struct performance *body, const thread_registers *registers)
{
    const struct process *process = tracee_of(steerer, thread->pid)->process;
    const struct toolkit *toolkit = toolkit_of(steerer, process);
    const uint64_t *functions = toolkit->for_threads, bias = process_bias(process, toolkit->module);
    enum { ID, ATTRIBUTES = sizeof(pthread_t) };
    const struct step steps[] = {
        {bias + functions[INIT_ATTRIBUTES], .integer_count = 1, .in_scratch = 1,
         .integers = {ATTRIBUTES}},
        {bias + functions[SET_DETACH_STATE], .integer_count = 2, .in_scratch = 1,
         .integers = {ATTRIBUTES, PTHREAD_CREATE_DETACHED}},
        {bias + functions[CREATE_THREAD], .integer_count = 4, .in_scratch = 3,
         .blocks_signals = true,
         .integers = {ID, ATTRIBUTES, bias + functions[YIELD], GPOINTER_TO_SIZE(body)}}};
    struct performance *birth = performance_new(thread->pid, thread->id);

    g_array_append_vals(birth->steps, steps, G_N_ELEMENTS(steps));
    if (functions[INIT_ATTRIBUTES] && functions[SET_DETACH_STATE] && functions[CREATE_THREAD] &&
        functions[YIELD])
        send_on_detour(steerer, thread, birth, registers);
    else
        end_performance(steerer, birth, NULL);
    body->deadline_ns = monotonic_ns() + (thread->running ? LONGEST_BIRTH_NS : 0);
    g_ptr_array_add(steerer->newborn, body);
}

void steer_from_anywhere(struct steerer *steerer, struct held_thread *thread, int status)
{
    struct invocation *invocation = g_steal_pointer(&thread->threaded);
    const struct tracee *tracee = tracee_of(steerer, thread->pid);
    bool calls = has_call(invocation->report.action);
    thread_registers registers;
    bool is_suitable = tracee && is_plain_stop(status) && !is_job_stop(status) &&
                       !thread->running && get_registers(thread->id, &registers) &&
                       call_number(&registers) != SYS_restart_syscall &&
                       (!calls || is_outside_library(steerer, tracee->process, &registers));
    struct performance *body = is_suitable ? prepare_if_due(steerer, invocation, thread->id) : NULL;

    if (body)
        (calls ? start_thread : send_on_detour)(steerer, thread, body, &registers);
    unmark_invocation(invocation);
}

void greet_newborn(struct steerer *steerer, pid_t id)
{
    thread_registers registers;

    /* On its way out of the call. */
    if (!get_registers(id, &registers) || call_number(&registers) != SYS_sched_yield ||
        call_result(&registers) == -ENOSYS)
        return;
    struct performance *body = GSIZE_TO_POINTER(first_argument(&registers));

    if (!g_ptr_array_remove(steerer->newborn, body))
        return;
    body->thread = id;
    send_on_detour(steerer, held_thread(steerer, body->pid, id), body, &registers);
}

void review_newborn(struct steerer *steerer)
{
    for (guint i = steerer->newborn->len; i-- > 0;)
        if (monotonic_ns() >= ((struct performance *)steerer->newborn->pdata[i])->deadline_ns)
            end_performance(steerer, g_ptr_array_steal_index(steerer->newborn, i),
                            "the target could not start a thread");
}
