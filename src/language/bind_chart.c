/* A rule: a chart, with the rule's arguments for its parameters. */
#include <string.h>

#include "language/binder.h"
#include "language/library.h"
#include "language/monitors.h"
#include "monitors/evaluate.h"

struct instantiation {
    struct scope scope;
    const struct chart_syntax *syntax;
    struct chart *chart;
    const struct expression *arguments[MAX_OPERANDS];
    int event_of[MAX_OPERANDS]; /* for each event parameter, its place in the chart's events */
    GArray *members[MEMBER_KINDS];
};

static int formal_named(const struct instantiation *rule, const struct expression *name)
{
    return name->kind == EXPRESSION_NAME ? formal_index(&rule->syntax->head, name->text) : -1;
}

static bool is_event_formal(const struct instantiation *rule, int formal)
{
    return formal >= 0 && !ELEMENT(struct formal, rule->syntax->head.formals, formal)->type;
}

static int member_named(const struct instantiation *rule, enum member_kind kind,
                        const struct expression *name)
{
    return name && name->kind == EXPRESSION_NAME ? key_index(rule->members[kind], name->text) : -1;
}

static int require_member(const struct instantiation *rule, enum member_kind kind,
                          const struct expression *name)
{
    static const char *const kinds[] = {"variable", "timer", "queue"};
    struct suggestion suggestion = {.typed = span_label(name->span)};

    FOR_EACH (struct field, member, rule->members[kind])
        suggestion_consider(&suggestion, member->name);
    if (member_named(rule, kind, name) < 0)
        bind_error(rule->scope.binder, name->span, "this chart has no %s '%s'%s", kinds[kind],
                   suggestion.typed, suggestion_text(&suggestion));
    return MAX(member_named(rule, kind, name), 0);
}

static bool chart_owns(const struct scope *scope, const struct expression *expression)
{
    const struct instantiation *rule = scope->owner;

    return formal_named(rule, expression) >= 0 ||
           member_named(rule, MEMBER_VARIABLE, expression) >= 0 || is_named(expression, "now") ||
           is_named(expression, "attached") ||
           ((is_call_of(expression, "size") || is_call_of(expression, "oldest")) &&
            expression->operand_count == 1) ||
           (expression->kind == EXPRESSION_MEMBER &&
            is_event_formal(rule, formal_named(rule, expression->operands[0])));
}

/* `P.amount` is that field of whichever event P stands for. */
static const struct formula *bind_event_field(const struct instantiation *rule,
                                              const struct expression *member)
{
    struct scope scope = {.binder = rule->scope.binder, .measure = rule->scope.measure};

    scope.trigger = &rule->chart->events[rule->event_of[formal_named(rule, member->operands[0])]];
    return bind_formula(&scope, name_expression(member->text, member->name_span));
}

static const struct formula *bind_chart_own(const struct scope *scope,
                                            const struct expression *expression)
{
    const struct instantiation *rule = scope->owner;
    int formal = formal_named(rule, expression),
        variable = member_named(rule, MEMBER_VARIABLE, expression);

    if (expression->kind == EXPRESSION_MEMBER)
        return bind_event_field(rule, expression);
    if (expression->kind == EXPRESSION_CALL)
        return indexed_formula(is_call_of(expression, "size") ? FORMULA_QUEUE_SIZE
                                                              : FORMULA_QUEUE_OLDEST,
                               require_member(rule, MEMBER_QUEUE, expression->operands[0]));
    if (variable >= 0)
        return indexed_formula(FORMULA_VARIABLE, variable);
    if (is_event_formal(rule, formal))
        return indexed_formula(FORMULA_ATOM, rule->event_of[formal]);
    if (formal >= 0)
        return constant_formula(literal_of(rule->arguments[formal]));
    scope->measure->reads_time |= is_named(expression, "now");
    return new_formula(is_named(expression, "now") ? FORMULA_NOW : FORMULA_ATTACHED);
}

