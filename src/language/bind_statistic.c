/* One statistic: its function, its arguments and its clauses. A new function is a row in
 * `functions`. */
#include <string.h>

#include "language/binder.h"

#define NO_LIMIT_FORM AGGREGATE_DERIVED

static const struct function {
    const char *name;
    enum aggregate exact, limit;
    int arguments;
    const char *usage;
} functions[] = {
    {"count", AGGREGATE_COUNT, NO_LIMIT_FORM, 1, "count(EVENT)"},
    {"sum", AGGREGATE_SUM, NO_LIMIT_FORM, 1, "sum(x)"},
    {"min", AGGREGATE_MIN, NO_LIMIT_FORM, 1, "min(x)"},
    {"max", AGGREGATE_MAX, NO_LIMIT_FORM, 1, "max(x)"},
    {"mean", AGGREGATE_MEAN, NO_LIMIT_FORM, 1, "mean(x)"},
    {"variance", AGGREGATE_VARIANCE, NO_LIMIT_FORM, 1, "variance(x)"},
    {"stddev", AGGREGATE_STDDEV, NO_LIMIT_FORM, 1, "stddev(x)"},
    {"histogram", AGGREGATE_HISTOGRAM, NO_LIMIT_FORM, 1, "histogram(x)"},
    {"mode", AGGREGATE_MODE, AGGREGATE_LIMIT_MODE, 1, "mode(x)"},
    {"median", AGGREGATE_MEDIAN, AGGREGATE_LIMIT_MEDIAN, 1,
     "median(x), limit median(x) or limit median(x, LOW, HIGH)"},
    {"plain_median", NO_LIMIT_FORM, AGGREGATE_LIMIT_MEDIAN, 1,
     "limit plain_median(x) or limit plain_median(x, LOW, HIGH)"},
    {"quantile", AGGREGATE_QUANTILE, NO_LIMIT_FORM, 2, "quantile(x, Q), with Q from 0 to 1"},
    {"top", AGGREGATE_TOP, NO_LIMIT_FORM, 2, "top(x, N), with N from 1"},
    {"balanced", AGGREGATE_BALANCED, NO_LIMIT_FORM, 2, "balanced(x, K), with K above 1"},
    {"fold", AGGREGATE_FOLD, NO_LIMIT_FORM, 2,
     "fold(INITIAL, NEXT) on TRIGGER, with a literal INITIAL"},
};

static const struct function *find_function(const struct expression *expression)
{
    for (size_t i = 0; expression->kind == EXPRESSION_CALL && i < G_N_ELEMENTS(functions); i++) {
        bool is_extreme =
            functions[i].exact == AGGREGATE_MIN || functions[i].exact == AGGREGATE_MAX;

        if (strcmp(functions[i].name, expression->text) == 0 &&
            !(is_extreme && expression->operand_count == 2))
            return &functions[i];
    }
    return NULL;
}

bool is_aggregate_call(const struct expression *expression)
{
    return find_function(expression) != NULL;
}

struct datum literal_of(const struct expression *expression)
{
    if (expression->kind == EXPRESSION_NEGATE)
        return datum_apply(ARITHMETIC_SUBTRACT, datum_integer(0),
                           literal_of(expression->operands[0]));
    if (expression->kind == EXPRESSION_INTEGER)
        return datum_integer(expression->number);
    if (expression->kind == EXPRESSION_REAL)
        return datum_real(expression->real);
    if (expression->kind == EXPRESSION_STRING)
        return datum_text(expression->text);
    if (expression->kind == EXPRESSION_NAME &&
        (strcmp(expression->text, "true") == 0 || strcmp(expression->text, "false") == 0))
        return datum_truth(expression->text[0] == 't');
    return datum_undefined();
}

