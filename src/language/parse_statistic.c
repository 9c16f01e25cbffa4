/* Events, and the statistics over them. */
#include <string.h>

#include "language/parser.h"
#include "shared/statistics.h"

bool accept_clause(struct parser *parser, const char *keyword)
{
    if (parser->token->kind == TOKEN_NEWLINE && token_is(parser_peek(parser, 1), keyword))
        parser_next(parser);
    return parser_accept(parser, keyword);
}

bool accept_comma(struct parser *parser)
{
    if (!parser_accept(parser, ","))
        return false;
    parser_skip_newline(parser);
    return true;
}

const struct token *parse_unused_name(struct parser *parser,
                                      const struct specification *specification)
{
    const struct token *name = parser_expect_word(parser, "a name");
    bool is_taken = key_index(specification->conditions, name->text) >= 0 ||
                    key_index(specification->variables, name->text) >= 0;

    FOR_EACH_POINTER (struct event, event, specification->events)
        is_taken |= strcmp(event->name, name->text) == 0;
    FOR_EACH_POINTER (struct statistic, statistic, specification->statistics)
        is_taken |= strcmp(statistic->name, name->text) == 0;
    if (specification->statistics->len > MAX_STATISTICS)
        parser_error(parser, name->span, "there can be at most %d statistics", MAX_STATISTICS);
    if (is_taken)
        parser_error(parser, name->span,
                     "there is already an event or other declaration called '%s'", name->text);
    return name;
}

const struct token *parse_new_name(struct parser *parser, const struct specification *specification)
{
    const struct token *name = parse_unused_name(parser, specification);

    parser_expect(parser, "=");
    parser_skip_newline(parser);
    return name;
}

static void add_field(struct parser *parser, GArray *fields, struct field field)
{
    if (fields->len == MAX_FIELDS)
        parser_error(parser, field.expression->span, "an event can have at most %d fields",
                     MAX_FIELDS);
    FOR_EACH (struct field, other, fields)
        if (strcmp(other->name, field.name) == 0)
            parser_error(parser, field.expression->span, "'%s' is named twice", field.name);
    g_array_append_val(fields, field);
}

static void parse_fields(struct parser *parser, GArray *fields)
{
    do {
        const char *name = parser_expect_word(parser, "a field's name")->text;

        parser_expect(parser, "=");
        add_field(parser, fields, (struct field){name, parse_expression(parser)});
    } while (accept_comma(parser));
}

bool accept_once(struct parser *parser, const char *keyword, const struct expression **expression)
{
    if (*expression || !accept_clause(parser, keyword))
        return false;
    *expression = parse_expression(parser);
    return true;
}

static void parse_event_probe(struct parser *parser, struct specification *specification,
                              struct event *event)
{
    const struct token *keyword = parser_next(parser);
    struct contract *probe = token_is(keyword, "write") ? parse_watch(parser) : parse_probe(parser);

    event->moment = event->moments = token_is(keyword, "return") ? MOMENT_RETURN : MOMENT_ENTRY;
    probe->name = event->name;
    probe->event = event;
    event->probe = probe;
    g_ptr_array_add(specification->contracts, probe);
}

/* An event may be called write too, and others may be derived from it. */
static bool starts_watch(const struct parser *parser)
{
    static const char *const continuations[] = {"when", "and", "or", "per", NULL};
    const struct token *next = parser_peek(parser, 1);

    return token_is(parser->token, "write") && next->kind == TOKEN_WORD &&
           !g_strv_contains(continuations, next->text);
}

