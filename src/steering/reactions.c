/* The responses to a violation or a flag: core, skip, stop, term and kill, in that order. */
#include <sys/pidfd.h>

#include "steering/state.h"
#include "target/census.h"
#include "target/writing.h"

#define HAD_RUN "only a function in user space can be skipped, and only by a pre check"

void note_problem(struct reaction *reaction, const char *problem)
{
    reaction->result.problem = reaction->result.problem ?: problem;
}

static const struct compiled_check *check_of(const struct steerer *steerer,
                                             const struct halt_message *halt)
{
    return ELEMENT(struct compiled_check, steerer->follower->plan->program.checks,
                   halt->message.key.check);
}

static bool precedes_call(const struct steerer *steerer, const struct halt_message *halt)
{
    return halt && !(halt->flags & HALT_AT_RETURN) &&
           !is_kernel_point(&check_of(steerer, halt)->contract->point);
}

/* Whether the call has changed nothing yet. */
static bool is_in_time(const struct steerer *steerer, const struct reaction *reaction)
{
    return reaction->has_thread && precedes_call(steerer, reaction->halt) &&
           !(reaction->halt->site_flags & SITE_WRITES);
}

static void count(struct steering_totals *totals, const struct responded *result)
{
    totals->prevented += result->is_prevented;
    for (int kind = 0; kind < RESPONSE_KINDS; kind++)
        totals->responses[kind][outcome_of(result, 1 << kind)] += result->asked >> kind & 1;
}

static void close_reaction(struct steerer *steerer, struct reaction *reaction)
{
    struct responded *result = &reaction->result;

    count(&steerer->totals, result);
    if (!reaction->halt)
        g_async_queue_push(steerer->answers, g_memdup2(result, sizeof(*result)));
    else if (reaction->halt->flags & HALT_IS_DUE || result->applied & INTERRUPTING_RESPONSES)
        tell_of_violation(steerer, reaction);
    close_steered(&reaction->process);
    g_free(reaction->halt);
    g_free(reaction);
}

/* For one thread, so that it is that thread which goes no further. */
static bool signal_thread(const struct reaction *reaction, int number)
{
    return pidfd_send_signal(reaction->process.pidfd, 0, NULL, 0) == 0 &&
           tgkill(reaction->process.pid, reaction->thread, number) == 0;
}

/* Whether the thread will do what the signal's default says, before any more of its own code. */
static bool obeys(const struct reaction *reaction, int number)
{
    uint64_t tracer = status_field(reaction->thread, "\nTracerPid:", 10);
    uint64_t diverted = number == SIGSTOP ? 0
                                          : status_field(reaction->thread, "\nSigBlk:", 16) |
                                                status_field(reaction->thread, "\nSigIgn:", 16) |
                                                status_field(reaction->thread, "\nSigCgt:", 16);

    /* The first process of a namespace drops what it does not handle. */
    return !(diverted & SIGNAL_BIT(number)) && (!tracer || tracer == (uint64_t)getpid()) &&
           (number == SIGSTOP || reaction->halt->message.who.inner_pid != 1);
}

static void send_signal(struct steerer *steerer, struct reaction *reaction, enum response response,
                        int number)
{
    struct responded *result = &reaction->result;

    if (!(result->asked & ~result->applied & response))
        return;
    bool halts_thread = reaction->has_thread && (number == SIGKILL || obeys(reaction, number));

    if (halts_thread && number != SIGKILL
            ? !signal_thread(reaction, number)
            : pidfd_send_signal(reaction->process.pidfd, number, NULL, 0) != 0) {
        note_problem(reaction, HAS_GONE);
        return;
    }
    result->applied |= response;
    result->is_prevented |= halts_thread && is_in_time(steerer, reaction);
    if (reaction->has_thread && !halts_thread && !result->is_prevented &&
        !(result->asked & RESPONSE_KILL))
        note_problem(reaction,
                     "the target handles, blocks or ignores the signal, or a debugger holds it");
    if (number == SIGSTOP) {
        g_hash_table_add(steerer->stopped, GINT_TO_POINTER(reaction->process.pid));
        steerer->kernel->processes[reaction->process.slot].is_seized = false;
    }
}

static void send_signals(struct steerer *steerer, struct reaction *reaction)
{
    send_signal(steerer, reaction, RESPONSE_STOP, SIGSTOP);
    send_signal(steerer, reaction, RESPONSE_TERM, SIGTERM);
    send_signal(steerer, reaction, RESPONSE_KILL, SIGKILL);
}

