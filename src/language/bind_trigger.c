/* Triggers: events, their complements, timers, and other statistics' updates, joined by `or`. */
#include <string.h>

#include "language/binder.h"

#define MAX_TIMERS 8

static bool is_operation(const struct expression *expression, enum arithmetic operation)
{
    return expression->kind == EXPRESSION_ARITHMETIC && expression->operation == operation;
}

static bool is_about_labels(const struct binder *binder, const struct expression *expression)
{
    if (expression->kind == EXPRESSION_NOT)
        return is_about_labels(binder, expression->operands[0]);
    if (is_operation(expression, ARITHMETIC_AND) || is_operation(expression, ARITHMETIC_OR))
        return is_about_labels(binder, expression->operands[0]) &&
               is_about_labels(binder, expression->operands[1]);
    return find_event(binder, expression) != NULL;
}

static bool is_timer(const struct expression *expression)
{
    return expression->kind == EXPRESSION_CALL &&
           (strcmp(expression->text, "every") == 0 || strcmp(expression->text, "after") == 0);
}

static bool is_closing(const struct expression *expression)
{
    return expression->kind == EXPRESSION_MEMBER && strcmp(expression->text, "closed") == 0;
}

static const struct statistic *updated_statistic(const struct binder *binder,
                                                 const struct expression *expression)
{
    return find_statistic(binder, expression->kind == EXPRESSION_MEMBER ? expression->operands[0]
                                                                        : expression);
}

bool is_trigger(const struct binder *binder, const struct expression *expression)
{
    if (is_operation(expression, ARITHMETIC_OR))
        return is_trigger(binder, expression->operands[0]) &&
               is_trigger(binder, expression->operands[1]);
    return is_about_labels(binder, expression) || is_timer(expression) ||
           updated_statistic(binder, expression);
}

const struct formula *adopt_event(struct trigger *trigger, const struct event *event)
{
    struct formula *formula = new_formula(FORMULA_LABEL);

    formula->event = event;
    trigger->events |= 1ULL << event->index;
    return formula;
}

static const struct formula *bind_labels(const struct scope *scope, struct trigger *trigger,
                                         const struct expression *expression)
{
    if (expression->kind == EXPRESSION_NAME)
        return bind_label(scope, adopt_event(trigger, find_event(scope->binder, expression)),
                          expression);

    const struct formula *first = bind_labels(scope, trigger, expression->operands[0]);
    if (expression->kind != EXPRESSION_NOT)
        return join_formulas(expression->operation, first,
                             bind_labels(scope, trigger, expression->operands[1]));
    scope->measure->takes_misses = true;
    return negate_formula(first);
}

static void add_rows(struct trigger *trigger, const struct formula *formula)
{
    trigger->on_rows =
        trigger->on_rows ? join_formulas(ARITHMETIC_OR, trigger->on_rows, formula) : formula;
}

static void add_timer(const struct scope *scope, struct trigger *trigger,
                      const struct expression *call)
{
    const struct expression *time = call->operands[0], *reset = call->operands[1];
    struct timer timer = {.repeats = strcmp(call->text, "every") == 0};
    GArray *timers = scope->measure->timers;
    guint index = 0;

    if (!time || time->kind != EXPRESSION_INTEGER || time->number < 1000 || time->number >> 62 ||
        call->operand_count > (timer.repeats ? 1 : 2)) {
        bind_error(
            scope->binder, call->span,
            "a timer is every(TIME), after(TIME) or after(TIME, EVENT), with a time such as 5s");
        return;
    }
    timer.nanoseconds = time->number;
    if (reset && !(timer.reset = find_event(scope->binder, reset)))
        report_unknown_name(scope->binder, reset, "event");
    if (timer.reset)
        scope->measure->events |= 1ULL << timer.reset->index;
    /* One tick both closes and opens `from every(1s) until every(1s)`. */
    FOR_EACH (struct timer, known, timers) {
        if (known->nanoseconds == timer.nanoseconds && known->repeats == timer.repeats &&
            known->reset == timer.reset)
            break;
        index++;
    }
    if (index == MAX_TIMERS)
        bind_error(scope->binder, call->span, "a statistic can have at most %d timers", MAX_TIMERS);
    else if (index == timers->len)
        g_array_append_val(timers, timer);
    trigger->timers |= 1U << index;
}

