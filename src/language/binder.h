/* What the bind_*.c files share. After the first error, binding goes on in silence. */
#pragma once

#include "language/network.h"

struct binder {
    const struct specification *specification;
    struct network *network;
    GHashTable *measures; /* by statistic */
    int depth;
    bool failed;
};

/* Where an expression stands. */
struct scope {
    struct binder *binder;
    struct measure *measure;
    const struct trigger *trigger; /* whose rows are current; NULL if none are */
    bool sees_opening, sees_memory, sees_load;
    bool names_mean_updates;
};

void bind_error(struct binder *binder, struct span span, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
const struct event *find_event(const struct binder *binder, const struct expression *name);
const struct statistic *find_statistic(const struct binder *binder, const struct expression *name);
void report_unknown_name(struct binder *binder, const struct expression *name, const char *wanted);

/* bind_statistic.c */
struct measure *bind_statistic(struct binder *binder, const struct statistic *statistic,
                               struct span used_at);
bool is_aggregate_call(const struct expression *expression);
struct measure *new_measure(const struct statistic *statistic);

/* bind_formula.c */
struct formula *new_formula(enum formula_kind kind);
const struct formula *join_formulas(enum arithmetic operation, const struct formula *left,
                                    const struct formula *right);
const struct formula *negate_formula(const struct formula *formula);
const struct formula *bind_formula(const struct scope *scope, const struct expression *expression);
/* Once the scope's own keys are settled. */
void check_keys(const struct scope *scope);
/* Binds a statistic that the scope's own reads. */
const struct measure *bind_input(const struct scope *scope, const struct statistic *statistic,
                                 struct span used_at);

/* bind_trigger.c */
bool is_trigger(const struct binder *binder, const struct expression *expression);
void bind_trigger(const struct scope *scope, struct trigger *trigger,
                  const struct expression *expression);
/* Triggers on what the expression reads. */
void infer_trigger(const struct scope *scope, struct trigger *trigger,
                   const struct expression *expression);

/* bind_frequency.c */
bool is_frequency_formula(const struct expression *expression);
void bind_frequency(const struct scope *scope, const struct expression *body);
