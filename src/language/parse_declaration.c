/* Top-level declarations. A new kind is a row in `declarations` and a list in the specification. */
#include <string.h>

#include "language/parser.h"
#include "shared/code.h"

static const struct {
    const char *keyword;
    enum moment moments;
} check_kinds[] = {
    {"pre", MOMENT_ENTRY}, {"post", MOMENT_RETURN}, {"inv", MOMENT_ENTRY | MOMENT_RETURN}};

/* Moves to the next statement, if there is one before the closing brace or the end. */
bool more_statements(struct parser *parser)
{
    while (parser->token->kind == TOKEN_NEWLINE || token_is(parser->token, ";"))
        parser_next(parser);
    return parser->token->kind != TOKEN_END && !token_is(parser->token, "}");
}

void end_statement(struct parser *parser)
{
    const struct token *token = parser->token;

    if (token->kind != TOKEN_NEWLINE && token->kind != TOKEN_END && !token_is(token, ";") &&
        !token_is(token, "}"))
        parser_expected(parser, "an operator, ';' or a new line");
}

void open_block(struct parser *parser)
{
    parser_skip_newline(parser);
    parser_expect(parser, "{");
}

static const struct {
    const char *prefix;
    enum point_kind kind;
    const char *group; /* what that is called, if it has one */
} point_kinds[] = {{"kernel", POINT_KERNEL},
                   {"syscall", POINT_SYSTEM_CALL},
                   {"tracepoint", POINT_TRACEPOINT, "a tracepoint's group"},
                   {"usdt", POINT_USDT, "a provider"}};

static const char *parse_point_part(struct parser *parser, const char *what)
{
    return (parser->token->kind == TOKEN_STRING ? parser_next(parser)
                                                : parser_expect_word(parser, what))
        ->text;
}

/* After the prefix and its colon. */
static void parse_prefixed_point(struct parser *parser, const struct token *prefix,
                                 struct probe_point *point)
{
    struct suggestion suggestion = {.typed = prefix->text};

    for (size_t i = 0; i < G_N_ELEMENTS(point_kinds); i++) {
        suggestion_consider(&suggestion, point_kinds[i].prefix);
        if (!token_is(prefix, point_kinds[i].prefix))
            continue;
        point->kind = point_kinds[i].kind;
        if (point_kinds[i].group) {
            point->group = parse_point_part(parser, point_kinds[i].group);
            parser_expect(parser, ":");
        }
        point->name = parse_point_part(parser, "a name");
        return;
    }
    parser_error(
        parser, prefix->span,
        "a probe point starts with kernel:, syscall:, tracepoint:, usdt: or \"libfoo.so\":%s",
        suggestion_text(&suggestion));
}

static struct probe_point parse_probe_point(struct parser *parser)
{
    const struct token *first = parser->token;
    struct probe_point point = {.name = first->text};

    if (first->kind != TOKEN_INTEGER && first->kind != TOKEN_STRING && first->kind != TOKEN_WORD)
        parser_expected(parser, "a function's name or address");
    parser_next(parser);
    if (first->kind == TOKEN_INTEGER) {
        point = (struct probe_point){.address = first->number};
    } else if (first->kind == TOKEN_STRING && parser_accept(parser, ":")) {
        point.library = first->text;
        point.name = parse_point_part(parser, "a function's name");
    } else if (parser_accept(parser, ":") || token_is(parser->token, ".")) {
        parse_prefixed_point(parser, first, &point);
    }
    point.span = parser_span_from(parser, first->span);
    point.label = point.name && (point.kind == POINT_FUNCTION || point.kind == POINT_KERNEL)
                      ? point.name
                      : span_text(point.span);
    return point;
}

