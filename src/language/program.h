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

/* What a target can say about the names in a contract. */
struct environment {
    const struct signature *(*signature)(const struct environment *environment);
    const struct type *(*find_type)(const struct environment *environment, const char *name);
    bool (*find_global)(const struct environment *environment, const char *name,
                        struct global *found);
    void (*suggest_global)(const struct environment *environment, struct suggestion *suggestion);
};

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
    GArray *checks, *subjects;
    GPtrArray *literals;
    size_t op_count;
    bool uses_fits; /* in any contract, even one whose function comes later */
    const struct network *network;
};

struct program program_new(const struct network *network);
struct routine routine_new(void);
bool watches_return(const struct contract *contract);
uint16_t program_subject(struct program *program, struct subject subject);

/* Without an environment, this checks all that can be known without a target. */
bool compile_contract(struct program *program, struct routine *routine,
                      const struct contract *contract, const char *function,
                      const struct environment *environment);

/* The events among a function's contracts. This comes after all of its checks. */
bool compile_events(struct program *program, struct routine *routine, const GPtrArray *contracts,
                    const char *function, const struct environment *environment);

/* Whether the term got a value in the evaluation that left these registers. */
bool term_was_evaluated(const struct compiled_check *check, const struct term *term,
                        const struct value *registers);