static bool read_range(struct statistic_settings *settings, const struct expression *call)
{
    struct datum low = datum_integer(INT64_MIN), high = datum_integer(INT64_MAX);

    if (call->operand_count == 3) {
        low = literal_of(call->operands[1]);
        high = literal_of(call->operands[2]);
    }
    settings->steps_by_one = strcmp(call->text, "plain_median") == 0;
    settings->low = datum_to_value(low);
    settings->high = datum_to_value(high);
    return call->operand_count % 2 && call->operand_count <= 3 && value_is_integer(settings->low) &&
           value_is_integer(settings->high) && low.integer <= high.integer &&
           (low.integer >= 0 || high.integer <= INT64_MAX);
}

static bool read_parameters(struct measure *measure, const struct function *function,
                            const struct expression *call)
{
    enum aggregate aggregate = measure->settings.aggregate;

    if (aggregate == AGGREGATE_LIMIT_MEDIAN)
        return read_range(&measure->settings, call);
    if (aggregate == NO_LIMIT_FORM || call->operand_count != function->arguments)
        return false;
    if (function->arguments == 1)
        return true;

    struct datum parameter = measure->parameter =
        literal_of(call->operands[aggregate != AGGREGATE_FOLD]);
    double number = datum_to_real(parameter);
    if (aggregate == AGGREGATE_FOLD)
        return parameter.kind != DATUM_UNDEFINED;
    if (aggregate == AGGREGATE_QUANTILE)
        return number >= 0 && number <= 1;
    return aggregate == AGGREGATE_TOP ? parameter.kind == DATUM_INTEGER && number >= 1 : number > 1;
}

static void add_guard(const struct scope *scope, struct trigger *trigger,
                      const struct expression *guard)
{
    const struct formula *formula = guard ? bind_formula(scope, guard) : NULL;

    if (formula)
        trigger->guard =
            trigger->guard ? join_formulas(ARITHMETIC_AND, trigger->guard, formula) : formula;
}

static void bind_clause(struct scope scope, struct trigger *trigger, const struct clause *clause)
{
    scope.trigger = trigger;
    if (clause->trigger)
        bind_trigger(&scope, trigger, clause->trigger);
    add_guard(&scope, trigger, clause->guard);
}

static void bind_argument(struct scope scope, const struct expression *argument)
{
    struct measure *measure = scope.measure;
    struct trigger *update = &measure->update;
    const struct expression *stated = measure->statistic->update.trigger;
    bool counts = measure->settings.aggregate == AGGREGATE_COUNT;

    scope.trigger = update;
    if (counts && !stated && is_trigger(scope.binder, argument)) {
        bind_trigger(&scope, update, argument);
        return;
    }
    if (stated)
        bind_trigger(&scope, update, stated);
    else if (scope.sees_memory)
        bind_error(scope.binder, measure->statistic->body->span,
                   "say when this fold is updated, with 'on EVENT'");
    else
        infer_trigger(&scope, update, argument);
    scope.names_mean_updates = !stated && update->updates->len == 1;
    if (counts)
        add_guard(&scope, update, argument);
    else
        measure->value = bind_formula(&scope, argument);
}

static void bind_function(struct scope *scope, const struct function *function,
                          const struct expression *call)
{
    struct measure *measure = scope->measure;

    measure->settings.aggregate = measure->statistic->is_limit ? function->limit : function->exact;
    if (measure->statistic->is_limit && function->limit == NO_LIMIT_FORM)
        bind_error(scope->binder, call->name_span,
                   "there are limit monitors for mode, median and frequency formulas only");
    if (!read_parameters(measure, function, call)) {
        bind_error(scope->binder, call->span, "write %s", function->usage);
        return;
    }
    scope->sees_memory = function->exact == AGGREGATE_FOLD;
    bind_argument(*scope, call->operands[scope->sees_memory]);
}

static void bind_derived(const struct scope *scope, const struct statistic *statistic)
{
    struct measure *measure = scope->measure;
    const struct expression *clause = statistic->update.trigger ?: statistic->update.guard ?: statistic->opening.trigger;

    measure->settings.aggregate = AGGREGATE_DERIVED;
    if (clause || statistic->is_limit)
        bind_error(scope->binder, (clause ?: statistic->body)->span,
                   "this needs a statistic function, such as sum(...) or fold(...)");
    measure->value = bind_formula(scope, statistic->body);
    FOR_EACH_POINTER (const struct measure, input, measure->inputs)
        if (input->keys->len == measure->keys->len)
            g_array_append_vals(measure->update.updates, &(struct update_source){input, false}, 1);
    if (measure->keys->len && !measure->update.updates->len)
        bind_error(scope->binder, statistic->body->span, "no statistic here has these keys");
}