static void take_argument(struct instantiation *rule, const struct field *argument, int position)
{
    const struct definition_head *head = &rule->syntax->head;
    int formal = argument->name ? formal_index(head, argument->name) : position;

    if (formal < 0 || formal >= (int)head->formals->len || rule->arguments[formal])
        bind_error(rule->scope.binder, argument->expression->span,
                   "%s has no parameter %s; it is %s", head->name,
                   formal < 0 ? argument->name : "left for this", span_label(head->span));
    else
        rule->arguments[formal] = argument->expression;
}

static void check_value(const struct instantiation *rule, const struct formal *formal,
                        const struct expression *argument)
{
    struct datum value = literal_of(argument);
    bool has_unit = g_ascii_isalpha(argument->span.source->text[argument->span.end - 1]);

    if (strcmp(formal->type, "time") == 0 &&
        (value.kind != DATUM_INTEGER || value.integer >> 62 > 0 || (value.integer && !has_unit)))
        bind_error(rule->scope.binder, argument->span, "%s is a time, such as 100ms or 5s",
                   formal->name);
    else if (!value.kind || (strcmp(formal->type, "int") == 0 && value.kind != DATUM_INTEGER))
        bind_error(rule->scope.binder, argument->span, "%s takes a literal %s", formal->name,
                   formal->type);
}

static void bind_arguments(struct instantiation *rule, const struct statistic *statistic)
{
    const struct definition_head *head = &rule->syntax->head;
    struct scope outside = {.binder = rule->scope.binder, .measure = rule->scope.measure};
    struct chart *chart = rule->chart;

    for (guint i = 0; i < statistic->arguments->len; i++)
        take_argument(rule, ELEMENT(struct field, statistic->arguments, i), (int)i);
    for (guint i = 0; i < head->formals->len && !outside.binder->failed; i++) {
        const struct formal *formal = ELEMENT(struct formal, head->formals, i);

        if (!(rule->arguments[i] = rule->arguments[i] ?: formal->otherwise)) {
            bind_error(outside.binder, statistic->body->span, "%s is missing; the chart is %s",
                       formal->name, span_label(head->span));
        } else if (formal->type) {
            check_value(rule, formal, rule->arguments[i]);
        } else if (chart->event_count == MAX_CHART_EVENTS) {
            bind_error(outside.binder, head->span, "a chart can have at most %d events",
                       MAX_CHART_EVENTS);
        } else {
            struct trigger *event = &chart->events[rule->event_of[i] = chart->event_count++];

            bind_rule_event(&outside, event, rule->arguments[i]);
        }
    }
}

static GArray *bind_actions(const struct instantiation *rule, const GArray *syntax)
{
    static const enum member_kind targets[] = {MEMBER_VARIABLE, MEMBER_TIMER, MEMBER_TIMER,
                                               MEMBER_TIMER,    MEMBER_QUEUE, MEMBER_QUEUE};
    GArray *actions = keep_array(sizeof(struct action));

    FOR_EACH (struct action_syntax, written, syntax) {
        struct action action = {
            .kind = written->kind,
            .member =
                written->name ? require_member(rule, targets[written->kind], written->name) : 0,
            .value = written->value ? bind_formula(&rule->scope, written->value) : NULL,
            .body = written->body ? bind_actions(rule, written->body) : NULL};

        g_array_append_val(actions, action);
    }
    return actions;
}

static struct chart_state *state_at(const struct instantiation *rule, int index)
{
    return ELEMENT(struct chart_state, rule->chart->states, index);
}

static void declare_members(struct instantiation *rule, struct chart_state *state,
                            const struct state_syntax *syntax)
{
    for (int kind = 0; kind < MEMBER_KINDS; kind++) {
        FOR_EACH (struct field, member, syntax->members[kind]) {
            int index = rule->chart->member_counts[kind];

            if (index == MAX_CHART_MEMBERS || key_index(rule->members[kind], member->name) >= 0) {
                bind_error(rule->scope.binder, member->expression->span,
                           "a chart can have %d of these, each with its own name",
                           MAX_CHART_MEMBERS);
                return;
            }
            if (kind == MEMBER_VARIABLE)
                rule->chart->first_values[index] =
                    evaluate(bind_formula(&rule->scope, member->expression), &(struct frame){0});
            state->members[kind] |= 1U << rule->chart->member_counts[kind]++;
            g_array_append_vals(rule->members[kind], member, 1);
        }
    }
}

