/* The syntax tree of a specification: everything that -f, -e and built-in names declare. */
#pragma once

#include "base/types.h"
#include "language/source.h"
#include "shared/value.h"

enum expression_kind {
    EXPRESSION_INTEGER,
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

#define MAX_OPERANDS 3

struct expression {
    enum expression_kind kind;
    struct span span;
    struct span name_span;
    const char *text; /* a name, or a string's bytes */
    uint64_t number;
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

struct contract {
    const char *name;
    struct probe_point point;
    const struct signature *signature; /* NULL: from DWARF */
    GArray *checks;
    enum response response;
    const char *summary; /* the comment on the line above */
    bool is_built_in;
};

struct specification {
    GPtrArray *contracts;
};
