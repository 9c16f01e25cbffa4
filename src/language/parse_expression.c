/* Expressions: C's, with words for the logical operators. */
#include "language/parser.h"

#define MAX_DEPTH 200

enum precedence {
    GUARDING = 1,
    IMPLICATION,
    DISJUNCTION,
    CONJUNCTION,
    SEQUENCE,
    NEGATION, /* the word `not`, so that `not a == b` reads as it is spoken */
    BIT_OR,
    BIT_XOR,
    BIT_AND,
    EQUALITY,
    ORDER,
    SHIFT,
    SUM,
    PRODUCT,
};

static const struct binary_operator {
    const char *text;
    enum precedence precedence;
    enum arithmetic operation;
    enum expression_kind kind; /* unless it is arithmetic */
} binary_operators[] = {
    {"when", GUARDING, 0, EXPRESSION_WHEN},
    {"then", SEQUENCE, 0, EXPRESSION_THEN},
    {"implies", IMPLICATION, ARITHMETIC_IMPLIES},
    {"or", DISJUNCTION, ARITHMETIC_OR},
    {"||", DISJUNCTION, ARITHMETIC_OR},
    {"and", CONJUNCTION, ARITHMETIC_AND},
    {"&&", CONJUNCTION, ARITHMETIC_AND},
    {"|", BIT_OR, ARITHMETIC_BIT_OR},
    {"^", BIT_XOR, ARITHMETIC_BIT_XOR},
    {"&", BIT_AND, ARITHMETIC_BIT_AND},
    {"==", EQUALITY, ARITHMETIC_EQUAL},
    {"!=", EQUALITY, ARITHMETIC_NOT_EQUAL},
    {"contains", EQUALITY, 0, EXPRESSION_CONTAINS},
    {"<", ORDER, ARITHMETIC_LESS},
    {"<=", ORDER, ARITHMETIC_LESS_EQUAL},
    {">", ORDER, ARITHMETIC_GREATER},
    {">=", ORDER, ARITHMETIC_GREATER_EQUAL},
    {"<<", SHIFT, ARITHMETIC_SHIFT_LEFT},
    {">>", SHIFT, ARITHMETIC_SHIFT_RIGHT},
    {"+", SUM, ARITHMETIC_ADD},
    {"-", SUM, ARITHMETIC_SUBTRACT},
    {"*", PRODUCT, ARITHMETIC_MULTIPLY},
    {"/", PRODUCT, ARITHMETIC_DIVIDE},
    {"%", PRODUCT, ARITHMETIC_REMAINDER},
};

static const struct {
    const char *text;
    enum expression_kind kind;
} prefix_operators[] = {{"!", EXPRESSION_NOT},
                        {"-", EXPRESSION_NEGATE},
                        {"~", EXPRESSION_COMPLEMENT},
                        {"*", EXPRESSION_DEREFERENCE},
                        {"&", EXPRESSION_ADDRESS}};

static struct expression *parse_unary(struct parser *parser);

static struct expression *new_node(enum expression_kind kind, struct span span)
{
    struct expression node = {.kind = kind, .span = span, .name_span = span};

    return KEEP_COPY(node);
}

static void limit_depth(struct parser *parser, int depth)
{
    if (depth > MAX_DEPTH)
        parser_error(parser, parser->token->span,
                     "this expression is more than %d levels deep; split it", MAX_DEPTH);
}

static struct expression *add_operand(struct parser *parser, struct expression *node,
                                      const struct expression *operand)
{
    if (node->operand_count == MAX_OPERANDS)
        parser_error(parser, operand->span, "no function takes more than %d arguments",
                     MAX_OPERANDS);
    else
        node->operands[node->operand_count++] = operand;
    node->depth = MAX(node->depth, operand->depth + 1);
    limit_depth(parser, node->depth);
    node->span = parser_span_from(parser, node->span);
    return node;
}

static struct expression *close_node(struct parser *parser, struct expression *node,
                                     const char *text)
{
    parser_expect(parser, text);
    node->span = parser_span_from(parser, node->span);
    return node;
}

static const struct binary_operator *find_operator(const struct token *token)
{
    for (size_t i = 0; i < G_N_ELEMENTS(binary_operators); i++)
        if (token_is(token, binary_operators[i].text))
            return &binary_operators[i];
    return NULL;
}

static struct expression *parse_primary(struct parser *parser)
{
    const struct token *token = parser->token;
    struct expression *node = new_node(EXPRESSION_INTEGER, token->span);

    if (parser_accept(parser, "(")) {
        *node = *parse_expression(parser);
        node->span = token->span;
        return close_node(parser, node, ")");
    }
    if (parser_accept(parser, "[")) {
        node->kind = EXPRESSION_INTERVAL;
        add_operand(parser, node, parse_expression(parser));
        parser_expect(parser, ",");
        return close_node(parser, add_operand(parser, node, parse_expression(parser)), ")");
    }
    if (token->kind == TOKEN_STRING)
        node->kind = EXPRESSION_STRING;
    else if (token->kind == TOKEN_REAL)
        node->kind = EXPRESSION_REAL;
    else if (token->kind == TOKEN_WORD && !find_operator(token))
        node->kind = EXPRESSION_NAME;
    else if (token->kind != TOKEN_INTEGER)
        parser_expected(parser, "a value");
    node->text = token->text;
    node->number = token->number;
    node->real = token->real;
    parser_next(parser);
    if (node->kind != EXPRESSION_NAME || !parser_accept(parser, "("))
        return node;

