/*
 * Alarms, safety properties and derived events. Each gets its own copy of the conditions and
 * variables that it uses, as slots, so that each can have its own keys.
 */
#include <string.h>

#include "language/binder.h"
#include "language/monitors.h"

#define MAX_SLOTS 1024
#define MAX_NAMED 256
#define BEING_BOUND ((const struct formula *)1)

struct signal_binder {
    struct scope scope;
    struct signal *signal;
    GHashTable *named;      /* formulas, by the name of a condition, event or variable */
    GHashTable *old_values; /* the slot that keeps a variable for the next step, by its name */
    const char *assigned;   /* the variable whose assignment is being bound */
    const struct formula *assigned_so_far;
};

static const struct formula *unary(enum formula_kind kind, const struct formula *operand)
{
    struct formula *formula = new_formula(kind);

    formula->operands[0] = operand;
    return formula;
}

static const struct formula *choose(const struct formula *condition, const struct formula *then,
                                    const struct formula *otherwise)
{
    struct formula *formula = new_formula(FORMULA_SELECT);

    formula->operands[0] = unary(FORMULA_IS_TRUE, condition);
    formula->operands[1] = then;
    formula->operands[2] = otherwise;
    return formula;
}

static const struct formula *next_slots_past(const struct signal_binder *binder)
{
    return indexed_formula(FORMULA_PREVIOUS, binder->signal->slots->len);
}

static const struct formula *add_slot(struct signal_binder *binder, struct slot slot)
{
    if (binder->signal->slots->len == MAX_SLOTS)
        bind_error(binder->scope.binder, binder->scope.measure->statistic->span,
                   "this has more than %d parts", MAX_SLOTS);
    g_array_append_val(binder->signal->slots, slot);
    return indexed_formula(FORMULA_VARIABLE, binder->signal->slots->len - 1);
}

/* `value` at the latest step at which `when` held. What could not be read leaves it as it was. */
static const struct formula *latest(struct signal_binder *binder, const struct formula *when,
                                    const struct formula *value)
{
    struct formula *readable = new_formula(FORMULA_READABLE);

    readable->operands[0] = value;
    readable->operands[1] = next_slots_past(binder);
    return add_slot(binder, (struct slot){choose(when, readable, readable->operands[1])});
}

static const struct formula *keep_column(const struct scope *scope, const struct formula *column)
{
    struct signal_binder *binder = scope->owner;
    struct formula *label = new_formula(FORMULA_LABEL);

    label->event = column->event;
    const struct formula *kept = latest(binder, label, column);
    ELEMENT(struct slot, binder->signal->slots, kept->index)->is_of_every_row =
        column->event == scope->binder->any_row;
    return kept;
}

/* True at the step at which the condition becomes true. */
static const struct formula *rise_of(struct signal_binder *binder, const struct formula *condition)
{
    const struct formula *before = next_slots_past(binder);
    const struct formula *now =
        add_slot(binder, (struct slot){unary(FORMULA_IS_TRUE, condition), datum_truth(false)});

    return join_formulas(ARITHMETIC_AND, now, negate_formula(before));
}

static const struct formula *bind_occurrence(struct signal_binder *binder,
                                             const struct expression *expression);

static const struct formula *bind_named(struct signal_binder *binder, const struct expression *name,
                                        const struct formula *(*bind)(struct signal_binder *,
                                                                      const struct expression *),
                                        const struct expression *definition)
{
    const struct formula *known = g_hash_table_lookup(binder->named, name->text);
    const char *assigned = binder->assigned;

    if (!known && g_hash_table_size(binder->named) == MAX_NAMED)
        bind_error(binder->scope.binder, name->span,
                   "an alarm can depend on at most %d conditions and variables", MAX_NAMED);
    if (known == BEING_BOUND)
        bind_error(binder->scope.binder, name->span,
                   "'%s' depends on itself; use old() for the value before this step", name->text);
    if (binder->scope.binder->failed)
        return new_formula(FORMULA_CONSTANT);
    if (known)
        return known;
    g_hash_table_insert(binder->named, (void *)name->text, (void *)BEING_BOUND);
    binder->assigned = NULL;
    known = add_slot(binder, (struct slot){bind(binder, definition), .name = name->text});
    binder->assigned = assigned;
    g_hash_table_insert(binder->named, (void *)name->text, (void *)known);
    return known;
}

