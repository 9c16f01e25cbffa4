/* Recursive descent over tokens. The parse_*.c files share this; others need only parse_source. */
#pragma once

#include "language/lexer.h"
#include "language/syntax.h"

/* Adds the source's declarations to the specification. */
bool parse_source(const struct source *source, struct specification *specification);

/* Adds it to the mask. NULL if there is such a response, else what is wrong with it. */
const char *parse_response(const char *name, unsigned *responses);

/* After the first error every token reads as the end, so that callers need no checks. */
struct parser {
    const struct token *token;
    bool failed;
    bool when_is_operator, arrow_ends_expression;
    int depth;
};

const struct token *parser_peek(const struct parser *parser, int ahead);
const struct token *parser_next(struct parser *parser);
bool token_is(const struct token *token, const char *text);
bool parser_accept(struct parser *parser, const char *text);
void parser_expect(struct parser *parser, const char *text);
const struct token *parser_expect_word(struct parser *parser, const char *what);
void parser_skip_newline(struct parser *parser);
/* From `first` to the latest token taken. */
struct span parser_span_from(const struct parser *parser, struct span first);
void parser_error(struct parser *parser, struct span span, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
void parser_expected(struct parser *parser, const char *what);

const struct expression *parse_expression(struct parser *parser);

/* Whether a type starts `ahead` tokens on, in a place where an expression could too. */
bool starts_type(const struct parser *parser, int ahead);
const struct type *parse_type(struct parser *parser);
const struct signature *parse_signature(struct parser *parser);

void end_statement(struct parser *parser);
/* A probe point and its signature, as a contract with no checks yet. */
struct contract *parse_probe(struct parser *parser);
/* The same for the variable after `write`. */
struct contract *parse_watch(struct parser *parser);
struct contract *new_contract(struct probe_point point);
void parse_steering_action(struct parser *parser, struct specification *specification);
void parse_skip_result(struct parser *parser, struct skip_result *result);
/* A clause may start a line of its own. */
bool accept_clause(struct parser *parser, const char *keyword);
bool accept_time(struct parser *parser, const char *keyword, uint64_t *nanoseconds);
void parse_event(struct parser *parser, struct specification *specification);
void parse_emit(struct parser *parser, struct specification *specification);
void parse_statistic(struct parser *parser, struct specification *specification);

bool more_statements(struct parser *parser);
void open_block(struct parser *parser);
const char *comment_above(struct span span);
void parse_responses(struct parser *parser, struct responses *responses);
bool accept_comma(struct parser *parser);
/* Reads the clause's expression, unless that clause has been given before. */
bool accept_once(struct parser *parser, const char *keyword, const struct expression **expression);
const struct token *parse_unused_name(struct parser *parser,
                                      const struct specification *specification);
/* Reads `NAME =`. */
const struct token *parse_new_name(struct parser *parser,
                                   const struct specification *specification);
bool accept_keys(struct parser *parser, GArray *keys);
const struct expression *parse_name(struct parser *parser, const char *what);
void expect_assignment(struct parser *parser);
unsigned parse_trace_length(struct parser *parser);
struct definition_head parse_definition_head(struct parser *parser, const GPtrArray *others);
void parse_signal_body(struct parser *parser, struct specification *specification,
                       enum declared kind, const struct token *name);

void parse_chart(struct parser *parser, struct specification *specification);
void parse_model(struct parser *parser, struct specification *specification);
void parse_rule(struct parser *parser, struct specification *specification);
void parse_temporal_definition(struct parser *parser, struct specification *specification);
void parse_monitor(struct parser *parser, struct specification *specification);
void parse_alarm(struct parser *parser, struct specification *specification);
void parse_condition(struct parser *parser, struct specification *specification);
void parse_assignments(struct parser *parser, struct specification *specification);

static inline struct statistic *new_statistic(enum declared kind, const struct token *name)
{
    return statistic_new(kind, name->text, name->span);
}
