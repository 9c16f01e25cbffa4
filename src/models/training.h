/* Gathers the rows of one model's training logs, and learns the model from them. */
#pragma once

#include "models/fit.h"
#include "models/model.h"

struct training {
    struct model model; /* its declared name, states and quantisers, at first */
    bool has_labels, has_declared_states;
    GArray *rows, *values;
    GStringChunk *texts;
    uint64_t unusable;
};

/* How learning went. */
struct lesson {
    const struct model *model;
    size_t rows, sequences, unlabelled;
    double rows_in[MAX_HIDDEN_STATES];
    GArray *history; /* of Baum-Welch's log-likelihood; empty after counting */
    /* The last fifth of the rows, under models that were fitted to the rest. */
    struct likelihood held_out, held_out_chain, held_out_plain;
};

struct training training_new(const char *name, const GPtrArray *states, const GArray *quantisers,
                             bool has_labels);
/* `values` has one for each quantiser. Returns NULL, or what is wrong with the label. */
const char *training_add(struct training *training, uint32_t sequence, struct datum label,
                         const struct datum *values);
/* Without labels, the model must have its states' names by now. */
bool training_finish(struct training *training, double smoothing, struct lesson *lesson);

/* buckets.c: settles a quantiser that was left open, from every `stride`th value. */
struct raw_value {
    double number; /* NaN if it is text or missing */
    const char *text;
};

void choose_buckets(struct quantiser *quantiser, const struct raw_value *values, size_t count,
                    size_t stride);
