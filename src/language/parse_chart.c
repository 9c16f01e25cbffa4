/* Statecharts. */
#include <string.h>

#include "language/chart_syntax.h"
#include "language/parser.h"

#define MAX_STATES 256
#define MAX_NESTING 32

static GArray *parse_actions(struct parser *parser, int depth);

static struct action_syntax parse_action(struct parser *parser, int depth)
{
    static const struct {
        const char *keyword;
        enum action_kind kind;
    } named[] = {{"start", ACTION_START_FOR},
                 {"stop", ACTION_STOP},
                 {"remember", ACTION_REMEMBER},
                 {"forget", ACTION_FORGET}};
    struct action_syntax action = {ACTION_ASSIGN};
    bool assigns = token_is(parser_peek(parser, 1), "=") || token_is(parser_peek(parser, 1), ":");

    if (!assigns && parser_accept(parser, "partial"))
        return (struct action_syntax){ACTION_PARTIAL};
    if (parser_accept(parser, "if")) {
        action = (struct action_syntax){ACTION_IF, .value = parse_expression(parser)};
        action.body = parse_actions(parser, depth + 1);
        return action;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(named) && !assigns && !action.kind; i++)
        if (parser_accept(parser, named[i].keyword))
            action.kind = named[i].kind;
    action.name = parse_name(parser, "an action, such as 'n = n + 1' or 'start TIMER for TIME'");
    if (action.kind == ACTION_STOP || action.kind == ACTION_FORGET)
        return action;
    if (action.kind == ACTION_ASSIGN)
        expect_assignment(parser);
    else if (action.kind == ACTION_START_FOR && parser_accept(parser, "at"))
        action.kind = ACTION_START_AT;
    else if (action.kind == ACTION_START_FOR && !parser_accept(parser, "for"))
        parser_expected(parser, "'for' or 'at'");
    action.value = parse_expression(parser);
    return action;
}

static GArray *parse_actions(struct parser *parser, int depth)
{
    GArray *actions = keep_array(sizeof(struct action_syntax));

    if (depth > MAX_NESTING)
        parser_error(parser, parser->token->span, "this is more than %d levels deep", MAX_NESTING);
    open_block(parser);
    while (more_statements(parser)) {
        struct action_syntax action = parse_action(parser, depth);

        g_array_append_val(actions, action);
        end_statement(parser);
    }
    parser_expect(parser, "}");
    return actions;
}

static struct transition_syntax parse_transition(struct parser *parser)
{
    struct transition_syntax transition = {0};

    parser->arrow_ends_expression = true;
    transition.trigger = parse_expression(parser);
    if (parser_accept(parser, "when"))
        transition.guard = parse_expression(parser);
    parser->arrow_ends_expression = false;
    if (parser_accept(parser, "->"))
        transition.target = parse_name(parser, "a state, Flag or End");
    if (transition.target && parser_accept(parser, "resume"))
        transition.resume = parse_name(parser, "a state");
    transition.actions = token_is(parser->token, "{") ? parse_actions(parser, 0)
                                                      : keep_array(sizeof(struct action_syntax));
    return transition;
}

static struct state_syntax *state_at(const struct chart_syntax *chart, int index)
{
    return ELEMENT(struct state_syntax, chart->states, index);
}

static bool accept_member(struct parser *parser, struct state_syntax *state)
{
    static const char *const keywords[MEMBER_KINDS] = {"var", "timer", "queue"};

    for (int kind = 0; kind < MEMBER_KINDS; kind++) {
        if (!parser_accept(parser, keywords[kind]))
            continue;
        const struct expression *name = parse_name(parser, "a name");
        struct field member = {name->text, name};

        if (kind == MEMBER_VARIABLE) {
            expect_assignment(parser);
            member.expression = parse_expression(parser);
        }
        g_array_append_val(state->members[kind], member);
        return true;
    }
    return false;
}

static void parse_state(struct parser *parser, struct chart_syntax *chart, const struct token *name,
                        int parent, int depth);

static void parse_state_clause(struct parser *parser, struct chart_syntax *chart, int index,
                               int depth)
{
    struct state_syntax *state = state_at(chart, index);

    if (parser_accept(parser, "on")) {
        struct transition_syntax transition = parse_transition(parser);

        g_array_append_val(state->transitions, transition);
    } else if (parser_accept(parser, "state")) {
        parse_state(parser, chart, parser_expect_word(parser, "the state's name"), index,
                    depth + 1);
        return;
    } else if (token_is(parser->token, "entry") || token_is(parser->token, "exit")) {
        GArray *into = token_is(parser_next(parser), "entry") ? state->entry : state->exit;
        const GArray *actions = parse_actions(parser, 0);

        g_array_append_vals(into, actions->data, actions->len);
    } else if (index == 0 && parser_accept(parser, "require")) {
        g_ptr_array_add(chart->requirements, (void *)parse_expression(parser));
    } else if (index == 0 && parser_accept(parser, "resume")) {
        chart->resume = parse_name(parser, "a state");
    } else if (!accept_member(parser, state)) {
        parser_expected(parser, "state, on, entry, exit, var, timer or queue");
    }
    end_statement(parser);
}

static void parse_state(struct parser *parser, struct chart_syntax *chart, const struct token *name,
                        int parent, int depth)
{
    struct state_syntax state = {.name = name->text,
                                 .span = name->span,
                                 .parent = parent,
                                 .entry = keep_array(sizeof(struct action_syntax)),
                                 .exit = keep_array(sizeof(struct action_syntax)),
                                 .transitions = keep_array(sizeof(struct transition_syntax))};
    int index = (int)chart->states->len;
    bool is_taken = token_is(name, "Flag") || token_is(name, "End");

    for (int kind = 0; kind < MEMBER_KINDS; kind++)
        state.members[kind] = keep_array(sizeof(struct field));
    FOR_EACH (struct state_syntax, other, chart->states)
        is_taken |= strcmp(other->name, state.name) == 0;
    if (is_taken)
        parser_error(parser, name->span, "there is already a state '%s'", state.name);
    if (index > MAX_STATES || depth > MAX_NESTING)
        parser_error(parser, name->span, "a chart can have at most %d states, %d deep", MAX_STATES,
                     MAX_NESTING);
    g_array_append_val(chart->states, state);
    open_block(parser);
    while (more_statements(parser))
        parse_state_clause(parser, chart, index, depth);
    parser_expect(parser, "}");
}

void parse_chart(struct parser *parser, struct specification *specification)
{
    struct chart_syntax *chart = KEEP_NEW(struct chart_syntax);
    const struct token *name = parser->token;

    chart->head = parse_definition_head(parser, specification->charts);
    chart->requirements = keep_list();
    chart->states = keep_array(sizeof(struct state_syntax));
    parse_state(parser, chart, name, -1, 0);
    if (chart->states->len < 2)
        parser_error(parser, name->span, "a chart needs at least one state");
    g_ptr_array_add(specification->charts, chart);
}
