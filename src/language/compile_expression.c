/* Operators. */
#include <string.h>

#include "language/compiler.h"

static struct operand number(uint64_t value)
{
    return constant(&type_number, value_unsigned(value));
}

static struct operand require_scalar(struct compiler *compiler, struct operand operand)
{
    if (operand.type == &type_text)
        return compile_error(compiler, operand.span,
                             "a string is not a number; test it with ==, != or contains");
    return operand;
}

static struct operand require_integer(struct compiler *compiler, struct operand operand)
{
    if (operand.type->kind == TYPE_POINTER)
        return compile_error(compiler, operand.span,
                             "'%s' is a pointer, where an integer is needed",
                             span_label(operand.span));
    return require_scalar(compiler, operand);
}

struct operand compile_scalar(struct compiler *compiler, const struct expression *expression)
{
    return require_scalar(compiler, compile_value(compiler, expression));
}

struct operand compile_integer(struct compiler *compiler, const struct expression *expression)
{
    return require_integer(compiler, compile_value(compiler, expression));
}

static struct operand compile_string(struct compiler *compiler, const struct expression *string)
{
    GPtrArray *literals = compiler->program->literals;
    guint index;

    if (!g_ptr_array_find_with_equal_func(literals, string->text, g_str_equal, &index)) {
        if (literals->len == MAX_LITERALS)
            return compile_error(compiler, string->span,
                                 "the contracts have more than %d different strings", MAX_LITERALS);
        index = literals->len;
        g_ptr_array_add(literals, (void *)string->text);
    }
    return constant(&type_text, (struct value){index, VALUE_LITERAL});
}

/* When the left side decides, the right one is not read: its result is then the skip's own. */
static struct operand compile_logic(struct compiler *compiler, const struct expression *logic)
{
    struct operand left = in_register(compiler, compile_scalar(compiler, logic->operands[0]));
    struct guard guard = {compiler->guard, left.reg,
                          logic->operation == ARITHMETIC_OR ? TRUTH_TRUE : TRUTH_FALSE};
    GArray *code = current_code(compiler);
    guint skip = code->len;

    emit(compiler, (struct op){.code = OP_SKIP, .mode = guard.skips_on}, &left, NULL, &type_void);
    if (!compiler->hides_terms) {
        compiler->guard = (int)compiler->check->guards->len;
        g_array_append_val(compiler->check->guards, guard);
    }
    struct operand right = compile_scalar(compiler, logic->operands[1]);
    compiler->guard = guard.outer;
    if (!compiler->failed)
        ELEMENT(struct op, code, skip)->immediate = code->len - skip - 1;
    return emit_arithmetic(compiler, logic->operation, left, right, &type_truth);
}

static struct operand element_size(struct compiler *compiler, struct operand pointer)
{
    return number(resolve_type(compiler, pointer.type->target, pointer.span)->size);
}

static struct operand scale(struct compiler *compiler, enum arithmetic operation,
                            struct operand count, struct operand size)
{
    return size.constant.bits == 1
               ? count
               : emit_arithmetic(compiler, operation, count, size, &type_number);
}

static struct operand add_or_subtract(struct compiler *compiler, enum arithmetic operation,
                                      struct operand left, struct operand right)
{
    if (operation == ARITHMETIC_ADD && right.type->kind == TYPE_POINTER &&
        left.type->kind != TYPE_POINTER)
        return add_or_subtract(compiler, operation, right, left);
    if (left.type->kind != TYPE_POINTER) {
        bool is_any = left.type->kind == TYPE_ANY || right.type->kind == TYPE_ANY;

        return emit_arithmetic(compiler, operation, left,
                               is_any ? right : require_integer(compiler, right),
                               is_any ? &type_any : &type_number);
    }
    if (operation == ARITHMETIC_SUBTRACT && right.type->kind == TYPE_POINTER)
        return scale(compiler, ARITHMETIC_DIVIDE,
                     emit_arithmetic(compiler, operation, left, right, &type_number),
                     element_size(compiler, left));
    bool may_be_difference = operation == ARITHMETIC_SUBTRACT && right.type->kind == TYPE_ANY;
    right = scale(compiler, ARITHMETIC_MULTIPLY, require_integer(compiler, right),
                  element_size(compiler, left));
    return emit_arithmetic(compiler, operation, left, right,
                           may_be_difference ? &type_any : left.type);
}