static struct value result_of_skip(const struct steerer *steerer, const struct halt_message *halt)
{
    const struct compiled_check *check = check_of(steerer, halt);

    return check->contract->skip.value ? halt->message.registers[check->skip_result.reg]
                                       : value_unsigned(0);
}

/* NULL, or else why not. */
static const char *skip_call(struct steerer *steerer, struct reaction *reaction)
{
    const struct halt_message *halt = reaction->halt;
    const struct compiled_check *check = check_of(steerer, halt);
    const struct tracee *tracee = tracee_of(steerer, reaction->process.pid);
    int error = check->contract->skip.error;
    thread_registers registers;
    uint64_t return_address;

    if (!tracee || !get_registers(reaction->thread, &registers) ||
        !read_memory(reaction->thread, halt->entry_sp, &return_address, sizeof(return_address)))
        return HAS_GONE;
    if (has_shadow_stack(reaction->thread)) {
        /* The probe was told of a skip, so it will not see the return. */
        count_loss(steerer->follower, LOSS_MISSED);
        return "the thread has a shadow stack";
    }
    uint64_t errno_place = error ? errno_address(steerer, tracee->process, &registers) : 0;

    rewind_to_probe(&registers, halt->registers);
    return_at_once(&registers, halt->entry_sp, return_address, result_of_skip(steerer, halt).bits);
    if (errno_place)
        write_memory(reaction->thread, errno_place, &error, sizeof(error));
    if (!set_registers(reaction->thread, &registers))
        return HAS_GONE;
    reaction->result.applied |= RESPONSE_SKIP;
    reaction->result.is_prevented = is_in_time(steerer, reaction);
    return error && !errno_place ? "the program has no symbol for errno, which is unchanged" : NULL;
}

bool can_skip(const struct steerer *steerer, const struct reaction *reaction)
{
    return reaction->result.asked & RESPONSE_SKIP && reaction->has_thread &&
           precedes_call(steerer, reaction->halt) &&
           check_of(steerer, reaction->halt)->contract->point.kind == POINT_FUNCTION &&
           value_is_integer(result_of_skip(steerer, reaction->halt));
}

void finish_reaction(struct steerer *steerer, struct reaction *reaction)
{
    if (can_skip(steerer, reaction))
        note_problem(reaction, skip_call(steerer, reaction));
    send_signals(steerer, reaction);
    close_reaction(steerer, reaction);
}

void react_at_stop(struct steerer *steerer, struct reaction *reaction)
{
    if (reaction->result.asked & RESPONSE_CORE && has_room_for_core(steerer, reaction))
        begin_core(steerer, reaction);
    else
        finish_reaction(steerer, reaction);
}

/* For a thread that has gone on, or for none. */
static void react_later(struct steerer *steerer, void *reaction)
{
    ((struct reaction *)reaction)->has_thread = false;
    react_at_stop(steerer, reaction);
}

/* Signals need no ptrace, so they work under a debugger too. */
static void react_in_probe(struct steerer *steerer, struct reaction *reaction)
{
    bool skips = can_skip(steerer, reaction),
         needs_stop = skips || (reaction->result.asked & RESPONSE_CORE &&
                                has_room_for_core(steerer, reaction));
    struct held_thread *thread =
        needs_stop ? stop_thread(steerer, reaction->process.pid, reaction->thread) : NULL;

    if (needs_stop && !thread)
        note_problem(reaction, HELD_BY_ANOTHER);
    if (!thread)
        send_signals(steerer, reaction);
    bool was_there =
        answer_halt(steerer, reaction->halt, thread && skips ? HALT_SKIPS : HALT_ANSWERED);

    if (!was_there && !has_died_waiting(steerer, reaction->halt)) {
        reaction->has_thread = reaction->result.is_prevented = false;
        note_problem(reaction, COULD_NOT_WAIT);
    }
    if (!thread) {
        close_reaction(steerer, reaction);
        return;
    }
    struct reaction **last = &thread->reaction;

    while (*last)
        last = &(*last)->next;
    *last = reaction;
}

