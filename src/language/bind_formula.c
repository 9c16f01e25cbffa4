/* Expressions that user space evaluates. */
#include <string.h>

#include "language/binder.h"

struct formula *new_formula(enum formula_kind kind)
{
    struct formula formula = {.kind = kind};

    return KEEP_COPY(formula);
}

const struct formula *indexed_formula(enum formula_kind kind, unsigned index)
{
    struct formula *formula = new_formula(kind);

    formula->index = index;
    return formula;
}

const struct formula *constant_formula(struct datum constant)
{
    struct formula *formula = new_formula(FORMULA_CONSTANT);

    formula->constant = constant;
    return formula;
}

const struct formula *join_formulas(enum arithmetic operation, const struct formula *left,
                                    const struct formula *right)
{
    struct formula *formula = new_formula(FORMULA_ARITHMETIC);

    formula->operation = operation;
    formula->operands[0] = left;
    formula->operands[1] = right;
    return formula;
}

const struct formula *negate_formula(const struct formula *formula)
{
    return join_formulas(ARITHMETIC_IMPLIES, formula, constant_formula(datum_truth(false)));
}

static void add_once(GPtrArray *list, void *item)
{
    if (!g_ptr_array_find(list, item, NULL))
        g_ptr_array_add(list, item);
}

const struct measure *bind_input(const struct scope *scope, const struct statistic *statistic,
                                 struct span used_at)
{
    struct measure *input = bind_statistic(scope->binder, statistic, used_at);

    add_once(scope->measure->inputs, input);
    add_once(scope->measure->sources, input);
    for (guint i = 0; input != scope->measure && i < input->sources->len; i++)
        add_once(scope->measure->sources, input->sources->pdata[i]);
    return input;
}

static const struct event *only_event(const struct scope *scope, const struct trigger *trigger)
{
    if (!trigger || __builtin_popcountll(trigger->events) != 1)
        return NULL;
    return scope->binder->specification->events->pdata[__builtin_ctzll(trigger->events)];
}

/* Which row an expression reads. */
struct reach {
    const struct event *event;
    bool from_opening;
    bool has_bare_names; /* fields of whichever event the row is */
    bool needs_more;     /* than one row */
};

static void reach_row(struct reach *reach, const struct event *event, bool from_opening)
{
    reach->needs_more |=
        !event || (reach->event && (reach->event != event || reach->from_opening != from_opening));
    reach->event = event;
    reach->from_opening = from_opening;
}

static bool is_beyond_rows(const struct scope *scope, const struct expression *expression)
{
    return (scope->owns && scope->owns(scope, expression)) ||
           find_statistic(scope->binder, expression) || find_event(scope->binder, expression) ||
           (scope->sees_load && is_named(expression, "load")) || is_aggregate_call(expression) ||
           (!scope->binder->any_row &&
            (expression->kind == EXPRESSION_REAL || is_call_of(expression, "match") ||
             is_call_of(expression, "defined")));
}

static void find_reach(const struct scope *scope, const struct expression *expression,
                       struct reach *reach)
{
    const struct expression *base =
        expression->kind == EXPRESSION_MEMBER ? expression->operands[0] : NULL;
    const struct event *event = base ? find_event(scope->binder, base) : NULL;
    uint64_t current = scope->trigger ? scope->trigger->events : 0;

    if (is_beyond_rows(scope, expression)) {
        reach->needs_more = true;
    } else if (event) {
        reach_row(reach, event,
                  !has_label(current, event->index) && !scope->keep_column &&
                      event != scope->binder->any_row);
    } else if (base && scope->sees_opening && is_named(base, "opening")) {
        reach_row(reach, only_event(scope, &scope->measure->opening), true);
    } else if ((expression->kind == EXPRESSION_NAME && !literal_of(expression).kind) ||
               is_call_of(expression, "column")) {
        reach->has_bare_names = true;
        if (is_signal_name(scope->binder, expression) && !scope->measure->statistic->contract)
            bind_error(scope->binder, expression->span,
                       "only alarms, safety properties and derived events can read '%s'; use one, "
                       "as in 'event b = a when ...'",
                       expression->text);
    } else {
        for (int i = 0; i < expression->operand_count; i++)
            find_reach(scope, expression->operands[i], reach);
    }
}

