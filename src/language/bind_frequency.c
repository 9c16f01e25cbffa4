/* Frequency formulas: comparisons of weighted sums of events' shares, joined by and, or and not. */
#include <math.h>
#include <string.h>

#include "language/binder.h"

#define LARGEST_DENOMINATOR 1000000
#define TERMS (MAX_FORMULA_EVENTS + 1)
#define CONSTANT_TERM MAX_FORMULA_EVENTS

struct linear {
    long double terms[TERMS];
};

static bool is_share(const struct expression *expression)
{
    return expression->kind == EXPRESSION_CALL && strcmp(expression->text, "freq") == 0;
}

bool is_frequency_formula(const struct expression *expression)
{
    for (int i = 0; i < expression->operand_count; i++)
        if (is_frequency_formula(expression->operands[i]))
            return true;
    return is_share(expression);
}

static struct linear share_of(const struct scope *scope, const struct expression *call)
{
    struct statistic_settings *settings = &scope->measure->settings;
    const struct event *event =
        call->operand_count == 1 ? find_event(scope->binder, call->operands[0]) : NULL;
    struct linear share = {0};
    int index = 0;

    if (!event && call->operand_count == 1 && call->operands[0]->kind == EXPRESSION_NAME)
        report_unknown_name(scope->binder, call->operands[0], "event");
    if (!event) {
        bind_error(scope->binder, call->span,
                   "freq takes an event; declare one for each letter, with 'when'");
        return share;
    }
    while (index < settings->event_count && settings->events[index] != event->index)
        index++;
    if (index == MAX_FORMULA_EVENTS) {
        bind_error(scope->binder, call->span, "a formula can name at most %d events",
                   MAX_FORMULA_EVENTS);
        return share;
    }
    settings->events[index] = event->index;
    settings->event_count = MAX(settings->event_count, index + 1);
    scope->measure->update.events |= 1ULL << event->index;
    share.terms[index] = 1;
    return share;
}

static struct linear combine(struct linear a, long double a_weight, struct linear b,
                             long double b_weight)
{
    for (int i = 0; i < TERMS; i++)
        a.terms[i] = a.terms[i] * a_weight + b.terms[i] * b_weight;
    return a;
}

static struct linear linear_of(const struct scope *scope, const struct expression *expression)
{
    struct linear none = {0}, sum = {0};

    if (is_share(expression))
        return share_of(scope, expression);
    if (expression->kind == EXPRESSION_NEGATE)
        return combine(none, 0, linear_of(scope, expression->operands[0]), -1);
    if (expression->kind == EXPRESSION_INTEGER || expression->kind == EXPRESSION_REAL) {
        sum.terms[CONSTANT_TERM] = expression->kind == EXPRESSION_REAL
                                       ? expression->real
                                       : (long double)expression->number;
        return sum;
    }
    if (expression->kind == EXPRESSION_ARITHMETIC) {
        enum arithmetic operation = expression->operation;
        struct linear a = linear_of(scope, expression->operands[0]),
                      b = linear_of(scope, expression->operands[1]);
        bool is_b_constant = !is_frequency_formula(expression->operands[1]);

        if (operation == ARITHMETIC_ADD || operation == ARITHMETIC_SUBTRACT)
            return combine(a, 1, b, operation == ARITHMETIC_ADD ? 1 : -1);
        if (operation == ARITHMETIC_MULTIPLY && !is_frequency_formula(expression->operands[0]))
            return combine(none, 0, b, a.terms[CONSTANT_TERM]);
        if (operation == ARITHMETIC_MULTIPLY && is_b_constant)
            return combine(none, 0, a, b.terms[CONSTANT_TERM]);
        if (operation == ARITHMETIC_DIVIDE && is_b_constant && b.terms[CONSTANT_TERM] != 0)
            return combine(none, 0, a, 1 / b.terms[CONSTANT_TERM]);
    }
    bind_error(scope->binder, expression->span,
               "a frequency formula adds up shares times numbers, and compares the sums");
    return none;
}

