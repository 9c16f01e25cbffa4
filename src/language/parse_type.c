/* C types and signatures, as one would copy them from a header. */
#include <string.h>

#include "language/parser.h"

#define MAX_PARAMETERS 64
#define MAX_POINTER_LEVELS 16

static const char *const qualifiers[] = {"const", "volatile", "restrict", "__restrict", NULL};
static const char *const tags[] = {"struct", "union", "enum", "class", NULL};
static const char *const basic_words[] = {"void",   "char",     "short", "int",    "long",
                                          "signed", "unsigned", "float", "double", NULL};

static bool is_among(const struct token *token, const char *const *words)
{
    return token->kind == TOKEN_WORD && g_strv_contains(words, token->text);
}

static bool skip_qualifiers(struct parser *parser)
{
    bool is_const = false;

    while (is_among(parser->token, qualifiers))
        is_const |= token_is(parser_next(parser), "const");
    return is_const;
}

bool starts_type(const struct parser *parser, int ahead)
{
    const struct token *token = parser_peek(parser, ahead);

    if (token->kind != TOKEN_WORD)
        return false;
    if (is_among(token, qualifiers) || is_among(token, basic_words) || type_standard(token->text) ||
        (is_among(token, tags) && token[1].kind == TOKEN_WORD))
        return true;
    /* Any other name is a type only in `name *)`, which is no expression. */
    const struct token *after = token + 1;
    while (token_is(after, "*"))
        after++;
    return after > token + 1 && token_is(after, ")");
}

static const struct type *parse_basic_type(struct parser *parser)
{
    struct span first = parser->token->span;
    struct type type = {.kind = TYPE_INTEGER, .size = 4, .is_signed = true};
    bool is_double = false;

    while (is_among(parser->token, basic_words)) {
        const struct token *word = parser_next(parser);

        if (token_is(word, "void"))
            return &type_void;
        if (token_is(word, "float") || token_is(word, "double"))
            type.kind = TYPE_FLOAT;
        if (token_is(word, "char") || token_is(word, "short"))
            type.size = token_is(word, "char") ? 1 : 2;
        if (token_is(word, "long"))
            type.size = 8;
        is_double |= token_is(word, "double");
        type.is_signed &= !token_is(word, "unsigned");
    }
    type.size *= is_double ? 2 : 1;
    type.name = span_label(parser_span_from(parser, first));
    return KEEP_COPY(type);
}

static const struct type *parse_named_type(struct parser *parser)
{
    const char *tag = is_among(parser->token, tags) ? parser_next(parser)->text : NULL;
    const char *name = parser_expect_word(parser, "a type")->text;
    struct type type = {.kind = TYPE_NAMED,
                        .name = tag ? keep(g_strjoin(" ", tag, name, NULL)) : name};

    if (!tag && type_standard(name))
        return type_standard(name);
    if (!tag && strcmp(name, "va_list") == 0)
        return type_alias(type_pointer_to(&type_void), name);
    return KEEP_COPY(type);
}

const struct type *parse_type(struct parser *parser)
{
    bool is_const = skip_qualifiers(parser);
    const struct type *type =
        is_among(parser->token, basic_words) ? parse_basic_type(parser) : parse_named_type(parser);

    is_const |= skip_qualifiers(parser);
    if (is_const && type->kind != TYPE_NAMED)
        type = type_alias(type, keep(g_strconcat("const ", type->name, NULL)));
    for (int levels = 0; parser_accept(parser, "*"); levels++) {
        if (levels == MAX_POINTER_LEVELS)
            parser_error(parser, parser->token[-1].span, "too many levels of pointers");
        type = type_pointer_to(type);
        skip_qualifiers(parser);
    }
    return type;
}

static void skip_bracketed(struct parser *parser, const char *open, const char *close)
{
    parser_expect(parser, open);
    for (int depth = 1; depth && parser->token->kind != TOKEN_END; parser_next(parser))
        depth += token_is(parser->token, open) - token_is(parser->token, close);
}

static struct parameter parse_parameter(struct parser *parser)
{
    static const struct type placeholder = {.kind = TYPE_INTEGER, .name = "_", .size = 8};
    static const struct type function = {.kind = TYPE_FUNCTION, .name = "function", .size = 1};
    struct parameter parameter = {.type = &placeholder};

    if (parser_accept(parser, "_"))
        return parameter;
    parameter.type = parse_type(parser);

    bool is_callback = parser_accept(parser, "(");
    if (is_callback)
        parser_expect(parser, "*");
    if (parser->token->kind == TOKEN_WORD && !parser_accept(parser, "_"))
        parameter.name = parser_next(parser)->text;
    if (is_callback) {
        parser_expect(parser, ")");
        skip_bracketed(parser, "(", ")");
        parameter.type = type_pointer_to(&function);
    } else if (token_is(parser->token, "[")) {
        skip_bracketed(parser, "[", "]");
        parameter.type = type_pointer_to(parameter.type);
    }
    return parameter;
}

static void add_parameter(struct parser *parser, struct signature *signature)
{
    struct span first = parser->token->span;
    struct parameter parameter = parse_parameter(parser);
    struct span span = parser_span_from(parser, first);

    FOR_EACH (struct parameter, other, signature->parameters)
        if (parameter.name && g_strcmp0(other->name, parameter.name) == 0)
            parser_error(parser, span, "there is already a parameter '%s'", parameter.name);
    if (parameter.type->kind == TYPE_VOID)
        parser_error(parser, span, "a parameter cannot be void");
    if (signature->parameters->len == MAX_PARAMETERS)
        parser_error(parser, span, "a signature can have at most %d parameters", MAX_PARAMETERS);
    g_array_append_val(signature->parameters, parameter);
}

const struct signature *parse_signature(struct parser *parser)
{
    struct signature signature = {.parameters = keep_array(sizeof(struct parameter))};

    parser_expect(parser, "(");
    if (token_is(parser_peek(parser, 1), ")"))
        parser_accept(parser, "void");
    for (bool more = !token_is(parser->token, ")"); more;) {
        signature.is_variadic = parser_accept(parser, "...");
        if (!signature.is_variadic)
            add_parameter(parser, &signature);
        more = !signature.is_variadic && parser_accept(parser, ",");
    }
    if (!parser_accept(parser, ")"))
        parser_expected(parser, "',' or ')'");
    if (parser_accept(parser, "->"))
        signature.result = parse_type(parser);
    return KEEP_COPY(signature);
}