static const struct formula *bind_column(const struct scope *scope,
                                         const struct expression *expression,
                                         const struct event *event, bool from_opening)
{
    struct formula *formula = new_formula(FORMULA_COLUMN);

    if (from_opening
            ? !scope->sees_opening || !has_label(scope->measure->opening.events, event->index)
            : !scope->trigger)
        bind_error(scope->binder, expression->span,
                   "no row of '%s' is at hand here; put it in a statistic, as in sum(...), or in "
                   "the trigger",
                   event->name);
    formula->event = event;
    formula->expression = expression;
    formula->from_opening = from_opening;
    g_ptr_array_add(scope->measure->columns, formula);
    if (!scope->keep_column)
        return formula;
    adopt_event(&scope->measure->update, event);
    return scope->keep_column(scope, formula);
}

const struct formula *bind_in_each_event(const struct scope *scope,
                                         const struct expression *expression)
{
    const struct formula *so_far = NULL;

    FOR_EACH_POINTER (const struct event, event, scope->binder->specification->events) {
        if (!has_label(scope->trigger->events, event->index))
            continue;
        struct formula *either = new_formula(FORMULA_EITHER);

        either->operands[0] = so_far;
        either->operands[1] = bind_column(scope, expression, event, false);
        so_far = so_far ? either : either->operands[1];
    }
    return so_far ?: new_formula(FORMULA_CONSTANT);
}

static bool is_division(const struct expression *expression)
{
    return expression->kind == EXPRESSION_ARITHMETIC &&
           (expression->operation == ARITHMETIC_DIVIDE ||
            expression->operation == ARITHMETIC_REMAINDER);
}

/* NULL unless the expression needs one row and nothing else. */
static const struct formula *bind_if_column(const struct scope *scope,
                                            const struct expression *expression)
{
    const struct event *any_row = scope->binder->any_row;
    struct reach reach = {0};

    /* Division by zero makes a condition undefined, where an unread column leaves it as it was. */
    if (scope->keep_column && expression->kind == EXPRESSION_ARITHMETIC &&
        has_part(expression, is_division))
        return NULL;
    find_reach(scope, expression, &reach);
    if (reach.needs_more ||
        (!scope->trigger && (!reach.event || expression->kind == EXPRESSION_CALL)))
        return NULL;
    if (reach.event)
        return reach.has_bare_names && reach.from_opening
                   ? NULL
                   : bind_column(scope, expression, reach.event, reach.from_opening);
    if (!reach.has_bare_names)
        return NULL;
    if (scope->keep_column && (any_row || only_event(scope, scope->trigger)))
        return bind_column(scope, expression, any_row ?: only_event(scope, scope->trigger), false);
    return scope->trigger->events && !scope->keep_column ? bind_in_each_event(scope, expression)
                                                         : NULL;
}

static const struct formula *bind_measure(const struct scope *scope,
                                          const struct statistic *statistic, struct span span,
                                          enum formula_kind kind)
{
    struct formula *formula = new_formula(kind);
    const struct measure *input = formula->measure = bind_input(scope, statistic, span);

    if (input->observer)
        bind_error(scope->binder, span, "a model is read as %s == \"STATE\", or as surprise(%s)",
                   input->name, input->name);
    if (is_table(input))
        bind_error(scope->binder, span, "'%s' is a table, not one value", input->name);
    if (kind == FORMULA_CLOSED && !is_interval(input))
        bind_error(scope->binder, span, "'%s' is not an interval, so it never closes", input->name);
    if (kind == FORMULA_MEASURE && is_interval(input))
        bind_error(scope->binder, span,
                   "'%s' has a value for each interval; use %s.closed or %s.value in a statistic",
                   input->name, input->name, input->name);
    if (kind != FORMULA_CLOSED && is_monitor(input))
        bind_error(scope->binder, span,
                   "'%s' is an event that has no value and no rows; count(%s), a rule or an alarm "
                   "can use it",
                   input->name, input->name);
    if (kind == FORMULA_MEASURE &&
        (scope->keep_column || (!is_monitor(scope->measure) &&
                                scope->measure->settings.aggregate == AGGREGATE_DERIVED)) &&
        !scope->measure->statistic->keys->len && input->keys->len > scope->measure->keys->len)
        scope->measure->keys = input->keys;
    formula->span = span;
    if (kind == FORMULA_MEASURE)
        g_ptr_array_add(scope->measure->named, formula);
    return formula;
}

