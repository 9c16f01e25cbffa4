/* The built-in functions. A new one is a row in `built_ins`. */
#include <string.h>

#include "language/compiler.h"
#include "shared/sites.h"

const struct type type_text = {.kind = TYPE_VOID, .name = "string"};

struct built_in {
    const char *name;
    int argument_count;
    int variant;
    struct operand (*compile)(struct compiler *compiler, const struct expression *call,
                              int variant);
};

/* --show-data shows the strings that a check reads, and not the buffers that it only measures. */
static void show_as_text(struct compiler *compiler, struct operand operand)
{
    if (compiler->hides_terms)
        return;
    struct kernel_check *kernel = &compiler->check->kernel;

    FOR_EACH (struct term, term, compiler->check->terms) {
        if (operand.place == PLACE_REGISTER && term->reg == operand.reg &&
            term->format == TERM_ADDRESS && term->shown_text < 0 &&
            kernel->text_count < MAX_SHOWN_TEXTS) {
            term->shown_text = kernel->text_count;
            kernel->texts[kernel->text_count++] = term->reg;
        }
    }
}

static bool points_to_characters(const struct type *type, uint64_t size)
{
    if (type->kind != TYPE_POINTER)
        return type->kind == TYPE_ANY;
    return type->target->kind == TYPE_VOID || type->target->kind == TYPE_NAMED ||
           type->target->kind == TYPE_UNTYPED ||
           (type->target->kind == TYPE_INTEGER && type->target->size == size);
}

struct operand as_text(struct compiler *compiler, struct operand operand)
{
    if (operand.type != &type_text && !points_to_characters(operand.type, 1))
        return compile_error(compiler, operand.span, "'%s' has type %s, which is not a string",
                             span_label(operand.span), operand.type->name);
    show_as_text(compiler, operand);
    return operand;
}

struct operand compile_text(struct compiler *compiler, const struct expression *expression)
{
    return as_text(compiler, compile_value(compiler, expression));
}

struct operand emit_text_match(struct compiler *compiler, enum op_code code, struct operand text,
                               struct operand other, struct operand limit)
{
    struct op op = {.code = code, .mode = in_register(compiler, other).reg};

    return emit(compiler, op, &text, &limit, code == OP_CONTAINS ? &type_truth : &type_number);
}

static struct operand optional_limit(struct compiler *compiler, const struct expression *call,
                                     int index)
{
    return index < call->operand_count ? compile_integer(compiler, call->operands[index])
                                       : NO_LIMIT;
}

static struct operand compile_length(struct compiler *compiler, const struct expression *call,
                                     int unit)
{
    const struct expression *argument = call->operands[0];

    if (argument->kind == EXPRESSION_STRING && unit == 1)
        return emit_arithmetic(compiler, ARITHMETIC_MIN,
                               constant(&type_size, value_unsigned(strlen(argument->text))),
                               optional_limit(compiler, call, 1), &type_size);

    struct operand text = compile_value(compiler, argument);
    if (!points_to_characters(text.type, unit))
        return compile_error(compiler, argument->span, "%s takes a pointer to %s, not %s",
                             call->text, unit == 1 ? "char" : "wchar_t", text.type->name);
    if (unit == 1)
        show_as_text(compiler, text);

    struct operand limit = optional_limit(compiler, call, 1);
    return emit(compiler, (struct op){.code = OP_LENGTH, .mode = unit}, &text, &limit, &type_size);
}

static struct operand compile_compare(struct compiler *compiler, const struct expression *call,
                                      int unused)
{
    struct operand left = compile_text(compiler, call->operands[0]);
    struct operand right = compile_text(compiler, call->operands[1]);

    return emit_text_match(compiler, OP_COMPARE, left, right, optional_limit(compiler, call, 2));
}