static int state_named(const struct instantiation *rule, const struct expression *name)
{
    struct suggestion suggestion = {.typed = name->text};

    suggestion_consider(&suggestion, "Flag");
    for (guint i = 1; i < rule->syntax->states->len; i++) {
        if (is_named(name, ELEMENT(struct state_syntax, rule->syntax->states, i)->name))
            return (int)i;
        suggestion_consider(&suggestion,
                            ELEMENT(struct state_syntax, rule->syntax->states, i)->name);
    }
    bind_error(rule->scope.binder, name->span, "this chart has no state '%s'%s", name->text,
               suggestion_text(&suggestion));
    return 1;
}

static bool is_inside(const struct instantiation *rule, int state, int ancestor)
{
    while (state > ancestor)
        state = state_at(rule, state)->parent;
    return state == ancestor;
}

static struct transition *bind_transition(const struct instantiation *rule,
                                          const struct transition_syntax *syntax, int source)
{
    struct transition transition = {
        .source = source, .leaf = NO_STATE, .stays = !syntax->target, .syntax = syntax};
    const struct expression *target = syntax->target;

    transition.flags = target && is_named(target, "Flag");
    if (syntax->resume && !transition.flags)
        bind_error(rule->scope.binder, syntax->resume->span, "only Flag resumes in another state");
    if (transition.flags)
        target = syntax->resume ?: rule->syntax->resume;
    if (target && !is_named(target, "End")) {
        int state = state_named(rule, target);

        transition.leaf = state_at(rule, state)->initial_leaf;
        transition.pivot = MAX(state_at(rule, source)->parent, 0);
        while (transition.pivot &&
               (transition.pivot == state || !is_inside(rule, state, transition.pivot)))
            transition.pivot = state_at(rule, transition.pivot)->parent;
    }
    transition.guard = syntax->guard ? bind_formula(&rule->scope, syntax->guard) : NULL;
    transition.actions = bind_actions(rule, syntax->actions);
    return KEEP_COPY(transition);
}

static bool fires_on(const struct instantiation *rule, const struct expression *trigger,
                     unsigned events)
{
    int formal = formal_named(rule, trigger);

    if (trigger->kind == EXPRESSION_NOT)
        return !fires_on(rule, trigger->operands[0], events);
    if (trigger->kind == EXPRESSION_ARITHMETIC &&
        (trigger->operation == ARITHMETIC_AND || trigger->operation == ARITHMETIC_OR)) {
        int count = fires_on(rule, trigger->operands[0], events) +
                    fires_on(rule, trigger->operands[1], events);

        return count > (trigger->operation == ARITHMETIC_AND);
    }
    if (is_event_formal(rule, formal))
        return events >> rule->event_of[formal] & 1;
    if (!is_named(trigger, "row"))
        bind_error(
            rule->scope.binder, trigger->span,
            "a trigger is one timer, or the chart's events and 'row' joined by and, or and not");
    return true;
}

static void add_candidate(GPtrArray **candidates, struct transition *transition)
{
    *candidates = *candidates ?: keep_list();
    g_ptr_array_add(*candidates, transition);
}

static void add_transition(const struct instantiation *rule, const struct transition_syntax *syntax,
                           int source)
{
    struct transition *transition = bind_transition(rule, syntax, source);
    int timer = member_named(rule, MEMBER_TIMER, syntax->trigger);

    for (int leaf = source; leaf < (int)rule->chart->states->len; leaf++) {
        struct chart_state *state = state_at(rule, leaf);

        if (state->initial_leaf != leaf || !is_inside(rule, leaf, source))
            continue;
        if (timer >= 0)
            add_candidate(&state->on_timer[timer], transition);
        for (unsigned events = 0; timer < 0 && events < 1U << rule->chart->event_count; events++)
            if (fires_on(rule, syntax->trigger, events))
                add_candidate(&state->on_events[events], transition);
        rule->scope.measure->takes_misses |= state->on_events[0] != NULL;
    }
}

