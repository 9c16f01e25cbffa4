/* Binds a whole specification, and decides what stays in the kernel. */
#include <string.h>

#include "language/binder.h"

void bind_error(struct binder *binder, struct span span, const char *format, ...)
{
    va_list values;

    va_start(values, format);
    if (!binder->failed)
        span_verror(span, format, values);
    va_end(values);
    binder->failed = true;
}

const struct event *find_event(const struct binder *binder, const struct expression *name)
{
    const struct hidden_event *hidden = find_hidden_event(binder->specification, name);

    FOR_EACH_POINTER (const struct event, event, binder->specification->events)
        if (is_named(name, event->name))
            return event;
    return hidden ? hidden->event : NULL;
}

const struct statistic *find_statistic(const struct binder *binder, const struct expression *name)
{
    FOR_EACH_POINTER (const struct statistic, statistic, binder->specification->statistics)
        if (is_named(name, statistic->name))
            return statistic;
    return find_model_value(binder->specification, name);
}

bool is_signal_name(const struct binder *binder, const struct expression *name)
{
    return name->kind == EXPRESSION_NAME &&
           (key_index(binder->specification->conditions, name->text) >= 0 ||
            key_index(binder->specification->variables, name->text) >= 0);
}

void report_unknown_name(struct binder *binder, const struct expression *name, const char *wanted)
{
    struct suggestion suggestion = {.typed = span_label(name->name_span)};

    FOR_EACH_POINTER (const struct event, event, binder->specification->events)
        suggestion_consider(&suggestion, event->name);
    FOR_EACH_POINTER (const struct statistic, statistic, binder->specification->statistics)
        suggestion_consider(&suggestion, statistic->name);
    bind_error(binder, name->name_span, "there is no %s '%s'%s", wanted, suggestion.typed,
               suggestion_text(&suggestion));
}

bool has_keys(const GArray *keys, const GArray *wanted)
{
    FOR_EACH (struct field, key, wanted)
        if (key_index(keys, key->name) < 0)
            return false;
    return true;
}

const struct measure *measure_of_statistic(const struct network *network,
                                           const struct statistic *statistic)
{
    FOR_EACH_POINTER (const struct measure, measure, network->measures)
        if (measure->statistic == statistic)
            return measure;
    return NULL;
}

unsigned stream_column(struct stream *stream, const char *label,
                       const struct expression *expression)
{
    for (guint i = 0; i < stream->columns->len; i++)
        if (strcmp(ELEMENT(struct column, stream->columns, i)->label, label) == 0)
            return i;
    g_array_append_vals(stream->columns,
                        &(struct column){.label = label,
                                         .expression = expression,
                                         .is_context = is_context(expression)},
                        1);
    return stream->columns->len - 1;
}

void stream_print(struct stream *stream, unsigned column)
{
    FOR_EACH (unsigned, printed, stream->printed)
        if (*printed == column)
            return;
    g_array_append_val(stream->printed, column);
}

static void bind_emit(struct binder *binder, const struct expression *emitted)
{
    struct expression name = {
        .kind = EXPRESSION_NAME, .text = emitted->text, .name_span = emitted->name_span};
    const struct statistic *statistic = find_statistic(binder, &name);
    const struct event *event = find_event(binder, &name);

    if (statistic && emitted->kind == EXPRESSION_NAME) {
        bind_statistic(binder, statistic, emitted->span)->is_emitted = true;
        return;
    }
    if (!event) {
        report_unknown_name(binder, &name, "event");
        return;
    }
    struct stream *stream = stream_of(binder->network, event);
    if (stream->is_emitted)
        bind_error(binder, emitted->span, "'%s' is emitted already", event->name);
    stream->is_emitted = stream->sends_rows = true;
    stream->emits_all_fields = emitted->kind == EXPRESSION_NAME;
    for (int i = 0; i < emitted->operand_count; i++)
        stream_print(stream, stream_column(stream, span_label(emitted->operands[i]->span),
                                           emitted->operands[i]));
}

