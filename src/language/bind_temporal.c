/* Temporal formulas, and the restrictions that keep a monitor's memory finite. */
#include <string.h>

#include "language/binder.h"
#include "language/library.h"
#include "language/monitors.h"

struct temporal_binder {
    struct scope scope;
    struct temporal_monitor *monitor;
    GPtrArray *rules;
    const struct temporal_rule *current; /* whose body is being bound, or NULL */
    bool read_values;
};

static const struct temporal_definition *find_temporal(const struct specification *specification,
                                                       const struct expression *call)
{
    if (call->kind != EXPRESSION_CALL)
        return NULL;
    return find_definition(specification->definitions, call->text)
               ?: find_definition(library()->definitions, call->text);
}

bool is_temporal(const struct specification *specification, const struct expression *expression)
{
    for (int i = 0; i < expression->operand_count; i++)
        if (is_temporal(specification, expression->operands[i]))
            return true;
    return expression->kind == EXPRESSION_NEXT || expression->kind == EXPRESSION_PREVIOUS ||
           expression->kind == EXPRESSION_THEN || find_temporal(specification, expression);
}

static int parameter_named(const struct temporal_binder *binder, const struct expression *name)
{
    return binder->current && name->kind == EXPRESSION_NAME
               ? formal_index(&binder->current->definition->head, name->text)
               : -1;
}

static bool temporal_owns(const struct scope *scope, const struct expression *expression)
{
    return parameter_named(scope->owner, expression) >= 0 || is_context(expression);
}

static const struct formula *bind_temporal_own(const struct scope *scope,
                                               const struct expression *expression)
{
    struct temporal_binder *binder = scope->owner;
    int parameter = parameter_named(binder, expression);

    if (parameter < 0)
        return bind_in_each_event(scope, expression);
    if (!(binder->current->value_parameters >> parameter & 1))
        bind_error(scope->binder, expression->span,
                   "'%s' is a formula; declare a value as 'int %s'", expression->text,
                   expression->text);
    binder->read_values = true;
    return indexed_formula(FORMULA_VARIABLE, parameter);
}

static bool reads_parameter(const struct temporal_binder *binder,
                            const struct expression *expression)
{
    for (int i = 0; i < expression->operand_count; i++)
        if (reads_parameter(binder, expression->operands[i]))
            return true;
    return parameter_named(binder, expression) >= 0;
}

static void show(struct temporal_binder *binder, const struct expression *term)
{
    struct shown shown = {span_label(term->span)};

    FOR_EACH (struct shown, other, binder->monitor->shown)
        if (strcmp(other->label, shown.label) == 0)
            return;
    shown.formula = bind_formula(&binder->scope, term);
    g_array_append_val(binder->monitor->shown, shown);
}

/* A violation shows the two sides of each comparison. */
static void show_terms(struct temporal_binder *binder, const struct expression *atom)
{
    if (atom->kind == EXPRESSION_ARITHMETIC || atom->kind == EXPRESSION_CONTAINS) {
        show_terms(binder, atom->operands[0]);
        show_terms(binder, atom->operands[1]);
    } else if (!literal_of(atom).kind && !is_named(atom, "NULL") &&
               !reads_parameter(binder, atom)) {
        show(binder, atom);
    }
}

static struct temporal *new_node(enum temporal_kind kind, struct span span,
                                 const struct temporal *first, const struct temporal *second)
{
    struct temporal node = {.kind = kind, .span = span, .operands = {first, second}};

    return KEEP_COPY(node);
}

static const struct temporal *bind_atom(struct temporal_binder *binder,
                                        const struct expression *expression)
{
    struct temporal *atom = new_node(TEMPORAL_ATOM, expression->span, NULL, NULL);

    if (is_temporal(binder->scope.binder->specification, expression))
        bind_error(binder->scope.binder, expression->span,
                   "a temporal formula can be joined only by not, and, or, implies and then");
    binder->read_values = false;
    atom->atom = bind_formula(&binder->scope, expression);
    atom->reads_values = binder->read_values;
    show_terms(binder, expression);
    return atom;
}

static const struct temporal *bind_node(struct temporal_binder *binder,
                                        const struct expression *expression);

static const struct temporal_rule *bind_definition(struct temporal_binder *binder,
                                                   const struct temporal_definition *definition)
{
    FOR_EACH_POINTER (const struct temporal_rule, rule, binder->rules)
        if (rule->definition == definition)
            return rule;

    const struct temporal_rule *outer = binder->current;
    struct temporal_rule *rule = KEEP_NEW(struct temporal_rule);
    rule->definition = definition;
    FOR_EACH (struct formal, formal, definition->head.formals)
        rule->value_parameters |= (uint32_t)(formal->type != NULL) << rule->count++;
    g_ptr_array_add(binder->rules, rule);
    if (binder->rules->len > MAX_TEMPORAL_RULES)
        bind_error(binder->scope.binder, definition->head.span,
                   "a monitor can use at most %d rules", MAX_TEMPORAL_RULES);
    binder->current = rule;
    rule->body = bind_node(binder, definition->body);
    binder->current = outer;
    return rule;
}