static const struct formula *bind_condition(struct signal_binder *binder,
                                            const struct expression *expression)
{
    return bind_formula(&binder->scope, expression);
}

static const struct field *field_named(const GArray *fields, const struct expression *name)
{
    return name->kind == EXPRESSION_NAME && key_index(fields, name->text) >= 0
               ? ELEMENT(struct field, fields, key_index(fields, name->text))
               : NULL;
}

/* Its slot is filled in last, once the variable itself is bound. */
static const struct formula *bind_old(struct signal_binder *binder, const struct expression *name)
{
    const struct field *variable =
        field_named(binder->scope.binder->specification->variables, name);

    if (!variable) {
        const struct formula *value = bind_condition(binder, name),
                             *before = next_slots_past(binder);

        add_slot(binder, (struct slot){value});
        return before;
    }
    if (!g_hash_table_contains(binder->old_values, variable))
        g_hash_table_insert(binder->old_values, (void *)variable, new_formula(FORMULA_PREVIOUS));
    return g_hash_table_lookup(binder->old_values, variable);
}

/* Assignments come in written order, and each reads what those before it left. */
static const struct formula *bind_variable(struct signal_binder *binder,
                                           const struct expression *name)
{
    const struct formula *value = bind_old(binder, name), *outer = binder->assigned_so_far;

    FOR_EACH (struct assignment, assignment, binder->scope.binder->specification->assignments) {
        if (!is_named(assignment->variable, name->text))
            continue;
        binder->assigned = name->text;
        binder->assigned_so_far = value;

        const struct formula *when = bind_occurrence(binder, assignment->trigger);
        value = add_slot(
            binder, (struct slot){choose(when, bind_condition(binder, assignment->value), value)});
    }
    binder->assigned_so_far = outer;
    return value;
}

static const struct formula *bind_statistic_occurrence(struct signal_binder *binder,
                                                       const struct expression *expression)
{
    struct formula *formula = new_formula(FORMULA_OCCURS);

    bind_trigger(&binder->scope, &binder->scope.measure->update, expression);
    if (binder->scope.binder->failed)
        return formula;

    const struct update_source *source =
        LAST_ELEMENT(struct update_source, binder->scope.measure->update.updates);
    formula->measure = source->measure;
    formula->index = source->on_closing;
    return formula;
}

/* True or false, never undefined. */
static const struct formula *bind_occurrence(struct signal_binder *binder,
                                             const struct expression *expression)
{
    const struct expression *const *operands = expression->operands;
    const struct event *event = find_event(binder->scope.binder, expression);
    const struct statistic *statistic = find_statistic(
        binder->scope.binder, expression->kind == EXPRESSION_MEMBER ? operands[0] : expression);

    if (event)
        return adopt_event(&binder->scope.measure->update, event);
    if (statistic && statistic->kind == DECLARED_EVENT)
        return bind_named(binder, expression, bind_occurrence, statistic->body);
    if (statistic)
        return bind_statistic_occurrence(binder, expression);
    if (expression->kind == EXPRESSION_WHEN ||
        (expression->kind == EXPRESSION_ARITHMETIC &&
         (expression->operation == ARITHMETIC_AND || expression->operation == ARITHMETIC_OR))) {
        const struct formula *left = bind_occurrence(binder, operands[0]);

        if (expression->kind == EXPRESSION_WHEN)
            return join_formulas(
                ARITHMETIC_AND, left,
                unary(is_call_of(operands[1], "match") ? FORMULA_DEFINED : FORMULA_IS_TRUE,
                      bind_condition(binder, operands[1])));
        return join_formulas(expression->operation, left, bind_occurrence(binder, operands[1]));
    }
    if (is_call_of(expression, "start") && expression->operand_count == 1)
        return rise_of(binder, bind_condition(binder, operands[0]));
    if (is_call_of(expression, "end") && expression->operand_count == 1) {
        const struct formula *condition =
                                 unary(FORMULA_IS_TRUE, bind_condition(binder, operands[0])),
                             *before = next_slots_past(binder);

        return join_formulas(
            ARITHMETIC_AND,
            negate_formula(add_slot(binder, (struct slot){condition, datum_truth(false)})), before);
    }
    if (expression->kind == EXPRESSION_NAME &&
        !field_named(binder->scope.binder->specification->conditions, expression))
        report_unknown_name(binder->scope.binder, expression, "event");
    bind_error(binder->scope.binder, expression->span,
               "an event is needed here; for a condition, write start(...) or end(...)");
    return new_formula(FORMULA_CONSTANT);
}

