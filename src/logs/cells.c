#include "logs/cells.h"

#include <string.h>

#include "language/binder.h"
#include "language/monitors.h"

struct cell_binder {
    struct line_reader *reader;
    struct binder *names;
    const struct event *event;
    guint visible_fields;
    bool (*is_recorded)(const struct event *event, const char *label, const void *context);
    const void *context;
};

static bool is_column_call(const struct expression *expression)
{
    return is_call_of(expression, "column") && expression->operand_count == 1 &&
           expression->operands[0]->kind == EXPRESSION_STRING;
}

static bool is_recorded_whole(const struct cell_binder *binder, const struct expression *expression)
{
    return binder->is_recorded &&
           binder->is_recorded(binder->event, span_label(expression->span), binder->context);
}

static bool cells_own(const struct scope *scope, const struct expression *expression)
{
    return (expression->kind == EXPRESSION_NAME && !literal_of(expression).kind) ||
           expression->kind == EXPRESSION_MEMBER || is_column_call(expression) ||
           is_recorded_whole(scope->owner, expression);
}

static bool names_row(const struct scope *scope, const struct expression *base)
{
    return find_event(scope->binder, base) || is_named(base, "row") || is_named(base, "opening");
}

/* A nested object's member `a.b` is the cell a_b. */
static const char *cell_name(const struct scope *scope, const struct expression *expression)
{
    if (expression->kind != EXPRESSION_MEMBER)
        return is_column_call(expression)            ? expression->operands[0]->text
               : expression->kind == EXPRESSION_NAME ? expression->text
                                                     : span_label(expression->span);
    if (names_row(scope, expression->operands[0]))
        return expression->text;
    return keep(
        g_strconcat(cell_name(scope, expression->operands[0]), "_", expression->text, NULL));
}

static const struct formula *bind_cell(const struct scope *scope,
                                       const struct expression *expression)
{
    struct cell_binder *binder = scope->owner;
    const char *name = is_recorded_whole(binder, expression) ? span_label(expression->span)
                                                             : cell_name(scope, expression);
    int field = key_index(binder->event->fields, name);
    guint visible = binder->visible_fields;
    struct formula *cell = new_formula(FORMULA_CELL);

    if (field >= 0 && (guint)field < visible && !binder->is_recorded) {
        binder->visible_fields = field;
        const struct formula *formula =
            bind_formula(scope, ELEMENT(struct field, binder->event->fields, field)->expression);
        binder->visible_fields = visible;
        return formula;
    }
    cell->constant = datum_text(name);
    cell->span = expression->span;
    return cell;
}

static void report_missing(const struct cell_request *request, const char *file, const char *hint)
{
    const struct cell_origin *origin = request->context;

    span_error(origin->span, "%s has no column '%s'%s", file, request->name,
               origin->is_declared ? "; 'row when' reads only columns, so derive this from an "
                                     "event, as in 'event b = a when ...'"
                                   : hint);
}

static unsigned request_cell(struct cell_binder *binder, const struct formula *cell,
                             enum cell_use use)
{
    GArray *requests = binder->reader->requests;
    const struct expression *name = name_expression(cell->constant.text, cell->span);
    struct cell_origin origin = {binder->event, cell->span,
                                 find_statistic(binder->names, name) ||
                                     find_event(binder->names, name) ||
                                     is_signal_name(binder->names, name)};

    if (binder->names->failed)
        return 0;
    for (guint i = 0; i < requests->len; i++) {
        const struct cell_request *known = ELEMENT(struct cell_request, requests, i);

        if (known->use == use && strcmp(known->name, cell->constant.text) == 0 &&
            (!binder->is_recorded ||
             ((const struct cell_origin *)known->context)->event == binder->event))
            return i;
    }
    if (requests->len == MAX_COLUMNS)
        bind_error(binder->names, cell->span, "at most %d columns can be read", MAX_COLUMNS);
    g_array_append_vals(
        requests,
        &(struct cell_request){cell->constant.text, use, report_missing, KEEP_COPY(origin)}, 1);
    return requests->len - 1;
}

static enum cell_use use_of_operand(const struct formula *formula, int index, enum cell_use use)
{
    const struct formula *other = formula->operands[!index];

    if (formula->kind == FORMULA_SELECT)
        return index ? use : CELL_AS_TRUTH;
    if (formula->kind != FORMULA_ARITHMETIC)
        return formula->kind == FORMULA_DEFINED ? CELL_AS_EITHER : CELL_AS_TEXT;
    if (formula->operation < ARITHMETIC_EQUAL)
        return CELL_AS_NUMBER;
    if (formula->operation >= ARITHMETIC_AND)
        return CELL_AS_TRUTH;
    if (other->kind != FORMULA_CONSTANT)
        return CELL_AS_EITHER;
    return other->constant.kind == DATUM_TEXT ? CELL_AS_TEXT : CELL_AS_NUMBER;
}

