/* A check that needs history runs in user space: it becomes events, statistics and a monitor. */
#include <string.h>

#include "language/binder.h"

bool is_context(const struct expression *expression)
{
    return expression->kind == EXPRESSION_MEMBER &&
           (is_named(expression->operands[0], "env") || is_named(expression->operands[0], "res"));
}

static bool reads(const struct expression *expression, bool (*matches)(const struct expression *))
{
    for (int i = 0; i < expression->operand_count; i++)
        if (reads(expression->operands[i], matches))
            return true;
    return matches(expression);
}

static bool is_about_return(const struct expression *expression)
{
    return is_named(expression, "result") || is_named(expression, "duration") ||
           is_call_of(expression, "old");
}

static const struct event *add_event(struct binder *binder, const struct contract *contract,
                                     enum moment moment, enum moment moments)
{
    const char *name =
        keep(g_strdup_printf("%s %s%s", contract->name, moment == MOMENT_ENTRY ? "entry" : "return",
                             moment == moments ? "" : " inv"));

    FOR_EACH_POINTER (const struct event, known, binder->specification->events)
        if (strcmp(known->name, name) == 0 &&
            known->probe->point.span.start == contract->point.span.start &&
            known->probe->point.span.source == contract->point.span.source)
            return known;

    struct event *event = event_new(binder->specification, name, contract->point.span);
    struct contract probe = {.name = contract->name,
                             .event = event,
                             .point = contract->point,
                             .signature = contract->signature,
                             .checks = keep_array(sizeof(struct check))};
    if (!event) {
        bind_error(binder, contract->point.span,
                   "there can be at most %d events and temporal checks", MAX_EVENTS);
        return binder->specification->events->pdata[0];
    }
    event->moment = moment;
    event->moments = moments;
    event->probe = KEEP_COPY(probe);
    g_ptr_array_add(binder->specification->contracts, (void *)event->probe);
    return event;
}

static void add_monitor(struct binder *binder, const struct contract *contract,
                        const struct check *check)
{
    struct statistic *monitor =
        statistic_new(DECLARED_MONITOR, keep(g_strconcat(contract->name, " ", check->name, NULL)),
                      check->condition->span);

    monitor->body = check->condition;
    monitor->keys = check->keys;
    monitor->contract = contract;
    monitor->check_name = check->name;
    monitor->responses = contract->responses;
    monitor->trace_length = contract->trace_length;
    for (enum moment moment = MOMENT_ENTRY; moment <= MOMENT_RETURN; moment++)
        if (check->moments & moment)
            monitor->events |= 1ULL << add_event(binder, contract, moment, check->moments)->index;
    g_ptr_array_add(binder->specification->statistics, monitor);
}

static void expand_contract(struct binder *binder, struct contract *contract)
{
    bool has_extensions = contract->shown && (contract->shown->len || contract->trace_length);
    GArray *in_kernel = keep_array(sizeof(struct check));

    FOR_EACH (struct check, check, contract->checks) {
        if (has_extensions || check->keys->len ||
            is_temporal(binder->specification, check->condition) ||
            reads(check->condition, is_context))
            add_monitor(binder, contract, check);
        else
            g_array_append_vals(in_kernel, check, 1);
    }
    if (in_kernel->len < contract->checks->len)
        contract->checks = in_kernel;
    for (guint i = 0; contract->running && i < contract->running->len; i++) {
        struct statistic *running = contract->running->pdata[i];
        enum moment moment = reads(running->body, is_about_return) ? MOMENT_RETURN : MOMENT_ENTRY;

        running->update.trigger =
            name_expression(add_event(binder, contract, moment, moment)->name, running->span);
    }
}

void expand_contracts(struct binder *binder)
{
    const GPtrArray *contracts = binder->specification->contracts;

    for (guint i = 0, count = contracts->len; i < count; i++)
        expand_contract(binder, contracts->pdata[i]);
}
