/* Finds what names stand for: parameters, the row's fields, globals, members and types. */
#include <string.h>

#include "base/host.h"
#include "language/compiler.h"
#include "shared/sites.h"
#include "x86/abi.h"

static const struct {
    const char *name;
    enum row_field field;
} row_fields[] = {{"pid", ROW_PID},
                  {"tid", ROW_TID},
                  {"uid", ROW_UID},
                  {"caller", ROW_CALLER},
                  {"duration", ROW_DURATION}};

static const struct {
    const char *name;
    const struct type *type;
    uint64_t value;
} constants[] = {{"true", &type_truth, 1}, {"false", &type_truth, 0}, {"NULL", &type_number, 0}};

/* Stands for whatever only a target can tell. */
static struct operand anything(struct compiler *compiler)
{
    struct operand address = in_register(compiler, constant(&type_any, value_unsigned(0)));

    address.place = PLACE_MEMORY;
    return address;
}

const struct type *resolve_type(struct compiler *compiler, const struct type *type,
                                struct span span)
{
    const struct environment *environment = compiler->environment;

    if (type->kind != TYPE_NAMED)
        return type;
    if (!environment)
        return &type_any;
    const struct type *found = environment->find_type(environment, type->name);
    if (found && found->kind != TYPE_NAMED)
        return found;
    return compile_error(compiler, span,
                         "the target's debug information does not define '%s'; install its debug "
                         "symbols, or use a type that C itself has",
                         type->name)
        .type;
}

struct operand dereference(struct compiler *compiler, struct operand pointer)
{
    const struct type *type = pointer.type->kind == TYPE_ANY ? &type_any : pointer.type->target;

    if (pointer.type->kind != TYPE_ANY &&
        (pointer.type->kind != TYPE_POINTER || type->kind == TYPE_VOID))
        return compile_error(compiler, pointer.span,
                             "'%s' has type %s; cast it to a pointer to what it points to",
                             span_label(pointer.span), pointer.type->name);
    return (struct operand){.type = resolve_type(compiler, type, pointer.span),
                            .span = pointer.span,
                            .place = PLACE_MEMORY,
                            .reg = in_register(compiler, pointer).reg};
}

struct operand global_operand(struct compiler *compiler, struct global global)
{
    struct operand address = constant(global.type, global.value),
                   module = constant(&type_size, value_unsigned(global.module));

    compiler->routine->flags |= global.module ? BINDING_READS_GLOBALS : 0;
    address = global.module
                  ? emit(compiler, (struct op){.code = OP_GLOBAL}, &module, &address, global.type)
                  : in_register(compiler, address);
    address.place = PLACE_MEMORY;
    return address;
}

static struct operand relative_text(struct compiler *compiler, struct parameter parameter)
{
    struct operand record = {.type = &type_size, .place = PLACE_REGISTER, .reg = REGISTER_STACK};
    struct operand distance = {.type = type_standard("uint16_t"),
                               .place = PLACE_MEMORY,
                               .reg = REGISTER_STACK,
                               .offset = parameter.offset};

    return emit_arithmetic(compiler, ARITHMETIC_ADD, record, load(compiler, distance),
                           parameter.type);
}

static struct operand parameter_operand(struct compiler *compiler, struct parameter parameter,
                                        struct span span)
{
    struct operand operand = {
        .type = parameter.type, .place = PLACE_PARAMETER, .parameter = parameter};

    operand.parameter.registers[0] += compiler->reads_old_value;
    if (parameter.location == LOCATION_GONE)
        return compile_error(compiler, span,
                             compiler->contract->point.kind == POINT_USDT
                                 ? "'%s' is where a probe cannot read it"
                                 : "the optimiser has removed the parameter '%s'",
                             parameter.name);
    if (parameter.location == LOCATION_CONSTANT)
        return constant(parameter.type, value_extract(parameter.offset, 0, parameter.type->size * 8,
                                                      parameter.type->is_signed));
    if (parameter.location == LOCATION_GLOBAL)
        return global_operand(compiler,
                              (struct global){parameter.type, false,
                                              value_unsigned(parameter.offset), parameter.module});
    if (parameter.location == LOCATION_RELATIVE_TEXT)
        return relative_text(compiler, parameter);
    if (parameter.location == LOCATION_STACK || parameter.location == LOCATION_INDIRECT) {
        operand.place = PLACE_MEMORY;
        operand.reg =
            parameter.location == LOCATION_STACK ? REGISTER_STACK : parameter.registers[0];
        operand.offset = parameter.offset;
        operand.read_at_entry = true;
    }
    return operand;
}