/* A cell is text or a number according to what is done with it. */
static void request_cells(struct cell_binder *binder, struct formula *formula, enum cell_use use)
{
    if (formula->kind == FORMULA_CELL)
        formula->index = request_cell(binder, formula, use == CELL_AS_TRUTH ? CELL_AS_NUMBER : use);
    if (formula->kind == FORMULA_MATCH)
        formula->index = use;
    for (int i = 0; i < 3 && formula->operands[i]; i++)
        request_cells(binder, (struct formula *)formula->operands[i],
                      use_of_operand(formula, i, use));
}

static const struct formula *bind_over_cells(const struct scope *scope,
                                             const struct expression *expression, enum cell_use use)
{
    const struct formula *formula = bind_formula(scope, expression);

    request_cells(scope->owner, (struct formula *)formula, use);
    return formula;
}

static bool is_column(const struct formula *formula, const struct event *event, unsigned column)
{
    return formula && formula->kind == FORMULA_COLUMN && formula->event == event &&
           formula->index == column;
}

/* CELL_AS_EITHER if the model has no preference. */
static enum cell_use use_in_model(const struct measure *model, const struct event *event,
                                  unsigned column)
{
    const GArray *quantisers = model->statistic->model->quantisers;

    if (is_column(model->observer->restart, event, column))
        return CELL_AS_TRUTH;
    for (guint i = 0; i < quantisers->len; i++) {
        enum quantising kind =
            ELEMENT(struct quantiser,
                    model->observer->model ? model->observer->model->quantisers : quantisers, i)
                ->kind;

        if (is_column(model->observer->observed[i], event, column) && kind)
            return kind == QUANTISING_CUTS     ? CELL_AS_NUMBER
                   : kind == QUANTISING_VALUES ? CELL_AS_EITHER
                                               : CELL_AS_KEY;
    }
    return is_column(model->observer->label, event, column) ||
                   is_column(model->observer->sequence, event, column)
               ? CELL_AS_KEY
               : CELL_AS_EITHER;
}

static enum cell_use use_of_column(const struct network *network, const struct event *event,
                                   unsigned column)
{
    bool is_key = false, is_value = false;

    FOR_EACH_POINTER (const struct measure, measure, network->measures) {
        enum aggregate aggregate = measure->settings.aggregate;

        if (is_column(measure->value, event, column) &&
            ((aggregate >= AGGREGATE_SUM && aggregate <= AGGREGATE_STDDEV) ||
             aggregate == AGGREGATE_HISTOGRAM))
            return CELL_AS_NUMBER;
        if (measure->observer && use_in_model(measure, event, column) != CELL_AS_EITHER)
            return use_in_model(measure, event, column);
        if (is_column(measure->update.guard, event, column))
            return CELL_AS_TRUTH;
        FOR_EACH_POINTER (const struct formula, formula, measure->columns)
            is_value |= is_column(formula, event, column);
        for (guint i = 0; measure->key_columns[event->index] && i < measure->keys->len; i++)
            is_key |= measure->key_columns[event->index][i] == column;
    }
    return is_key && !is_value ? CELL_AS_KEY : CELL_AS_EITHER;
}

static void print_names(struct stream *stream, const struct expression *expression)
{
    if (is_column_call(expression))
        stream_print(stream, stream_column(stream, expression->operands[0]->text, expression));
    else if (expression->kind == EXPRESSION_NAME && !literal_of(expression).kind)
        stream_print(stream, stream_column(stream, expression->text, expression));
    for (int i = 0; expression->kind != EXPRESSION_MEMBER && i < expression->operand_count; i++)
        print_names(stream, expression->operands[i]);
}

static void flatten_condition(struct line_event *event)
{
    const struct formula *test = event->condition, *const *sides = test->operands;

    if (!is_comparison(test) || sides[0]->kind != FORMULA_CELL ||
        sides[1]->kind != FORMULA_CONSTANT || sides[1]->constant.kind != DATUM_INTEGER)
        return;
    event->test.cell = sides[0]->index;
    event->test.bound = sides[1]->constant.integer;
    for (int order = -1; order <= 1; order++)
        event->test.orders |= (unsigned)order_satisfies(test->operation, order) << (order + 1);
}

