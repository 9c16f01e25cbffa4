/* The configurations that a monitor may be in, each with a weight for each hidden state. */
#pragma once

#include "monitors/monitor.h"

/* A weight, and the parts of it on whose way the rule has flagged, and may have. */
struct weight {
    double all, flagged, maybe_flagged;
};

static inline void add_weight(struct weight *sum, struct weight weight, double factor)
{
    sum->all += weight.all * factor;
    sum->flagged += weight.flagged * factor;
    sum->maybe_flagged += weight.maybe_flagged * factor;
}

struct branch {
    struct branch *next;
    void *monitor;           /* NULL if it could be anything, for good */
    struct alarm *first_due; /* of its own, or NULL */
    uint64_t hash;
    double total;    /* of its weights, while pruning */
    uint32_t states; /* a mask of those that may have weight */
    bool is_vague;   /* it stands for those that were pruned: any part of `monitor` */
    struct weight by_state[];
};

/* What the keys of one rule share. */
struct grove {
    struct measure_state *state;
    const struct monitor_kind *kind;
    const struct branching *branching;
    unsigned states;
    struct branch **table; /* scratch */
    size_t table_size;
};

struct branch *branch_new(struct grove *grove, void *monitor);
void branch_free(struct grove *grove, struct branch *branch);
double branch_weight(const struct grove *grove, const struct branch *branch);
/* Moves the weight of those states, which with `flags` has flagged now. Returns how much. */
double move_weight(const struct grove *grove, struct branch *from, struct branch *to,
                   uint32_t states, bool flags);

/* Returns whether any has lost all its weight. */
bool reweigh_branches(const struct grove *grove, struct branch *branches, const double *matrix);

/*
 * Adds the branches that have just taken a step to the rest, which it frees if they have no weight
 * left. Equal ones are merged. Returns whether any had to be pruned.
 */
bool gather_branches(struct grove *grove, struct branch **list, struct branch *moved);