static struct operand compile_fits(struct compiler *compiler, const struct expression *call,
                                   int unused)
{
    struct operand pointer = compile_value(compiler, call->operands[0]);
    struct operand need = compile_integer(compiler, call->operands[1]);

    if (pointer.type->kind != TYPE_POINTER && pointer.type->kind != TYPE_ANY)
        return compile_error(compiler, pointer.span,
                             "fits takes a pointer first, and '%s' has type %s",
                             span_label(pointer.span), pointer.type->name);
    if (compiler->contract->point.kind == POINT_WRITE)
        return compile_error(compiler, call->span, "fits works only at a call");
    if (is_kernel_point(&compiler->contract->point))
        return compile_error(
            compiler, call->span,
            "fits works only in user space; in the kernel, compare with sizeof(...)");
    if (compiler->moment == MOMENT_RETURN && compiler->check)
        compiler->routine->flags |= BINDING_FITS_AT_RETURN;
    return emit(compiler, (struct op){.code = OP_FITS}, &pointer, &need, &type_truth);
}

static struct operand compile_extreme(struct compiler *compiler, const struct expression *call,
                                      int operation)
{
    struct operand left = compile_integer(compiler, call->operands[0]);
    struct operand right = compile_integer(compiler, call->operands[1]);

    return emit_arithmetic(compiler, operation, left, right, &type_number);
}

/* A watchpoint gives the old value in the register after the new one's. */
static struct operand compile_old_value(struct compiler *compiler, const struct expression *call)
{
    if (!is_named(call->operands[0], "value"))
        return compile_error(compiler, call->span, "at a write, only old(value) is known");
    compiler->reads_old_value = true;
    struct operand value = compile_value(compiler, call->operands[0]);

    compiler->reads_old_value = false;
    return value;
}

static struct operand compile_old(struct compiler *compiler, const struct expression *call,
                                  int unused)
{
    if (compiler->contract->point.kind == POINT_WRITE)
        return compile_old_value(compiler, call);
    if (!(compiler->moments & MOMENT_RETURN))
        return compile_error(compiler, call->name_span,
                             "old() belongs in a post or inv check, or a return event");
    if (compiler->moment == MOMENT_ENTRY)
        return compile_value(compiler, call->operands[0]);

    bool hid_terms = compiler->hides_terms;
    compiler->moment = MOMENT_ENTRY;
    compiler->hides_terms = true;
    struct operand value = keep_until_return(compiler, compile_value(compiler, call->operands[0]));
    compiler->moment = MOMENT_RETURN;
    compiler->hides_terms = hid_terms;
    return value;
}

static const struct built_in built_ins[] = {
    {"fits", 2, 0, compile_fits},
    {"old", 1, 0, compile_old},
    {"strlen", 1, sizeof(char), compile_length},
    {"strnlen", 2, sizeof(char), compile_length},
    {"wcslen", 1, sizeof(wchar_t), compile_length},
    {"wcsnlen", 2, sizeof(wchar_t), compile_length},
    {"strcmp", 2, 0, compile_compare},
    {"strncmp", 3, 0, compile_compare},
    {"min", 2, ARITHMETIC_MIN, compile_extreme},
    {"max", 2, ARITHMETIC_MAX, compile_extreme},
};

struct operand compile_call(struct compiler *compiler, const struct expression *call)
{
    struct suggestion suggestion = {.typed = call->text};

    for (size_t i = 0; i < G_N_ELEMENTS(built_ins); i++) {
        const struct built_in *built_in = &built_ins[i];

        suggestion_consider(&suggestion, built_in->name);
        if (strcmp(built_in->name, call->text) != 0)
            continue;
        if (call->operand_count != built_in->argument_count)
            return compile_error(compiler, call->span, "%s takes %d argument%s, not %d", call->text,
                                 built_in->argument_count, built_in->argument_count > 1 ? "s" : "",
                                 call->operand_count);
        return built_in->compile(compiler, call, built_in->variant);
    }
    return compile_error(compiler, call->name_span, "there is no built-in function '%s'%s",
                         call->text, suggestion_text(&suggestion));
}
