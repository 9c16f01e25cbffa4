#include "monitors/evaluate.h"

#include <string.h>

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

static struct datum apply(const struct formula *formula, const struct frame *frame)
{
    struct datum a = evaluate(formula->operands[0], frame);

    if (formula->kind == FORMULA_SELECT)
        return a.kind ? evaluate(formula->operands[datum_is_true(a) ? 1 : 2], frame) : a;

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
    case FORMULA_MEASURE:
        return frame->read_measure ? frame->read_measure(frame, formula->measure)
                                   : datum_undefined();
    case FORMULA_UPDATE:
    case FORMULA_CLOSED:
        return read_update(formula, frame->update);
    case FORMULA_MEMORY:
        return frame->memory ? *frame->memory : datum_undefined();
    case FORMULA_KEY:
        return frame->key ? frame->key->values[formula->index] : datum_undefined();
    case FORMULA_LOAD:
        return datum_real(frame->load);
    case FORMULA_ATOM:
        return datum_truth(frame->atoms >> formula->index & 1);
    default:
        return apply(formula, frame);
    }
}
