/* The code of one function's events: their conditions, the kernel's statistics, and the row. */
#include <string.h>

#include "language/compiler.h"
#include "shared/messages.h"
#include "shared/sites.h"

#define ROW_CAPACITY (ROW_WORDS - 2)

/* An event on this function, with a compiler that knows its signature. */
struct listener {
    struct compiler compiler;
    struct stream *stream;
};

static struct operand zero()
{
    return constant(&type_number, value_unsigned(0));
}

static void emit_effect(struct compiler *compiler, struct op op, const struct operand *a,
                        const struct operand *b)
{
    emit(compiler, op, a, b, &type_void);
}

/* Nothing lives in a temporary from one part to the next. */
static void begin_part(struct compiler *compiler)
{
    compiler->next_register = FIRST_TEMPORARY;
}

static enum datum_kind kind_of(const struct type *type)
{
    if (type == &type_text)
        return DATUM_TEXT;
    if (type->kind != TYPE_POINTER)
        return type == &type_truth ? DATUM_TRUTH : DATUM_INTEGER;
    const struct type *target = type->target;
    return target->kind == TYPE_INTEGER && g_str_has_suffix(target->name, "char") &&
                   !strstr(target->name, "signed")
               ? DATUM_TEXT
               : DATUM_ADDRESS;
}

static void pack(struct compiler *compiler, struct operand value, size_t *words)
{
    bool is_text = kind_of(value.type) == DATUM_TEXT;

    *words += is_text ? PACKED_TEXT_WORDS : 2;
    if (*words > ROW_CAPACITY)
        compile_error(compiler, value.span,
                      "a row or a key holds at most 3 strings and 12 numbers, or 63 numbers");
    emit_effect(compiler, (struct op){.code = OP_PACK, .mode = is_text}, &value, NULL);
}

/* One integer is its own key. Anything else is packed, and then interned or digested. */
static struct operand compile_key(struct compiler *compiler, const GArray *keys,
                                  struct op condenser, enum datum_kind *kinds)
{
    size_t words = 0;

    FOR_EACH (struct field, key, keys) {
        struct operand value = compile_value(compiler, key->expression);

        if (*kinds && *kinds != kind_of(value.type) && compiler->environment)
            compile_error(compiler, value.span,
                          "the key '%s' has another type in each event; cast it to one", key->name);
        *kinds = kind_of(value.type);
        if (keys->len == 1 && *kinds != DATUM_TEXT && condenser.code == OP_INTERN)
            return value;
        pack(compiler, value, &words);
        kinds++;
    }
    return words ? emit(compiler, condenser, NULL, NULL, &type_number) : zero();
}

static struct operand compile_letter(struct compiler *compiler, struct measure *measure)
{
    enum aggregate aggregate = measure->settings.aggregate;
    bool takes_text =
        (storage_of(aggregate) == STORAGE_TALLY && aggregate != AGGREGATE_HISTOGRAM) ||
        aggregate == AGGREGATE_LIMIT_MODE;
    struct operand letter = compile_value(compiler, measure->value->expression);
    size_t words = 0;

    measure->letter_kind = kind_of(letter.type);
    if (measure->letter_kind != DATUM_TEXT)
        return letter;
    if (!takes_text)
        return compile_error(compiler, letter.span,
                             "'%s' is a string, and this statistic takes numbers",
                             span_label(letter.span));
    measure->settings.has_text = true;
    pack(compiler, letter, &words);
    return emit(compiler,
                (struct op){.code = aggregate == AGGREGATE_LIMIT_MODE ? OP_DIGEST : OP_INTERN,
                            .mode = measure->index},
                NULL, NULL, &type_number);
}

static bool reads_labels(const struct measure *measure)
{
    return measure->settings.aggregate == AGGREGATE_FREQUENCY ||
           measure->settings.aggregate == AGGREGATE_LIMIT_FREQUENCY;
}

static struct operand labels_among(struct compiler *compiler, uint64_t events)
{
    struct operand mask = constant(&type_size, value_unsigned(events));

    return emit(compiler, (struct op){.code = OP_LABELS}, NULL, &mask, &type_size);
}

