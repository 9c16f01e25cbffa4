/* The syntax tree of a specification: everything that -f, -e and built-in names declare. */
#pragma once

#include "base/types.h"
#include "language/source.h"
#include "shared/halts.h"
#include "shared/statistics.h"

enum expression_kind {
    EXPRESSION_INTEGER,
    EXPRESSION_REAL,
    EXPRESSION_STRING,
    EXPRESSION_NAME,
    EXPRESSION_ARITHMETIC,
    EXPRESSION_CONTAINS,
    EXPRESSION_NOT,
    EXPRESSION_NEGATE,
    EXPRESSION_COMPLEMENT,
    EXPRESSION_DEREFERENCE,
    EXPRESSION_ADDRESS,
    EXPRESSION_CONDITIONAL,
    EXPRESSION_CALL,
    EXPRESSION_MEMBER, /* both . and -> */
    EXPRESSION_INDEX,
    EXPRESSION_CAST,
    EXPRESSION_NEXT,
    EXPRESSION_PREVIOUS,
    EXPRESSION_THEN,
    EXPRESSION_WHEN,
    EXPRESSION_INTERVAL, /* [a, b) */
    EXPRESSION_SIZEOF,   /* of the operand, or else of the type */
};

#define MAX_OPERANDS 8

struct expression {
    enum expression_kind kind;
    struct span span;
    struct span name_span;
    const char *text; /* a name, or a string's bytes */
    uint64_t number;
    double real;
    enum arithmetic operation;
    const struct type *type;
    const struct expression *operands[MAX_OPERANDS];
    int operand_count;
    int depth;
};

enum moment { MOMENT_ENTRY = 1 << 0, MOMENT_RETURN = 1 << 1 };

struct check {
    const char *name;
    enum moment moments;
    const struct expression *condition;
    GArray *keys;
};

struct steering_action;

/* `invoke NAME(ARGUMENTS)` or `release NAME`. */
struct order {
    const struct expression *call;
    bool releases;
    const struct steering_action *action; /* once it is bound */
};

struct responses {
    unsigned chosen;      /* a mask; 0 leaves the choice to --on-violation */
    const char *log_path; /* where `log` also writes, or NULL */
    GArray *orders;       /* NULL without RESPONSE_INVOKE */
    struct span skip_span;
};

enum point_kind {
    POINT_FUNCTION,
    POINT_USDT,
    POINT_WRITE,
    POINT_NOWHERE, /* a threaded action, which is wherever the first thing that it names is */
    POINT_KERNEL,
    POINT_SYSTEM_CALL,
    POINT_TRACEPOINT
};

struct probe_point {
    struct span span;
    enum point_kind kind;
    const char *label;   /* what records call its function */
    const char *group;   /* a tracepoint's, or a USDT probe's provider */
    const char *library; /* NULL: wherever the target binds the name */
    const char *name;    /* NULL: `address` in the executable */
    uint64_t address;
    const struct expression *variable; /* one that is watched, or a member of one */
};

static inline bool is_probed(enum point_kind kind)
{
    return kind != POINT_WRITE && kind != POINT_NOWHERE;
}

static inline bool is_kernel_point(const struct probe_point *point)
{
    return point->kind >= POINT_KERNEL;
}

struct event;

/* What a call that is skipped gives its caller. */
struct skip_result {
    const struct expression *value; /* NULL for nothing */
    int error;                      /* for errno, unless it is 0 */
    bool is_given;
};

/* An event or an action has one too, with no checks, for its probe point and signature. */
struct contract {
    const char *name;
    struct event *event;
    const struct steering_action *action;
    struct probe_point point;
    const struct signature *signature; /* NULL: from DWARF */
    GArray *checks;
    struct responses responses;
    struct skip_result skip;
    GPtrArray *shown;   /* expressions for context and history, which its violations show */
    GPtrArray *running; /* the statistics of runningsum and runningavg */
    unsigned trace_length;
    const char *summary; /* the comment on the line above */
    bool is_built_in;
};

struct field {
    const char *name;
    const struct expression *expression;
};

struct event {
    const char *name;
    struct span span;
    uint8_t index;
    const struct contract *probe;                     /* NULL for a line of a log */
    enum moment moment, moments;                      /* the second is both for an inv check's */
    const struct expression *condition, *sample_rate; /* each NULL if there is none */
    GArray *fields;
};

