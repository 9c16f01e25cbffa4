/*
 * No probe and no log can tell whether an event that reads hidden state has occurred. So they
 * decide the rest of its condition, and each rule that names the event decides the hidden part.
 */
#include "language/binder.h"

bool is_model_function(const struct expression *call)
{
    return is_call_of(call, "surprise") || is_call_of(call, "chain_surprise") ||
           is_call_of(call, "probability");
}

const struct statistic *find_model(const struct specification *specification,
                                   const struct expression *name)
{
    FOR_EACH_POINTER (const struct statistic, statistic, specification->statistics)
        if (statistic->model && is_named(name, statistic->name))
            return statistic;
    return NULL;
}

const struct hidden_event *find_hidden_event(const struct specification *specification,
                                             const struct expression *name)
{
    FOR_EACH (struct hidden_event, hidden, specification->hidden_events)
        if (is_named(name, hidden->name))
            return hidden;
    return NULL;
}

/* The first name of a model or a hidden event, outside such calls as surprise(mood). */
static const struct expression *hidden_part(const struct specification *specification,
                                            const struct expression *expression)
{
    const struct expression *found = NULL;

    if (!expression || model_of_value(specification, expression))
        return NULL;
    if (find_model(specification, expression) || find_hidden_event(specification, expression))
        return expression;
    for (int i = 0; !found && i < expression->operand_count; i++)
        found = hidden_part(specification, expression->operands[i]);
    return found;
}

const struct statistic *model_of_value(const struct specification *specification,
                                       const struct expression *call)
{
    const struct expression *name = is_model_function(call) && call->operand_count == 1
                                        ? hidden_part(specification, call->operands[0])
                                        : NULL;

    return name ? find_model(specification, name) : NULL;
}

static const struct expression *both(const struct expression *a, const struct expression *b)
{
    if (!a || !b)
        return a ?: b;

    struct expression joined = {.kind = EXPRESSION_ARITHMETIC,
                                .span = a->span,
                                .operation = ARITHMETIC_AND,
                                .operands = {a, b},
                                .operand_count = 2};
    return KEEP_COPY(joined);
}

/* Returns the visible conjuncts. */
static const struct expression *split(const struct specification *specification,
                                      const struct expression *condition,
                                      const struct expression **hidden)
{
    if (!hidden_part(specification, condition))
        return condition;
    if (condition->kind != EXPRESSION_ARITHMETIC || condition->operation != ARITHMETIC_AND) {
        *hidden = both(*hidden, condition);
        return NULL;
    }

    const struct expression *left = split(specification, condition->operands[0], hidden);
    return both(left, split(specification, condition->operands[1], hidden));
}

/* `event b = a when mood == "S"` becomes another name for a, with that hidden condition. */
static bool adopt_derived_event(struct binder *binder, const struct statistic *derived)
{
    const struct expression *body = derived->body;

    if (derived->kind != DECLARED_EVENT || body->kind != EXPRESSION_WHEN || derived->keys->len ||
        derived->responses.chosen || !find_event(binder, body->operands[0]) ||
        !hidden_part(binder->specification, body))
        return false;

    const struct hidden_event *base = find_hidden_event(binder->specification, body->operands[0]);
    struct hidden_event hidden = {derived->name, find_event(binder, body->operands[0]),
                                  both(base ? base->condition : NULL, body->operands[1])};
    g_array_append_val(binder->specification->hidden_events, hidden);
    return true;
}

static void refuse_hidden(struct binder *binder, const struct expression *expression)
{
    const struct expression *name = hidden_part(binder->specification, expression);

    if (name)
        bind_error(binder, name->span,
                   "only a rule's events and guards can read hidden state, as '%s' does; here, use "
                   "probability(MODEL == \"STATE\") or surprise(MODEL)",
                   name->text);
}

static void refuse_in_statistic(struct binder *binder, const struct statistic *statistic)
{
    const struct clause *clauses[] = {&statistic->update, &statistic->opening, &statistic->closing};

    if (statistic->kind != DECLARED_RULE && !statistic->model)
        refuse_hidden(binder, statistic->body);
    for (size_t i = 0; i < G_N_ELEMENTS(clauses); i++) {
        refuse_hidden(binder, clauses[i]->trigger);
        refuse_hidden(binder, clauses[i]->guard);
    }
    FOR_EACH (struct field, key, statistic->keys)
        refuse_hidden(binder, key->expression);
    for (guint i = 0; statistic->model && i < statistic->model->observed->len; i++) {
        if (is_named(statistic->model->observed->pdata[i], statistic->name))
            bind_error(binder, statistic->span,
                       "this name hides what the model observes; give it another");
        refuse_hidden(binder, statistic->model->observed->pdata[i]);
    }
}

static void refuse_outside_rules(struct binder *binder)
{
    const struct specification *specification = binder->specification;

    FOR_EACH_POINTER (const struct statistic, statistic, specification->statistics)
        refuse_in_statistic(binder, statistic);
    FOR_EACH (struct field, condition, specification->conditions)
        refuse_hidden(binder, condition->expression);
    FOR_EACH (struct assignment, assignment, specification->assignments)
        refuse_hidden(binder, both(assignment->trigger, assignment->value));
    FOR_EACH_POINTER (const struct temporal_definition, definition, specification->definitions)
        refuse_hidden(binder, definition->body);
    FOR_EACH_POINTER (const struct expression, emitted, specification->emitted)
        refuse_hidden(binder, both(name_expression(emitted->text, emitted->name_span), emitted));
    FOR_EACH_POINTER (const struct event, event, specification->events) {
        refuse_hidden(binder, event->sample_rate);
        FOR_EACH (struct field, field, event->fields)
            refuse_hidden(binder, field->expression);
    }
}

static void refuse_model_values(struct binder *binder, const struct expression *expression)
{
    if (expression && has_part(expression, is_model_function))
        bind_error(binder, expression->span,
                   "a row is made before any model sees it; derive this from an event, as in "
                   "'event b = a when ...'");
}

void separate_hidden_events(struct binder *binder)
{
    struct specification *specification = binder->specification;

    FOR_EACH_POINTER (struct event, event, specification->events) {
        struct hidden_event hidden = {event->name, event};

        event->condition = split(specification, event->condition, &hidden.condition);
        if (hidden.condition)
            g_array_append_val(specification->hidden_events, hidden);
        refuse_model_values(binder, event->condition);
        FOR_EACH (struct field, field, event->fields)
            refuse_model_values(binder, field->expression);
    }
    for (guint i = 0; i < specification->statistics->len;) {
        if (adopt_derived_event(binder, specification->statistics->pdata[i]))
            g_ptr_array_remove_index(specification->statistics, i);
        else
            i++;
    }
    refuse_outside_rules(binder);
}
