/* Hidden Markov models: what is observed, and what learning needs. */
#include "language/binder.h"
#include "language/parser.h"
#include "models/model.h"

static void parse_observation(struct parser *parser, struct model_syntax *model)
{
    const struct expression *observed = parse_expression(parser);
    struct quantiser quantiser = quantiser_new(span_label(observed->span));
    bool cuts = parser_accept(parser, "cut");

    for (bool more = cuts || parser_accept(parser, "match"); more; more = accept_comma(parser)) {
        const struct expression *item = parse_expression(parser);
        const char *problem =
            cuts ? quantiser_add_cut(&quantiser, datum_to_real(literal_of(item)))
                 : quantiser_add_text(&quantiser, QUANTISING_PATTERNS,
                                      item->kind == EXPRESSION_STRING ? item->text : NULL);

        if (problem)
            parser_error(parser, item->span, "%s", problem);
    }
    g_ptr_array_add(model->observed, (void *)observed);
    g_array_append_val(model->quantisers, quantiser);
    if (output_count(model->quantisers) > MAX_OUTPUTS || model->observed->len > MAX_OBSERVATIONS)
        parser_error(parser, observed->span,
                     "a model can have %d observations, whose buckets make at most %d outputs",
                     MAX_OBSERVATIONS, MAX_OUTPUTS);
}

static void parse_states(struct parser *parser, GPtrArray *states)
{
    do {
        const struct token *name = parser->token->kind == TOKEN_STRING
                                       ? parser_next(parser)
                                       : parser_expect_word(parser, "the name of a state");

        if (parser->failed)
            return;
        if (text_index(states, name->text) >= 0 || states->len == MAX_HIDDEN_STATES ||
            !g_utf8_validate(name->text, -1, NULL))
            parser_error(parser, name->span, "a model can have %d states, each with its own name",
                         MAX_HIDDEN_STATES);
        g_ptr_array_add(states, (void *)name->text);
    } while (accept_comma(parser));
}

static void parse_model_clause(struct parser *parser, struct model_syntax *model)
{
    if (parser_accept(parser, "observe")) {
        parse_observation(parser, model);
    } else if (parser_accept(parser, "states")) {
        parse_states(parser, model->states);
    } else if (!model->restart && parser_accept(parser, "restart")) {
        parser_expect(parser, "when");
        model->restart = parse_expression(parser);
    } else if (!accept_once(parser, "label", &model->label) &&
               !accept_once(parser, "sequence", &model->sequence)) {
        parser_expected(parser, "observe or states, or one label, sequence or 'restart when'");
    }
    end_statement(parser);
}

void parse_model(struct parser *parser, struct specification *specification)
{
    struct statistic *statistic =
        new_statistic(DECLARED_MODEL, parse_unused_name(parser, specification));
    struct model_syntax model = {keep_list(), keep_array(sizeof(struct quantiser)), keep_list()};

    if (accept_once(parser, "on", &statistic->update.trigger))
        accept_once(parser, "when", &statistic->update.guard);
    accept_keys(parser, statistic->keys);
    open_block(parser);
    while (more_statements(parser))
        parse_model_clause(parser, &model);
    parser_expect(parser, "}");
    if (!model.observed->len)
        parser_error(parser, statistic->span, "this model observes nothing; add 'observe COLUMN'");
    statistic->body = name_expression(statistic->name, statistic->span);
    statistic->model = KEEP_COPY(model);
    g_ptr_array_add(specification->statistics, statistic);
}