static void compile_measure(struct compiler *compiler, struct measure *measure)
{
    struct operand letter = {.type = &type_number, .place = PLACE_REGISTER, .reg = REGISTER_STACK};
    guint guarded = 0;

    begin_part(compiler);
    if (measure->update.guard)
        guarded = begin_skip(compiler,
                             (struct op){.code = OP_FILTER, .mode = measure->index, .shift = true},
                             compile_scalar(compiler, measure->update.guard->expression));

    /* The key comes first, so that a text letter is still packed when it is recorded. */
    struct operand key =
        compile_key(compiler, measure->keys, (struct op){.code = OP_INTERN, .mode = measure->index},
                    measure->key_kinds);
    if (reads_labels(measure))
        letter = labels_among(compiler, measure->events);
    else if (measure->value)
        letter = compile_letter(compiler, measure);
    emit_effect(compiler, (struct op){.code = OP_RECORD, .mode = measure->index}, &letter, &key);
    end_skip(compiler, guarded);
}

static guint compile_sampling(struct compiler *compiler, const struct stream *stream)
{
    enum datum_kind kinds[MAX_KEYS] = {0};
    struct operand digest =
        compile_key(compiler, stream->sample_keys->keys, (struct op){.code = OP_DIGEST}, kinds);
    struct op sample = {.code = OP_SAMPLE, .mode = stream->event->index};

    return begin_skip(compiler, (struct op){.code = OP_SKIP, .mode = TRUTH_FALSE},
                      emit(compiler, sample, NULL, &digest, &type_truth));
}

static bool takes_event(const struct measure *measure, const struct stream *stream)
{
    return is_in_kernel(measure) && measure->owner == measure &&
           has_label(measure->events, stream->event->index);
}

static void compile_occurrence(struct compiler *compiler, const struct network *network,
                               const struct stream *stream)
{
    const struct event *event = stream->event;
    bool needs_label = stream->sends_rows;
    guint filtered = 0, sampled = 0;

    begin_part(compiler);
    if (event->condition)
        filtered = begin_skip(compiler, (struct op){.code = OP_FILTER, .mode = event->index},
                              compile_scalar(compiler, event->condition));
    if (stream->sample_rate)
        sampled = compile_sampling(compiler, stream);
    FOR_EACH_POINTER (struct measure, measure, network->measures)
        needs_label |= takes_event(measure, stream) && reads_labels(measure);
    if (needs_label)
        emit_effect(compiler, (struct op){.code = OP_LABEL, .mode = event->index}, NULL, NULL);
    FOR_EACH_POINTER (struct measure, measure, network->measures)
        if (takes_event(measure, stream) && !reads_labels(measure))
            compile_measure(compiler, measure);
    end_skip(compiler, sampled);
    end_skip(compiler, filtered);
}

static void print_field(struct stream *stream, const char *name)
{
    unsigned column = stream_column(stream, name, name_expression(name, stream->event->span));

    ELEMENT(struct column, stream->columns, column)->is_field = true;
    stream_print(stream, column);
}

static bool is_printable(const struct type *type)
{
    if (type && type->kind == TYPE_ARRAY)
        return kind_of(type_pointer_to(type->target)) == DATUM_TEXT;
    return type && (type->kind == TYPE_INTEGER || type->kind == TYPE_POINTER) && type->size <= 8;
}

static void print_all_fields(const struct compiler *compiler, struct stream *stream)
{
    FOR_EACH (struct parameter, parameter, compiler->signature.parameters)
        if (parameter->name && parameter->location != LOCATION_GONE &&
            is_printable(parameter->type))
            print_field(stream, parameter->name);
    if (compiler->contract->point.kind == POINT_WRITE && stream->printed->len)
        stream_print(stream, stream_column(stream, "old", synthetic_expression("old(value)")));
    FOR_EACH (struct field, field, stream->event->fields)
        print_field(stream, field->name);
    if (compiler->moment == MOMENT_RETURN && is_printable(compiler->signature.result))
        print_field(stream, "result");
    if (compiler->moment == MOMENT_RETURN)
        print_field(stream, "duration");
    stream->emits_all_fields = false;
}

