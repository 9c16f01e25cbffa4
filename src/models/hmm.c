#include "models/hmm.h"

#include <math.h>

size_t hmm_size(const struct hmm *hmm)
{
    return (size_t)hmm->states * (1 + hmm->states + hmm->outputs) * sizeof(double);
}

struct hmm hmm_new(unsigned states, unsigned outputs)
{
    struct hmm hmm = {states, outputs};

    hmm.initial = g_malloc0(hmm_size(&hmm));
    hmm.moves = hmm.initial + states;
    hmm.emissions = hmm_moves(&hmm, states);
    return hmm;
}

void hmm_free(struct hmm *hmm)
{
    g_clear_pointer(&hmm->initial, g_free);
}

struct hmm hmm_copy(const struct hmm *hmm)
{
    struct hmm copy = hmm_new(hmm->states, hmm->outputs);

    memcpy(copy.initial, hmm->initial, hmm_size(hmm));
    return copy;
}

static void normalise(double *counts, size_t length, size_t stride, double smoothing)
{
    double total = smoothing * (double)length;

    for (size_t i = 0; i < length; i++)
        total += counts[i * stride];
    for (size_t i = 0; i < length; i++)
        counts[i * stride] =
            total > 0 ? (counts[i * stride] + smoothing) / total : 1 / (double)length;
}

void hmm_normalise(struct hmm *counts, double smoothing)
{
    normalise(counts->initial, counts->states, 1, smoothing);
    for (unsigned state = 0; state < counts->states; state++) {
        normalise(hmm_moves(counts, state), counts->states, 1, smoothing);
        normalise(counts->emissions + state, counts->outputs, counts->states, smoothing);
    }
}

double hmm_forward(const struct hmm *hmm, const double *before, unsigned output, double *after)
{
    const double *emissions = hmm_emissions(hmm, output);
    double total = 0;

    for (unsigned to = 0; to < hmm->states; to++) {
        double expected = before ? 0 : hmm->initial[to];

        for (unsigned from = 0; before && from < hmm->states; from++)
            expected += before[from] * hmm_moves(hmm, from)[to];
        after[to] = expected;
        total += expected * emissions[to];
    }
    if (total < LEAST_PROBABILITY)
        return 0;
    for (unsigned to = 0; to < hmm->states; to++) {
        double share = after[to] * emissions[to] / total;

        after[to] = share < LEAST_PROBABILITY ? 0 : share;
    }
    return total;
}

void likelihood_add(struct likelihood *likelihood, double probability)
{
    likelihood->rows++;
    if (probability == 0) {
        likelihood->impossible++;
        return;
    }
    likelihood->product *= probability;
    if (likelihood->product < 1e-25) {
        likelihood->logarithm += log(likelihood->product);
        likelihood->product = 1;
    }
}

double likelihood_log(const struct likelihood *likelihood)
{
    return likelihood->logarithm + log(likelihood->product);
}
