/* Rules, temporal monitors and alarms, with their names resolved: what src/monitors runs. */
#pragma once

#include "language/chart_syntax.h"
#include "language/network.h"
#include "models/model.h"

#define MAX_CHART_EVENTS 6
#define MAX_CHART_MEMBERS 32
#define NO_STATE (-1)

struct action {
    enum action_kind kind;
    int member;
    const struct formula *value;
    GArray *body;
};

struct transition {
    int source;
    int leaf;  /* where the run goes on; NO_STATE if it ends, or if it stays where it is */
    int pivot; /* the innermost state that is neither left nor entered */
    bool stays, flags;
    const struct formula *guard;
    GArray *actions;
    const struct transition_syntax *syntax;
};

struct chart_state {
    int parent, initial_leaf;
    GArray *entry, *exit;
    uint32_t members[MEMBER_KINDS]; /* masks of those that leaving it resets */
    /* For a leaf, the transitions by the mask of a row's events, and by timer. Innermost first;
     * NULL if none. */
    GPtrArray *on_events[1 << MAX_CHART_EVENTS], *on_timer[MAX_CHART_MEMBERS];
};

/* A chart with one rule's arguments put in. */
struct chart {
    const struct chart_syntax *syntax;
    const struct expression *arguments[MAX_OPERANDS]; /* for each parameter */
    GArray *states;
    int member_counts[MEMBER_KINDS];
    struct datum first_values[MAX_CHART_MEMBERS];
    struct trigger events[MAX_CHART_EVENTS];
    int event_count;
    bool has_plain_events; /* each is one label, with no guard */
    bool acts_at_start;    /* so a key's state is never the same as a new key's */
};

enum temporal_kind {
    TEMPORAL_TRUE,
    TEMPORAL_ATOM,
    TEMPORAL_NOT,
    TEMPORAL_AND,
    TEMPORAL_OR,
    TEMPORAL_NEXT,
    TEMPORAL_PREVIOUS,
    TEMPORAL_THEN,
    TEMPORAL_CALL,
    TEMPORAL_PARAMETER,
};

struct temporal_rule;

struct temporal {
    enum temporal_kind kind;
    struct span span;
    const struct temporal *operands[MAX_OPERANDS]; /* a value argument is an atom */
    const struct formula *atom;
    const struct temporal_rule *rule;
    int parameter;
    bool reads_values; /* an atom that reads its rule's value parameters */
};

struct temporal_rule {
    const struct temporal_definition *definition;
    const struct temporal *body;
    int count;
    uint32_t value_parameters; /* a mask */
};

struct shown {
    const char *label;
    const struct formula *formula;
};

struct temporal_monitor {
    const struct temporal *formula;
    const char *text;
    bool rearms; /* it was Always(formula) */
    GArray *shown;
    const struct formula *caller, *comm; /* NULL unless it is a contract's */
};

/* One piece of an alarm's memory. Each step works the slots out in order. */
struct slot {
    const struct formula *value;
    struct datum first;
    bool is_deadline, is_boundary; /* a time at which a step is due */
    bool is_remembered;            /* the next step reads it */
    bool is_of_every_row;
    const char *name; /* NULL unless it is a declared condition, variable or event */
};

struct signal {
    GArray *slots;
    const struct formula *occurs;
};

enum model_value { MODEL_SURPRISE, MODEL_CHAIN_SURPRISE, MODEL_PROBABILITY };

/* A declared model. */
struct observer {
    const struct model *model; /* NULL until one has been learned */
    const struct formula *observed[MAX_OBSERVATIONS];
    const struct formula *label, *restart, *sequence; /* NULL unless it is learning */
    GPtrArray *state_tests;                           /* of all that read it */
    bool needs_chain;
};

/* What a rule needs of a model. */
struct hidden_reading {
    const struct measure *source;
    GPtrArray *state_tests;
    double threshold;
    bool has_hidden_guards; /* or else only its events read the state */
    bool has_finer_keys;    /* than the model's, so each of them misses some of the model's rows */
};
