#include "models/training.h"

#include <math.h>

#include "base/diagnostics.h"
#include "logs/log.h"

#define HELD_OUT_PART 5

static const char *const absent_labels[] = {"NA", "N/A", "NaN", "nan", "null", "NULL", NULL};

struct training_row {
    uint32_t sequence;
    struct sample sample;
};

struct training training_new(const char *name, const GPtrArray *states, const GArray *quantisers,
                             bool has_labels)
{
    struct training training = {
        {name, .states = keep_list(), .quantisers = keep_array(sizeof(struct quantiser))},
        has_labels,
        states->len > 0,
        keep_array(sizeof(struct training_row)),
        keep_array(sizeof(struct raw_value)),
        keep_with(g_string_chunk_new(1 << 16), (GDestroyNotify)g_string_chunk_free)};

    g_ptr_array_extend(training.model.states, (GPtrArray *)states, NULL, NULL);
    g_array_append_vals(training.model.quantisers, quantisers->data, quantisers->len);
    return training;
}

static const char *find_label(struct training *training, struct datum label, int8_t *index)
{
    GPtrArray *states = training->model.states;
    g_autoptr(GString) digits = label.kind == DATUM_TEXT ? NULL : g_string_new(NULL);

    if (digits)
        append_code(digits, label);

    const char *name = digits ? digits->str : label.text;
    if ((*index = (int8_t)text_index(states, name)) >= 0)
        return NULL;
    if (g_strv_contains(absent_labels, name)) {
        *index = NO_LABEL;
        return NULL;
    }

    double place = datum_to_real(digits ? label : cell_from_text(name, CELL_AS_TRUTH));
    if (training->has_declared_states && place >= 0 && place < states->len &&
        place == trunc(place)) {
        *index = (int8_t)place;
        return NULL;
    }
    if (training->has_declared_states)
        return keep(g_strdup_printf("the label '%.60s' is none of the states that '%s' declares",
                                    name, training->model.name));
    if (states->len == MAX_HIDDEN_STATES || !g_utf8_validate(name, -1, NULL))
        return keep(g_strdup_printf(
            "the label '%.60s' cannot be a state: a model has at most %d, with names in UTF-8",
            name, MAX_HIDDEN_STATES));
    *index = (int8_t)states->len;
    g_ptr_array_add(states, keep(g_strdup(name)));
    return NULL;
}

const char *training_add(struct training *training, uint32_t sequence, struct datum label,
                         const struct datum *values)
{
    struct training_row row = {sequence, {.label = NO_LABEL}};
    const char *problem = label.kind ? find_label(training, label, &row.sample.label) : NULL;
    bool is_unusable = false;

    g_array_append_val(training->rows, row);
    FOR_EACH (struct quantiser, quantiser, training->model.quantisers) {
        struct raw_value raw = {quantiser->kind ? bucket_of(quantiser, *values, &is_unusable)
                                                : datum_to_real(*values)};

        if (!quantiser->kind && values->kind == DATUM_TEXT)
            raw.text = g_string_chunk_insert_const(training->texts, values->text);
        g_array_append_val(training->values, raw);
        values++;
    }
    training->unusable += is_unusable;
    return problem;
}

static bool quantise(struct training *training)
{
    GArray *quantisers = training->model.quantisers;

    for (guint i = 0; i < quantisers->len; i++) {
        struct quantiser *quantiser = ELEMENT(struct quantiser, quantisers, i);
        const struct raw_value *raw = ELEMENT(struct raw_value, training->values, i);
        bool was_open = !quantiser->kind;

        if (was_open) {
            *quantiser = quantiser_new(quantiser->label);
            choose_buckets(quantiser, raw, training->rows->len, quantisers->len);
        }
        FOR_EACH (struct training_row, row, training->rows) {
            bool is_unusable = false;

            row->sample.output =
                row->sample.output * bucket_count(quantiser) +
                (was_open ? bucket_of(quantiser,
                                      raw->text ? datum_text(raw->text) : datum_real(raw->number),
                                      &is_unusable)
                          : (unsigned)raw->number);
            training->unusable += is_unusable;
            raw += quantisers->len;
        }
    }
    return output_count(quantisers) <= MAX_OUTPUTS ||
           fail("the buckets of '%s' make more than %d outputs; observe less, or give fewer with "
                "'cut' and 'match'",
                training->model.name, MAX_OUTPUTS);
}

static int by_sequence(const void *a, const void *b)
{
    return COMPARE(((const struct training_row *)a)->sequence,
                   ((const struct training_row *)b)->sequence);
}

static struct samples line_up(GArray *rows, struct lesson *lesson)
{
    struct sample *samples = keep(g_new(struct sample, rows->len)), *next = samples;

    g_array_sort(rows, by_sequence); /* stable */
    FOR_EACH (struct training_row, row, rows) {
        *next = row->sample;
        next->is_first = next == samples || row->sequence != row[-1].sequence;
        lesson->sequences += next->is_first;
        lesson->unlabelled += next++->label == NO_LABEL;
    }
    return (struct samples){samples, rows->len};
}

