#include "models/fit.h"

#include <math.h>

#define GUESSES 8
#define GUESS_ROWS 20000
#define GUESS_ROUNDS 60
#define GUESS_PIECES 20
#define MOST_ROUNDS 500
#define FIRST_SMOOTHING 0.01
#define LEAST_GAIN 1e-7 /* for each row */

void count_labelled(struct samples samples, struct hmm *counts)
{
    for (const struct sample *row = samples.rows; row < samples.rows + samples.count; row++) {
        if (row->label == NO_LABEL)
            continue;
        hmm_emissions(counts, row->output)[row->label]++;
        if (row->is_first)
            counts->initial[row->label]++;
        else if (row[-1].label != NO_LABEL)
            hmm_moves(counts, row[-1].label)[row->label]++;
    }
}

/*
 * Turns `later`, the states' probabilities at a row given all rows, into those at the row before,
 * whose forward probabilities are `alpha`. Unlike the textbook's beta, these need no scaling.
 */
static void step_back(const struct hmm *hmm, const double *alpha, double *later, struct hmm *counts)
{
    double ratios[MAX_HIDDEN_STATES];

    for (unsigned to = 0; to < hmm->states; to++) {
        double expected = 0;

        for (unsigned from = 0; from < hmm->states; from++)
            expected += alpha[from] * hmm_moves(hmm, from)[to];
        ratios[to] = expected > LEAST_PROBABILITY ? later[to] / expected : 0;
    }
    for (unsigned from = 0; from < hmm->states; from++) {
        double total = 0;

        for (unsigned to = 0; to < hmm->states; to++) {
            double move = alpha[from] * hmm_moves(hmm, from)[to] * ratios[to];

            hmm_moves(counts, from)[to] += move;
            total += move;
        }
        later[from] = total;
    }
}

static double expect(struct samples samples, const struct hmm *hmm, double *alphas,
                     struct hmm *counts)
{
    struct likelihood likelihood = {1};
    double shares[MAX_HIDDEN_STATES] = {0};
    size_t width = hmm->states;

    for (size_t i = 0; i < samples.count; i++)
        likelihood_add(&likelihood,
                       hmm_forward(hmm, samples.rows[i].is_first ? NULL : alphas + (i - 1) * width,
                                   samples.rows[i].output, alphas + i * width));
    for (size_t i = samples.count; i-- > 0;) {
        if (i + 1 == samples.count || samples.rows[i + 1].is_first)
            memcpy(shares, alphas + i * width, width * sizeof(double));
        else
            step_back(hmm, alphas + i * width, shares, counts);
        for (size_t state = 0; state < width; state++) {
            hmm_emissions(counts, samples.rows[i].output)[state] += shares[state];
            counts->initial[state] += samples.rows[i].is_first ? shares[state] : 0;
        }
    }
    return likelihood_log(&likelihood);
}

static double improve(struct samples samples, struct hmm *hmm, int rounds, GArray *history)
{
    double *alphas = g_new0(double, samples.count * hmm->states + 1);
    double before = -INFINITY;

    for (;;) {
        struct hmm counts = hmm_new(hmm->states, hmm->outputs);
        double now = expect(samples, hmm, alphas, &counts);

        hmm_free(hmm);
        *hmm = counts;
        if (history)
            g_array_append_val(history, now);
        if (--rounds == 0 || now - before <= LEAST_GAIN * (double)samples.count) {
            g_free(alphas);
            return now;
        }
        hmm_normalise(hmm, 0);
        before = now;
    }
}

void baum_welch(struct samples samples, struct hmm *counts, GArray *history)
{
    /* What the earlier rows never showed must be possible, or it could never be learned. */
    hmm_normalise(counts, FIRST_SMOOTHING);
    improve(samples, counts, MOST_ROUNDS, history);
}

/* Its states tend to last, and each bends the outputs' frequencies in its own way. */
static struct hmm random_model(struct samples samples, unsigned states, unsigned outputs,
                               GRand *random)
{
    struct hmm hmm = hmm_new(states, outputs);
    double staying = g_rand_double_range(random, 0, 10.0 * states);

    for (size_t i = 0; i < samples.count; i++)
        for (unsigned state = 0; state < states; state++)
            hmm_emissions(&hmm, samples.rows[i].output)[state]++;
    for (size_t i = 0; i < (size_t)states * outputs; i++)
        hmm.emissions[i] *= pow(g_rand_double_range(random, 0.1, 1), 2);
    for (unsigned from = 0; from < states; from++)
        for (unsigned to = 0; to < states; to++)
            hmm_moves(&hmm, from)[to] =
                g_rand_double_range(random, 0.1, 1) + (from == to) * staying;
    hmm_normalise(&hmm, 0);
    return hmm;
}

/* Pieces from all over, since a state may appear only late. The caller frees the rows. */
static struct samples excerpt_of(struct samples samples)
{
    size_t count = MIN(samples.count, GUESS_ROWS), length = GUESS_ROWS / GUESS_PIECES;
    struct sample *rows = g_memdup2(samples.rows, count * sizeof(*rows));

    for (size_t piece = 1; count < samples.count && piece < GUESS_PIECES; piece++) {
        memcpy(rows + piece * length, samples.rows + piece * (samples.count / GUESS_PIECES),
               length * sizeof(*rows));
        rows[piece * length].is_first = true;
    }
    return (struct samples){rows, count};
}

struct hmm first_guess(struct samples samples, unsigned states, unsigned outputs)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    struct samples excerpt = excerpt_of(samples);
    struct hmm best = {0};
    double highest = -INFINITY;

    for (int i = 0; i < GUESSES; i++) {
        struct hmm guess = random_model(excerpt, states, outputs, random);
        double likelihood = improve(excerpt, &guess, GUESS_ROUNDS, NULL);

        hmm_free(likelihood > highest ? &best : &guess);
        best = likelihood > highest ? guess : best;
        highest = MAX(highest, likelihood);
    }
    g_free((void *)excerpt.rows);
    return best;
}

struct likelihood likelihood_of(struct samples samples, size_t first, const struct hmm *hmm)
{
    struct likelihood likelihood = {1};
    double alphas[2][MAX_HIDDEN_STATES];

    for (size_t i = 0; i < samples.count; i++) {
        double probability = hmm_forward(hmm, samples.rows[i].is_first ? NULL : alphas[!(i % 2)],
                                         samples.rows[i].output, alphas[i % 2]);

        if (i >= first)
            likelihood_add(&likelihood, probability);
    }
    return likelihood;
}
