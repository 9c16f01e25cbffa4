/* Fits a hidden Markov model to sequences of outputs. */
#pragma once

#include "models/hmm.h"

#define NO_LABEL (-1)

struct sample {
    uint16_t output;
    int8_t label;
    bool is_first; /* of its sequence */
};

struct samples {
    const struct sample *rows;
    size_t count;
};

/* Adds to `counts`, for hmm_normalise. A row with no label adds nothing. */
void count_labelled(struct samples samples, struct hmm *counts);
/* The counts of the best of several quick fits to some of the samples, from seeded random models.
 */
struct hmm first_guess(struct samples samples, unsigned states, unsigned outputs);
/*
 * Baum-Welch, from counts to better ones, until it gains no more. Appends each
 * round's log-likelihood to `history` unless that is NULL.
 */
void baum_welch(struct samples samples, struct hmm *counts, GArray *history);

/* Of the rows from `first` on, given those before. */
struct likelihood likelihood_of(struct samples samples, size_t first, const struct hmm *hmm);