void parse_event(struct parser *parser, struct specification *specification)
{
    const struct token *name = parse_new_name(parser, specification);
    if (!token_is(parser->token, "call") && !token_is(parser->token, "return") &&
        !token_is(parser->token, "row") && !starts_watch(parser)) {
        parse_signal_body(parser, specification, DECLARED_EVENT, name);
        return;
    }
    struct event *event = event_new(specification, name->text, name->span);
    if (!event) {
        parser_error(parser, name->span, "there can be at most %d events", MAX_EVENTS);
        return;
    }
    if (!parser_accept(parser, "row"))
        parse_event_probe(parser, specification, event);
    for (;;) {
        if (accept_clause(parser, "with"))
            parse_fields(parser, event->fields);
        else if (!accept_once(parser, "when", &event->condition) &&
                 !accept_once(parser, "sample", &event->sample_rate))
            break;
    }
    end_statement(parser);
}

void parse_emit(struct parser *parser, struct specification *specification)
{
    do {
        const struct expression *emitted = parse_expression(parser);

        if (emitted->kind != EXPRESSION_NAME && emitted->kind != EXPRESSION_CALL)
            parser_error(parser, emitted->span,
                         "emit takes a name, as in 'emit opened' or 'emit opened(path, fd)'");
        g_ptr_array_add(specification->emitted, (void *)emitted);
    } while (accept_comma(parser));
    end_statement(parser);
}

bool accept_keys(struct parser *parser, GArray *keys)
{
    if (keys->len || !accept_clause(parser, "per"))
        return false;
    do {
        const struct expression *key = parse_expression(parser);
        bool is_field = key->kind == EXPRESSION_MEMBER && key->operands[0]->kind == EXPRESSION_NAME;

        if (keys->len == MAX_KEYS)
            parser_error(parser, key->span, "a statistic can have at most %d keys", MAX_KEYS);
        add_field(parser, keys, (struct field){is_field ? key->text : span_label(key->span), key});
    } while (accept_comma(parser));
    return true;
}

bool accept_time(struct parser *parser, const char *keyword, uint64_t *nanoseconds)
{
    if (*nanoseconds || !accept_clause(parser, keyword))
        return false;
    if (parser->token->kind != TOKEN_INTEGER || !parser->token->number ||
        parser->token->number >> 62 ||
        g_ascii_isdigit(parser->token->span.source->text[parser->token->span.end - 1]))
        parser_expected(parser, "a time such as 30s");
    *nanoseconds = parser_next(parser)->number;
    return true;
}

/* `when` guards the trigger that it follows. */
static void parse_clauses(struct parser *parser, struct statistic *statistic)
{
    struct clause *latest = &statistic->update;

    for (;;) {
        if (accept_once(parser, "on", &statistic->update.trigger))
            latest = &statistic->update;
        else if (accept_once(parser, "from", &statistic->opening.trigger))
            latest = &statistic->opening;
        else if (accept_once(parser, "until", &statistic->closing.trigger))
            latest = &statistic->closing;
        else if (accept_clause(parser, "include_open"))
            statistic->includes_opening = true;
        else if (accept_clause(parser, "include_close"))
            statistic->includes_closing = true;
        else if (!accept_once(parser, "when", &latest->guard) &&
                 !accept_time(parser, "for", &statistic->duration) &&
                 !accept_keys(parser, statistic->keys))
            return;
    }
}

void parse_statistic(struct parser *parser, struct specification *specification)
{
    const struct token *name = parse_new_name(parser, specification);
    struct statistic *statistic = new_statistic(DECLARED_STATISTIC, name);

    statistic->is_limit = parser_accept(parser, "limit");
    statistic->body = parse_expression(parser);
    parse_clauses(parser, statistic);
    end_statement(parser);

    bool has_end = statistic->closing.trigger || statistic->duration;
    if (statistic->opening.trigger && !has_end)
        parser_error(parser, statistic->opening.trigger->span,
                     "an interval needs an end: 'until EVENT' or 'for TIME'");
    if (!statistic->opening.trigger &&
        (has_end || statistic->includes_opening || statistic->includes_closing))
        parser_error(parser, name->span, "an interval needs a start: 'from EVENT'");
    g_ptr_array_add(specification->statistics, statistic);
}
