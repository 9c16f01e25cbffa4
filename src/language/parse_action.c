/* Steering actions: what to change in the target, and where it is safe to. */
#include <string.h>

#include "language/parser.h"

#define MAX_STATEMENTS 16

static const GArray *parse_parameters(struct parser *parser)
{
    struct span first = parser->token->span;

    if (!token_is(parser->token, "("))
        return keep_array(sizeof(struct parameter));
    const GArray *parameters = parse_signature(parser)->parameters;

    FOR_EACH (struct parameter, parameter, parameters) {
        enum type_kind kind = parameter->type->kind;

        if (!parameter->name || parameter->type->size > sizeof(uint64_t) ||
            parameters->len > MAX_ACTION_PARAMETERS ||
            (kind != TYPE_INTEGER && kind != TYPE_FLOAT && kind != TYPE_POINTER))
            parser_error(parser, parser_span_from(parser, first),
                         "an action takes up to %d named integers, pointers, floats or doubles",
                         MAX_ACTION_PARAMETERS);
    }
    return parameters;
}

/* NULL for a threaded action. */
static struct contract *parse_steering_point(struct parser *parser, struct steering_action *action)
{
    bool is_before = accept_clause(parser, "before");

    if (!is_before && !accept_clause(parser, "after"))
        return NULL;
    if (is_before && parser_accept(parser, "write"))
        return parse_watch(parser);
    if (!parser_accept(parser, "call"))
        parser_expected(parser,
                        is_before ? "'call FUNCTION' or 'write VARIABLE'" : "'call FUNCTION'");
    struct contract *probe = parse_probe(parser);

    action->moment = is_before ? MOMENT_ENTRY : MOMENT_RETURN;
    if (probe->point.kind != POINT_FUNCTION)
        parser_error(parser, probe->point.span,
                     "an action can run only at a function in user space");
    return probe;
}

static struct statement parse_statement(struct parser *parser)
{
    struct span first = parser->token->span;
    struct statement statement = {0};

    if (parser_accept(parser, "set")) {
        statement.place = parse_expression(parser);
        expect_assignment(parser);
    } else if (!parser_accept(parser, "call")) {
        parser_expected(parser, "'set PLACE = VALUE' or 'call FUNCTION(ARGUMENTS)'");
    }
    statement.value = parse_expression(parser);
    if (!statement.place && statement.value->kind != EXPRESSION_CALL)
        parser_error(parser, statement.value->span, "write 'call FUNCTION(ARGUMENTS)'");
    statement.text = span_label(parser_span_from(parser, first));
    end_statement(parser);
    return statement;
}

static struct contract *anchor_of(const struct steering_action *action)
{
    const struct statement *first = ELEMENT(struct statement, action->statements, 0);
    const struct expression *root = first->place ?: first->value;

    while (root->kind != EXPRESSION_CALL && root->operand_count &&
           !is_named(root->operands[0], "global"))
        root = root->operands[0];
    return new_contract((struct probe_point){root->span, POINT_NOWHERE, action->name,
                                             .name = root->text ?: "",
                                             .variable = first->place ? root : NULL});
}

static void parse_body(struct parser *parser, struct steering_action *action)
{
    open_block(parser);
    while (more_statements(parser)) {
        struct statement statement = parse_statement(parser);

        g_array_append_val(action->statements, statement);
    }
    parser_expect(parser, "}");
    if (action->statements->len - 1 >= MAX_STATEMENTS)
        parser_error(parser, action->span, "an action has from 1 to %d statements", MAX_STATEMENTS);
}

void parse_steering_action(struct parser *parser, struct specification *specification)
{
    const struct token *name = parser_expect_word(parser, "a name");
    struct steering_action *action = KEEP_NEW(struct steering_action);

    *action = (struct steering_action){name->text,
                                       name->span,
                                       specification->actions->len,
                                       parse_parameters(parser),
                                       .moment = MOMENT_ENTRY,
                                       .statements = keep_array(sizeof(struct statement))};
    FOR_EACH_POINTER (const struct steering_action, other, specification->actions)
        if (strcmp(other->name, action->name) == 0)
            parser_error(parser, name->span, "there is already an action '%s'", name->text);
    if (specification->actions->len == MAX_ACTIONS)
        parser_error(parser, name->span, "there can be at most %d actions", MAX_ACTIONS);
    struct contract *probe = parse_steering_point(parser, action);

    for (;;) {
        if (accept_clause(parser, "hold"))
            action->holds = true;
        else if (!accept_once(parser, "when", &action->guard) &&
                 !accept_time(parser, "expires", &action->lifetime))
            break;
    }
    if (action->holds && !probe)
        parser_error(parser, name->span,
                     "an action is held at a point, such as 'before write VARIABLE'");
    parse_body(parser, action);
    if (parser->failed)
        return;
    probe = probe ?: anchor_of(action);
    probe->name = action->name;
    probe->action = action;
    action->probe = probe;
    g_ptr_array_add(specification->contracts, probe);
    g_ptr_array_add(specification->actions, action);
}