void check_keys(const struct scope *scope)
{
    FOR_EACH_POINTER (const struct formula, named, scope->measure->named)
        FOR_EACH (struct field, key, named->measure->keys)
            if (key_index(scope->measure->keys, key->name) < 0)
                bind_error(scope->binder, named->span,
                           "'%s' has a value for each %s; add that key here, with 'per'",
                           named->measure->name, key->name);
}

static const struct formula *bind_name(const struct scope *scope, const struct expression *name)
{
    const struct statistic *statistic = find_statistic(scope->binder, name);
    const struct event *event = find_event(scope->binder, name);
    int key = key_index(scope->measure->keys, name->text);
    struct formula *formula = new_formula(FORMULA_LOAD);

    if (statistic == scope->measure->statistic && scope->sees_memory)
        return new_formula(FORMULA_MEMORY);
    if (statistic)
        return bind_measure(scope, statistic, name->span,
                            scope->names_mean_updates ? FORMULA_UPDATE : FORMULA_MEASURE);
    if (is_named(name, "true") || is_named(name, "false"))
        return constant_formula(datum_truth(is_named(name, "true")));
    if (event && scope->trigger && has_label(scope->trigger->events, event->index))
        return bind_label(scope, adopt_event(&(struct trigger){0}, event), name);
    if (event)
        bind_error(scope->binder, name->span,
                   "'%s' is an event; write count(%s), or name one of its fields", name->text,
                   name->text);
    else if (key >= 0)
        *formula = (struct formula){.kind = FORMULA_KEY, .index = key};
    else if (!scope->sees_load || !is_named(name, "load"))
        report_unknown_name(scope->binder, name, "statistic");
    return formula;
}

static const struct formula *bind_member(const struct scope *scope, const struct expression *member)
{
    const struct expression *base = member->operands[0];
    const struct statistic *statistic = find_statistic(scope->binder, base);
    bool is_closing = strcmp(member->text, "closed") == 0;

    if (!statistic)
        report_unknown_name(scope->binder, base, "event or statistic");
    else if (!scope->trigger)
        bind_error(scope->binder, member->span,
                   "this has a value only at an update; put it in a statistic, as in mean(...)");
    else if (is_closing || strcmp(member->text, "value") == 0)
        return bind_measure(scope, statistic, member->span,
                            is_closing ? FORMULA_CLOSED : FORMULA_UPDATE);
    else
        bind_error(scope->binder, member->name_span, "a statistic has .value and .closed, not .%s",
                   member->text);
    return new_formula(FORMULA_CONSTANT);
}

/* sum(x) / count(x) has two statistics without names, under the keys of the one that they are in.
 */
static const struct formula *bind_inner_statistic(const struct scope *scope,
                                                  const struct expression *call)
{
    struct statistic inner = {.name = span_label(call->span),
                              .span = call->span,
                              .body = call,
                              .keys = scope->measure->statistic->keys};

    if (scope->measure->settings.aggregate != AGGREGATE_DERIVED)
        bind_error(scope->binder, call->span,
                   "give this statistic a name of its own, and use that here");
    return bind_measure(scope, KEEP_COPY(inner), call->span, FORMULA_MEASURE);
}

static const struct formula *bind_operands(const struct scope *scope,
                                           const struct expression *expression,
                                           enum formula_kind kind, enum arithmetic operation)
{
    struct formula *formula = new_formula(kind);

    formula->operation = operation;
    for (int i = 0; i < expression->operand_count; i++)
        formula->operands[i] = bind_formula(scope, expression->operands[i]);
    return formula;
}

