/* Models, the values that they give to statistics, and the rules that read their states. */
#include "language/binder.h"
#include "language/monitors.h"

#define DEFAULT_THRESHOLD 0.5

bool declares_models(const struct specification *specification)
{
    FOR_EACH_POINTER (const struct statistic, statistic, specification->statistics)
        if (statistic->model)
            return true;
    return false;
}

/* The name of the first of the trigger's events that the row is. */
static const struct formula *bind_event_name(const struct scope *scope)
{
    const GPtrArray *events = scope->binder->specification->events;
    const struct formula *otherwise = new_formula(FORMULA_CONSTANT);

    for (guint i = events->len; i-- > 0;) {
        const struct event *event = events->pdata[i];

        if (!has_label(scope->trigger->events, event->index))
            continue;
        struct formula *choice = new_formula(FORMULA_SELECT);
        choice->operands[0] = adopt_event(&scope->measure->update, event);
        choice->operands[1] = constant_formula(datum_text(event->name));
        choice->operands[2] = otherwise;
        otherwise = choice;
    }
    return otherwise;
}

static const struct formula *bind_for_learning(const struct scope *scope,
                                               const struct expression *expression)
{
    enum row_source source = scope->binder->source;

    return expression && (source >= ROWS_LEARNED || source == ROWS_RECORDED_TO_LEARN)
               ? bind_formula(scope, expression)
               : NULL;
}

void bind_model(struct scope scope, const struct statistic *statistic)
{
    const struct model_syntax *syntax = statistic->model;
    struct observer *observer = scope.measure->observer = KEEP_NEW(struct observer);
    struct trigger *update = &scope.measure->update;

    observer->state_tests = keep_list();
    scope.trigger = update;
    if (statistic->update.trigger || scope.binder->any_row)
        bind_trigger(&scope, update, statistic->update.trigger ?: synthetic_expression("row"));
    if (!update->on_rows || update->timers || update->updates->len)
        bind_error(scope.binder, statistic->span,
                   "say which events this model takes a step at, as in 'model %s on EVENT'",
                   statistic->name);
    for (guint i = 0; i < syntax->observed->len && !scope.binder->failed; i++) {
        const struct expression *observed = syntax->observed->pdata[i];

        observer->observed[i] = is_named(observed, "event") && statistic->update.trigger
                                    ? bind_event_name(&scope)
                                    : bind_formula(&scope, observed);
    }
    if (scope.binder->source != ROWS_LEARNED_WITHOUT_LABELS)
        observer->label = bind_for_learning(&scope, syntax->label);
    observer->restart = bind_for_learning(&scope, syntax->restart);
    observer->sequence = bind_for_learning(&scope, syntax->sequence);
}

/* NULL after an error. */
static const struct measure *depend_on_model(const struct scope *scope,
                                             const struct statistic *model, struct span span)
{
    guint inputs = scope->measure->inputs->len;
    const struct measure *source = bind_input(scope, model, span);

    /* A model posts no updates: it takes each row before those that read it. */
    g_ptr_array_set_size(scope->measure->inputs, (gint)inputs);
    return scope->binder->failed ? NULL : source;
}

const struct statistic *find_model_value(const struct specification *specification,
                                         const struct expression *call)
{
    const struct statistic *model = model_of_value(specification, call);

    if (!model)
        return NULL;
    FOR_EACH_POINTER (const struct statistic, known, specification->model_values)
        if (strcmp(known->name, span_label(call->span)) == 0)
            return known;

    struct statistic *value = statistic_new(DECLARED_STATISTIC, span_label(call->span), call->span);
    value->body = call;
    value->keys = model->keys;
    value->is_model_value = true;
    g_ptr_array_add(specification->model_values, value);
    return value;
}