static const struct temporal *bind_rule_call(struct temporal_binder *binder,
                                             const struct expression *call,
                                             const struct temporal_definition *definition)
{
    struct temporal *node = new_node(TEMPORAL_CALL, call->span, NULL, NULL);

    node->rule = bind_definition(binder, definition);
    if (call->operand_count != node->rule->count)
        bind_error(binder->scope.binder, call->span, "this rule is %s",
                   span_label(definition->head.span));
    for (int i = 0; i < call->operand_count; i++)
        node->operands[i] = (node->rule->value_parameters >> i & 1 ? bind_atom : bind_node)(
            binder, call->operands[i]);
    return node;
}

static const struct temporal *bind_node(struct temporal_binder *binder,
                                        const struct expression *expression)
{
    const struct temporal_definition *definition =
        find_temporal(binder->scope.binder->specification, expression);
    int parameter = parameter_named(binder, expression);
    bool is_logic =
        expression->kind == EXPRESSION_ARITHMETIC && expression->operation >= ARITHMETIC_AND;
    struct temporal *node = new_node(TEMPORAL_TRUE, expression->span, NULL, NULL);

    if (binder->scope.binder->failed || is_named(expression, "true"))
        return node;
    if (is_named(expression, "false"))
        return new_node(TEMPORAL_NOT, expression->span, node, NULL);
    if (definition)
        return bind_rule_call(binder, expression, definition);
    if (parameter >= 0 && !(binder->current->value_parameters >> parameter & 1)) {
        *node = (struct temporal){
            .kind = TEMPORAL_PARAMETER, .span = expression->span, .parameter = parameter};
        return node;
    }
    switch (expression->kind) {
    case EXPRESSION_NOT:
        node->kind = TEMPORAL_NOT;
        break;
    case EXPRESSION_NEXT:
        node->kind = TEMPORAL_NEXT;
        break;
    case EXPRESSION_PREVIOUS:
        node->kind = TEMPORAL_PREVIOUS;
        break;
    case EXPRESSION_THEN:
        node->kind = TEMPORAL_THEN;
        break;
    default:
        if (!is_logic)
            return bind_atom(binder, expression);
        node->kind = expression->operation == ARITHMETIC_AND ? TEMPORAL_AND : TEMPORAL_OR;
    }
    for (int i = 0; i < expression->operand_count; i++)
        node->operands[i] = bind_node(binder, expression->operands[i]);
    if (is_logic && expression->operation == ARITHMETIC_IMPLIES)
        node->operands[0] = new_node(TEMPORAL_NOT, expression->span, node->operands[0], NULL);
    return node;
}

/* The events that a formula names, through its rules too. */
static void adopt_named_events(struct scope *scope, const struct expression *expression,
                               GPtrArray *seen)
{
    const struct temporal_definition *definition =
        find_temporal(scope->binder->specification, expression);
    const struct event *event = find_event(scope->binder, expression);

    if (event)
        scope->measure->update.events |= 1ULL << event->index;
    if (definition && !g_ptr_array_find(seen, definition, NULL) && seen->len < MAX_TEMPORAL_RULES) {
        g_ptr_array_add(seen, (void *)definition);
        adopt_named_events(scope, definition->body, seen);
    }
    for (int i = 0; i < expression->operand_count; i++)
        adopt_named_events(scope, expression->operands[i], seen);
}

static void bind_contract_fields(struct temporal_binder *binder, const struct statistic *statistic)
{
    binder->monitor->caller =
        bind_in_each_event(&binder->scope, synthetic_expression("row.caller"));
    binder->monitor->comm = bind_in_each_event(&binder->scope, synthetic_expression("row.comm"));
    FOR_EACH_POINTER (const struct expression, term, statistic->contract->shown)
        show(binder, term);
}

void bind_monitor(struct scope scope, const struct statistic *statistic)
{
    struct measure *measure = scope.measure;
    struct temporal_binder binder = {
        .scope = scope, .monitor = KEEP_NEW(struct temporal_monitor), .rules = keep_list()};
    const struct expression *body = statistic->body;
    bool is_always = is_call_of(body, "Always") && body->operand_count == 1 &&
                     !find_definition(scope.binder->specification->definitions, "Always");

    measure->temporal = binder.monitor;
    binder.monitor->text = span_label(body->span);
    measure->takes_misses = true;
    measure->update.events = statistic->events;
    adopt_named_events(&scope, body, keep_list());
    if (!measure->update.events && scope.binder->any_row)
        measure->update.events = 1ULL << scope.binder->any_row->index;
    if (!measure->update.events)
        bind_error(scope.binder, body->span, "this names no event, so it has no rows");

    binder.scope.trigger = &measure->update;
    binder.scope.owner = &binder;
    binder.scope.owns = temporal_owns;
    binder.scope.bind_own = bind_temporal_own;
    binder.monitor->shown = keep_array(sizeof(struct shown));
    binder.monitor->rearms = is_always || !is_temporal(scope.binder->specification, body);
    binder.monitor->formula = bind_node(&binder, is_always ? body->operands[0] : body);
    if (statistic->contract)
        bind_contract_fields(&binder, statistic);
    if (!scope.binder->failed)
        check_temporal(scope.binder, binder.monitor->formula, binder.rules);
}