static void bind_sample_rate(struct binder *binder, struct stream *stream)
{
    struct statistic rate = {.name = "sample", .keys = keep_array(sizeof(struct field))};
    struct scope scope = {
        .binder = binder, .measure = new_measure(KEEP_COPY(rate)), .sees_load = true};

    stream->sample_rate = bind_formula(&scope, stream->event->sample_rate);
    stream->sample_keys = scope.measure;
    check_keys(&scope);
}

static void bind_streams(struct binder *binder)
{
    FOR_EACH_POINTER (const struct expression, emitted, binder->specification->emitted)
        bind_emit(binder, emitted);
    FOR_EACH (struct stream, stream, binder->network->streams)
        if (stream->event->sample_rate)
            bind_sample_rate(binder, stream);
}

static void refuse_sampling(struct binder *binder, const struct measure *measure)
{
    FOR_EACH_POINTER (const struct event, event, binder->specification->events)
        if ((measure->chart || measure->temporal || measure->observer) && event->sample_rate &&
            has_label(measure->events, event->index))
            bind_error(
                binder, measure->statistic->span,
                "'%s' is sampled, and a row that is passed over could cause a false alarm here",
                event->name);
}

static bool is_column_or_absent(const struct formula *formula)
{
    return !formula || formula->kind == FORMULA_COLUMN;
}

/* The kernel knows no order of events, no time, and no other statistic. */
static bool needs_user_space(const struct measure *measure)
{
    const struct trigger *update = &measure->update;
    enum aggregate aggregate = measure->settings.aggregate;

    if (aggregate == AGGREGATE_DERIVED)
        return is_monitor(measure);
    if (aggregate == AGGREGATE_FOLD || is_interval(measure) || measure->inputs->len ||
        measure->timers->len)
        return true;
    if (aggregate == AGGREGATE_FREQUENCY || aggregate == AGGREGATE_LIMIT_FREQUENCY)
        return update->guard != NULL;
    return update->on_rows->kind != FORMULA_LABEL || !is_column_or_absent(measure->value) ||
           !is_column_or_absent(update->guard);
}

static void request_columns(struct binder *binder, struct measure *measure)
{
    struct network *network = binder->network;

    FOR_EACH_POINTER (struct formula, formula, measure->columns) {
        struct span span = formula->expression->span;

        if (!binder->failed)
            formula->index = stream_column(stream_of(network, formula->event), span_label(span),
                                           formula->expression);
        if (formula->index >= MAX_COLUMNS)
            bind_error(binder, span, "at most %d different values of a row can be read",
                       MAX_COLUMNS);
    }
    FOR_EACH (struct stream, stream, network->streams) {
        if (!has_label(measure->events, stream->event->index))
            continue;
        unsigned *columns = measure->key_columns[stream->event->index] =
            keep(g_new0(unsigned, measure->keys->len + 1));

        stream->sends_rows = true;
        stream->sends_misses |= measure->takes_misses;
        FOR_EACH (struct field, key, measure->keys)
            *columns++ = stream_column(stream, span_label(key->expression->span), key->expression);
    }
}

static char *table_description(const struct measure *measure)
{
    GString *text = g_string_new(NULL);

    g_string_printf(
        text, "%lu\n%s\n%s", measure->events, span_label(measure->value->expression->span),
        measure->update.guard ? span_label(measure->update.guard->expression->span) : "");
    FOR_EACH (struct field, key, measure->keys)
        g_string_append_printf(text, "\n%s", span_label(key->expression->span));
    return g_string_free(text, false);
}

