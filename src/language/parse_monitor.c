/* Rules, temporal definitions and monitors, conditions, variables and alarms. */
#include <string.h>

#include "language/parser.h"

const struct expression *parse_name(struct parser *parser, const char *what)
{
    const struct token *token = parser_expect_word(parser, what);

    return name_expression(token->text, token->span);
}

void expect_assignment(struct parser *parser)
{
    parser_accept(parser, ":");
    parser_expect(parser, "=");
    parser_skip_newline(parser);
}

static struct formal parse_formal(struct parser *parser)
{
    struct formal formal = {0};

    if (parser_peek(parser, 1)->kind == TOKEN_WORD)
        formal.type = parser_expect_word(parser, "a type")->text;
    formal.name = parser_expect_word(parser, "a parameter")->text;
    if (formal.type && parser_accept(parser, "="))
        formal.otherwise = parse_expression(parser);
    return formal;
}

struct definition_head parse_definition_head(struct parser *parser, const GPtrArray *others)
{
    struct definition_head head = {.summary = comment_above(parser->token[-1].span),
                                   .formals = keep_array(sizeof(struct formal))};
    const struct token *name = parser_expect_word(parser, "a name");

    head.name = name->text;
    if (find_definition(others, head.name))
        parser_error(parser, name->span, "'%s' is defined already", head.name);
    parser_expect(parser, "(");
    for (bool more = !token_is(parser->token, ")"); more; more = parser_accept(parser, ",")) {
        struct formal formal = parse_formal(parser);

        if (formal_index(&head, formal.name) >= 0 || head.formals->len == MAX_OPERANDS)
            parser_error(parser, parser->token[-1].span,
                         "there can be %d parameters, each with its own name", MAX_OPERANDS);
        g_array_append_val(head.formals, formal);
    }
    parser_expect(parser, ")");
    head.span = parser_span_from(parser, name->span);
    return head;
}

void parse_temporal_definition(struct parser *parser, struct specification *specification)
{
    struct temporal_definition *definition = KEEP_NEW(struct temporal_definition);

    definition->is_maximal = token_is(&parser->token[-1], "max");
    definition->head = parse_definition_head(parser, specification->definitions);
    expect_assignment(parser);
    definition->body = parse_expression(parser);
    end_statement(parser);
    g_ptr_array_add(specification->definitions, definition);
}

static void parse_ending(struct parser *parser, struct specification *specification,
                         struct statistic *statistic)
{
    accept_keys(parser, statistic->keys);
    if (token_is(parser->token, "{"))
        parse_responses(parser, &statistic->responses);
    end_statement(parser);
    g_ptr_array_add(specification->statistics, statistic);
}

static const struct expression *parse_signal_expression(struct parser *parser)
{
    parser->when_is_operator = true;
    const struct expression *expression = parse_expression(parser);
    parser->when_is_operator = false;
    return expression;
}

void parse_rule(struct parser *parser, struct specification *specification)
{
    struct statistic *rule = new_statistic(DECLARED_RULE, parse_new_name(parser, specification));

    rule->body = parse_name(parser, "the name of a chart");
    parser_expect(parser, "(");
    for (bool more = !token_is(parser->token, ")"); more; more = parser_accept(parser, ",")) {
        struct field argument = {0};

        if (parser->token->kind == TOKEN_WORD && token_is(parser_peek(parser, 1), ":")) {
            argument.name = parser_next(parser)->text;
            parser_next(parser);
        }
        argument.expression =
            token_is(parser->token, "eager") ? NULL : parse_signal_expression(parser);
        if (!argument.expression)
            argument = (struct field){"eager", name_expression("true", parser_next(parser)->span)};
        g_array_append_val(rule->arguments, argument);
    }
    parser_expect(parser, ")");
    accept_keys(parser, rule->keys);
    if (token_is(parser->token, "eager"))
        g_array_append_vals(
            rule->arguments,
            &(struct field){"eager", name_expression("true", parser_next(parser)->span)}, 1);
    accept_once(parser, "threshold", &rule->threshold);
    parse_ending(parser, specification, rule);
}

void parse_monitor(struct parser *parser, struct specification *specification)
{
    struct statistic *monitor =
        new_statistic(DECLARED_MONITOR, parse_new_name(parser, specification));

    monitor->body = parse_expression(parser);
    accept_keys(parser, monitor->keys);
    if (parser_accept(parser, "trace"))
        monitor->trace_length = parse_trace_length(parser);
    parse_ending(parser, specification, monitor);
}

unsigned parse_trace_length(struct parser *parser)
{
    if (parser->token->kind != TOKEN_INTEGER || parser->token->number - 1 >= MAX_TRACE_LENGTH)
        parser_expected(parser,
                        "the number of rows to keep, from 1 to " G_STRINGIFY(MAX_TRACE_LENGTH));
    return parser_next(parser)->number;
}

void parse_signal_body(struct parser *parser, struct specification *specification,
                       enum declared kind, const struct token *name)
{
    struct statistic *signal = new_statistic(kind, name);

    signal->body = parse_signal_expression(parser);
    parse_ending(parser, specification, signal);
}

void parse_alarm(struct parser *parser, struct specification *specification)
{
    enum declared kind = token_is(&parser->token[-1], "alarm") ? DECLARED_ALARM : DECLARED_SAFETY;

    parse_signal_body(parser, specification, kind, parse_new_name(parser, specification));
}

void parse_condition(struct parser *parser, struct specification *specification)
{
    GArray *into =
        token_is(&parser->token[-1], "var") ? specification->variables : specification->conditions;
    struct field field = {parse_new_name(parser, specification)->text};

    field.expression = parse_signal_expression(parser);
    end_statement(parser);
    g_array_append_val(into, field);
}

void parse_assignments(struct parser *parser, struct specification *specification)
{
    const struct expression *trigger = parse_signal_expression(parser);

    open_block(parser);
    while (more_statements(parser)) {
        struct assignment assignment = {trigger, parse_name(parser, "a variable")};

        expect_assignment(parser);
        assignment.value = parse_expression(parser);
        end_statement(parser);
        g_array_append_val(specification->assignments, assignment);
    }
    parser_expect(parser, "}");
}
