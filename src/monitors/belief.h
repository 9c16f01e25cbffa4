/* What a model believes of one key, for belief.c, passage.c and the rules that read it. */
#pragma once

#include "monitors/monitor.h"

/* A past row of a belief, at which some key of a rule with finer keys last saw it. */
struct passage {
    size_t holders;
    struct passage *later; /* NULL for the latest row */
    double matrix[];       /* takes weights from this row to that one */
};

struct belief {
    uint64_t rows;
    struct passage *latest; /* NULL while no rule holds it */
    int output;             /* the latest */
    uint32_t sequence;      /* these three are for learning */
    int64_t time;
    struct datum sequence_name;
    double states[];
};

/* A model's latest step, which the rules and statistics that come after it read. */
struct model_step {
    uint64_t step;
    const struct group *group;
    int previous_output;
    double probability;
    /* Takes weights over the states from the row before to this one, and keeps their sum. */
    double matrix[MAX_HIDDEN_STATES * MAX_HIDDEN_STATES];
    size_t passages; /* made since all rules last caught up */
};

static inline const struct hmm *hmm_of(const struct measure *model)
{
    return &model->observer->model->hmm;
}

/* belief.c */
/* Undefined unless the model has taken this step. */
struct datum model_value(const struct measure_state *model, const struct formula *formula,
                         const struct frame *frame);
void report_beliefs(struct engine *engine);

/* passage.c */
struct passage *passage_hold(struct belief *belief, unsigned states);
void passage_release(struct passage *passage);
/* Returns whether that made a passage. */
bool passage_extend(struct belief *belief, unsigned states, const double *matrix);
/* The matrix from there to the latest row; NULL if this is the latest. */
const double *passage_matrix(struct passage *passage, unsigned states);

/* product.c */
/* Lets go of the passages that a rule's keys hold. */
void catch_up_all(struct measure_state *rule);
/* All zeros unless the rule has a state for this step's key. */
struct probability latest_probability(const struct measure_state *rule);