/* A fold that keeps the value of the latest row, so that it is read like any statistic. */
void bind_model_value(struct scope scope, const struct statistic *statistic)
{
    const struct expression *call = statistic->body;
    struct formula *value = new_formula(FORMULA_MODEL_VALUE),
                   *is_new = new_formula(FORMULA_DEFINED);
    struct measure *measure = scope.measure;

    value->measure =
        depend_on_model(&scope, model_of_value(scope.binder->specification, call), call->span);
    if (!value->measure)
        return;
    value->index = is_call_of(call, "probability") ? MODEL_PROBABILITY
                   : is_call_of(call, "surprise")  ? MODEL_SURPRISE
                                                   : MODEL_CHAIN_SURPRISE;
    value->measure->observer->needs_chain |= value->index == MODEL_CHAIN_SURPRISE;
    measure->settings.aggregate = AGGREGATE_FOLD;
    measure->takes_misses = value->measure->takes_misses;
    measure->update.on_rows = value->measure->update.on_rows;
    measure->update.events = value->measure->update.events;
    measure->value = is_new->operands[0] = value;
    if (value->measure->update.guard)
        measure->update.guard = is_new;
    scope.trigger = &measure->update;
    if (value->index == MODEL_PROBABILITY)
        value->operands[0] = bind_formula(&scope, call->operands[0]);
    else if (call->operands[0]->kind != EXPRESSION_NAME)
        bind_error(scope.binder, call->span, "write %s(%s)", call->text, value->measure->name);
}

static void note_rule_test(const struct scope *scope, struct formula *test)
{
    struct hidden_reading *hidden = scope->measure->hidden =
        scope->measure->hidden ?: KEEP_NEW(struct hidden_reading);

    hidden->source = hidden->source ?: test->measure;
    hidden->state_tests = hidden->state_tests ?: keep_list();
    g_ptr_array_add(hidden->state_tests, test);
}

static bool find_state(const GPtrArray *states, struct formula *test)
{

    g_autoptr(GString) all = g_string_new(NULL);

    if ((int)(test->index = text_index(states, test->constant.text)) >= 0)
        return true;
    FOR_EACH_POINTER (const char, name, states)
        g_string_append_printf(all, "%s%s", all->len ? ", " : "", name);
    span_error(test->span, "'%s' has no state '%s'; its states are %s", test->measure->name,
               test->constant.text, all->str);
    return false;
}

const struct formula *bind_state_test(const struct scope *scope, const struct expression *test)
{
    const struct specification *specification = scope->binder->specification;
    bool is_first =
        test->kind == EXPRESSION_ARITHMETIC && find_model(specification, test->operands[0]);
    const struct statistic *model = test->kind == EXPRESSION_ARITHMETIC
                                        ? find_model(specification, test->operands[!is_first])
                                        : NULL;

    if (!model)
        return NULL;

    const struct expression *name = test->operands[is_first];
    struct formula *formula = new_formula(FORMULA_IN_STATE);
    if (name->kind != EXPRESSION_STRING ||
        (test->operation != ARITHMETIC_EQUAL && test->operation != ARITHMETIC_NOT_EQUAL))
        bind_error(scope->binder, test->span,
                   "compare a model with a state's name, as in %s == \"NAME\"", model->name);
    FOR_EACH_POINTER (const struct measure, source, scope->measure->sources)
        if (source->observer && source->statistic != model &&
            (scope->measure->statistic->is_model_value ||
             (scope->measure->hidden && scope->measure->hidden->source == source)))
            bind_error(scope->binder, test->span,
                       "this reads the state of '%s' already, and can read only one model's",
                       source->name);
    if (!(formula->measure = depend_on_model(scope, model, test->span)))
        return formula;
    formula->constant = datum_text(name->text);
    formula->span = name->span;
    g_ptr_array_add(formula->measure->observer->state_tests, formula);
    if (model->model->states->len && !find_state(model->model->states, formula))
        scope->binder->failed = true;
    if (scope->measure->chart)
        note_rule_test(scope, formula);
    return test->operation == ARITHMETIC_EQUAL ? formula : negate_formula(formula);
}

const struct formula *bind_label(const struct scope *scope, const struct formula *label,
                                 const struct expression *name)
{
    const struct hidden_event *hidden = find_hidden_event(scope->binder->specification, name);

    if (!hidden || scope->binder->failed)
        return label;

    struct trigger only = {.events = 1ULL << hidden->event->index};
    struct formula *holds = new_formula(FORMULA_HOLDS);
    if (++scope->binder->depth > MAX_LAYERS)
        bind_error(scope->binder, name->span, "'%s' depends on itself", name->text);
    holds->measure = scope->measure;
    holds->operands[0] =
        bind_formula(&(struct scope){scope->binder, scope->measure, &only}, hidden->condition);
    scope->binder->depth--;
    return join_formulas(ARITHMETIC_AND, label,
                         holds->operands[0]->kind == FORMULA_IN_STATE ? holds->operands[0] : holds);
}

