/* Turns operands into operations and registers. */
#include "language/compiler.h"

struct operand compile_error(struct compiler *compiler, struct span span, const char *format, ...)
{
    va_list values;

    va_start(values, format);
    if (!compiler->failed)
        span_verror(span, format, values);
    va_end(values);
    compiler->failed = true;
    return (struct operand){.type = &type_any, .span = span, .place = PLACE_REGISTER};
}

GArray *current_code(const struct compiler *compiler)
{
    return compiler->moment == MOMENT_ENTRY ? compiler->routine->entry : compiler->routine->exit;
}

struct operand constant(const struct type *type, struct value value)
{
    return (struct operand){.type = type, .place = PLACE_CONSTANT, .constant = value};
}

struct operand emit(struct compiler *compiler, struct op op, const struct operand *a,
                    const struct operand *b, const struct type *type)
{
    if (a)
        op.a = in_register(compiler, *a).reg;
    if (b && b->place == PLACE_CONSTANT) {
        op.immediate = b->constant.bits;
        op.immediate_state = b->constant.state;
    } else if (b) {
        op.b = b->reg;
    }
    if (!op.result && op.code < OP_SKIP) {
        if (compiler->next_register == REGISTER_COUNT)
            return compile_error(compiler, compiler->span,
                                 "this expression has more than %d operations; split it",
                                 REGISTER_COUNT - FIRST_TEMPORARY);
        op.result = compiler->next_register++;
    }
    if (++compiler->program->op_count > MAX_OPS)
        return compile_error(compiler, compiler->span,
                             "the contracts have more than %d operations in all", MAX_OPS);
    g_array_append_val(current_code(compiler), op);
    return (struct operand){.type = type, .place = PLACE_REGISTER, .reg = op.result};
}

struct operand emit_arithmetic(struct compiler *compiler, enum arithmetic operation,
                               struct operand a, struct operand b, const struct type *type)
{
    if (a.place == PLACE_CONSTANT && b.place == PLACE_CONSTANT) {
        struct value folded = value_apply(operation, a.constant, b.constant);

        if (value_is_integer(folded))
            return constant(type, folded);
    }
    return emit(compiler, (struct op){.code = OP_ARITHMETIC, .mode = operation}, &a, &b, type);
}

struct operand in_register(struct compiler *compiler, struct operand operand)
{
    if (operand.place != PLACE_CONSTANT)
        return operand;
    return emit(compiler, (struct op){.code = OP_COPY}, NULL, &operand, operand.type);
}

struct operand keep_until_return(struct compiler *compiler, struct operand operand)
{
    if (operand.place == PLACE_CONSTANT || operand.reg < FIRST_TEMPORARY)
        return operand;
    if (compiler->routine->old_values == MAX_OLD_VALUES)
        return compile_error(compiler, compiler->span,
                             "one function's contracts can keep at most %d old() values",
                             MAX_OLD_VALUES);
    struct op op = {.code = OP_COPY, .result = FIRST_OLD_VALUE + compiler->routine->old_values++};
    return emit(compiler, op, NULL, &operand, operand.type);
}

struct operand address_of(struct compiler *compiler, struct operand operand)
{
    if (operand.type->kind == TYPE_ANY)
        return operand;
    if (operand.place != PLACE_MEMORY || operand.bit_width)
        return compile_error(compiler, operand.span, "'%s' has no address",
                             span_label(operand.span));

    const struct type *type = type_pointer_to(operand.type);
    struct operand base = {.type = type, .place = PLACE_REGISTER, .reg = operand.reg};
    if (!operand.offset)
        return base;
    return emit_arithmetic(compiler, ARITHMETIC_ADD, base,
                           constant(&type_size, value_unsigned(operand.offset)), type);
}

static struct operand load_from_memory(struct compiler *compiler, struct operand operand,
                                       struct op op)
{
    enum moment moment = compiler->moment;
    bool is_kept = operand.read_at_entry && moment == MOMENT_RETURN;