static void parse_check(struct parser *parser, struct contract *contract, size_t kind)
{
    struct check check = {.moments = check_kinds[kind].moments,
                          .keys = keep_array(sizeof(struct field))};
    struct span name_span = parser->token->span;

    if (parser->token->kind == TOKEN_WORD && token_is(parser_peek(parser, 1), ":")) {
        check.name = parser_next(parser)->text;
        parser_next(parser);
        parser_skip_newline(parser);
    } else {
        check.name =
            keep(g_strdup_printf("%s%u", check_kinds[kind].keyword, contract->checks->len + 1));
    }
    if (contract->checks->len == MAX_CHECKS)
        parser_error(parser, name_span, "the contracts have more than %d checks", MAX_CHECKS);
    FOR_EACH (struct check, other, contract->checks)
        if (strcmp(other->name, check.name) == 0)
            parser_error(parser, name_span, "this contract already has a check '%s'", check.name);
    check.condition = parse_expression(parser);
    accept_keys(parser, check.keys);
    g_array_append_val(contract->checks, check);
}

static void parse_context(struct parser *parser, struct contract *contract)
{
    static const char *const env[] = {"env.uid", "env.user", NULL};
    static const char *const res[] = {"res.cpu", "res.rss", "res.fds", "res.threads", NULL};

    do {
        const struct expression *named = parse_expression(parser);

        if (!is_named(named, "env") && !is_named(named, "res"))
            g_ptr_array_add(contract->shown, (void *)named);
        else
            for (const char *const *text = is_named(named, "env") ? env : res; *text; text++)
                g_ptr_array_add(contract->shown, (void *)synthetic_expression(*text));
    } while (parser_accept(parser, ","));
}

static void parse_running(struct parser *parser, struct contract *contract,
                          struct specification *specification)
{
    struct expression call = {.kind = EXPRESSION_CALL,
                              .text = token_is(parser_next(parser), "runningsum") ? "sum" : "mean",
                              .operand_count = 1};
    struct statistic *running =
        new_statistic(DECLARED_STATISTIC, parse_new_name(parser, specification));

    call.operands[0] = parse_expression(parser);
    call.span = call.name_span = call.operands[0]->span;
    running->body = KEEP_COPY(call);
    g_ptr_array_add(contract->running, running);
    g_ptr_array_add(contract->shown, (void *)name_expression(running->name, running->span));
    g_ptr_array_add(specification->statistics, running);
}

static bool accept_extension(struct parser *parser, struct contract *contract,
                             struct specification *specification)
{
    parser_accept(parser, "history");
    if (parser_accept(parser, "context")) {
        parse_context(parser, contract);
    } else if (parser_accept(parser, "trace")) {
        contract->trace_length = parse_trace_length(parser);
    } else if (token_is(parser->token, "runningsum") || token_is(parser->token, "runningavg")) {
        parse_running(parser, contract, specification);
    } else if (parser_accept(parser, "on")) {
        if (parser_accept(parser, "skip"))
            parse_skip_result(parser, &contract->skip);
        else if (parser_accept(parser, "violation"))
            parse_responses(parser, &contract->responses);
        else
            parser_expected(parser, "'violation' or 'skip'");
    } else {
        return false;
    }
    return true;
}

static void parse_clause(struct parser *parser, struct contract *contract,
                         struct specification *specification)
{
    struct suggestion suggestion = {.typed = parser->token->text};

    if (accept_extension(parser, contract, specification))
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(check_kinds); i++) {
        if (parser_accept(parser, check_kinds[i].keyword)) {
            parse_check(parser, contract, i);
            end_statement(parser);
            return;
        }
        suggestion_consider(&suggestion, check_kinds[i].keyword);
    }
    parser_error(parser, parser->token->span,
                 "expected pre, post, inv, context, trace, runningsum, runningavg, 'on violation' "
                 "or 'on skip'%s",
                 suggestion_text(&suggestion));
}

const char *comment_above(struct span span)
{
    const char *text = span.source->text, *end = text + MAX(span.start, 1) - 1;

    if (!span.start || *end != '\n')
        return "";
    const char *previous = memrchr(text, '\n', end - text);
    const char *line = previous ? previous + 1 : text;
    return *line == '#' ? g_strstrip(keep(g_strndup(line + 1, end - line - 1))) : "";
}

