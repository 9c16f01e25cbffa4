/* The syntax tree of a specification: everything that -f, -e and built-in names declare. */
#pragma once

#include "base/types.h"
#include "language/source.h"
#include "shared/value.h"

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
    EXPRESSION_SIZEOF, /* of the operand, or else of the type */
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
};

/* RESPONSE_DEFAULT leaves the choice to --on-violation. */
enum response { RESPONSE_DEFAULT, RESPONSE_LOG, RESPONSE_KILL };

struct probe_point {
    struct span span;
    const char *library; /* NULL: wherever the target binds the name */
    const char *name;    /* NULL: `address` in the executable */
    uint64_t address;
};

struct event;

/* An event has one too, with no checks, for its probe point and signature. */
struct contract {
    const char *name;
    struct event *event;
    struct probe_point point;
    const struct signature *signature; /* NULL: from DWARF */
    GArray *checks;
    enum response response;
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
    const struct contract *probe;
    enum moment moment;
    const struct expression *condition, *sample_rate; /* each NULL if there is none */
    GArray *fields;
};

#define MAX_KEYS 6

struct clause {
    const struct expression *trigger, *guard;
};

struct statistic {
    const char *name;
    struct span span;
    const struct expression *body;
    bool is_limit;
    struct clause update, opening, closing;
    uint64_t duration;
    bool includes_opening, includes_closing;
    GArray *keys; /* fields */
};

struct specification {
    GPtrArray *contracts, *events, *statistics;
    GPtrArray *emitted; /* expressions: a name, or a call that lists fields */
};

static inline struct specification specification_new(void)
{
    return (struct specification){keep_list(), keep_list(), keep_list(), keep_list()};
}
