/* The syntax tree of a statechart. */
#pragma once

#include "language/syntax.h"

enum action_kind {
    ACTION_ASSIGN,
    ACTION_START_FOR, /* a deadline: it fires after the rows of its instant */
    ACTION_START_AT,  /* a boundary: it fires before them */
    ACTION_STOP,
    ACTION_REMEMBER,
    ACTION_FORGET,
    ACTION_PARTIAL,
    ACTION_IF,
};

struct action_syntax {
    enum action_kind kind;
    const struct expression *name, *value;
    GArray *body;
};

struct transition_syntax {
    const struct expression *trigger, *guard;
    const struct expression *target, *resume; /* names, or NULL */
    GArray *actions;
};

enum member_kind { MEMBER_VARIABLE, MEMBER_TIMER, MEMBER_QUEUE, MEMBER_KINDS };

struct state_syntax {
    const char *name;
    struct span span;
    int parent;                    /* an index; state 0 is the chart itself */
    GArray *members[MEMBER_KINDS]; /* fields; a variable's has its first value */
    GArray *entry, *exit, *transitions;
};

struct chart_syntax {
    struct definition_head head;
    GPtrArray *requirements;
    const struct expression *resume;
    GArray *states; /* parents before children; a state's first child is its initial one */
};