void settle_hidden_rule(const struct scope *scope, guint tests_in_events)
{
    struct measure *rule = scope->measure;
    const struct expression *threshold = rule->statistic->threshold;
    struct hidden_reading *hidden = rule->hidden;

    if (threshold && !hidden)
        bind_error(
            scope->binder, threshold->span,
            "this rule reads no hidden state, so its flags are certain and it takes no threshold");
    if (!hidden || scope->binder->failed)
        return;
    hidden->threshold = threshold ? datum_to_real(literal_of(threshold)) : DEFAULT_THRESHOLD;
    if (threshold && !(hidden->threshold > 0 && hidden->threshold <= 1))
        bind_error(scope->binder, threshold->span,
                   "a threshold is a probability above 0 and at most 1, such as 0.9");
    if (!rule->keys->len)
        rule->keys = hidden->source->keys;
    if (!has_keys(rule->keys, hidden->source->keys))
        bind_error(
            scope->binder, rule->statistic->span,
            "'%s' has a state for each of its keys, so give this rule those too, or no 'per'",
            hidden->source->name);
    hidden->has_hidden_guards = hidden->state_tests->len > tests_in_events;
    hidden->has_finer_keys = rule->keys->len > hidden->source->keys->len;
    /* Another probe may not have the finer keys. */
    if (hidden->has_finer_keys && !scope->binder->any_row)
        return;
    rule->events |= hidden->source->events;
    rule->takes_misses |= hidden->source->takes_misses;
}

/* NULL if they match. */
static const char *find_mismatch(const struct model_syntax *declared, const struct model *model)
{
    if (declared->quantisers->len != model->quantisers->len)
        return keep(g_strdup_printf("it has %u observations, not %u", model->quantisers->len,
                                    declared->quantisers->len));
    for (guint i = 0; i < model->quantisers->len; i++) {
        const struct quantiser *wanted = ELEMENT(struct quantiser, declared->quantisers, i),
                               *stored = ELEMENT(struct quantiser, model->quantisers, i);

        if (g_ascii_strcasecmp(wanted->label, stored->label) != 0)
            return keep(
                g_strdup_printf("it observes '%s', not '%s'", stored->label, wanted->label));
        if (wanted->kind && !quantisers_match(wanted, stored))
            return keep(
                g_strdup_printf("it has other cut points or patterns for '%s'", stored->label));
    }
    FOR_EACH_POINTER (const char, name, declared->states)
        if (text_index(model->states, name) < 0)
            return keep(g_strdup_printf("it has no state '%s'", name));
    return declared->states->len && declared->states->len != model->states->len
               ? "it has more states"
               : NULL;
}

static bool take_model(const struct measure *measure, const GPtrArray *models)
{
    const struct model *model = NULL;

    FOR_EACH_POINTER (const struct model, candidate, models) {
        if (strcmp(candidate->name, measure->name) != 0)
            continue;
        if (model)
            return fail("both %s and %s have a model called '%s'; give only one", model->path,
                        candidate->path, model->name);
        model = candidate;
    }
    if (!model) {
        span_error(measure->statistic->span,
                   models->len ? "no --model file has a model called '%s'"
                               : "'%s' has to be learned first: make a file with 'contrace learn', "
                                 "and give it with --model",
                   measure->name);
        return false;
    }

    const char *mismatch = find_mismatch(measure->statistic->model, model);
    if (!mismatch && measure->observer->needs_chain && !model->chain.steps->len)
        mismatch = "it has no \"chain\", which chain_surprise reads";
    if (mismatch) {
        span_error(measure->statistic->span,
                   "the model in %s does not match this: %s; learn it again", model->path,
                   mismatch);
        return false;
    }
    FOR_EACH_POINTER (struct formula, test, measure->observer->state_tests)
        if (!find_state(model->states, test))
            return false;
    measure->observer->model = model;
    return true;
}

bool network_take_models(struct network *network, const GPtrArray *models)
{
    FOR_EACH_POINTER (const struct measure, measure, network->measures)
        if (measure->observer && !take_model(measure, models))
            return false;
    return true;
}
