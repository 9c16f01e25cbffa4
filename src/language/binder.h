/* What the bind_*.c files share. After the first error, binding goes on in silence. */
#pragma once

#include "language/network.h"

#define MAX_LAYERS 200
#define MAX_COLUMNS 4096

struct binder {
    struct specification *specification;
    const struct event *any_row; /* every line of a log; NULL if the events are probes */
    struct network *network;
    GHashTable *measures; /* by statistic */
    enum row_source source;
    int depth, parts;
    bool failed;
};

/* Where an expression stands. */
struct scope {
    struct binder *binder;
    struct measure *measure;
    const struct trigger *trigger; /* whose rows are current; NULL if none are */
    bool sees_opening, sees_memory, sees_load;
    bool names_mean_updates;

    /* For the names and forms that only a chart, a temporal formula, an alarm or a log has. */
    void *owner;
    bool (*owns)(const struct scope *scope, const struct expression *expression);
    const struct formula *(*bind_own)(const struct scope *scope,
                                      const struct expression *expression);
    /* If set, any event's fields can be read, and this makes them last beyond their row. */
    const struct formula *(*keep_column)(const struct scope *scope, const struct formula *column);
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

const struct formula *constant_formula(struct datum constant);
const struct formula *indexed_formula(enum formula_kind kind, unsigned index);
/* A column of whichever of the trigger's events the row has. */
const struct formula *bind_in_each_event(const struct scope *scope,
                                         const struct expression *expression);
/* Whether the row is the event, which the trigger now names. */
const struct formula *adopt_event(struct trigger *trigger, const struct event *event);
/* A trigger, or else a condition on a row. */
void bind_rule_event(const struct scope *scope, struct trigger *trigger,
                     const struct expression *expression);

void bind_rule(struct scope scope, const struct statistic *statistic);
void bind_signal(struct scope scope, const struct statistic *statistic);
void bind_monitor(struct scope scope, const struct statistic *statistic);

#define MAX_TEMPORAL_RULES 64
struct temporal;
bool is_temporal(const struct specification *specification, const struct expression *expression);
void check_temporal(struct binder *binder, const struct temporal *formula, const GPtrArray *rules);
/* env.NAME or res.NAME */
/* Of a condition or a variable. */
bool is_signal_name(const struct binder *binder, const struct expression *name);
bool is_context(const struct expression *expression);
void expand_contracts(struct binder *binder);

/* bind_response.c */
void bind_responses(struct binder *binder);
/* Once for a measure, in the first scope that is given. */
void bind_order_arguments(const struct scope *scope);

/* hidden_events.c */
/* Takes what reads hidden state out of the events' conditions, and refuses it outside rules. */
void separate_hidden_events(struct binder *binder);
const struct hidden_event *find_hidden_event(const struct specification *specification,
                                             const struct expression *name);
const struct statistic *find_model(const struct specification *specification,
                                   const struct expression *name);
bool is_model_function(const struct expression *call);
/* The model that a call such as surprise(mood) reads; NULL for any other expression. */
const struct statistic *model_of_value(const struct specification *specification,
                                       const struct expression *call);

/* bind_model.c */
void bind_model(struct scope scope, const struct statistic *statistic);
/* The statistic that a call such as surprise(mood) stands for, or NULL. */
const struct statistic *find_model_value(const struct specification *specification,
                                         const struct expression *call);
void bind_model_value(struct scope scope, const struct statistic *statistic);
/* NULL unless it compares a model with something. */
const struct formula *bind_state_test(const struct scope *scope, const struct expression *test);
/* Whether the row is the named event, with the hidden part of its condition too. */
const struct formula *bind_label(const struct scope *scope, const struct formula *label,
                                 const struct expression *name);
/* Once the rule's chart is bound. Its arguments had `tests_in_events` tests of the state. */
void settle_hidden_rule(const struct scope *scope, guint tests_in_events);