static const struct formula *bind_match(const struct scope *scope, const struct expression *call)
{
    struct formula *formula = new_formula(FORMULA_MATCH);
    const char *problem = "write match(TEXT, \"PATTERN\")";

    if (call->operand_count == 2 && call->operands[1]->kind == EXPRESSION_STRING) {
        formula->operands[0] = bind_formula(scope, call->operands[0]);
        formula->pattern = pattern_compile(call->operands[1]->text, &problem);
    }
    if (!formula->pattern)
        bind_error(scope->binder, call->span, "%s", problem);
    return formula;
}

static const struct formula *bind_call(const struct scope *scope, const struct expression *call)
{
    static const char *const known[] = {
        "count",      "sum",   "min",    "max",      "mean",   "variance", "stddev",
        "histogram",  "mode",  "median", "quantile", "top",    "balanced", "freq",
        "fold",       "match", "strlen", "defined",  "column", "surprise", "chain_surprise",
        "probability"};
    struct suggestion suggestion = {.typed = call->text};
    bool is_minimum = strcmp(call->text, "min") == 0;

    if (find_statistic(scope->binder, call))
        return bind_name(scope, call);
    if (is_aggregate_call(call))
        return bind_inner_statistic(scope, call);
    if (call->operand_count == 1 && (is_call_of(call, "strlen") || is_call_of(call, "defined")))
        return bind_operands(scope, call,
                             is_call_of(call, "strlen") ? FORMULA_LENGTH : FORMULA_DEFINED, 0);
    if (is_call_of(call, "match"))
        return bind_match(scope, call);
    if (call->operand_count == 2 && (is_minimum || strcmp(call->text, "max") == 0))
        return bind_operands(scope, call, FORMULA_ARITHMETIC,
                             is_minimum ? ARITHMETIC_MIN : ARITHMETIC_MAX);
    if (is_model_function(call))
        bind_error(
            scope->binder, call->span,
            "write surprise(MODEL), chain_surprise(MODEL) or probability(MODEL == \"STATE\")");
    for (size_t i = 0; i < G_N_ELEMENTS(known); i++)
        suggestion_consider(&suggestion, known[i]);
    bind_error(scope->binder, call->name_span, "there is no function '%s' here%s", call->text,
               suggestion_text(&suggestion));
    return new_formula(FORMULA_CONSTANT);
}

const struct formula *bind_formula(const struct scope *scope, const struct expression *expression)
{
    if (++scope->binder->parts > MAX_PARTS)
        bind_error(scope->binder, expression->span,
                   "the expressions have more than %d parts, with their fields spelt out",
                   MAX_PARTS);
    if (scope->binder->failed)
        return new_formula(FORMULA_CONSTANT);
    if (scope->owns && scope->owns(scope, expression))
        return scope->bind_own(scope, expression);

    const struct formula *column = bind_if_column(scope, expression);
    if (column)
        return column;
    switch (expression->kind) {
    case EXPRESSION_INTEGER:
        return constant_formula(datum_integer(expression->number));
    case EXPRESSION_REAL:
        return constant_formula(datum_real(expression->real));
    case EXPRESSION_STRING:
        return constant_formula(datum_text(expression->text));
    case EXPRESSION_NAME:
        return bind_name(scope, expression);
    case EXPRESSION_MEMBER:
        return bind_member(scope, expression);
    case EXPRESSION_CALL:
        return bind_call(scope, expression);
    case EXPRESSION_ARITHMETIC:
        return bind_state_test(scope, expression)
                   ?: bind_operands(scope, expression, FORMULA_ARITHMETIC, expression->operation);
    case EXPRESSION_CONTAINS:
        return bind_operands(scope, expression, FORMULA_CONTAINS, 0);
    case EXPRESSION_CONDITIONAL:
        return bind_operands(scope, expression, FORMULA_SELECT, 0);
    case EXPRESSION_NOT:
        return negate_formula(bind_formula(scope, expression->operands[0]));
    case EXPRESSION_NEGATE:
        return join_formulas(ARITHMETIC_SUBTRACT, constant_formula(datum_integer(0)),
                             bind_formula(scope, expression->operands[0]));
    default:
        bind_error(scope->binder, expression->span,
                   "this operator works only on one probe's fields");
        return new_formula(FORMULA_CONSTANT);
    }
}