static bool is_elapsed_test(const struct expression *expression)
{
    const struct expression *left = expression->operands[0];

    return expression->kind == EXPRESSION_ARITHMETIC &&
           (expression->operation == ARITHMETIC_GREATER ||
            expression->operation == ARITHMETIC_GREATER_EQUAL) &&
           left->kind == EXPRESSION_ARITHMETIC && left->operation == ARITHMETIC_SUBTRACT &&
           is_named(left->operands[0], "now");
}

static const struct formula *bind_elapsed_test(struct signal_binder *binder,
                                               const struct expression *test)
{
    const struct formula *since = bind_condition(binder, test->operands[0]->operands[1]);
    struct slot due = {
        join_formulas(ARITHMETIC_ADD, since, bind_condition(binder, test->operands[1])),
        .is_deadline = true, .is_boundary = test->operation == ARITHMETIC_GREATER_EQUAL};

    binder->scope.measure->reads_time = true;
    return join_formulas(test->operation,
                         new_formula(due.is_boundary ? FORMULA_NOW : FORMULA_JUST_AFTER),
                         add_slot(binder, due));
}

static const struct formula *bind_value_of(struct signal_binder *binder,
                                           const struct expression *call)
{
    const struct formula *when = bind_occurrence(binder, call->operands[0]);
    const struct event *event = find_event(binder->scope.binder, call->operands[0]);
    const struct expression *field = call->operands[1];
    struct trigger only = {.events = event ? 1ULL << event->index : 0};

    if (event && field->kind == EXPRESSION_INTEGER && field->number < event->fields->len)
        field =
            name_expression(ELEMENT(struct field, event->fields, field->number)->name, field->span);
    if (!event || field->kind == EXPRESSION_INTEGER)
        bind_error(
            binder->scope.binder, call->span,
            "value takes a declared event, and a field or the number, from 0, of a 'with' field");
    return latest(
        binder, when,
        bind_formula(&(struct scope){binder->scope.binder, binder->scope.measure, &only}, field));
}

static bool signal_owns(const struct scope *scope, const struct expression *expression)
{
    const struct specification *specification = scope->binder->specification;

    return field_named(specification->conditions, expression) ||
           field_named(specification->variables, expression) ||
           expression->kind == EXPRESSION_INTERVAL || is_elapsed_test(expression) ||
           is_named(expression, "now") ||
           ((is_call_of(expression, "time") || is_call_of(expression, "old")) &&
            expression->operand_count == 1) ||
           (is_call_of(expression, "value") && expression->operand_count == 2) ||
           is_call_of(expression, "defined") || is_call_of(expression, "start") ||
           is_call_of(expression, "end") || find_event(scope->binder, expression);
}