static void bind_states(struct instantiation *rule)
{
    const GArray *written = rule->syntax->states;

    g_array_set_size(rule->chart->states, written->len);
    for (int i = 0; i < (int)written->len; i++) {
        state_at(rule, i)->parent = ELEMENT(struct state_syntax, written, i)->parent;
        declare_members(rule, state_at(rule, i), ELEMENT(struct state_syntax, written, i));
    }
    /* Children come after their parents, so this order puts inner transitions first. */
    for (int i = (int)written->len - 1; i >= 0; i--) {
        bool has_child = i + 1 < (int)written->len && state_at(rule, i + 1)->parent == i;

        state_at(rule, i)->initial_leaf = has_child ? state_at(rule, i + 1)->initial_leaf : i;
    }
    for (int i = (int)written->len - 1; i >= 0; i--) {
        const struct state_syntax *syntax = ELEMENT(struct state_syntax, written, i);

        state_at(rule, i)->entry = bind_actions(rule, syntax->entry);
        state_at(rule, i)->exit = bind_actions(rule, syntax->exit);
        rule->chart->acts_at_start |= syntax->entry->len && i <= state_at(rule, 0)->initial_leaf;
        FOR_EACH (struct transition_syntax, transition, syntax->transitions)
            add_transition(rule, transition, i);
    }
    rule->scope.measure->takes_misses |= rule->chart->acts_at_start;
}

static const struct chart_syntax *find_chart(struct binder *binder, const struct expression *name)
{
    const GPtrArray *const shelves[] = {binder->specification->charts, library()->charts};
    struct suggestion suggestion = {.typed = name->text};

    for (size_t i = 0; i < G_N_ELEMENTS(shelves); i++) {
        if (find_definition(shelves[i], name->text))
            return find_definition(shelves[i], name->text);
        FOR_EACH_POINTER (const struct definition_head, head, shelves[i])
            suggestion_consider(&suggestion, head->name);
    }
    bind_error(binder, name->span, "there is no chart '%s'%s", name->text,
               suggestion.best ? suggestion_text(&suggestion)
                               : "; 'contrace list' shows the library's");
    return NULL;
}

void bind_rule(struct scope scope, const struct statistic *statistic)
{
    struct instantiation rule = {.scope = scope,
                                 .syntax = find_chart(scope.binder, statistic->body),
                                 .chart = KEEP_NEW(struct chart)};

    rule.scope.owner = &rule;
    rule.scope.owns = chart_owns;
    rule.scope.bind_own = bind_chart_own;
    rule.scope.trigger = &scope.measure->update;
    rule.chart->states = keep_array(sizeof(struct chart_state));
    for (int kind = 0; kind < MEMBER_KINDS; kind++)
        rule.members[kind] = keep_array(sizeof(struct field));
    scope.measure->chart = rule.chart;
    if (rule.syntax)
        bind_arguments(&rule, statistic);
    if (!rule.syntax || scope.binder->failed)
        return;
    rule.chart->syntax = rule.syntax;
    memcpy(rule.chart->arguments, rule.arguments, sizeof(rule.arguments));
    FOR_EACH_POINTER (const struct expression, requirement, rule.syntax->requirements)
        if (!datum_is_true(evaluate(bind_formula(&rule.scope, requirement), &(struct frame){0})))
            bind_error(scope.binder, statistic->body->span, "%s requires %s", statistic->body->text,
                       span_label(requirement->span));
    guint tests_in_events = scope.measure->hidden ? scope.measure->hidden->state_tests->len : 0;
    bind_states(&rule);
    settle_hidden_rule(&scope, tests_in_events);
    scope.measure->reads_time |= rule.members[MEMBER_TIMER]->len || rule.members[MEMBER_QUEUE]->len;
    rule.chart->has_plain_events = true;
    for (const struct trigger *event = rule.chart->events;
         event < rule.chart->events + rule.chart->event_count; event++)
        rule.chart->has_plain_events &=
            event->on_rows && event->on_rows->kind == FORMULA_LABEL && !event->guard;
}
