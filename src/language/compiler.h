/* What the compile_*.c files share. Types are checked as the code is emitted. */
#pragma once

#include "language/program.h"

enum place {
    PLACE_CONSTANT,
    PLACE_REGISTER,
    PLACE_MEMORY,    /* at `offset` from the address in `reg` */
    PLACE_PARAMETER, /* at `offset` in a parameter that is passed in registers */
};

struct operand {
    const struct type *type;
    struct span span;
    enum place place;
    struct value constant;
    uint8_t reg;
    uint64_t offset;
    uint32_t bit_shift, bit_width;
    struct parameter parameter;
    bool read_at_entry; /* memory that the function may reuse before it returns */
};

/* After the first error, compiling goes on in silence with operands of type_any. */
struct compiler {
    struct program *program;
    struct routine *routine;
    const struct environment *environment;
    struct signature signature;
    bool signature_is_known;
    const struct contract *contract;
    const char *function;
    struct span span;    /* of the check or event, for errors about all of it */
    enum moment moments; /* at which that applies */
    int parts;
    guint visible_fields;         /* of an event's `with` */
    struct compiled_check *check; /* NULL in an event, where terms are hidden */
    enum moment moment;           /* whose code is being emitted: MOMENT_ENTRY inside old() */
    int next_register;
    int guard;
    bool hides_terms;
    bool reads_old_value; /* of a variable that is watched */
    bool failed;
};

/* program.c */
struct compiler new_compiler(struct program *program, struct routine *routine,
                             const struct contract *contract, const char *function,
                             const struct environment *environment);

/* emit.c */
struct operand compile_error(struct compiler *compiler, struct span span, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
GArray *current_code(const struct compiler *compiler);
struct operand constant(const struct type *type, struct value value);
/* Emits `op` on a and b, either of which may be NULL, into a new register. */
struct operand emit(struct compiler *compiler, struct op op, const struct operand *a,
                    const struct operand *b, const struct type *type);
struct operand emit_arithmetic(struct compiler *compiler, enum arithmetic operation,
                               struct operand a, struct operand b, const struct type *type);
struct operand in_register(struct compiler *compiler, struct operand operand);
/* Moves a value that the entry code computed into a register that lasts until the return. */
struct operand keep_until_return(struct compiler *compiler, struct operand operand);
/* Reads the operand's value; an array gives its address. */
struct operand load(struct compiler *compiler, struct operand operand);
struct operand address_of(struct compiler *compiler, struct operand operand);

/* Returns the place of the operation, for end_skip. */
guint begin_skip(struct compiler *compiler, struct op op, struct operand condition);
void end_skip(struct compiler *compiler, guint after);

/* compile_action.c */
/* What a violation's responses need: the result of a skipped call, and arguments for actions. */
void compile_responses(struct compiler *compiler, struct compiled_check *check);
/* Whether the name is a parameter of the action that is being compiled. */
bool find_action_parameter(struct compiler *compiler, const struct expression *name,
                           struct operand *found);

/* compile_name.c */
struct operand global_operand(struct compiler *compiler, struct global global);
const struct type *resolve_type(struct compiler *compiler, const struct type *type,
                                struct span span);
struct operand compile_name(struct compiler *compiler, const struct expression *name);
struct operand compile_member(struct compiler *compiler, const struct expression *member);
struct operand dereference(struct compiler *compiler, struct operand pointer);

/* compile_call.c */
struct operand compile_call(struct compiler *compiler, const struct expression *call);
struct operand compile_text(struct compiler *compiler, const struct expression *expression);
struct operand as_text(struct compiler *compiler, struct operand operand);
struct operand emit_text_match(struct compiler *compiler, enum op_code code, struct operand text,
                               struct operand other, struct operand limit);
extern const struct type type_text; /* of literals and comm, which are not in the target's memory */
#define NO_LIMIT constant(&type_size, value_unsigned(UINT64_MAX))

/* compile_expression.c */
struct operand compile_place(struct compiler *compiler, const struct expression *expression);
struct operand compile_value(struct compiler *compiler, const struct expression *expression);
/* An integer or a pointer. */
struct operand compile_scalar(struct compiler *compiler, const struct expression *expression);
struct operand compile_integer(struct compiler *compiler, const struct expression *expression);
