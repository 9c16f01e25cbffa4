/* A plain Markov chain of outputs. It keeps counts, since most pairs never occur. */
#pragma once

#include "base/memory.h"

#define NO_OUTPUT (-1) /* before the first row of a sequence */

struct chain_step {
    int from, to;
    double count;
};

struct chain {
    unsigned outputs;
    double smoothing;
    GArray *steps;
    GHashTable *places; /* among the steps, from 1 */
    double *totals;     /* by source, from NO_OUTPUT */
};

struct chain chain_new(unsigned outputs, double smoothing);
void chain_add(struct chain *chain, struct chain_step step);
double chain_probability(const struct chain *chain, int from, int to);