/* A row that sampling passed over is neither the event nor its complement. */
static void check_sampling(const struct scope *scope)
{
    const struct measure *measure = scope->measure;

    FOR_EACH_POINTER (const struct event, event, scope->binder->specification->events)
        if (event->sample_rate && measure->takes_misses && has_label(measure->events, event->index))
            bind_error(scope->binder, measure->statistic->span,
                       "this needs every row, and '%s' is sampled", event->name);
}

static void bind_body(struct scope scope, const struct statistic *statistic)
{
    struct measure *measure = scope.measure;
    const struct function *function = find_function(statistic->body);

    bind_clause(scope, &measure->opening, &statistic->opening);
    scope.sees_opening = is_interval(measure);
    if (statistic->kind == DECLARED_RULE)
        bind_rule(scope, statistic);
    else if (statistic->model)
        bind_model(scope, statistic);
    else if (statistic->is_model_value)
        bind_model_value(scope, statistic);
    else if (statistic->kind == DECLARED_MONITOR)
        bind_monitor(scope, statistic);
    else if (statistic->kind != DECLARED_STATISTIC)
        bind_signal(scope, statistic);
    else if (function)
        bind_function(&scope, function, statistic->body);
    else if (is_frequency_formula(statistic->body))
        bind_frequency(&scope, statistic->body);
    else
        bind_derived(&scope, statistic);
    bind_order_arguments(&(struct scope){scope.binder, measure, &measure->update});
    bind_clause(scope, &measure->update, &(struct clause){.guard = statistic->update.guard});
    bind_clause(scope, &measure->closing, &statistic->closing);
    measure->events |= measure->update.events | measure->opening.events | measure->closing.events;
    FOR_EACH_POINTER (const struct formula, column, measure->columns)
        measure->events |= 1ULL << column->event->index;
    measure->settings.is_keyed = measure->keys->len > 0;
    check_keys(&scope);
    check_sampling(&scope);
}

struct measure *new_measure(const struct statistic *statistic)
{
    struct measure *measure = KEEP_NEW(struct measure);

    *measure = (struct measure){.statistic = statistic,
                                .name = statistic->name,
                                .settings.aggregate = AGGREGATE_DERIVED,
                                .keys = statistic->keys,
                                .update.updates = keep_array(sizeof(struct update_source)),
                                .opening.updates = keep_array(sizeof(struct update_source)),
                                .closing.updates = keep_array(sizeof(struct update_source)),
                                .timers = keep_array(sizeof(struct timer)),
                                .inputs = keep_list(),
                                .sources = keep_list(),
                                .named = keep_list(),
                                .columns = keep_list()};
    return measure;
}

struct measure *bind_statistic(struct binder *binder, const struct statistic *statistic,
                               struct span used_at)
{
    struct measure *measure = g_hash_table_lookup(binder->measures, statistic);

    if (measure) {
        if (!measure->owner)
            bind_error(binder, used_at,
                       "'%s' depends on itself; only a fold may read its own memory",
                       statistic->name);
        return measure;
    }
    measure = new_measure(statistic);
    g_hash_table_insert(binder->measures, (void *)statistic, measure);
    if (g_hash_table_size(binder->measures) > MAX_STATISTICS || ++binder->depth > MAX_LAYERS)
        bind_error(binder, statistic->span, "there can be at most %d statistics, in %d layers",
                   MAX_STATISTICS, MAX_LAYERS);
    if (!binder->failed)
        bind_body((struct scope){.binder = binder, .measure = measure}, statistic);
    binder->depth--;
    measure->owner = measure;

    measure->index = binder->network->measures->len;
    g_ptr_array_add(binder->network->measures, measure);
    return measure;
}