static struct operand compile_arithmetic(struct compiler *compiler, const struct expression *node)
{
    enum arithmetic operation = node->operation;

    if (operation >= ARITHMETIC_AND)
        return compile_logic(compiler, node);
    struct operand left = compile_value(compiler, node->operands[0]);
    struct operand right = compile_value(compiler, node->operands[1]);
    bool is_equality = operation == ARITHMETIC_EQUAL || operation == ARITHMETIC_NOT_EQUAL;

    if (is_equality && (left.type == &type_text || right.type == &type_text)) {
        left = as_text(compiler, left);
        left = emit_text_match(compiler, OP_COMPARE, left, as_text(compiler, right), NO_LIMIT);
        right = number(0);
    }
    left = require_scalar(compiler, left);
    right = require_scalar(compiler, right);
    if (operation >= ARITHMETIC_EQUAL)
        return emit_arithmetic(compiler, operation, left, right, &type_truth);
    if (operation == ARITHMETIC_ADD || operation == ARITHMETIC_SUBTRACT)
        return add_or_subtract(compiler, operation, left, right);
    return emit_arithmetic(compiler, operation, left, right, &type_number);
}

static struct operand compile_complement(struct compiler *compiler, const struct expression *node)
{
    struct operand operand = compile_integer(compiler, node->operands[0]);
    /* As in C: the narrower types count as int. */
    bool stays_unsigned = !operand.type->is_signed && operand.type->size >= sizeof(int);
    struct value ones = stays_unsigned ? value_extract(UINT64_MAX, 0, operand.type->size * 8, false)
                                       : value_signed(-1);

    return emit_arithmetic(compiler, ARITHMETIC_BIT_XOR, operand, constant(&type_number, ones),
                           stays_unsigned ? operand.type : &type_number);
}

static struct operand compile_conditional(struct compiler *compiler, const struct expression *node)
{
    struct operand condition = compile_scalar(compiler, node->operands[0]);
    struct operand chosen = compile_scalar(compiler, node->operands[1]);
    struct operand otherwise = in_register(compiler, compile_scalar(compiler, node->operands[2]));
    const struct type *type = chosen.type->kind == TYPE_INTEGER ? otherwise.type : chosen.type;

    return emit(compiler, (struct op){.code = OP_SELECT, .mode = otherwise.reg}, &condition,
                &chosen,
                type->kind == TYPE_INTEGER && chosen.type != otherwise.type ? &type_number : type);
}

static struct operand compile_index(struct compiler *compiler, const struct expression *node)
{
    struct operand array = compile_place(compiler, node->operands[0]);
    struct operand index = compile_integer(compiler, node->operands[1]);

    if (array.type->kind == TYPE_ARRAY && index.place == PLACE_CONSTANT &&
        index.constant.state == VALUE_NATURAL) {
        array.type = resolve_type(compiler, array.type->target, node->span);
        array.offset += index.constant.bits * array.type->size;
        return array;
    }
    struct operand element = add_or_subtract(
        compiler, ARITHMETIC_ADD, require_scalar(compiler, load(compiler, array)), index);
    element.span = array.span;
    return dereference(compiler, element);
}

static struct operand compile_cast(struct compiler *compiler, const struct expression *node)
{
    const struct type *type = resolve_type(compiler, node->type, node->span);
    struct operand operand = compile_place(compiler, node->operands[0]);

    if (type->kind != TYPE_INTEGER && type->kind != TYPE_POINTER && type->kind != TYPE_ANY)
        return compile_error(compiler, node->span, "a cast gives an integer or a pointer, not a %s",
                             type->name);
    /* On a global without debug information, a cast supplies the missing type. */
    if (operand.type->kind == TYPE_UNTYPED && operand.type->size == type->size) {
        operand.type = type;
        return operand;
    }
    operand = require_scalar(compiler, load(compiler, operand));
    if (g_str_has_suffix(type->name, "bool") || g_str_has_suffix(type->name, "_Bool"))
        return emit_arithmetic(compiler, ARITHMETIC_NOT_EQUAL, operand, number(0), type);
    struct op op = {
        .code = OP_EXTRACT, .width = MIN(type->size, 8) * 8, .is_signed = type->is_signed};
    return emit(compiler, op, &operand, NULL, type);
}

static struct operand compile_sizeof(struct compiler *compiler, const struct expression *node)
{
    const struct expression *inner = node->operands[0];
    const struct type *type = node->type;