    node->kind = EXPRESSION_CALL;
    for (bool more = !token_is(parser->token, ")"); more; more = parser_accept(parser, ","))
        add_operand(parser, node, parse_expression(parser));
    return close_node(parser, node, ")");
}

/* In a transition, `a->b` is still a member, and `a -> b` leads to a state. */
static bool ends_at_arrow(const struct parser *parser)
{
    return parser->arrow_ends_expression && !parser->failed && token_is(parser->token, "->") &&
           (parser->token[-1].span.end < parser->token->span.start ||
            g_ascii_isupper(parser->token[1].text[0]));
}

/* `next` is an operator only before an operand, so that it can be a parameter's name too. */
static bool accept_temporal_prefix(struct parser *parser, struct expression *node)
{
    const struct token *after = parser_peek(parser, 1);

    if ((!token_is(parser->token, "next") && !token_is(parser->token, "prev")) ||
        !((after->kind == TOKEN_WORD && !find_operator(after)) || token_is(after, "(") ||
          token_is(after, "!")))
        return false;
    node->kind = token_is(parser_next(parser), "next") ? EXPRESSION_NEXT : EXPRESSION_PREVIOUS;
    return true;
}

static struct expression *parse_postfix(struct parser *parser)
{
    struct expression *node = parse_primary(parser);

    for (;;) {
        if (parser_accept(parser, "[")) {
            node = add_operand(parser, new_node(EXPRESSION_INDEX, node->span), node);
            close_node(parser, add_operand(parser, node, parse_expression(parser)), "]");
        } else if (parser_accept(parser, ".") ||
                   (!ends_at_arrow(parser) && parser_accept(parser, "->"))) {
            const struct token *name = parser_expect_word(parser, "a member's name");

            node = add_operand(parser, new_node(EXPRESSION_MEMBER, node->span), node);
            node->text = name->text;
            node->name_span = name->span;
        } else {
            return node;
        }
    }
}

static bool accept_bracketed_type(struct parser *parser, struct expression *node)
{
    if (!token_is(parser->token, "(") || !starts_type(parser, 1))
        return false;
    parser_next(parser);
    node->type = parse_type(parser);
    close_node(parser, node, ")");
    return true;
}

static struct expression *parse_prefixed(struct parser *parser)
{
    struct expression *node = new_node(EXPRESSION_CAST, parser->token->span);

    for (size_t i = 0; i < G_N_ELEMENTS(prefix_operators); i++) {
        if (parser_accept(parser, prefix_operators[i].text)) {
            node->kind = prefix_operators[i].kind;
            return add_operand(parser, node, parse_unary(parser));
        }
    }
    if (parser_accept(parser, "sizeof")) {
        node->kind = EXPRESSION_SIZEOF;
        if (accept_bracketed_type(parser, node))
            return node;
    } else if (!accept_bracketed_type(parser, node)) {
        return parse_postfix(parser);
    }
    return add_operand(parser, node, parse_unary(parser));
}

static struct expression *parse_unary(struct parser *parser)
{
    limit_depth(parser, ++parser->depth);
    struct expression *node = parse_prefixed(parser);
    parser->depth--;
    return node;
}

/* A line that starts with a logical operator continues the one before. */
static const struct binary_operator *next_operator(struct parser *parser)
{
    const struct binary_operator *continued = find_operator(parser_peek(parser, 1));

    if (parser->token->kind == TOKEN_NEWLINE && continued && continued->precedence < NEGATION &&
        continued->precedence > GUARDING)
        parser_next(parser);
    return find_operator(parser->token);
}

static struct expression *parse_binary(struct parser *parser, enum precedence lowest)
{
    struct expression *left = new_node(EXPRESSION_NOT, parser->token->span);
    enum precedence previous = 0;

    limit_depth(parser, ++parser->depth);
    if (parser_accept(parser, "not") || accept_temporal_prefix(parser, left))
        add_operand(parser, left, parse_binary(parser, NEGATION));
    else
        left = parse_unary(parser);

    for (const struct binary_operator *found;
         (found = next_operator(parser)) && found->precedence >= lowest;
         previous = found->precedence) {
        struct expression *node = new_node(found->kind ?: EXPRESSION_ARITHMETIC, left->span);

        node->operation = found->operation;
        node->name_span = parser_next(parser)->span;
        if (found->precedence == ORDER && previous == ORDER)
            parser_error(parser, node->name_span, "comparisons do not chain; join them with 'and'");
        parser_skip_newline(parser);
        add_operand(parser, node, left);
        left = add_operand(
            parser, node,
            parse_binary(parser, found->precedence + (found->precedence != IMPLICATION)));
    }
    parser->depth--;
    return left;
}

const struct expression *parse_expression(struct parser *parser)
{
    struct expression *node =
        parse_binary(parser, parser->when_is_operator ? GUARDING : IMPLICATION);

    if (!parser_accept(parser, "?"))
        return node;
    limit_depth(parser, ++parser->depth);
    node = add_operand(parser, new_node(EXPRESSION_CONDITIONAL, node->span), node);
    parser_skip_newline(parser);
    add_operand(parser, node, parse_expression(parser));
    parser_expect(parser, ":");
    parser_skip_newline(parser);
    add_operand(parser, node, parse_expression(parser));
    parser->depth--;
    return node;
}

const struct expression *synthetic_expression(const char *text)
{
    struct parser parser = {
        .token = ELEMENT(struct token, tokenize(source_from_text("built-in", text)), 0)};

    return parse_expression(&parser);
}