static void bind_line_event(struct binder *names, struct cell_binder binder, struct stream *stream)
{
    const struct event *event = binder.event = stream->event;
    struct scope scope = {names,
                          new_measure(statistic_new(DECLARED_STATISTIC, event->name, event->span)),
                          .owner = &binder, .owns = cells_own, .bind_own = bind_cell};
    struct line_event line = {.index = event->index, .sends_misses = stream->sends_misses};

    binder.visible_fields = event->fields->len;
    if (event->condition && !binder.is_recorded)
        line.condition = bind_over_cells(&scope, event->condition, CELL_AS_TRUTH);
    if (event->condition && !binder.is_recorded && stream->emits_all_fields)
        print_names(stream, event->condition);
    FOR_EACH (struct field, field, event->fields)
        if (stream->emits_all_fields)
            print_names(stream, name_expression(field->name, field->expression->span));
    if (line.condition)
        flatten_condition(&line);
    line.count = stream->columns->len;
    line.columns = keep(g_new0(const struct formula *, line.count));
    line.values = keep(g_new0(struct datum, line.count));
    for (guint i = 0; i < line.count; i++)
        line.columns[i] =
            bind_over_cells(&scope, ELEMENT(struct column, stream->columns, i)->expression,
                            use_of_column(names->network, event, i));
    if (stream->sends_rows)
        g_array_append_val(binder.reader->events, line);
}

static void find_cell_keys(struct line_reader *reader, const struct measure *measure)
{
    FOR_EACH (struct line_event, event, reader->events) {
        const unsigned *columns = measure->key_columns[event->index];
        struct cell_keys keys = {measure};
        guint plain = 0;

        for (; columns && plain < measure->keys->len &&
               event->columns[columns[plain]]->kind == FORMULA_CELL;
             plain++)
            keys.cells[plain] = event->columns[columns[plain]]->index;
        if (plain && plain == measure->keys->len) {
            g_array_append_val(reader->keyed, keys);
            return;
        }
    }
}

bool line_reader_build(struct line_reader *reader, struct specification *specification,
                       struct network *network,
                       bool (*is_recorded)(const struct event *event, const char *label,
                                           const void *context),
                       const void *context)
{
    struct binder names = {.specification = specification, .network = network};

    *reader = (struct line_reader){keep_array(sizeof(struct cell_request)),
                                   keep_array(sizeof(struct line_event)),
                                   keep_array(sizeof(struct cell_keys))};
    FOR_EACH (struct stream, stream, network->streams)
        bind_line_event(
            &names,
            (struct cell_binder){reader, &names, .is_recorded = is_recorded, .context = context},
            stream);
    FOR_EACH_POINTER (const struct measure, measure, network->measures)
        find_cell_keys(reader, measure);
    return !names.failed;
}

static bool is_flat(const struct line_event *event, const struct datum *cells)
{
    return event->test.orders && cells[event->test.cell].kind == DATUM_INTEGER;
}

static bool passes_test(const struct line_event *event, const struct datum *cells)
{
    return event->test.orders >> (COMPARE(cells[event->test.cell].integer, event->test.bound) + 1) &
           1;
}

static enum decision decide_line(const struct line_event *event, const struct frame *frame)
{
    if (is_flat(event, frame->cells))
        return passes_test(event, frame->cells);
    return event->condition ? decide(event->condition, frame) : DECIDED_TRUE;
}

bool line_reader_key(const struct line_reader *reader, const struct cell_keys *keys,
                     const struct datum *cells, struct key *key)
{
    uint64_t possible = keys->measure->takes_misses ? UINT64_MAX : 0;

    FOR_EACH (struct line_event, event, reader->events)
        possible |= (uint64_t)(!is_flat(event, cells) || passes_test(event, cells)) << event->index;
    for (key->count = 0; key->count < keys->measure->keys->len; key->count++)
        key->values[key->count] = cells[keys->cells[key->count]];
    return possible & keys->measure->events;
}

void line_reader_fill(struct line_reader *reader, const struct datum *cells, struct row *row,
                      bool has_labels)
{
    uint64_t labels = has_labels ? row->labels : 0, present = has_labels ? row->present : 0;

    reader->frame.cells = cells;
    FOR_EACH (struct line_event, event, reader->events) {
        if (!has_labels) {
            enum decision verdict = decide_line(event, &reader->frame);

            if (G_UNLIKELY(verdict > DECIDED_TRUE)) {
                event->undecided++;
                reader->unreadable |= (uint64_t)(verdict == DECIDED_FAILURE) << event->index;
            }
            labels |= (uint64_t)(verdict == DECIDED_TRUE) << event->index;
            present |= (uint64_t)(event->sends_misses | (verdict == DECIDED_TRUE)) << event->index;
        }
        /* One plain cell needs no copy, and so no branch on the label. */
        if (event->count == 1 && event->columns[0]->kind == FORMULA_CELL) {
            row->columns[event->index] = &cells[event->columns[0]->index];
            continue;
        }
        row->columns[event->index] = event->values;
        for (guint i = 0; i < event->count && has_label(present, event->index); i++)
            event->values[i] = evaluate(event->columns[i], &reader->frame);
    }
    row->labels = labels;
    row->present = present;
}
