/* Carries out actions at their points: from outside if one store does it, or else in the thread. */
#include "steering/state.h"
#include "target/writing.h"

static bool is_watched(const struct steerer *steerer, pid_t pid, const struct step *step)
{
    const struct watch *watches =
        steerer->kernel->processes[find_slot(steerer->kernel->processes, pid)].watches;

    for (int i = 0; i < MAX_WATCHES; i++)
        if (watches[i].size && watches[i].address < step->address + step->size &&
            step->address < watches[i].address + watches[i].size)
            return true;
    return false;
}

bool needs_thread(const struct steerer *steerer, pid_t pid, const struct value *packed)
{
    const GArray *statements =
        ELEMENT(struct compiled_action, steerer->follower->plan->program.actions, packed[0].bits)
            ->statements;
    const struct compiled_statement *first = ELEMENT(struct compiled_statement, statements, 0);

    return statements->len > 1 || !first->statement->place || first->bit_width ||
           is_watched(steerer, pid,
                      &(struct step){packed[2].bits,
                                     ELEMENT(struct computed, first->values, 0)->type->size});
}

bool perform_directly(struct steerer *steerer, struct performance *performance)
{
    /* Our death could split two stores of one body, and a watchpoint would not see ours. */
    if (performance->steps->len > performance->parts->len)
        return false;
    FOR_EACH (struct step, step, performance->steps)
        if (!step->size || is_watched(steerer, performance->pid, step))
            return false;
    FOR_EACH (struct step, step, performance->steps) {
        if (!write_memory(performance->thread, step->address, step->integers, step->size))
            break;
        note_progress(steerer, performance, performance->steps_done + 1);
    }
    end_performance(steerer, performance, NOT_WRITABLE);
    return true;
}

static void keep_errno(struct steerer *steerer, struct performance *performance,
                       const struct process *process, const thread_registers *registers)
{
    struct step step = {errno_address(steerer, process, registers), sizeof(int)};
    bool has_call = false;

    FOR_EACH (struct step, other, performance->steps)
        has_call |= !other->size;
    if (has_call && read_memory(performance->thread, step.address, step.integers, step.size) &&
        choose_store(toolkit_of(steerer, process)->gadgets, process, step.size).address)
        g_array_append_val(performance->steps, step);
}

void send_on_detour(struct steerer *steerer, struct held_thread *thread,
                    struct performance *performance, const thread_registers *after)
{
    const struct tracee *tracee = tracee_of(steerer, thread->pid);
    const char *problem = !tracee ? HAS_GONE
                          : module_is_go(tracee->process->executable)
                              ? "a Go program's stack may have no room"
                              : NULL;

    if (!problem) {
        keep_errno(steerer, performance, tracee->process, after);
        problem = begin_detour(&performance->detour, tracee->process,
                               toolkit_of(steerer, tracee->process)->gadgets, thread->id, *after,
                               performance->steps);
    }
    if (problem)
        end_performance(steerer, performance, problem);
    else
        thread->running = performance;
}

void follow_detour(struct steerer *steerer, struct held_thread *thread)
{
    thread_registers registers;
    int progress = get_registers(thread->id, &registers)
                       ? detour_progress(&thread->running->detour, &registers)
                       : DETOUR_BUSY;

    if (progress >= 0)
        note_progress(steerer, thread->running, progress);
    if (progress == DETOUR_LEFT || progress == (int)thread->running->steps->len)
        end_performance(steerer, g_steal_pointer(&thread->running), "the function did not return");
}

static struct performance *prepare_for(struct steerer *steerer, const struct halt_message *halt)
{
    const struct violation_message *message = &halt->message;

    return prepare_performance(steerer, halt->slot, (pid_t)message->who.pid,
                               (pid_t)message->who.tid, message->row.words,
                               message->row.word_count);
}

void steer_at_stop(struct steerer *steerer, struct held_thread *thread)
{
    g_autofree struct halt_message *halt = g_steal_pointer(&thread->halt);
    struct performance *performance = g_steal_pointer(&thread->prepared);
    thread_registers now, probed;

    if (!get_registers(thread->id, &now)) {
        if (performance)
            end_performance(steerer, performance, HAS_GONE);
        return;
    }
    probed = now;
    rewind_to_probe(&probed, halt->registers);
    /* If its signal came late, the invocation waits for the next write. */
    if (halt->flags & HALT_SIGNALLED && instruction_pointer(&now) == instruction_pointer(&probed) &&
        !thread->running)
        performance = prepare_for(steerer, halt);
    if (!performance || perform_directly(steerer, performance))
        return;
    send_on_detour(steerer, thread, performance, halt->site_flags & SITE_REREADS ? &probed : &now);
    if (!thread->running && halt->site_flags & SITE_REREADS)
        set_registers(thread->id, &probed);
}

static void steer_in_probe(struct steerer *steerer, const struct halt_message *halt)
{
    struct performance *performance = prepare_for(steerer, halt);
    struct held_thread *thread = NULL;

    if (performance && !perform_directly(steerer, performance) &&
        !(thread = stop_thread(steerer, performance->pid, performance->thread)))
        end_performance(steerer, performance, HELD_BY_ANOTHER);
    bool was_there = answer_halt(
        steerer, halt, thread && halt->site_flags & SITE_REREADS ? HALT_REPEATS : HALT_ANSWERED);

    if (thread && was_there) {
        thread->prepared = performance;
        thread->halt = g_memdup2(halt, sizeof(*halt));
    } else if (thread) {
        end_performance(steerer, performance, COULD_NOT_WAIT);
    }
}

void steer_at_halt(struct steerer *steerer, const struct halt_message *halt)
{
    const struct identity *who = &halt->message.who;
    struct held_thread *thread = g_hash_table_lookup(steerer->threads, GUINT_TO_POINTER(who->tid));
    /* An action does not run inside another, or it could never call its own point. */
    bool is_busy = thread && (thread->running || thread->halt || thread->reaction);

    if (halt->flags & HALT_SIGNALLED) {
        swallow_signal(&steerer->follower->seizure, (pid_t)who->tid, SIGURG);
        if (!is_busy)
            held_thread(steerer, (pid_t)who->pid, (pid_t)who->tid)->halt =
                g_memdup2(halt, sizeof(*halt));
    } else if (take_halt(steerer, halt)) {
        if (is_busy)
            answer_halt(steerer, halt, HALT_ANSWERED);
        else
            steer_in_probe(steerer, halt);
    } else if (!is_busy && (halt->flags & HALT_IS_DEAF || steerer->settings.dry_run)) {
        struct performance *performance = prepare_for(steerer, halt);

        if (performance)
            end_performance(steerer, performance,
                            "the thread that writes blocks SIGURG, so a watchpoint cannot stop it");
    } else if (halt->site_flags & SITE_UNPROBED && !is_busy) {
        /* We let go of it when it was stopped for a debugger. */
        g_ptr_array_add(steerer->changed_waits, GUINT_TO_POINTER(who->pid));
    }
}
