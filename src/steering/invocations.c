/* The life of an invocation: it waits in its slot, and ends in exactly one outcome. */
#include <math.h>

#include "base/clock.h"
#include "steering/state.h"

#define GUARD_INTERVAL_NS 1000000 /* of a threaded action */

static void *key_of(const struct invocation *invocation)
{
    return GUINT_TO_POINTER(
        invocation_key(invocation->process.slot, invocation->report.action->index));
}

static void clear(void *invocation)
{
    close_steered(&((struct invocation *)invocation)->process);
}

static void conclude(struct steerer *steerer, struct invocation *invocation, enum outcome outcome,
                     const char *problem)
{
    if (invocation->has_outcome)
        return;
    invocation->has_outcome = true;
    invocation->report.outcome = outcome;
    invocation->report.problem = problem;
    invocation->report.time_ns = monotonic_ns();
    tell_of_action(steerer, &invocation->report);
}

static void publish(struct steerer *steerer, const struct invocation *invocation, bool is_waiting)
{
    const struct steering_action *action = invocation->report.action;
    uint32_t key = GPOINTER_TO_UINT(key_of(invocation)), bit = 1U << action->index;
    __u32 *invoked = &steerer->kernel->processes[invocation->process.slot].invoked;
    int map = bpf_map__fd(steerer->follower->bpf->maps.invocations);

    if (is_threaded(action))
        return;
    if (is_waiting) {
        bpf_map_update_elem(map, &key, &invocation->values, BPF_ANY);
        __sync_fetch_and_or(invoked, bit);
    } else {
        __sync_fetch_and_and(invoked, ~bit);
        bpf_map_delete_elem(map, &key);
    }
    __sync_fetch_and_add(&steerer->kernel->target.invocations, is_waiting ? 1 : -1);
    if (steerer->write_actions & bit)
        g_ptr_array_add(steerer->changed_waits, GINT_TO_POINTER(invocation->process.pid));
}

static void withdraw(struct steerer *steerer, struct invocation *invocation)
{
    if (g_hash_table_lookup(steerer->waiting, key_of(invocation)) != invocation)
        return;
    g_hash_table_remove(steerer->waiting, key_of(invocation));
    publish(steerer, invocation, false);
    g_rc_box_release_full(invocation, clear);
}

void end_invocation(struct steerer *steerer, struct invocation *invocation, enum outcome outcome,
                    const char *problem)
{
    /* Otherwise its outcome is what comes of that. */
    if (!invocation->performers)
        conclude(steerer, invocation, outcome, problem);
    withdraw(steerer, invocation);
}

struct invocation *waiting_invocation(const struct steerer *steerer, uint32_t slot,
                                      const struct steering_action *action, uint64_t number)
{
    struct invocation *invocation = g_hash_table_lookup(
        steerer->waiting, GUINT_TO_POINTER(invocation_key(slot, action->index)));

    return invocation && (!number || invocation->values.values[0].bits == number) ? invocation
                                                                                  : NULL;
}

struct invocation *claim_invocation(struct steerer *steerer, struct invocation *invocation)
{
    g_rc_box_acquire(invocation)->performers++;
    if (!invocation->report.action->holds || steerer->settings.dry_run)
        withdraw(steerer, invocation);
    return invocation;
}

void settle_claim(struct steerer *steerer, struct invocation *invocation, pid_t thread,
                  enum outcome outcome, const char *statement, const char *problem)
{
    if (outcome == OUTCOME_FAILED && invocation->has_outcome &&
        is_current(steerer, &invocation->process) &&
        g_hash_table_lookup(steerer->waiting, key_of(invocation)) == invocation)
        warn("'%s' is no longer held in process %d: %s", invocation->report.action->name,
             invocation->process.pid, problem);
    invocation->performers--;
    invocation->report.tid = thread;
    invocation->report.statement = statement;
    conclude(steerer, invocation, outcome, problem);
    if (outcome == OUTCOME_FAILED)
        withdraw(steerer, invocation);
    g_rc_box_release_full(invocation, clear);
}

struct invocation *mark_invocation(struct invocation *invocation)
{
    invocation->is_marked = true;
    return g_rc_box_acquire(invocation);
}

void unmark_invocation(struct invocation *invocation)
{
    invocation->is_marked = false;
    g_rc_box_release_full(invocation, clear);
}

/* NULL, or else what is wrong with one. */
static const char *freeze_arguments(struct invocation *invocation, const struct datum *arguments)
{
    const GArray *parameters = invocation->report.action->parameters;
    const char *problem = NULL;

    for (guint i = 0; i < parameters->len; i++) {
        const struct type *type = ELEMENT(struct parameter, parameters, i)->type;
        double real = datum_to_real(arguments[i]);
        bool is_whole_real = arguments[i].kind == DATUM_REAL && fabs(real) < 0x1p63;
        struct datum argument = type->kind == TYPE_FLOAT ? datum_real(real)
                                : is_whole_real          ? datum_integer(llround(real))
                                                         : arguments[i];
        struct value *value = &invocation->values.values[1 + i];

        *value = type->kind == TYPE_FLOAT ? real_bits(real) : datum_to_value(argument);
        invocation->report.arguments[i] = isnan(real) ? datum_undefined() : argument;
        if (isnan(real))
            problem = "an argument is undefined, or is no number";
        else if (!type_holds(type, 0, *value))
            problem = "an argument does not fit its parameter's type";
    }
    return problem;
}