static void place_measures(struct binder *binder, bool has_only_rows)
{
    struct network *network = binder->network;
    g_autoptr(GHashTable) tables = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    for (guint i = network->measures->len; i-- > 0;) {
        struct measure *measure = network->measures->pdata[i];

        measure->is_streamed |= measure->is_emitted || needs_user_space(measure) ||
                                (has_only_rows && measure->settings.aggregate != AGGREGATE_DERIVED);
        FOR_EACH_POINTER (struct measure, input, measure->inputs) {
            input->is_streamed |= measure->is_streamed;
            input->is_watched |= measure->is_streamed;
        }
    }
    FOR_EACH_POINTER (struct measure, measure, network->measures) {
        enum aggregate aggregate = measure->settings.aggregate;

        measure->is_estimate = storage_of(aggregate) == STORAGE_MONITOR;
        FOR_EACH_POINTER (struct measure, input, measure->inputs)
            measure->is_estimate |= input->is_estimate;
        FOR_EACH (struct stream, stream, network->streams)
            measure->is_estimate |=
                stream->sample_rate && has_label(measure->events, stream->event->index);
        if (measure->is_streamed) {
            request_columns(binder, measure);
        } else if (storage_of(aggregate) == STORAGE_TALLY && aggregate != AGGREGATE_HISTOGRAM) {
            /* The mode, the median and the top of one value need its counts only once. */
            char *description = table_description(measure);

            measure->owner = g_hash_table_lookup(tables, description) ?: measure;
            g_hash_table_insert(tables, description, (void *)measure->owner);
        }
    }
}

/* Without probes, the rows are a log's lines, and `row` is the event that they all are. */
static void choose_source(struct binder *binder)
{
    struct specification *specification = binder->specification;
    const struct expression *name = synthetic_expression("row");

    FOR_EACH_POINTER (const struct event, event, specification->events)
        if (!event->probe && first_probe(specification))
            bind_error(binder, event->span,
                       "this event is a line of a log, and others here are probes; keep them in "
                       "separate files");
    if (!first_probe(specification) &&
        !(binder->any_row = event_new(specification, "row", name->span)))
        bind_error(binder, ((const struct event *)specification->events->pdata[0])->span,
                   "a log can have at most %d events", MAX_EVENTS - 1);
}

bool network_build(struct network *network, struct specification *specification,
                   enum row_source source)
{
    bool is_recorded = source == ROWS_LIVE_AND_RECORDED || source == ROWS_RECORDED_TO_LEARN;
    g_autoptr(GHashTable) measures = g_hash_table_new(NULL, NULL);
    struct binder binder = {
        .specification = specification, .network = network, .measures = measures, .source = source};

    *network = (struct network){keep_array(sizeof(struct stream)), keep_list()};
    expand_contracts(&binder);
    bind_responses(&binder);
    choose_source(&binder);
    separate_hidden_events(&binder);
    FOR_EACH (struct assignment, assignment, specification->assignments)
        if (key_index(specification->variables, assignment->variable->text) < 0)
            bind_error(&binder, assignment->variable->span,
                       "declare this first, as in 'var %s = 0'", assignment->variable->text);
    FOR_EACH_POINTER (const struct event, event, specification->events) {
        struct stream stream = {.event = event,
                                .columns = keep_fixed_array(sizeof(struct column), MAX_ROW_COLUMNS),
                                .printed = keep_fixed_array(sizeof(unsigned), MAX_ROW_COLUMNS),
                                .sends_rows = is_recorded,
                                .sends_misses = is_recorded};

        g_array_append_val(network->streams, stream);
    }
    FOR_EACH_POINTER (const struct statistic, statistic, specification->statistics)
        if (source < ROWS_LEARNED || statistic->model)
            bind_statistic(&binder, statistic, statistic->span);
    if (source < ROWS_LEARNED)
        bind_streams(&binder);
    FOR_EACH_POINTER (const struct measure, measure, network->measures)
        refuse_sampling(&binder, measure);
    if (!binder.failed)
        place_measures(&binder, source != ROWS_LIVE || binder.any_row);
    return !binder.failed;
}
