#include "output/lessons.h"

#include <math.h>

#include "output/json.h"
#include "output/text.h"

/* Of one bucket of one observation, whatever the others are. */
static double bucket_probability(const struct model *model, unsigned state, unsigned observation,
                                 unsigned bucket)
{
    double total = 0;

    for (unsigned output = 0; output < model->hmm.outputs; output++)
        if (bucket_in_output(model->quantisers, output, observation) == bucket)
            total += hmm_emissions(&model->hmm, output)[state];
    return total;
}

static double log_for_each_row(const struct likelihood *likelihood)
{
    return likelihood->impossible ? -INFINITY
                                  : likelihood_log(likelihood) / (double)likelihood->rows;
}

static void json_put_state(struct sink *sink, const struct lesson *lesson, unsigned state)
{
    const struct model *model = lesson->model;

    json_open(sink, json_escape(model->states->pdata[state]), '{');
    json_put_real(sink, "rows", lesson->rows_in[state]);
    json_put_real(sink, "initial", model->hmm.initial[state]);
    json_open(sink, "transitions", '{');
    for (unsigned to = 0; to < model->hmm.states; to++)
        json_put_real(sink, json_escape(model->states->pdata[to]),
                      hmm_moves(&model->hmm, state)[to]);
    json_close(sink, '}');
    json_open(sink, "observations", '{');
    for (guint i = 0; i < model->quantisers->len; i++) {
        const struct quantiser *quantiser = ELEMENT(struct quantiser, model->quantisers, i);

        json_open(sink, json_escape(quantiser->label), '{');
        for (unsigned bucket = 0; bucket < bucket_count(quantiser); bucket++)
            json_put_real(sink, json_escape(keep(bucket_name(quantiser, bucket))),
                          bucket_probability(model, state, i, bucket));
        json_close(sink, '}');
    }
    json_close(sink, '}');
    json_close(sink, '}');
}

void json_write_lesson(struct sink *sink, const struct lesson *lesson)
{
    json_begin_record(sink, "model");
    json_put_text(sink, "name", lesson->model->name);
    json_put_count(sink, "rows", lesson->rows);
    json_put_count(sink, "sequences", lesson->sequences);
    json_put_count(sink, "unlabelled", lesson->unlabelled);
    json_open(sink, "states", '{');
    for (unsigned state = 0; state < lesson->model->hmm.states; state++)
        json_put_state(sink, lesson, state);
    json_close(sink, '}');
    json_open(sink, "rounds", '[');
    FOR_EACH (double, likelihood, lesson->history)
        json_put_real(sink, NULL, *likelihood);
    json_close(sink, ']');
    json_open(sink, "held_out", '{');
    json_put_count(sink, "rows", lesson->held_out.rows);
    json_put_real(sink, "log_likelihood", log_for_each_row(&lesson->held_out));
    json_put_real(sink, "chain", log_for_each_row(&lesson->held_out_chain));
    json_put_real(sink, "independent", log_for_each_row(&lesson->held_out_plain));
    json_close(sink, '}');
    json_end_record(sink);
}

#define NAME_WIDTH 30

static int width_of(const struct model *model, unsigned state)
{
    return MAX((int)strlen(model->states->pdata[state]), 8) + 2;
}

static void put_line(struct sink *sink, const struct model *model, const char *name,
                     const double *numbers, size_t stride, int decimals)
{
    text_put(sink, PLAIN, "  %-*s", NAME_WIDTH, name);
    for (unsigned state = 0; state < model->hmm.states; state++)
        text_put(sink, PLAIN, "%*.*f", width_of(model, state), decimals, numbers[state * stride]);
    text_end_line(sink);
}

static void put_observation(struct sink *sink, const struct model *model, unsigned observation)
{
    const struct quantiser *quantiser = ELEMENT(struct quantiser, model->quantisers, observation);
    double shares[MAX_HIDDEN_STATES] = {0};

    text_put(sink, STRONG, "  %s", quantiser->label);
    text_end_line(sink);
    for (unsigned bucket = 0; bucket < bucket_count(quantiser); bucket++) {
        for (unsigned state = 0; state < model->hmm.states; state++)
            shares[state] = bucket_probability(model, state, observation, bucket);
        put_line(sink, model, keep(g_strconcat("  ", keep(bucket_name(quantiser, bucket)), NULL)),
                 shares, 1, 3);
    }
}

static void put_table(struct sink *sink, const struct lesson *lesson)
{
    const struct model *model = lesson->model;

    text_put(sink, FAINT, "  %-*s", NAME_WIDTH, "in the state");
    for (unsigned state = 0; state < model->hmm.states; state++)
        text_put(sink, STRONG, "%*s", width_of(model, state),
                 (const char *)model->states->pdata[state]);
    text_end_line(sink);
    put_line(sink, model, "rows", lesson->rows_in, 1, 0);
    put_line(sink, model, "at first", model->hmm.initial, 1, 3);
    for (unsigned to = 0; to < model->hmm.states; to++)
        put_line(sink, model, keep(g_strconcat("next comes ", model->states->pdata[to], NULL)),
                 model->hmm.moves + to, model->hmm.states, 3);
    for (guint i = 0; i < model->quantisers->len; i++)
        put_observation(sink, model, i);
}

void text_write_lesson(struct sink *sink, const struct lesson *lesson)
{
    text_put(sink, STRONG, "%s", lesson->model->name);
    text_put(sink, PLAIN, ": %zu row%s in %zu sequence%s, ", lesson->rows, plural(lesson->rows),
             lesson->sequences, plural(lesson->sequences));
    if (lesson->history->len)
        text_put(sink, PLAIN, "in %u rounds of Baum-Welch", lesson->history->len);
    else
        text_put(sink, PLAIN, "counted from %zu labels", lesson->rows - lesson->unlabelled);
    text_end_line(sink);
    put_table(sink, lesson);
    if (lesson->held_out.rows) {
        text_put(sink, PLAIN,
                 "Held-out log-likelihood: %.4f a row over the last %lu rows; higher is better.",
                 log_for_each_row(&lesson->held_out), lesson->held_out.rows);
        text_end_line(sink);
        text_put(sink, PLAIN, "A plain Markov chain gets %.4f, and independent rows %.4f.",
                 log_for_each_row(&lesson->held_out_chain),
                 log_for_each_row(&lesson->held_out_plain));
    } else {
        text_put(sink, CAUTION, "There are too few rows to hold any out.");
    }
    text_end_line(sink);
    sink_flush(sink);
}
