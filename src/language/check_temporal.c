/* The restrictions on temporal formulas that keep a monitor's memory finite. */
#include "language/binder.h"
#include "language/monitors.h"

#define MAX_EXPANSIONS 100000

static bool calls_rule(const struct temporal *node, const struct temporal_rule *wanted,
                       GPtrArray *seen)
{
    if (node->kind == TEMPORAL_CALL && node->rule == wanted)
        return true;
    if (node->kind == TEMPORAL_CALL && !g_ptr_array_find(seen, node->rule, NULL)) {
        g_ptr_array_add(seen, (void *)node->rule);
        if (calls_rule(node->rule->body, wanted, seen))
            return true;
    }
    for (int i = 0; i < MAX_OPERANDS && node->operands[i]; i++)
        if (calls_rule(node->operands[i], wanted, seen))
            return true;
    return false;
}

static bool leads_back(const struct temporal *call, const struct temporal_rule *rule)
{
    g_autoptr(GPtrArray) seen = g_ptr_array_new();

    return call->rule == rule || calls_rule(call->rule->body, rule, seen);
}

/* Whether the rule is called again within the same row. */
static const struct temporal *find_immediate_call(const struct temporal *node,
                                                  const struct temporal_rule *rule, GPtrArray *seen)
{
    const struct temporal *found = NULL;

    if (node->kind == TEMPORAL_NEXT || node->kind == TEMPORAL_PREVIOUS)
        return NULL;
    if (node->kind == TEMPORAL_CALL && node->rule == rule)
        return node;
    if (node->kind == TEMPORAL_CALL && !g_ptr_array_find(seen, node->rule, NULL)) {
        g_ptr_array_add(seen, (void *)node->rule);
        found = find_immediate_call(node->rule->body, rule, seen);
    }
    for (int i = 0; i < MAX_OPERANDS && node->operands[i] && !found; i++)
        found = find_immediate_call(node->operands[i], rule, seen);
    return found;
}

static void check_recursive_calls(struct binder *binder, const struct temporal *node,
                                  const struct temporal_rule *rule, bool is_enclosed)
{
    bool is_recursive = node->kind == TEMPORAL_CALL && leads_back(node, rule);

    if (is_recursive && is_enclosed)
        bind_error(binder, node->span,
                   "a recursive call cannot be inside 'then', or in another rule's argument");
    for (int i = 0; i < MAX_OPERANDS && node->operands[i]; i++) {
        const struct temporal *operand = node->operands[i];

        if (is_recursive && !(node->rule->value_parameters >> i & 1) &&
            (operand->kind != TEMPORAL_PARAMETER ||
             (node->rule == rule && operand->parameter != i)))
            bind_error(binder, operand->span,
                       "a recursive call must pass its formula parameters on unchanged");
        check_recursive_calls(binder, operand, rule,
                              is_enclosed || node->kind == TEMPORAL_THEN ||
                                  node->kind == TEMPORAL_CALL);
    }
}

/* A call whose body is being expanded. */
struct expansion {
    const struct temporal *call;
    const struct expansion *outer; /* in which its arguments stand */
};

struct setting {
    struct binder *binder;
    int *steps_left;
    bool under_previous, after_then;
};

static bool is_being_expanded(const struct temporal *call, const struct expansion *within)
{
    int times = 0;

    /* Twice, since the first time round may have been outside prev. */
    for (const struct expansion *at = within; at; at = at->outer)
        times += at->call == call;
    return times >= 2;
}

static void check_past(const struct temporal *node, const struct expansion *within,
                       struct setting setting)
{
    bool has_values =
        node->reads_values || (node->kind == TEMPORAL_CALL && node->rule->value_parameters);

    if (--*setting.steps_left < 0)
        bind_error(setting.binder, node->span,
                   "this formula is too large once its rules are expanded");
    if (setting.under_previous &&
        (node->kind == TEMPORAL_NEXT || node->kind == TEMPORAL_THEN || has_values))
        bind_error(setting.binder, node->span,
                   "under 'prev' there can be no next, then or value parameter");
    if (setting.after_then && node->kind == TEMPORAL_PREVIOUS)
        bind_error(setting.binder, node->span, "there can be no 'prev' on the right of 'then'");
    if (setting.binder->failed)
        return;

    setting.under_previous |= node->kind == TEMPORAL_PREVIOUS;
    if (node->kind == TEMPORAL_PARAMETER && within) {
        check_past(within->call->operands[node->parameter], within->outer, setting);
    } else if (node->kind == TEMPORAL_CALL) {
        if (!is_being_expanded(node, within))
            check_past(node->rule->body, &(struct expansion){node, within}, setting);
    } else {
        for (int i = 0; i < 2 && node->operands[i]; i++) {
            setting.after_then |= node->kind == TEMPORAL_THEN && i == 1;
            check_past(node->operands[i], within, setting);
        }
    }
}

void check_temporal(struct binder *binder, const struct temporal *formula, const GPtrArray *rules)
{
    FOR_EACH_POINTER (const struct temporal_rule, rule, rules) {
        g_autoptr(GPtrArray) seen = g_ptr_array_new();
        const struct temporal *call = find_immediate_call(rule->body, rule, seen);

        if (call)
            bind_error(binder, call->span, "recursion must pass through next or prev");
        check_recursive_calls(binder, rule->body, rule, false);
    }
    check_past(formula, NULL, (struct setting){binder, &(int){MAX_EXPANSIONS}});
}