static bool is_available_at_return_only(struct compiler *compiler, const struct expression *name)
{
    if (compiler->moment == MOMENT_RETURN && compiler->moments == MOMENT_RETURN)
        return true;
    compile_error(compiler, name->name_span,
                  "'%s' exists only in a post check or a return event, outside old()", name->text);
    return false;
}

static struct operand result_operand(struct compiler *compiler, const struct expression *name)
{
    const struct type *type = compiler->signature.result;

    if (!is_available_at_return_only(compiler, name) || (!type && !compiler->environment))
        return anything(compiler);
    if (!type)
        return compile_error(compiler, name->name_span,
                             "the type of the result is not known; add it to the signature, as in "
                             "'(...) -> int'");
    if (type->kind == TYPE_VOID)
        return compile_error(compiler, name->name_span, "%s returns nothing", compiler->function);
    return parameter_operand(compiler, abi_result(resolve_type(compiler, type, name->name_span)),
                             name->name_span);
}

static bool find_row_field(struct compiler *compiler, const struct expression *name,
                           struct suggestion *suggestion, struct operand *found)
{
    if (strcmp(name->text, "result") == 0) {
        *found = result_operand(compiler, name);
        return true;
    }
    if (strcmp(name->text, "comm") == 0) {
        *found = in_register(compiler, constant(&type_text, (struct value){0, VALUE_COMM}));
        return true;
    }
    if (strcmp(name->text, "host") == 0) {
        struct expression text = {
            .kind = EXPRESSION_STRING, .text = host_name(), .span = name->span};

        *found = compile_value(compiler, KEEP_COPY(text));
        return true;
    }
    suggestion_consider(suggestion, "result");
    suggestion_consider(suggestion, "comm");
    for (size_t i = 0; i < G_N_ELEMENTS(row_fields); i++) {
        enum row_field field = row_fields[i].field;

        suggestion_consider(suggestion, row_fields[i].name);
        if (strcmp(name->text, row_fields[i].name) != 0)
            continue;
        compiler->routine->flags |= field == ROW_CALLER ? BINDING_READS_CALLER : 0;
        if (field == ROW_DURATION && is_available_at_return_only(compiler, name))
            compiler->routine->flags |= BINDING_TIMED;
        *found = emit(compiler, (struct op){.code = OP_ROW, .mode = field}, NULL, NULL,
                      field == ROW_CALLER ? type_pointer_to(&type_void) : &type_number);
        return true;
    }
    return false;
}

static struct operand compile_global(struct compiler *compiler, const struct expression *name,
                                     struct suggestion *suggestion)
{
    const struct environment *environment = compiler->environment;
    struct global global;

    if (!environment)
        return anything(compiler);
    if (environment->find_global(environment, name->text, &global)) {
        if (global.is_constant)
            return constant(global.type, global.value);
        global.type = resolve_type(compiler, global.type, name->name_span);
        return global_operand(compiler, global);
    }
    if (!compiler->signature_is_known && !compiler->contract->action)
        return compile_error(compiler, name->name_span,
                             "'%s' is not known, since the target has no debug information for %s; "
                             "write the signature out, as in '%s(int %s)'",
                             name->text, compiler->function, compiler->function, name->text);
    environment->suggest_global(environment, suggestion);
    return compile_error(compiler, name->name_span, "'%s' is neither a parameter nor a global%s",
                         name->text, suggestion_text(suggestion));
}

/* A field sees only the ones before it, so that none can depend on itself. */
static struct operand compile_field(struct compiler *compiler, const struct field *field,
                                    guint index)
{
    guint visible = compiler->visible_fields;

    compiler->visible_fields = index;
    struct operand value =
        compiler->failed ? anything(compiler) : compile_value(compiler, field->expression);
    compiler->visible_fields = visible;
    return value;
}