    op.code = OP_LOAD;
    op.a = operand.reg;
    op.immediate = operand.offset;
    op.mode = (op.shift + op.width + 7) / 8;
    if (is_kept)
        compiler->moment = MOMENT_ENTRY;
    struct operand value = emit(compiler, op, NULL, NULL, operand.type);
    if (is_kept)
        value = keep_until_return(compiler, value);
    compiler->moment = moment;
    return value;
}

static struct operand load_from_parameter(struct compiler *compiler, struct operand operand,
                                          struct op op)
{
    int reg = operand.offset < 16 ? operand.parameter.registers[operand.offset / 8] : NO_REGISTER;

    if (reg == NO_REGISTER)
        return compile_error(compiler, operand.span,
                             "'%s' is in a register that a probe cannot read",
                             span_label(operand.span));
    if (reg < ARGUMENT_REGISTERS)
        compiler->routine->used_arguments |= 1 << reg;
    if (op.width == 64 && !op.is_signed)
        return (struct operand){.type = operand.type, .place = PLACE_REGISTER, .reg = reg};
    op.code = OP_EXTRACT;
    op.a = reg;
    op.shift += operand.offset % 8 * 8;
    return emit(compiler, op, NULL, NULL, operand.type);
}

static struct operand load_scalar(struct compiler *compiler, struct operand operand)
{
    uint64_t width = operand.bit_width ?: operand.type->size * 8;

    if (!width || width + operand.bit_shift > 64)
        return compile_error(compiler, operand.span, "'%s' does not fit in 64 bits",
                             span_label(operand.span));
    struct op op = {
        .shift = operand.bit_shift, .width = width, .is_signed = operand.type->is_signed};
    return operand.place == PLACE_MEMORY ? load_from_memory(compiler, operand, op)
                                         : load_from_parameter(compiler, operand, op);
}

/* Signed or not, the number is the same while its top bit is clear; otherwise it is unknown. */
static struct operand load_untyped(struct compiler *compiler, struct operand operand)
{
    operand.type = type_integer(operand.type->name, operand.type->size, true);

    struct operand number = load_scalar(compiler, operand);
    struct operand is_sure =
        emit_arithmetic(compiler, ARITHMETIC_GREATER_EQUAL, number,
                        constant(&type_number, value_unsigned(0)), &type_truth);
    return emit_arithmetic(compiler, ARITHMETIC_DIVIDE, number, is_sure, operand.type);
}

static struct operand load_value(struct compiler *compiler, struct operand operand)
{
    struct operand address;

    if (operand.place == PLACE_CONSTANT || operand.place == PLACE_REGISTER)
        return operand;
    switch (operand.type->kind) {
    case TYPE_ARRAY:
        address = address_of(compiler, operand);
        address.type = type_pointer_to(operand.type->target);
        return address;
    case TYPE_UNTYPED:
        return load_untyped(compiler, operand);
    case TYPE_INTEGER:
    case TYPE_POINTER:
    case TYPE_ANY:
        return load_scalar(compiler, operand);
    case TYPE_FLOAT:
        return compile_error(compiler, operand.span,
                             "'%s' is a %s, and a probe has no floating point",
                             span_label(operand.span), operand.type->name);
    default:
        return compile_error(compiler, operand.span, "'%s' is a %s, which has no single value%s",
                             span_label(operand.span), operand.type->name,
                             operand.type->kind == TYPE_RECORD ? "; name a member" : "");
    }
}

struct operand load(struct compiler *compiler, struct operand operand)
{
    struct operand value = load_value(compiler, operand);

    value.span = operand.span;
    return value;
}

guint begin_skip(struct compiler *compiler, struct op op, struct operand condition)
{
    emit(compiler, op, &condition, NULL, &type_void);
    return current_code(compiler)->len;
}

void end_skip(struct compiler *compiler, guint after)
{
    GArray *code = current_code(compiler);

    if (after && !compiler->failed)
        ELEMENT(struct op, code, after - 1)->immediate = code->len - after;
}
