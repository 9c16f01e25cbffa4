/* The value of a formula. */
#pragma once

#include "monitors/row.h"
#include "monitors/time_queue.h"

struct update {
    const struct measure *measure;
    bool is_closing;
    struct key key;
    struct datum value;
};

/* What a formula can see. It finds undefined whatever is NULL. */
struct frame {
    const struct row *row, *opening;
    const struct update *update;
    const struct datum *memory, *cells, *variables, *previous;
    const struct time_queue *queues;
    const struct key *key;
    const GArray *key_names;
    /* For statistics, their updates and the time. */
    struct datum (*read_engine)(const struct frame *frame, const struct formula *formula);
    void *engine;
    uint64_t atoms;
    unsigned hidden_state;
    double load;
};

struct datum evaluate(const struct formula *formula, const struct frame *frame);

/* Where the value already lies, or NULL. Not copying it is much of the speed of a replay. */
static inline const struct datum *peek(const struct formula *formula, const struct frame *frame)
{
    if (formula->kind == FORMULA_CONSTANT)
        return &formula->constant;
    if (formula->kind == FORMULA_CELL)
        return &frame->cells[formula->index];
    return formula->kind == FORMULA_VARIABLE && frame->variables ? &frame->variables[formula->index]
                                                                 : NULL;
}

static inline bool is_comparison(const struct formula *formula)
{
    return formula->kind == FORMULA_ARITHMETIC && formula->operation >= ARITHMETIC_EQUAL &&
           formula->operation < ARITHMETIC_AND;
}

enum decision { DECIDED_FALSE, DECIDED_TRUE, DECIDED_UNDEFINED, DECIDED_FAILURE };

enum decision decide_slowly(const struct formula *formula, const struct frame *frame);

/* The truth of a formula. */
static inline enum decision decide(const struct formula *formula, const struct frame *frame)
{
    if (formula->kind == FORMULA_LABEL)
        return frame->row && has_label(frame->row->labels, formula->event->index);
    if (formula->kind == FORMULA_IN_STATE)
        return frame->hidden_state == formula->index;
    if (is_comparison(formula)) {
        const struct datum *a = peek(formula->operands[0], frame),
                           *b = peek(formula->operands[1], frame);

        if (a && b && a->kind == DATUM_INTEGER && b->kind == DATUM_INTEGER)
            return order_satisfies(formula->operation, COMPARE(a->integer, b->integer));
        if (a && b && a->kind == DATUM_TEXT && b->kind == DATUM_TEXT)
            return order_satisfies(formula->operation, datum_compare(a, b));
    }
    return decide_slowly(formula, frame);
}
