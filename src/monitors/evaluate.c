#include "monitors/evaluate.h"

#include <string.h>

#include "logs/log.h"

static struct datum read_column(const struct formula *formula, const struct frame *frame)
{
    const struct row *row = formula->from_opening ? frame->opening : frame->row;

    if (!row || !has_label(row->present, formula->event->index))
        return datum_undefined();
    return row->columns[formula->event->index][formula->index];
}

static struct datum read_update(const struct formula *formula, const struct update *update)
{
    bool is_meant = update && update->measure == formula->measure &&
                    update->is_closing == (formula->kind == FORMULA_CLOSED);

    return is_meant ? update->value : datum_undefined();
}

static struct datum apply_to_one(const struct formula *formula, struct datum a)
{
    if (formula->kind == FORMULA_IS_TRUE)
        return datum_truth(datum_is_true(a));
    if (formula->kind == FORMULA_DEFINED)
        return a.is_failure ? a : datum_truth(a.kind);
    if (a.kind != DATUM_TEXT || a.is_cut)
        return (struct datum){.is_failure = a.is_failure || a.is_cut};
    if (formula->kind == FORMULA_LENGTH)
        return datum_integer((wide_integer)strlen(a.text));
    a = pattern_match(formula->pattern, a.text);
    if (formula->index == CELL_AS_TRUTH && !a.is_failure)
        return datum_truth(a.kind);
    return a.kind == DATUM_TEXT && formula->index != CELL_AS_TEXT
               ? cell_from_text(a.text, formula->index)
               : a;
}

static struct datum read_queue(const struct formula *formula, const struct time_queue *queue)
{
    if (formula->kind == FORMULA_QUEUE_SIZE)
        return datum_integer(queue->count);
    return queue->count ? datum_integer(time_queue_at(queue, 0)) : datum_undefined();
}

static struct datum apply(const struct formula *formula, const struct frame *frame)
{
    struct datum a = evaluate(formula->operands[0], frame);

    if (formula->kind == FORMULA_SELECT)
        return a.kind ? evaluate(formula->operands[datum_is_true(a) ? 1 : 2], frame) : a;

    if (formula->kind == FORMULA_EITHER || formula->kind == FORMULA_READABLE)
        return (formula->kind == FORMULA_EITHER ? a.kind : !a.is_failure)
                   ? a
                   : evaluate(formula->operands[1], frame);
    if (formula->kind >= FORMULA_DEFINED && formula->kind <= FORMULA_MATCH)
        return apply_to_one(formula, a);

    struct datum b = evaluate(formula->operands[1], frame);
    if (formula->kind == FORMULA_ARITHMETIC)
        return datum_apply(formula->operation, a, b);
    if (a.kind != DATUM_TEXT || b.kind != DATUM_TEXT)
        return (struct datum){.is_failure = a.is_failure || b.is_failure};
    bool is_found = strstr(a.text, b.text) != NULL;
    return b.is_cut || (a.is_cut && !is_found) ? datum_failure() : datum_truth(is_found);
}

struct datum evaluate(const struct formula *formula, const struct frame *frame)
{
    switch (formula->kind) {
    case FORMULA_CONSTANT:
        return formula->constant;
    case FORMULA_COLUMN:
        return read_column(formula, frame);
    case FORMULA_LABEL:
        return datum_truth(frame->row && has_label(frame->row->labels, formula->event->index));
    case FORMULA_CELL:
        return frame->cells[formula->index];
    case FORMULA_VARIABLE:
        return frame->variables ? frame->variables[formula->index] : datum_undefined();
    case FORMULA_PREVIOUS:
        return frame->previous[formula->index];
    case FORMULA_QUEUE_SIZE:
    case FORMULA_QUEUE_OLDEST:
        return frame->queues ? read_queue(formula, &frame->queues[formula->index])
                             : datum_undefined();
    case FORMULA_MEASURE:
    case FORMULA_NOW:
    case FORMULA_JUST_AFTER:
    case FORMULA_ATTACHED:
    case FORMULA_OCCURS:
    case FORMULA_MODEL_VALUE:
    case FORMULA_HOLDS:
        return frame->read_engine ? frame->read_engine(frame, formula) : datum_undefined();
    case FORMULA_UPDATE:
    case FORMULA_CLOSED:
        return read_update(formula, frame->update);
    case FORMULA_MEMORY:
        return frame->memory ? *frame->memory : datum_undefined();
    case FORMULA_KEY:
        return frame->key ? frame->key->values[formula->index] : datum_undefined();
    case FORMULA_LOAD:
        return datum_real(frame->load);
    case FORMULA_IN_STATE:
        return datum_truth(frame->hidden_state == formula->index);
    case FORMULA_ATOM:
        return datum_truth(frame->atoms >> formula->index & 1);
    default:
        return apply(formula, frame);
    }
}

enum decision decide_slowly(const struct formula *formula, const struct frame *frame)
{
    if (formula->kind == FORMULA_ARITHMETIC &&
        (formula->operation == ARITHMETIC_AND || formula->operation == ARITHMETIC_OR)) {
        enum decision settling = formula->operation == ARITHMETIC_OR;
        enum decision a = decide(formula->operands[0], frame);
        enum decision b = a == settling ? a : decide(formula->operands[1], frame);

        return b == settling ? b : MAX(a, b);
    }

    struct datum value = evaluate(formula, frame);
    if (!value.kind || value.kind == DATUM_TEXT)
        return value.is_failure ? DECIDED_FAILURE : DECIDED_UNDEFINED;
    return datum_is_true(value);
}