static int output_before(const struct sample *row)
{
    return row->is_first ? NO_OUTPUT : row[-1].output;
}

/* The two simpler models, against which the hidden one is judged. */
static void fit_chain(struct chain *chain, struct samples samples, size_t known,
                      struct lesson *lesson)
{
    const struct sample *held_out = samples.rows + known, *end = samples.rows + samples.count;
    struct chain plain = chain_new(chain->outputs, chain->smoothing);

    for (const struct sample *row = samples.rows; row < held_out; row++) {
        chain_add(chain, (struct chain_step){output_before(row), row->output, 1});
        chain_add(&plain, (struct chain_step){NO_OUTPUT, row->output, 1});
    }
    for (const struct sample *row = held_out; row < end; row++) {
        likelihood_add(&lesson->held_out_chain,
                       chain_probability(chain, output_before(row), row->output));
        likelihood_add(&lesson->held_out_plain, chain_probability(&plain, NO_OUTPUT, row->output));
    }
    for (const struct sample *row = held_out; row < end; row++)
        chain_add(chain, (struct chain_step){output_before(row), row->output, 1});
}

struct ranked_state {
    double mean_output;
    unsigned state;
};

static int by_mean_output(const void *a, const void *b)
{
    return COMPARE(((const struct ranked_state *)a)->mean_output,
                   ((const struct ranked_state *)b)->mean_output);
}

static double rows_in(const struct hmm *counts, unsigned state)
{
    double rows = 0;

    for (unsigned output = 0; output < counts->outputs; output++)
        rows += hmm_emissions(counts, output)[state];
    return rows;
}

/* Baum-Welch finds the states in no order. This one lets a user name them beforehand. */
static void order_states(struct hmm *counts)
{
    struct ranked_state ranks[MAX_HIDDEN_STATES] = {0};
    struct hmm ordered = hmm_new(counts->states, counts->outputs);

    for (unsigned state = 0; state < counts->states; state++) {
        for (unsigned output = 0; output < counts->outputs; output++)
            ranks[state].mean_output += output * hmm_emissions(counts, output)[state];
        ranks[state] = (struct ranked_state){
            ranks[state].mean_output / MAX(rows_in(counts, state), LEAST_PROBABILITY), state};
    }
    qsort(ranks, counts->states, sizeof(*ranks), by_mean_output);
    for (unsigned state = 0; state < counts->states; state++) {
        ordered.initial[state] = counts->initial[ranks[state].state];
        for (unsigned to = 0; to < counts->states; to++)
            hmm_moves(&ordered, state)[to] = hmm_moves(counts, ranks[state].state)[ranks[to].state];
        for (unsigned output = 0; output < counts->outputs; output++)
            hmm_emissions(&ordered, output)[state] =
                hmm_emissions(counts, output)[ranks[state].state];
    }
    hmm_free(counts);
    *counts = ordered;
}

static void count(const struct training *training, struct samples samples, struct hmm *counts,
                  GArray *history)
{
    if (training->has_labels) {
        memset(counts->initial, 0, hmm_size(counts));
        count_labelled(samples, counts);
        return;
    }
    baum_welch(samples, counts, history);
    order_states(counts);
}

bool training_finish(struct training *training, double smoothing, struct lesson *lesson)
{
    struct model *model = &training->model;

    *lesson = (struct lesson){model, training->rows->len, .history = keep_array(sizeof(double)),
                              .held_out_chain = {1}, .held_out_plain = {1}};
    if (!lesson->rows)
        return fail("the logs have no row for the model '%s', so there is nothing to learn from",
                    model->name);
    if (!quantise(training))
        return false;

    struct samples all = line_up(training->rows, lesson);
    struct samples known = {all.rows, all.count - all.count / HELD_OUT_PART};
    unsigned outputs = output_count(model->quantisers);
    if (training->has_labels && lesson->unlabelled == all.count)
        return fail("no row has a label for the model '%s'; without labels, give --states N",
                    model->name);
    model->hmm = training->has_labels ? hmm_new(model->states->len, outputs)
                                      : first_guess(known, model->states->len, outputs);
    count(training, known, &model->hmm, NULL);

    struct hmm trial = hmm_copy(&model->hmm);
    hmm_normalise(&trial, smoothing);
    lesson->held_out = likelihood_of(all, known.count, &trial);
    hmm_free(&trial);

    count(training, all, &model->hmm, lesson->history);
    for (unsigned state = 0; state < model->hmm.states; state++)
        lesson->rows_in[state] = rows_in(&model->hmm, state);
    hmm_normalise(&model->hmm, smoothing);
    keep(model->hmm.initial);
    model->chain = chain_new(outputs, smoothing);
    fit_chain(&model->chain, all, known.count, lesson);
    return true;
}
