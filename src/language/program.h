/* Contracts, type-checked and compiled to the operations of shared/code.h. */
#pragma once

#include "language/network.h"
#include "shared/code.h"

struct global {
    const struct type *type;
    bool is_constant; /* an enumerator: `value` is its value, not its address */
    struct value value;
    uint32_t module; /* the number of the one that the address is in; 0 in the kernel */
};

struct callee {
    struct global address;
    const struct signature *signature; /* NULL without debug information */
};

/* What a target can say about the names in a contract. */
struct environment {
    const struct signature *(*signature)(const struct environment *environment);
    const struct type *(*find_type)(const struct environment *environment, const char *name);
    bool (*find_global)(const struct environment *environment, const char *name,
                        struct global *found);
    void (*suggest_global)(const struct environment *environment, struct suggestion *suggestion);
    /* NULL if an action can call it, or else why not. */
    const char *(*find_callee)(const struct environment *environment, const char *name,
                               bool needs_thread, struct callee *found);
};

/* A number that a probe works out for user space. A probe only passes the bits of a double on. */
struct computed {
    uint8_t reg;
    bool is_real;
    const struct type *type; /* that it is to be converted to; NULL if that is not known */
};

static inline bool is_floating(const struct computed *computed)
{
    return computed->type ? computed->type->kind == TYPE_FLOAT : computed->is_real;
}

union real_bits {
    double real;
    uint64_t bits;
};

static inline struct value real_bits(double real)
{
    return value_unsigned((union real_bits){real}.bits);
}

/* Whether it is an integer in the range of the type, or of a bit field of that type. */
bool type_holds(const struct type *type, unsigned bit_width, struct value value);

/* A statement. Its code packs the address of the place or the function, and then each value. */
struct compiled_statement {
    const struct statement *statement;
    uint8_t bit_shift, bit_width; /* of a bit field that is set */
    GArray *values;
};

/* An action at one point. Its code packs the index of this, and the invocation's number, first. */
struct compiled_action {
    const struct steering_action *action;
    GArray *statements;
};

#define MAX_COMPILED_ACTIONS 1024

/* An operand of `and`, `or` or `implies` is skipped when the other one decides. */
struct guard {
    int outer; /* an index, or -1 */
    uint8_t tested;
    enum truth skips_on;
};

enum term_format { TERM_NUMBER, TERM_ADDRESS, TERM_COMM };

/* A part of a check whose value a violation shows. */
struct term {
    const char *label;
    uint8_t reg;
    enum term_format format;
    int guard;      /* an index, or -1 */
    int shown_text; /* an index into the message's texts, or -1 */
};

/* One check at one moment of one function. */
struct compiled_check {
    const struct contract *contract;
    const struct check *check;
    const char *function;
    enum moment moment;
    const char *condition; /* as it was written */

    GArray *terms, *guards;
    struct kernel_check kernel;
    unsigned responses; /* its own, or the default */
    struct computed skip_result;
    GArray *arguments; /* of the actions that it invokes, one after another */
};

/* The code of all contracts on one function. */
struct routine {
    GArray *entry, *exit;
    uint32_t flags;         /* enum binding_flag */
    uint8_t used_arguments; /* a bit for each argument register */
    int old_values;
};

/* What a suppression can name. */
struct subject {
    const struct contract *contract;
    const char *function;
};

struct program {
    GArray *checks, *subjects, *actions;
    unsigned default_responses;
    GPtrArray *literals;
    size_t op_count;
    bool uses_fits; /* in any contract, even one whose function comes later */
    const struct network *network;
};

struct program program_new(const struct network *network, unsigned default_responses);
struct routine routine_new();
bool watches_return(const struct contract *contract);
uint16_t program_subject(struct program *program, struct subject subject);

/* Without an environment, this checks all that can be known without a target. */
bool compile_contract(struct program *program, struct routine *routine,
                      const struct contract *contract, const char *function,
                      const struct environment *environment);

/* The events among a function's contracts. This comes after all of its checks. */
bool compile_events(struct program *program, struct routine *routine, const GPtrArray *contracts,
                    const char *function, const struct environment *environment);

/* The same for its actions, which come last. */
bool compile_actions(struct program *program, struct routine *routine, const GPtrArray *contracts,
                     const char *function, const struct environment *environment);

/* Whether the term got a value in the evaluation that left these registers. */
bool term_was_evaluated(const struct compiled_check *check, const struct term *term,
                        const struct value *registers);