static void invoke_for_check(struct steerer *steerer, const struct halt_message *halt)
{
    const struct compiled_check *check = check_of(steerer, halt);
    const struct violation_message *message = &halt->message;
    g_autofree struct datum *arguments = g_new(struct datum, check->arguments->len + 1);

    for (guint i = 0; i < check->arguments->len; i++) {
        const struct computed *computed = ELEMENT(struct computed, check->arguments, i);
        struct value value = message->registers[computed->reg];

        arguments[i] = computed->is_real ? datum_real((union real_bits){.bits = value.bits}.real)
                                         : datum_from_value(value, DATUM_INTEGER);
    }
    give_orders(steerer, check->contract->responses.orders,
                &(struct demand){.pid = message->who.pid,
                                 .serial = message->who.serial,
                                 .time_ns = (int64_t)message->time,
                                 arguments},
                check->contract->name);
}

static struct reaction *reaction_new(const struct steerer *steerer, const void *cause,
                                     unsigned responses, uint32_t thread)
{
    struct reaction reaction = {
        cause, .thread = (pid_t)thread,
        .result = {responses & PROCESS_RESPONSES, .is_dry = steerer->settings.dry_run}};

    return g_memdup2(&reaction, sizeof(reaction));
}

void react_to_halt(struct steerer *steerer, const struct halt_message *halt)
{
    const struct compiled_check *check = check_of(steerer, halt);
    const struct identity *who = &halt->message.who;
    struct reaction *reaction = reaction_new(steerer, check->check, check->responses, who->tid);
    const char *obstacle = open_steered(steerer, &reaction->process, (pid_t)who->pid, who->serial);

    reaction->halt = g_memdup2(halt, sizeof(*halt));
    bool is_taken = take_halt(steerer, halt);

    reaction->has_thread = is_taken && !obstacle;
    if (is_taken && obstacle)
        answer_halt(steerer, halt, HALT_ANSWERED);
    if (check->arguments)
        invoke_for_check(steerer, halt);
    if (!is_taken && has_died_waiting(steerer, halt)) {
        reaction->result.is_prevented = precedes_call(steerer, halt);
        obstacle = "the process was being killed already";
    }
    /* The probe kills by itself when there is nothing to wait for, or when we come too late. */
    if (check->responses & RESPONSE_KILL &&
        (halt->flags & HALT_KILLED || (halt->ticket && !is_taken))) {
        reaction->result.applied = RESPONSE_KILL;
        reaction->result.is_prevented = precedes_call(steerer, halt);
        obstacle = "the process was killed at once";
    }
    if (obstacle && !steerer->settings.dry_run &&
        reaction->result.asked != reaction->result.applied)
        note_problem(reaction, obstacle);
    if (!reaction->has_thread && !steerer->settings.dry_run &&
        reaction->result.asked != reaction->result.applied && precedes_call(steerer, halt))
        note_problem(reaction, COULD_NOT_WAIT);
    if (reaction->result.asked & RESPONSE_SKIP && !can_skip(steerer, reaction) &&
        !steerer->settings.dry_run)
        note_problem(reaction, precedes_call(steerer, halt) &&
                                       !value_is_integer(result_of_skip(steerer, halt))
                                   ? "the value to return is unknown"
                                   : HAD_RUN);
    if (reaction->has_thread)
        react_in_probe(steerer, reaction);
    else if (obstacle || steerer->settings.dry_run)
        close_reaction(steerer, reaction);
    else
        request_work(steerer, react_later, reaction);
}

void react_to_flag(struct steerer *steerer, const struct demand *demand)
{
    const struct tracee *tracee =
        steerer->follower->roster
            .by_slot[demand->pid ? find_slot(steerer->kernel->processes, demand->pid) : NO_SLOT];
    struct demand current = *demand;

    /* A process answers for what it did before an exec. */
    current.serial = tracee && tracee->first_serial <= demand->serial ? 0 : demand->serial;
    if (demand->statistic->responses.orders)
        give_orders(steerer, demand->statistic->responses.orders, &current,
                    contract_name(demand->statistic));
    if (!(demand->responses & PROCESS_RESPONSES))
        return;
    struct reaction *reaction =
        reaction_new(steerer, demand->statistic, demand->responses, demand->tid);
    const char *obstacle =
        open_steered(steerer, &reaction->process, (pid_t)demand->pid, current.serial);

    if (steerer->settings.dry_run) {
        close_reaction(steerer, reaction);
    } else if (demand->obstacle || obstacle) {
        note_problem(reaction, demand->obstacle ?: obstacle);
        close_reaction(steerer, reaction);
    } else {
        note_problem(reaction, demand->responses & RESPONSE_SKIP ? HAD_RUN : NULL);
        react_at_stop(steerer, reaction);
    }
}