struct contract *new_contract(struct probe_point point)
{
    struct contract contract = {.name = point.name ?: point.label,
                                .point = point,
                                .checks = keep_array(sizeof(struct check)),
                                .shown = keep_list(),
                                .running = keep_list(),
                                .summary = ""};

    return KEEP_COPY(contract);
}

struct contract *parse_probe(struct parser *parser)
{
    const char *summary = comment_above(parser->token[-1].span);
    struct contract *contract = new_contract(parse_probe_point(parser));

    contract->summary = summary;
    if (token_is(parser->token, "("))
        contract->signature = parse_signature(parser);
    return contract;
}

struct contract *parse_watch(struct parser *parser)
{
    const struct expression *variable = parse_expression(parser), *root = variable;

    while (root->kind == EXPRESSION_MEMBER ||
           (root->kind == EXPRESSION_INDEX && root->operands[1]->kind == EXPRESSION_INTEGER))
        root = root->operands[0];
    if (root->kind != EXPRESSION_NAME)
        parser_error(parser, variable->span,
                     "name a global variable, or a member or fixed element of one");
    return new_contract((struct probe_point){
        variable->span, POINT_WRITE, keep(g_strconcat("write ", span_label(variable->span), NULL)),
        .name = root->text ?: "", .variable = variable});
}

static void parse_contract(struct parser *parser, struct specification *specification)
{
    struct contract *contract = parse_probe(parser);

    if (parser_accept(parser, "as"))
        contract->name = parser_expect_word(parser, "a name for the contract")->text;
    open_block(parser);
    while (more_statements(parser)) {
        parse_clause(parser, contract, specification);
        if (contract->shown->len > MAX_FIELDS)
            parser_error(parser, contract->point.span,
                         "a contract can have at most %d values of context and running statistics",
                         MAX_FIELDS);
    }
    parser_expect(parser, "}");
    g_ptr_array_add(specification->contracts, contract);
}

static const struct {
    const char *keyword;
    void (*parse)(struct parser *parser, struct specification *specification);
} declarations[] = {{"contract", parse_contract},
                    {"event", parse_event},
                    {"emit", parse_emit},
                    {"stat", parse_statistic},
                    {"chart", parse_chart},
                    {"rule", parse_rule},
                    {"model", parse_model},
                    {"min", parse_temporal_definition},
                    {"max", parse_temporal_definition},
                    {"mon", parse_monitor},
                    {"alarm", parse_alarm},
                    {"safety", parse_alarm},
                    {"condition", parse_condition},
                    {"var", parse_condition},
                    {"on", parse_assignments},
                    {"action", parse_steering_action}};

static void parse_declaration(struct parser *parser, struct specification *specification)
{
    struct suggestion suggestion = {.typed = parser->token->text};

    if (++specification->declaration_count > MAX_DECLARATIONS)
        parser_error(parser, parser->token->span, "there can be at most %d declarations",
                     MAX_DECLARATIONS);
    for (size_t i = 0; i < G_N_ELEMENTS(declarations); i++) {
        if (parser_accept(parser, declarations[i].keyword)) {
            declarations[i].parse(parser, specification);
            return;
        }
        suggestion_consider(&suggestion, declarations[i].keyword);
    }
    parser_error(parser, parser->token->span, "'%s' does not start a declaration%s",
                 span_text(parser->token->span),
                 suggestion.best ? suggestion_text(&suggestion)
                                 : ", as contract, event, stat, rule, alarm or action do");
}

bool parse_source(const struct source *source, struct specification *specification)
{
    GArray *tokens = tokenize(source);

    if (!tokens)
        return false;
    struct parser parser = {.token = ELEMENT(struct token, tokens, 0)};
    while (more_statements(&parser) || token_is(parser.token, "}"))
        parse_declaration(&parser, specification);
    return !parser.failed;
}