static bool is_whole_when_scaled(const struct linear *sum, long scale)
{
    for (int i = 0; i < TERMS; i++) {
        long double scaled = sum->terms[i] * scale;

        if (fabsl(scaled) > INT32_MAX || fabsl(scaled - roundl(scaled)) > fabsl(scaled) * 1e-14L)
            return false;
    }
    return true;
}

/* `sum > 0`, in integers so that it is exact. The measure's parameter gets the scale. */
static const struct formula *add_atom(const struct scope *scope, struct linear sum,
                                      struct span span)
{
    struct statistic_settings *settings = &scope->measure->settings;
    struct formula *formula = new_formula(FORMULA_ATOM);
    long scale = 1;

    while (scale <= LARGEST_DENOMINATOR && !is_whole_when_scaled(&sum, scale))
        scale++;
    if (scale > LARGEST_DENOMINATOR)
        bind_error(scope->binder, span,
                   "these weights are too large or too fine; six digits are the most");
    if (settings->atom_count == MAX_ATOMS)
        bind_error(scope->binder, span, "a formula can have at most %d comparisons", MAX_ATOMS);
    if (scope->binder->failed)
        return formula;

    struct atom *atom = &settings->atoms[formula->index = settings->atom_count++];
    for (int i = 0; i < MAX_FORMULA_EVENTS; i++)
        atom->weights[i] = (int32_t)lroundl(sum.terms[i] * scale);
    atom->threshold = (int32_t)-lroundl(sum.terms[CONSTANT_TERM] * scale);
    scope->measure->parameter = datum_integer(scale);
    return formula;
}

static bool is_truth(const struct expression *expression)
{
    return expression->kind == EXPRESSION_NOT ||
           (expression->kind == EXPRESSION_ARITHMETIC && expression->operation >= ARITHMETIC_EQUAL);
}

static const struct formula *bind_truth(const struct scope *scope,
                                        const struct expression *expression)
{
    enum arithmetic operation = expression->operation;

    if (!is_truth(expression)) {
        bind_error(scope->binder, expression->span, "compare this share with something");
        return new_formula(FORMULA_CONSTANT);
    }
    if (expression->kind == EXPRESSION_NOT)
        return negate_formula(bind_truth(scope, expression->operands[0]));
    if (operation >= ARITHMETIC_AND) {
        const struct formula *left = bind_truth(scope, expression->operands[0]);

        return join_formulas(operation, left, bind_truth(scope, expression->operands[1]));
    }

    struct linear left = linear_of(scope, expression->operands[0]),
                  right = linear_of(scope, expression->operands[1]);
    const struct formula *differs = NULL;
    if (operation != ARITHMETIC_LESS && operation != ARITHMETIC_GREATER_EQUAL)
        differs = add_atom(scope, combine(left, 1, right, -1), expression->span);
    if (operation != ARITHMETIC_GREATER && operation != ARITHMETIC_LESS_EQUAL) {
        const struct formula *less = add_atom(scope, combine(left, -1, right, 1), expression->span);

        differs = differs ? join_formulas(ARITHMETIC_OR, differs, less) : less;
    }
    bool is_strict = operation == ARITHMETIC_LESS || operation == ARITHMETIC_GREATER ||
                     operation == ARITHMETIC_NOT_EQUAL;
    return is_strict ? differs : negate_formula(differs);
}

void bind_frequency(const struct scope *scope, const struct expression *body)
{
    struct measure *measure = scope->measure;
    struct formula *always = new_formula(FORMULA_CONSTANT);

    measure->settings.aggregate =
        measure->statistic->is_limit ? AGGREGATE_LIMIT_FREQUENCY : AGGREGATE_FREQUENCY;
    measure->takes_misses = true;
    always->constant = datum_truth(true);
    measure->update.on_rows = always;
    if (measure->statistic->update.trigger)
        bind_error(scope->binder, measure->statistic->update.trigger->span,
                   "a frequency formula takes every row of its events' probes");
    if (is_truth(body) || measure->statistic->is_limit)
        measure->value = bind_truth(scope, body);
    else
        add_atom(scope, linear_of(scope, body), body->span);
}