static void invoke(struct steerer *steerer, const struct steering_action *action,
                   const struct datum *arguments, const struct demand *origin, const char *cause)
{
    struct invocation *invocation = g_rc_box_new0(struct invocation);

    invocation->report =
        (struct action_report){action, cause, origin->pid, .invoked_ns = origin->time_ns};
    invocation->values.values[0] = value_unsigned(++steerer->last_number);
    invocation->deadline_ns = action->lifetime ? origin->time_ns + (int64_t)action->lifetime : 0;
    const char *absence =
        open_steered(steerer, &invocation->process, (pid_t)origin->pid, origin->serial);
    const char *flaw = freeze_arguments(invocation, arguments) ?: origin->obstacle;
    struct invocation *earlier = waiting_invocation(steerer, invocation->process.slot, action, 0);

    if (flaw || absence) {
        bool is_late = !flaw && (strcmp(absence, HAS_GONE) == 0 || strcmp(absence, HAS_ENDED) == 0);

        conclude(steerer, invocation, is_late ? OUTCOME_EXPIRED : OUTCOME_FAILED, flaw ?: absence);
        g_rc_box_release_full(invocation, clear);
        return;
    }
    if (earlier)
        end_invocation(
            steerer, earlier,
            is_current(steerer, &earlier->process) ? OUTCOME_SUPERSEDED : OUTCOME_EXPIRED, NULL);
    g_hash_table_insert(steerer->waiting, key_of(invocation), invocation);
    publish(steerer, invocation, true);
}

void give_orders(struct steerer *steerer, const GArray *orders, const struct demand *origin,
                 const char *cause)
{
    uint32_t slot = origin->pid ? find_slot(steerer->kernel->processes, origin->pid) : NO_SLOT;
    guint first = 0;

    FOR_EACH (struct order, order, orders) {
        struct invocation *held = order->releases && !origin->obstacle
                                      ? waiting_invocation(steerer, slot, order->action, 0)
                                      : NULL;

        if (held)
            end_invocation(steerer, held, OUTCOME_SUPERSEDED, "it was released");
        if (!order->releases)
            invoke(steerer, order->action, origin->arguments + first, origin, cause);
        first += order->call->operand_count;
    }
}

/* A watchpoint can stop only a thread that ptrace already holds. */
static void prepare_for_writes(struct steerer *steerer, pid_t pid)
{
    struct tracee *tracee = tracee_of(steerer, pid);
    bool is_awaited =
        tracee && steerer->kernel->processes[tracee->slot].invoked & steerer->write_actions;
    bool is_ready = !is_awaited || steerer->settings.dry_run || seize(pid);

    FOR_EACH_POINTER (const struct steering_action, action,
                      steerer->follower->plan->specification->actions) {
        struct invocation *invocation =
            is_ready ? NULL : waiting_invocation(steerer, tracee->slot, action, 0);

        if (invocation && steerer->write_actions >> action->index & 1)
            end_invocation(steerer, invocation, OUTCOME_FAILED, HELD_BY_ANOTHER);
    }
    if (tracee)
        await_writes(steerer->follower, tracee, is_awaited && is_ready);
}

static int by_number(const void *left, const void *right)
{
    return COMPARE(((const struct invocation *)left)->values.values[0].bits,
                   ((const struct invocation *)right)->values.values[0].bits);
}

int64_t review_invocations(struct steerer *steerer)
{
    g_autoptr(GList) all = g_list_sort(g_hash_table_get_values(steerer->waiting), by_number);
    int64_t due = 0, now = monotonic_ns();

    for (GList *link = all; link; link = link->next) {
        struct invocation *invocation = link->data;

        if (!is_current(steerer, &invocation->process)) {
            end_invocation(steerer, invocation, OUTCOME_EXPIRED, HAS_GONE);
        } else if (!steerer->kernel->target.active) {
            end_invocation(steerer, invocation, OUTCOME_EXPIRED, HAS_ENDED);
        } else if (invocation->deadline_ns && now >= invocation->deadline_ns) {
            end_invocation(steerer, invocation, OUTCOME_EXPIRED, NULL);
        } else if (is_threaded(invocation->report.action)) {
            due = earlier_deadline(due, now + GUARD_INTERVAL_NS);
            try_threaded(steerer, invocation);
        } else {
            due = earlier_deadline(due, invocation->deadline_ns);
        }
    }
    while (steerer->changed_waits->len)
        prepare_for_writes(
            steerer, GPOINTER_TO_INT(g_ptr_array_steal_index_fast(steerer->changed_waits, 0)));
    return due;
}
