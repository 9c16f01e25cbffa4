/*
 * The events and statistics of a specification, with their names resolved: what reads what, in
 * which order, and which part runs in the kernel. It is the same for any source of rows.
 */
#pragma once

#include "base/datum.h"
#include "base/pattern.h"
#include "language/syntax.h"
#include "shared/statistics.h"

struct measure;

/* A value that a row carries. The kernel's compiler fills in the kind. */
struct column {
    const char *label;
    const struct expression *expression;
    enum datum_kind kind;
    bool is_context; /* user space reads it, not the probe */
    bool is_field;   /* `emit EVENT` prints it */
};

enum formula_kind {
    FORMULA_CONSTANT,
    FORMULA_COLUMN,
    FORMULA_LABEL,   /* whether the row is an occurrence of the event */
    FORMULA_MEASURE, /* a statistic's value now */
    FORMULA_UPDATE,  /* the value with which a statistic was just updated */
    FORMULA_CLOSED,  /* the value with which an interval just closed */
    FORMULA_MEMORY,
    FORMULA_KEY,
    FORMULA_LOAD,
    FORMULA_ATOM, /* a bit: a frequency formula's comparison, or a chart's event */
    FORMULA_CELL,
    FORMULA_VARIABLE,
    FORMULA_PREVIOUS, /* a variable before this step */
    FORMULA_QUEUE_SIZE,
    FORMULA_QUEUE_OLDEST,
    FORMULA_NOW,
    FORMULA_JUST_AFTER, /* `now`, and a little more once the rows of this instant are over */
    FORMULA_ATTACHED,
    FORMULA_OCCURS,   /* whether a measure was updated, or with `index` closed, in this step */
    FORMULA_IN_STATE, /* whether the hidden state is the one that `constant` names */
    FORMULA_MODEL_VALUE,
    FORMULA_HOLDS, /* false if its operand is not true, and a failure counts against `measure` */
    FORMULA_DEFINED,
    FORMULA_IS_TRUE,
    FORMULA_LENGTH,
    FORMULA_MATCH,
    FORMULA_EITHER,   /* the first that is defined */
    FORMULA_READABLE, /* the first that is no failure */
    FORMULA_ARITHMETIC,
    FORMULA_CONTAINS,
    FORMULA_SELECT,
};

/* An expression for user space. Each part that needs only one event's row is a column. */
struct formula {
    enum formula_kind kind;
    enum arithmetic operation;
    const struct formula *operands[3];
    struct datum constant;
    const struct event *event;
    const struct expression *expression;
    const struct measure *measure;
    struct pattern *pattern;
    struct span span;
    unsigned index;    /* of the column, key or atom */
    bool from_opening; /* the column as it was when the interval opened */
};

struct update_source {
    const struct measure *measure;
    bool on_closing;
};

struct timer {
    uint64_t nanoseconds;
    bool repeats;
    const struct event *reset; /* NULL if nothing restarts it */
};

struct trigger {
    const struct formula *on_rows; /* over labels; NULL if no row matches */
    uint64_t events;               /* a mask of those that it names */
    GArray *updates;
    uint32_t timers; /* a mask of the measure's */
    const struct formula *guard;
};

/* A statistic, resolved. */
struct measure {
    const struct statistic *statistic;
    const char *name;
    uint8_t index; /* in the order of dependency */

    struct statistic_settings settings;
    GArray *keys; /* fields */

    const struct formula *value; /* what is added; a fold's next memory; a formula over atoms */
    struct datum
        parameter; /* of quantile, top and balanced; a fold's first memory; a share's scale */
    struct trigger update, opening, closing;
    GArray *timers;
    uint64_t events;
    bool takes_misses;           /* rows on which none of its events occur matter too */
    GPtrArray *inputs, *sources; /* the measures that it reads: directly, and through others too */
    GPtrArray *named;            /* its formulas that read a measure's current value */
    GPtrArray *columns;          /* its formulas that read columns */
    unsigned *key_columns[MAX_EVENTS];

    /* One of these, unless it is a statistic. */
    const struct chart *chart;
    const struct temporal_monitor *temporal;
    const struct signal *signal;
    struct observer *observer; /* a model's */

    GPtrArray *arguments;          /* formulas, for all actions that it invokes; or NULL */
    struct hidden_reading *hidden; /* NULL unless it is a rule that reads hidden state */

    enum datum_kind key_kinds[MAX_KEYS], letter_kind; /* of one that the kernel keeps */

    bool is_emitted;
    bool is_watched;  /* another one in user space reads it */
    bool is_streamed; /* fed by rows in user space; otherwise kept in the kernel or derived when
                         read */
    bool is_estimate, reads_time;
    const struct measure *owner; /* whose memory it reads: its own, or an equal table's */
};

/* More than fit in a live row. A function that is loaded later may add some during the run. */
#define MAX_ROW_COLUMNS 128

struct stream {
    const struct event *event;
    GArray *columns;
    GArray *printed; /* indexes of columns */
    bool is_emitted, emits_all_fields, sends_rows, sends_misses;
    const struct formula *sample_rate;
    const struct measure *sample_keys; /* whose keys the rate depends on, or NULL */
};

struct network {
    GArray *streams; /* one for each event */
    GPtrArray *measures;
};

enum row_source {
    ROWS_LIVE,
    ROWS_LIVE_AND_RECORDED,
    ROWS_RECORDED_TO_LEARN,
    ROWS_REPLAYED,
    ROWS_LEARNED,
    ROWS_LEARNED_WITHOUT_LABELS
};

bool network_build(struct network *network, struct specification *specification,
                   enum row_source source);

/* Gives each declared model the learned one of its name, if that suits it. */
bool network_take_models(struct network *network, const GPtrArray *models);
bool declares_models(const struct specification *specification);

static inline struct stream *stream_at(const struct network *network, unsigned index)
{
    return ELEMENT(struct stream, network->streams, index);
}

static inline struct stream *stream_of(const struct network *network, const struct event *event)
{
    return stream_at(network, event->index);
}

static inline bool is_in_kernel(const struct measure *measure)
{
    return !measure->is_streamed && measure->settings.aggregate != AGGREGATE_DERIVED;
}

static inline bool is_monitor(const struct measure *measure)
{
    return measure->statistic->kind != DECLARED_STATISTIC;
}

static inline bool is_table(const struct measure *measure)
{
    return measure->settings.aggregate == AGGREGATE_HISTOGRAM ||
           measure->settings.aggregate == AGGREGATE_TOP;
}

static inline bool is_interval(const struct measure *measure)
{
    return measure->statistic->opening.trigger != NULL;
}

const struct measure *measure_of_statistic(const struct network *network,
                                           const struct statistic *statistic);
unsigned stream_column(struct stream *stream, const char *label,
                       const struct expression *expression);

/* Has `emit` print the column, once. */
void stream_print(struct stream *stream, unsigned column);

/* Undefined unless the expression is a literal. */
struct datum literal_of(const struct expression *expression);
bool has_keys(const GArray *keys, const GArray *wanted);
