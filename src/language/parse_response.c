/* What is to be done at a violation, a flag or an alarm. */
#include <string.h>

#include "base/diagnostics.h"
#include "language/parser.h"

#define MAX_ERRNO 255

const char *parse_response(const char *name, unsigned *responses)
{
    for (unsigned response = 1; response < 1 << RESPONSE_KINDS; response <<= 1) {
        if (strcmp(name, response_name(response)) == 0) {
            *responses |= response;
            return NULL;
        }
    }
    return keep(g_strdup_printf(
        "there is no response '%s'; choose log, core, skip, stop, term or kill", name));
}

static void parse_order(struct parser *parser, struct responses *responses, bool releases)
{
    struct order order = {parse_expression(parser), releases};

    if (order.call->kind != EXPRESSION_NAME && (releases || order.call->kind != EXPRESSION_CALL))
        parser_error(parser, order.call->span,
                     "write 'invoke ACTION(ARGUMENTS)' or 'release ACTION'");
    responses->chosen |= RESPONSE_INVOKE;
    responses->orders = responses->orders ?: keep_array(sizeof(struct order));
    g_array_append_val(responses->orders, order);
}

void parse_responses(struct parser *parser, struct responses *responses)
{
    open_block(parser);
    while (more_statements(parser)) {
        const struct token *name = parser_expect_word(parser, "a response");
        const char *problem = NULL;

        if (token_is(name, "invoke") || token_is(name, "release"))
            parse_order(parser, responses, token_is(name, "release"));
        else if ((problem = parse_response(name->text, &responses->chosen)))
            parser_error(parser, name->span, "%s, or invoke or release an action", problem);
        if (token_is(name, "skip"))
            responses->skip_span = name->span;
        if (token_is(name, "log") && parser->token->kind == TOKEN_STRING)
            responses->log_path = parser_next(parser)->text;
        end_statement(parser);
    }
    parser_expect(parser, "}");
}

static int parse_errno(struct parser *parser)
{
    const struct token *name = parser_expect_word(parser, "a name such as EINVAL");
    struct suggestion suggestion = {.typed = name->text};

    for (int error = 1; error <= MAX_ERRNO; error++) {
        if (g_strcmp0(strerrorname_np(error), name->text) == 0)
            return error;
        suggestion_consider(&suggestion, strerrorname_np(error) ?: "");
    }
    parser_error(parser, name->span, "errno has no value '%s'%s", name->text,
                 suggestion_text(&suggestion));
    return 0;
}

void parse_skip_result(struct parser *parser, struct skip_result *result)
{
    parser_expect(parser, "return");
    result->is_given = true;
    if (parser->token->kind != TOKEN_NEWLINE && !token_is(parser->token, ";") &&
        !token_is(parser->token, "}") && !token_is(parser->token, "errno"))
        result->value = parse_expression(parser);
    if (parser_accept(parser, "errno"))
        result->error = parse_errno(parser);
    end_statement(parser);
}