/* `set PLACE = VALUE`, or `call VALUE`. */
struct statement {
    const struct expression *place, *value;
    const char *text;
};

struct steering_action {
    const char *name;
    struct span span;
    uint8_t index;
    const GArray *parameters;
    const struct contract *probe;
    enum moment moment;
    const struct expression *guard; /* NULL if there is none */
    bool holds;
    uint64_t lifetime; /* in nanoseconds; 0 for no end */
    GArray *statements;
};

static inline bool is_threaded(const struct steering_action *action)
{
    return action->probe->point.kind == POINT_NOWHERE;
}

#define MAX_KEYS 6

struct clause {
    const struct expression *trigger, *guard;
};

#define MAX_TRACE_LENGTH 1000

enum declared {
    DECLARED_STATISTIC,
    DECLARED_RULE,
    DECLARED_MONITOR,
    DECLARED_ALARM,
    DECLARED_SAFETY,
    DECLARED_EVENT,
    DECLARED_MODEL
};

struct model_syntax {
    GPtrArray *observed; /* expressions */
    GArray *quantisers;
    GPtrArray *states;                                   /* names, if it gives them */
    const struct expression *label, *restart, *sequence; /* for learning; each may be NULL */
};

/* Also a rule, a monitor, an alarm, a model or a derived event: whatever has state for each key. */
struct statistic {
    enum declared kind;
    const char *name;
    struct span span;
    const struct expression *body;
    bool is_limit, is_model_value;
    struct clause update, opening, closing;
    uint64_t duration;
    bool includes_opening, includes_closing;
    GArray *keys, *arguments; /* fields; a rule's positional argument has no name */
    struct responses responses;
    const struct model_syntax *model;
    const struct expression *threshold; /* a rule's, or NULL */

    /* A monitor's, and the last three only if it is a contract's check. */
    unsigned trace_length;
    const struct contract *contract;
    const char *check_name;
    uint64_t events;
};

/* What a monitor's violations and suppressions call its contract. */
static inline const char *contract_name(const struct statistic *statistic)
{
    return statistic->contract ? statistic->contract->name : statistic->name;
}

struct formal {
    const char *name;
    const char *type; /* NULL for an event or a formula */
    const struct expression *otherwise;
};

/* Charts and temporal definitions start with this. */
struct definition_head {
    const char *name, *summary;
    struct span span;
    GArray *formals;
};

struct temporal_definition {
    struct definition_head head;
    bool is_maximal;
    const struct expression *body;
};

struct assignment {
    const struct expression *trigger, *variable, *value;
};

/* An event whose condition reads hidden state. The rest of its condition stays with `event`. */
struct hidden_event {
    const char *name;
    const struct event *event;
    const struct expression *condition;
};

/* Names are looked up in lists, which these keep short. */
#define MAX_DECLARATIONS 4096
#define MAX_FIELDS 128
/* Names, constants and operators, with each use of a `with` field spelt out. */
#define MAX_PARTS 200000

struct specification {
    unsigned declaration_count;
    GPtrArray *contracts, *events, *statistics, *charts, *definitions, *actions;
    GPtrArray *emitted;             /* expressions: a name, or a call that lists fields */
    GArray *conditions, *variables; /* fields */
    GArray *assignments, *hidden_events;
    GPtrArray *model_values; /* a statistic for each surprise(...) and the like */
};

struct specification specification_new();
struct statistic *statistic_new(enum declared kind, const char *name, struct span span);
/* NULL if there are too many. */
struct event *event_new(struct specification *specification, const char *name, struct span span);
const struct expression *name_expression(const char *name, struct span span);

/* Parses text of our own. */
const struct expression *synthetic_expression(const char *text);

bool is_named(const struct expression *expression, const char *name);
bool has_part(const struct expression *expression, bool (*matches)(const struct expression *));
bool is_call_of(const struct expression *expression, const char *name);
/* NULL if no rows come from probes. Actions alone can be tried on a log. */
const struct contract *first_probe(const struct specification *specification);
/* Every response that the specification names, as a mask. */
unsigned named_responses(const struct specification *specification);
const char *response_name(enum response response);
/* Of all actions that they invoke. */
guint count_arguments(const struct responses *responses);

const void *find_definition(const GPtrArray *definitions, const char *name);
/* Each gives a place, or -1. */
int formal_index(const struct definition_head *head, const char *name);
int key_index(const GArray *keys, const char *name);
