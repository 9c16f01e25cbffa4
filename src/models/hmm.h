/* A hidden Markov model over numbered states and outputs, and the scaled forward method. */
#pragma once

#include "base/memory.h"

#define MAX_HIDDEN_STATES 32
#define MAX_OUTPUTS 65536
/* A smaller probability counts as 0, so that no quotient overflows and no number is subnormal. */
#define LEAST_PROBABILITY 1e-280

struct hmm {
    unsigned states, outputs;
    double *initial;
    double *moves;     /* a row for each source state */
    double *emissions; /* a row for each output */
};

/* All zeros. The tables are one block, which starts with `initial`. */
struct hmm hmm_new(unsigned states, unsigned outputs);
void hmm_free(struct hmm *hmm);
size_t hmm_size(const struct hmm *hmm);
struct hmm hmm_copy(const struct hmm *hmm);
/* Turns counts into probabilities. Where there is no count and no smoothing, all are equal. */
void hmm_normalise(struct hmm *counts, double smoothing);

static inline double *hmm_moves(const struct hmm *hmm, unsigned source)
{
    return hmm->moves + (size_t)source * hmm->states;
}

static inline double *hmm_emissions(const struct hmm *hmm, unsigned output)
{
    return hmm->emissions + (size_t)output * hmm->states;
}

/*
 * From the states' probabilities at one row, NULL before the first, to those at the next. Returns
 * the probability of the output. If that is 0, `after` is as if the output had not been seen.
 */
double hmm_forward(const struct hmm *hmm, const double *before, unsigned output, double *after);

/* The logarithm of a long product, without a logarithm for each factor. Starts as {1}. */
struct likelihood {
    double product, logarithm;
    uint64_t rows, impossible;
};

void likelihood_add(struct likelihood *likelihood, double probability);
/* Of the rows that were possible. */
double likelihood_log(const struct likelihood *likelihood);