static void add_update(const struct scope *scope, struct trigger *trigger,
                       const struct expression *expression)
{
    struct update_source source = {
        bind_input(scope, updated_statistic(scope->binder, expression), expression->span),
        is_closing(expression)};

    if (source.measure->observer)
        bind_error(scope->binder, expression->span, "a model is no event; write %s == \"STATE\"",
                   source.measure->name);
    if (source.on_closing && !is_interval(source.measure))
        bind_error(scope->binder, expression->span, "'%s' is not an interval, so it never closes",
                   source.measure->name);
    FOR_EACH (struct field, key, scope->measure->keys)
        if (key_index(source.measure->keys, key->name) < 0)
            bind_error(scope->binder, key->expression->span,
                       "'%s' is not a key of '%s'; give that the same 'per'", key->name,
                       source.measure->name);
    g_array_append_val(trigger->updates, source);
}

void bind_trigger(const struct scope *scope, struct trigger *trigger,
                  const struct expression *expression)
{
    if (is_about_labels(scope->binder, expression)) {
        add_rows(trigger, bind_labels(scope, trigger, expression));
    } else if (is_operation(expression, ARITHMETIC_OR)) {
        bind_trigger(scope, trigger, expression->operands[0]);
        bind_trigger(scope, trigger, expression->operands[1]);
    } else if (is_timer(expression)) {
        add_timer(scope, trigger, expression);
    } else if (updated_statistic(scope->binder, expression)) {
        add_update(scope, trigger, expression);
    } else if (expression->kind == EXPRESSION_NAME) {
        report_unknown_name(scope->binder, expression, "event or statistic");
    } else {
        bind_error(
            scope->binder, expression->span,
            "a trigger is made of events, timers and statistics; put a condition after 'when'");
    }
}

struct sources {
    uint64_t events;
    GPtrArray *statistics; /* the expressions that name them */
    const struct expression *unknown;
};

static void find_sources(struct binder *binder, const struct expression *expression,
                         struct sources *sources)
{
    const struct event *event = find_event(binder, expression);
    const struct statistic *model = find_model(binder->specification, expression);

    if (event)
        sources->events |= 1ULL << event->index;
    else if (model)
        sources->events |= bind_statistic(binder, model, expression->span)->events;
    else if (updated_statistic(binder, expression))
        g_ptr_array_add(sources->statistics, (void *)expression);
    else if (expression->kind == EXPRESSION_NAME && !literal_of(expression).kind)
        sources->unknown = sources->unknown ?: expression;
    else
        for (int i = 0; i < expression->operand_count; i++)
            find_sources(binder, expression->operands[i], sources);
}

void infer_trigger(const struct scope *scope, struct trigger *trigger,
                   const struct expression *expression)
{
    g_autoptr(GPtrArray) statistics = g_ptr_array_new();
    struct sources sources = {.statistics = statistics};

    find_sources(scope->binder, expression, &sources);
    uint64_t events = sources.events & ~scope->measure->opening.events ?: sources.events;
    if (scope->binder->any_row &&
        (__builtin_popcountll(events) > 1 || (!events && (sources.unknown || !statistics->len))))
        events = 1ULL << scope->binder->any_row->index;
    if (__builtin_popcountll(events) == 1) {
        add_rows(trigger,
                 adopt_event(trigger,
                             scope->binder->specification->events->pdata[__builtin_ctzll(events)]));
    } else if (events || (!statistics->len && !sources.unknown)) {
        bind_error(scope->binder, expression->span,
                   "say when this is to be taken, with 'on EVENT'");
    } else if (!statistics->len) {
        report_unknown_name(scope->binder, sources.unknown, "event or statistic");
    } else {
        FOR_EACH_POINTER (const struct expression, source, statistics)
            add_update(scope, trigger, source);
    }
}

void bind_rule_event(const struct scope *scope, struct trigger *trigger,
                     const struct expression *expression)
{
    struct trigger *all = &scope->measure->update;
    struct scope inner = *scope;

    inner.trigger = trigger;
    trigger->updates = keep_array(sizeof(struct update_source));
    if (expression->kind == EXPRESSION_WHEN) {
        bind_trigger(&inner, trigger, expression->operands[0]);
        trigger->guard = bind_formula(&inner, expression->operands[1]);
    } else if (is_trigger(scope->binder, expression)) {
        bind_trigger(&inner, trigger, expression);
    } else {
        infer_trigger(&inner, trigger, expression);
        trigger->guard = bind_formula(&inner, expression);
    }
    if (trigger->timers)
        bind_error(scope->binder, expression->span,
                   "a rule's event cannot be a timer; its chart has timers of its own");
    all->events |= trigger->events;
    g_array_append_vals(all->updates, trigger->updates->data, trigger->updates->len);
}