static const struct formula *bind_signal_own(const struct scope *scope,
                                             const struct expression *expression)
{
    struct signal_binder *binder = scope->owner;
    const struct field *condition =
        field_named(scope->binder->specification->conditions, expression);
    const struct expression *const *operands = expression->operands;

    if (condition)
        return bind_named(binder, expression, bind_condition, condition->expression);
    if (field_named(scope->binder->specification->variables, expression))
        return g_strcmp0(binder->assigned, expression->text)
                   ? bind_named(binder, expression, bind_variable, expression)
                   : binder->assigned_so_far;
    if (expression->kind == EXPRESSION_INTERVAL) {
        const struct formula *opens = bind_occurrence(binder, operands[0]),
                             *closes = bind_occurrence(binder, operands[1]);

        return add_slot(binder, (struct slot){join_formulas(ARITHMETIC_AND, negate_formula(closes),
                                                            join_formulas(ARITHMETIC_OR, opens,
                                                                          next_slots_past(binder))),
                                              datum_truth(false)});
    }
    if (is_elapsed_test(expression))
        return bind_elapsed_test(binder, expression);
    scope->measure->reads_time |= is_call_of(expression, "time");
    if (is_call_of(expression, "time"))
        return latest(binder, bind_occurrence(binder, operands[0]), new_formula(FORMULA_NOW));
    if (is_call_of(expression, "old"))
        return bind_old(binder, operands[0]);
    if (is_call_of(expression, "value"))
        return bind_value_of(binder, expression);
    if (is_call_of(expression, "defined") && expression->operand_count == 1)
        return unary(FORMULA_DEFINED, bind_condition(binder, operands[0]));
    bind_error(scope->binder, expression->span, "%s",
               is_named(expression, "now")
                   ? "'now' can appear only as in 'now - time(e) > 5s', or with >="
                   : "a condition is needed here; test an event with 'EVENT when CONDITION', or "
                     "use [a, b)");
    return new_formula(FORMULA_CONSTANT);
}

/* Binding one variable may bring in the old value of another. */
static void keep_old_values(struct signal_binder *binder)
{
    g_autoptr(GHashTable) kept = g_hash_table_new(NULL, NULL);

    while (g_hash_table_size(kept) < g_hash_table_size(binder->old_values)) {
        FOR_EACH (struct field, variable, binder->scope.binder->specification->variables) {
            struct formula *old = g_hash_table_lookup(binder->old_values, variable);

            if (!old || !g_hash_table_add(kept, variable))
                continue;
            const struct expression *name =
                name_expression(variable->name, variable->expression->span);
            if (!literal_of(variable->expression).kind)
                bind_error(binder->scope.binder, variable->expression->span,
                           "a variable starts as a literal");
            old->index = add_slot(binder, (struct slot){bind_condition(binder, name),
                                                        literal_of(variable->expression)})
                             ->index;
        }
    }
}

static void mark_remembered(GArray *slots, const struct formula *formula)
{
    if (formula->kind == FORMULA_PREVIOUS && formula->index < slots->len)
        ELEMENT(struct slot, slots, formula->index)->is_remembered = true;
    for (int i = 0; i < 3 && formula->operands[i]; i++)
        mark_remembered(slots, formula->operands[i]);
}

/* Where only rows cause steps, what every row brings need not outlast one. */
static void find_memory(const struct measure *measure)
{
    GArray *slots = measure->signal->slots;

    mark_remembered(slots, measure->signal->occurs);
    FOR_EACH (struct slot, slot, slots)
        mark_remembered(slots, slot->value);
    FOR_EACH (struct slot, slot, slots)
        slot->is_remembered &=
            !slot->is_of_every_row || measure->reads_time || measure->update.updates->len;
}

void bind_signal(struct scope scope, const struct statistic *statistic)
{
    g_autoptr(GHashTable) named = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) old_values = g_hash_table_new(NULL, NULL);
    struct signal_binder binder = {scope, KEEP_NEW(struct signal), named, old_values};
    struct measure *measure = scope.measure;

    binder.signal->slots = keep_array(sizeof(struct slot));
    binder.scope.trigger = &measure->update;
    binder.scope.owner = &binder;
    binder.scope.owns = signal_owns;
    binder.scope.bind_own = bind_signal_own;
    binder.scope.keep_column = keep_column;
    measure->signal = binder.signal;
    binder.signal->occurs =
        statistic->kind == DECLARED_SAFETY
            ? rise_of(&binder, negate_formula(bind_condition(&binder, statistic->body)))
            : bind_occurrence(&binder, statistic->body);
    bind_order_arguments(&binder.scope);
    keep_old_values(&binder);
    FOR_EACH_POINTER (const struct formula, formula, measure->named)
        if (formula->measure->keys->len == measure->keys->len)
            g_array_append_vals(measure->update.updates,
                                &(struct update_source){formula->measure, false}, 1);
    if (!measure->update.events && !measure->update.updates->len)
        bind_error(scope.binder, statistic->body->span,
                   "this reads no event, and no statistic with the same keys, so nothing would "
                   "ever change it");
    if (!scope.binder->failed)
        find_memory(measure);
}
