/* Finds the actions that responses name, and the arguments that monitors work out for them. */
#include <string.h>

#include "base/diagnostics.h"
#include "language/binder.h"

static void find_action(struct binder *binder, struct order *order)
{
    const struct expression *call = order->call;
    struct suggestion suggestion = {.typed = call->text};

    FOR_EACH_POINTER (const struct steering_action, action, binder->specification->actions) {
        suggestion_consider(&suggestion, action->name);
        if (strcmp(action->name, call->text) == 0)
            order->action = action;
    }
    if (!order->action)
        bind_error(binder, call->name_span, "there is no action '%s'%s", call->text,
                   suggestion_text(&suggestion));
    else if (!order->releases && (guint)call->operand_count != order->action->parameters->len)
        bind_error(binder, call->span, "%s takes %u argument%s, not %d", call->text,
                   order->action->parameters->len, order->action->parameters->len == 1 ? "" : "s",
                   call->operand_count);
    for (int i = 0; i < call->operand_count; i++)
        if (call->operands[i]->kind == EXPRESSION_STRING)
            bind_error(binder, call->operands[i]->span, "an action's arguments are numbers");
}

static void find_actions(struct binder *binder, const struct responses *responses)
{
    if (responses->orders)
        FOR_EACH (struct order, order, responses->orders)
            find_action(binder, order);
}

static bool has_entry_check(const struct contract *contract)
{
    FOR_EACH (struct check, check, contract->checks)
        if (check->moments & MOMENT_ENTRY)
            return true;
    return false;
}

void bind_responses(struct binder *binder)
{
    FOR_EACH_POINTER (const struct contract, contract, binder->specification->contracts) {
        find_actions(binder, &contract->responses);
        if (contract->responses.chosen & RESPONSE_SKIP && contract->point.kind != POINT_FUNCTION)
            bind_error(binder, contract->responses.skip_span,
                       "only a function in user space can be skipped");
        if (contract->responses.chosen & RESPONSE_SKIP && !has_entry_check(contract))
            bind_error(binder, contract->responses.skip_span,
                       "this is known only once the call has run; skip needs a pre check without "
                       "history or context");
    }
    FOR_EACH_POINTER (const struct statistic, statistic, binder->specification->statistics) {
        find_actions(binder, &statistic->responses);
        if (statistic->responses.chosen & RESPONSE_SKIP && !statistic->contract)
            bind_error(binder, statistic->responses.skip_span,
                       "a monitor learns of a call once it has run; skip belongs in a contract "
                       "with a pre check");
    }
}

void bind_order_arguments(const struct scope *scope)
{
    const GArray *orders = scope->measure->statistic->responses.orders;

    if (!orders || scope->measure->arguments)
        return;
    scope->measure->arguments = keep_list();
    FOR_EACH (struct order, order, orders)
        for (int i = 0; i < order->call->operand_count; i++)
            g_ptr_array_add(scope->measure->arguments,
                            (void *)bind_formula(scope, order->call->operands[i]));
}