struct operand compile_name(struct compiler *compiler, const struct expression *name)
{
    struct suggestion suggestion = {.typed = name->text};
    struct operand found;

    if (find_action_parameter(compiler, name, &found))
        return found;
    FOR_EACH (struct parameter, parameter, compiler->signature.parameters) {
        if (g_strcmp0(parameter->name, name->text) == 0)
            return parameter_operand(compiler, *parameter, name->span);
        if (parameter->name)
            suggestion_consider(&suggestion, parameter->name);
    }
    for (guint i = 0; i < compiler->visible_fields; i++) {
        const struct field *field = ELEMENT(struct field, compiler->contract->event->fields, i);

        if (strcmp(field->name, name->text) == 0)
            return compile_field(compiler, field, i);
        suggestion_consider(&suggestion, field->name);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(constants); i++)
        if (strcmp(name->text, constants[i].name) == 0)
            return constant(constants[i].type, value_unsigned(constants[i].value));
    if (find_row_field(compiler, name, &suggestion, &found))
        return found;
    /* With no target to ask, a name this close to a known one is taken for a slip. */
    if (!compiler->environment && compiler->signature_is_known && suggestion.best &&
        suggestion.distance <= MAX(strlen(name->text) / 3, 1))
        return compile_error(compiler, name->span,
                             "'%s' is not a parameter%s (a global is 'global.%s')", name->text,
                             suggestion_text(&suggestion), name->text);
    return compile_global(compiler, name, &suggestion);
}

static bool is_prefix(const struct compiler *compiler, const struct expression *base,
                      const char *word)
{
    if (base->kind != EXPRESSION_NAME || strcmp(base->text, word) != 0)
        return false;
    FOR_EACH (struct parameter, parameter, compiler->signature.parameters)
        if (g_strcmp0(parameter->name, word) == 0)
            return false;
    return true;
}

/* In a statistic, `alloc.n` is the field n. In `per a.fd`, that goes for its other events too. */
static bool names_event(const struct compiler *compiler, const struct expression *base)
{
    if (!compiler->contract->event)
        return false;
    FOR_EACH (struct stream, stream, compiler->program->network->streams)
        if (base->kind == EXPRESSION_NAME && strcmp(stream->event->name, base->text) == 0 &&
            (is_prefix(compiler, base, base->text) ||
             base->span.source->text[base->span.end] == '.'))
            return true;
    return is_prefix(compiler, base, "opening");
}

static struct operand select_member(struct compiler *compiler, struct operand record,
                                    const struct expression *name)
{
    struct suggestion suggestion = {.typed = name->text};
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    struct member member;

    if (record.type->kind == TYPE_ANY)
        return anything(compiler);
    if (!type_find_member(record.type, name->text, &member, names)) {
        FOR_EACH_POINTER (const char, other, names)
            suggestion_consider(&suggestion, other);
        return compile_error(compiler, name->name_span, "%s has no member '%s'%s",
                             record.type->name, name->text, suggestion_text(&suggestion));
    }
    record.type = resolve_type(compiler, member.type, name->name_span);
    record.offset += member.bit_offset / 8;
    record.bit_shift = member.bit_offset % 8;
    record.bit_width = member.bit_width;
    return record;
}

struct operand compile_member(struct compiler *compiler, const struct expression *member)
{
    const struct expression *base = member->operands[0];
    struct suggestion suggestion = {.typed = member->text};
    struct operand operand;

    if (names_event(compiler, base)) {
        return compile_name(compiler, name_expression(member->text, member->name_span));
    }
    if (is_prefix(compiler, base, "global"))
        return compile_global(compiler, member, &suggestion);
    if (is_prefix(compiler, base, "row")) {
        if (find_row_field(compiler, member, &suggestion, &operand))
            return operand;
        return compile_error(compiler, member->name_span, "a row has no field '%s'%s", member->text,
                             suggestion_text(&suggestion));
    }
    operand = compile_place(compiler, base);
    if (operand.type->kind == TYPE_POINTER || operand.type->kind == TYPE_ARRAY)
        operand = dereference(compiler, load(compiler, operand));
    return select_member(compiler, operand, member);
}
