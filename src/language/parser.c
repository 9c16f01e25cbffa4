/* The token stream, as the parse_*.c files read it. */
#include "language/parser.h"

#include <string.h>

const struct token *parser_peek(const struct parser *parser, int ahead)
{
    const struct token *token = parser->token;

    while (ahead-- > 0 && token->kind != TOKEN_END)
        token++;
    return token;
}

const struct token *parser_next(struct parser *parser)
{
    const struct token *token = parser->token;

    parser->token = parser_peek(parser, 1);
    return token;
}

bool token_is(const struct token *token, const char *text)
{
    return (token->kind == TOKEN_WORD || token->kind == TOKEN_SYMBOL) &&
           strcmp(token->text, text) == 0;
}

bool parser_accept(struct parser *parser, const char *text)
{
    return token_is(parser->token, text) && parser_next(parser);
}

void parser_expect(struct parser *parser, const char *text)
{
    if (!parser_accept(parser, text))
        parser_expected(parser, keep(g_strdup_printf("'%s'", text)));
}

const struct token *parser_expect_word(struct parser *parser, const char *what)
{
    if (parser->token->kind != TOKEN_WORD)
        parser_expected(parser, what);
    return parser_next(parser);
}

void parser_skip_newline(struct parser *parser)
{
    if (parser->token->kind == TOKEN_NEWLINE)
        parser_next(parser);
}

struct span parser_span_from(const struct parser *parser, struct span first)
{
    return parser->failed ? first : span_join(first, parser->token[-1].span);
}

void parser_error(struct parser *parser, struct span span, const char *format, ...)
{
    va_list values;

    if (parser->failed)
        return;
    va_start(values, format);
    span_verror(span, format, values);
    va_end(values);
    parser->failed = true;
    while (parser->token->kind != TOKEN_END)
        parser->token++;
}

void parser_expected(struct parser *parser, const char *what)
{
    const struct token *token = parser->token;

    if (token->kind == TOKEN_END || token->kind == TOKEN_NEWLINE)
        parser_error(parser, token->span, "expected %s before the end of the %s", what,
                     token->kind == TOKEN_END ? "text" : "line");
    else
        parser_error(parser, token->span, "expected %s, not '%s'%s", what, span_text(token->span),
                     token_is(token, "=") ? "; compare with '=='" : "");
}
