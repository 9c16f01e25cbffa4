/* The configurations that a monitor may be in, each with a weight for each hidden state. */
#pragma once

#include "monitors/monitor.h"

/* Whether the rule has flagged on the way here. Only pruning makes it a maybe. */
enum past { PAST_CLEAR, PAST_FLAGGED, PAST_MAYBE, PASTS };

struct branch {
    struct branch *next;
    void *monitor;           /* NULL if it could be anything, for good */
    struct alarm *first_due; /* of its own, or NULL */
    uint64_t hash;
    uint32_t states;  /* a mask of those that may have weight */
    bool is_vague;    /* it stands for those that were pruned: any part of `monitor` */
    double weights[]; /* by past, then by hidden state */
};

/* What the keys of one rule share. */
struct grove {
    struct measure_state *state;
    const struct monitor_kind *kind;
    const struct branching *branching;
    unsigned states, pasts;
    struct branch **table; /* scratch */
    size_t table_size;
};

static inline double *weights_of(const struct grove *grove, struct branch *branch, enum past past)
{
    return branch->weights + (size_t)past * grove->states;
}

struct branch *branch_new(struct grove *grove, void *monitor);
void branch_free(struct grove *grove, struct branch *branch);
double branch_weight(const struct grove *grove, const struct branch *branch);
/* Moves the weight of those states, and if `flags`, from a clear past. Returns how much. */
double move_weight(const struct grove *grove, struct branch *from, struct branch *to,
                   uint32_t states, bool flags);

/*
 * Adds the branches that have just taken a step to the rest, which it frees if they have no weight
 * left. Equal ones are merged. Returns whether any had to be pruned.
 */
bool gather_branches(struct grove *grove, struct branch **list, struct branch *moved);