    if (inner && inner->kind == EXPRESSION_STRING)
        return constant(&type_size, value_unsigned(strlen(inner->text) + 1));
    if (inner && inner->kind == EXPRESSION_NAME && compiler->environment) {
        struct global global;
        bool is_variable =
            compiler->environment->find_global(compiler->environment, inner->text, &global);

        FOR_EACH (struct parameter, parameter, compiler->signature.parameters)
            is_variable |= g_strcmp0(parameter->name, inner->text) == 0;
        if (!is_variable)
            type = compiler->environment->find_type(compiler->environment, inner->text);
    }
    if (inner && !type) {
        /* Only the type is wanted, so the code goes to a routine that is thrown away. */
        struct compiler scratch = *compiler;
        struct routine routine = routine_new();

        scratch.routine = &routine;
        scratch.hides_terms = true;
        type = compile_place(&scratch, inner).type;
        compiler->failed = scratch.failed;
    }
    type = type ? resolve_type(compiler, type, node->span) : &type_any;
    if (!type->size || type == &type_text)
        return compile_error(compiler, node->span, "the size of %s is not known", type->name);
    return in_register(compiler, constant(&type_size, value_unsigned(type->size)));
}

static struct operand compile_node(struct compiler *compiler, const struct expression *node)
{
    const struct expression *first = node->operands[0];
    struct operand text;

    switch (node->kind) {
    case EXPRESSION_INTEGER:
        return number(node->number);
    case EXPRESSION_REAL:
        return compile_error(compiler, node->span,
                             "a probe has no floating point; scale both sides to integers");
    case EXPRESSION_STRING:
        return compile_string(compiler, node);
    case EXPRESSION_NAME:
        return compile_name(compiler, node);
    case EXPRESSION_ARITHMETIC:
        return compile_arithmetic(compiler, node);
    case EXPRESSION_CONTAINS:
        text = compile_text(compiler, first);
        return emit_text_match(compiler, OP_CONTAINS, text,
                               compile_text(compiler, node->operands[1]), NO_LIMIT);
    case EXPRESSION_NOT:
        return emit_arithmetic(compiler, ARITHMETIC_IMPLIES, compile_scalar(compiler, first),
                               number(0), &type_truth);
    case EXPRESSION_NEGATE:
        return emit_arithmetic(compiler, ARITHMETIC_SUBTRACT, number(0),
                               compile_integer(compiler, first), &type_number);
    case EXPRESSION_COMPLEMENT:
        return compile_complement(compiler, node);
    case EXPRESSION_DEREFERENCE:
        return dereference(compiler, compile_scalar(compiler, first));
    case EXPRESSION_ADDRESS:
        return address_of(compiler, compile_place(compiler, first));
    case EXPRESSION_CONDITIONAL:
        return compile_conditional(compiler, node);
    case EXPRESSION_CALL:
        return compile_call(compiler, node);
    case EXPRESSION_MEMBER:
        return compile_member(compiler, node);
    case EXPRESSION_INDEX:
        return compile_index(compiler, node);
    case EXPRESSION_CAST:
        return compile_cast(compiler, node);
    case EXPRESSION_SIZEOF:
        return compile_sizeof(compiler, node);
    default:
        return compile_error(
            compiler, node->span,
            "this needs other rows, so it belongs in a check, a monitor or an alarm");
    }
}

struct operand compile_place(struct compiler *compiler, const struct expression *expression)
{
    if (++compiler->parts > MAX_PARTS)
        return compile_error(compiler, expression->span,
                             "the expressions have more than %d parts, with their fields spelt out",
                             MAX_PARTS);
    struct operand operand = compile_node(compiler, expression);

    operand.span = expression->span;
    return operand;
}

/* Every value that is computed from the call is a term, except the truths between them. */
static void add_term(struct compiler *compiler, struct operand value)
{
    struct term term = {.label = span_label(value.span),
                        .reg = value.reg,
                        .guard = compiler->guard,
                        .shown_text = -1};

    if (value.type->kind == TYPE_POINTER)
        term.format = TERM_ADDRESS;
    if (value.type == &type_text)
        term.format = TERM_COMM;
    g_array_append_val(compiler->check->terms, term);
}

struct operand compile_value(struct compiler *compiler, const struct expression *expression)
{
    struct operand value = load(compiler, compile_place(compiler, expression));

    if (value.place == PLACE_REGISTER && value.type != &type_truth && !compiler->hides_terms)
        add_term(compiler, value);
    return value;
}