static void compile_columns(struct compiler *compiler, struct stream *stream, size_t *words)
{
    guint skipped = 0;

    begin_part(compiler);
    if (stream->emits_all_fields)
        print_all_fields(compiler, stream);
    if ((stream->event->condition || stream->sample_rate) && !stream->sends_misses &&
        stream->columns->len)
        skipped = begin_skip(compiler, (struct op){.code = OP_SKIP, .mode = TRUTH_FALSE},
                             labels_among(compiler, 1ULL << stream->event->index));
    FOR_EACH (struct column, column, stream->columns) {
        if (column->is_context)
            continue;
        begin_part(compiler);

        struct operand value = compile_value(compiler, column->expression);
        if (column->kind && column->kind != kind_of(value.type) && compiler->environment)
            compile_error(
                compiler, value.span,
                "'%s' has another type in each function of this name; write the signature out",
                column->label);
        column->kind = column->kind ?: kind_of(value.type);
        pack(compiler, value, words);
    }
    end_skip(compiler, skipped);
}

/* A field that nothing reads still has to make sense. */
static void check_fields(struct compiler *compiler, const struct event *event)
{
    struct compiler scratch = *compiler;
    struct routine routine = routine_new();

    scratch.routine = &routine;
    FOR_EACH (struct field, field, event->fields) {
        begin_part(&scratch);
        scratch.visible_fields = field - ELEMENT(struct field, event->fields, 0);
        compile_value(&scratch, field->expression);
    }
    compiler->failed = scratch.failed;
}

/* A hit is one row, however many of the events it is. */
static bool compile_moment(const struct network *network, GArray *listeners)
{
    struct op send = {.code = OP_SEND};
    uint64_t compiled_events = 0;
    size_t words = 0;

    FOR_EACH (struct listener, listener, listeners) {
        check_fields(&listener->compiler, listener->stream->event);
        compile_occurrence(&listener->compiler, network, listener->stream);
        if (listener->compiler.failed)
            return false;
    }
    FOR_EACH (struct listener, listener, listeners) {
        struct stream *stream = listener->stream;

        FOR_EACH_POINTER (struct measure, measure, network->measures)
            if (takes_event(measure, stream) && reads_labels(measure) &&
                !(measure->events & compiled_events))
                compile_measure(&listener->compiler, measure);
        compiled_events |= 1ULL << stream->event->index;
        if (listener->compiler.failed)
            return false;
    }
    FOR_EACH (struct listener, listener, listeners) {
        if (listener->stream->sends_rows) {
            compile_columns(&listener->compiler, listener->stream, &words);
            send.immediate |= 1ULL << listener->stream->event->index;
            send.mode |= listener->stream->sends_misses;
        }
        if (send.immediate && listener == LAST_ELEMENT(struct listener, listeners))
            emit_effect(&listener->compiler, send, NULL, NULL);
        if (listener->compiler.failed)
            return false;
    }
    return true;
}

bool compile_events(struct program *program, struct routine *routine, const GPtrArray *contracts,
                    const char *function, const struct environment *environment)
{
    for (enum moment moment = MOMENT_ENTRY; moment <= MOMENT_RETURN; moment++) {
        g_autoptr(GArray) listeners = NEW_ARRAY(struct listener);

        FOR_EACH_POINTER (const struct contract, contract, contracts) {
            if (!contract->event || contract->event->moment != moment)
                continue;
            struct listener listener = {
                new_compiler(program, routine, contract, function, environment),
                stream_of(program->network, contract->event)};

            listener.compiler.moment = moment;
            listener.compiler.moments = contract->event->moments;
            listener.compiler.span = contract->event->span;
            listener.compiler.visible_fields = contract->event->fields->len;
            listener.compiler.hides_terms = true;
            routine->flags |= moment == MOMENT_RETURN ? BINDING_RETURNS : 0;
            g_array_append_val(listeners, listener);
        }
        if (!compile_moment(program->network, listeners))
            return false;
    }
    return true;
}
