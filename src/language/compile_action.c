/* The code that works out what an action or a response will do. User space then does it. */
#include <string.h>

#include "language/compiler.h"
#include "shared/sites.h"

#define MOST_VALUES (ROW_WORDS / 2 - 1) /* at one point */

static struct operand emit_invocation(struct compiler *compiler, guint index,
                                      const struct type *type)
{
    struct operand which = constant(&type_size, value_unsigned(index));

    return emit(compiler,
                (struct op){.code = OP_INVOCATION, .mode = compiler->contract->action->index}, NULL,
                &which, type);
}

static const struct parameter *action_parameter(const struct compiler *compiler,
                                                const struct expression *name)
{
    if (compiler->contract->action)
        FOR_EACH (struct parameter, parameter, compiler->contract->action->parameters)
            if (is_named(name, parameter->name))
                return parameter;
    return NULL;
}

static struct operand emit_parameter(struct compiler *compiler, const struct parameter *parameter)
{
    const GArray *all = compiler->contract->action->parameters;

    return emit_invocation(compiler, 1 + (parameter - ELEMENT(struct parameter, all, 0)),
                           parameter->type);
}

bool find_action_parameter(struct compiler *compiler, const struct expression *name,
                           struct operand *found)
{
    const struct parameter *parameter = action_parameter(compiler, name);

    if (parameter && parameter->type->kind == TYPE_FLOAT)
        *found = compile_error(compiler, name->span,
                               "a probe has no floating point, so '%s' can only be passed on as it "
                               "is; compute it in the invocation",
                               name->text);
    else if (parameter)
        *found = emit_parameter(compiler, parameter);
    return parameter != NULL;
}

static bool is_number(const struct type *type)
{
    return type->kind == TYPE_ANY || (type->size <= sizeof(uint64_t) &&
                                      (type->kind == TYPE_INTEGER || type->kind == TYPE_POINTER ||
                                       type->kind == TYPE_FLOAT || type->kind == TYPE_UNTYPED));
}

static struct computed compile_real(struct compiler *compiler, const struct expression *expression,
                                    const struct type *type)
{
    const struct parameter *parameter = action_parameter(compiler, expression);
    struct operand bits = parameter ? emit_parameter(compiler, parameter)
                                    : constant(&type_size, real_bits(literal_of(expression).real));

    if (type && type->kind != TYPE_FLOAT && type->kind != TYPE_ANY)
        compile_error(compiler, expression->span,
                      "this is a floating-point number, where %s is needed", type->name);
    return (struct computed){in_register(compiler, bits).reg, true, type};
}

/* `type` is what it will be converted to, if that is known. */
static struct computed compile_number(struct compiler *compiler,
                                      const struct expression *expression, const struct type *type,
                                      bool takes_text)
{
    const struct parameter *parameter = action_parameter(compiler, expression);

    if (type && !is_number(type))
        compile_error(compiler, expression->span,
                      "a %s is needed here, and contrace can give only numbers and pointers",
                      type->name);
    if ((parameter && parameter->type->kind == TYPE_FLOAT) ||
        literal_of(expression).kind == DATUM_REAL)
        return compile_real(compiler, expression, type);
    bool is_text = takes_text && expression->kind == EXPRESSION_STRING &&
                   (!type || type->kind == TYPE_POINTER);
    struct operand value =
        is_text ? compile_value(compiler, expression) : compile_scalar(compiler, expression);

    if (type && value.type->kind == TYPE_POINTER &&
        (type->kind == TYPE_INTEGER || type->kind == TYPE_FLOAT))
        compile_error(compiler, expression->span, "this is a pointer, where %s is needed",
                      type->name);
    if (type && type->kind == TYPE_POINTER && value.type->kind == TYPE_INTEGER &&
        !(value.place == PLACE_CONSTANT && !value.constant.bits))
        compile_error(compiler, expression->span,
                      "this is an integer, where %s is needed; cast it if you mean that",
                      type->name);
    if (type && !is_text && value.place == PLACE_CONSTANT && !type_holds(type, 0, value.constant))
        compile_error(compiler, expression->span, "this does not fit in %s", type->name);
    return (struct computed){in_register(compiler, value).reg, false, type};
}

static void compile_skip_result(struct compiler *compiler, struct compiled_check *check)
{
    const struct contract *contract = check->contract;
    const struct type *type = compiler->signature.result;

    if (type && (type->kind == TYPE_FLOAT || type->kind == TYPE_RECORD))
        compile_error(compiler, contract->point.span,
                      "this returns a %s, and a skipped call can give only an integer or a pointer",
                      type->name);
    else if (contract->skip.value && type && type->kind == TYPE_VOID)
        compile_error(compiler, contract->skip.value->span, "%s returns nothing",
                      compiler->function);
    else if (contract->skip.value)
        check->skip_result =
            compile_number(compiler, contract->skip.value, type ?: &type_any, false);
    else if (type ? type->kind != TYPE_VOID : compiler->environment && !contract->skip.is_given)
        compile_error(
            compiler, contract->point.span,
            "say what a skipped call gives its caller, as in 'on skip return -1 errno EINVAL'%s",
            type ? "" : ", or just 'on skip return'");
}

void compile_responses(struct compiler *compiler, struct compiled_check *check)
{
    const struct contract *contract = check->contract;
    bool may_skip =
        check->responses & RESPONSE_SKIP || (!compiler->environment && contract->skip.is_given);

    compiler->hides_terms = true;
    if (may_skip && check->moment == MOMENT_ENTRY && contract->point.kind == POINT_FUNCTION)
        compile_skip_result(compiler, check);
    if (contract->responses.orders) {
        check->arguments = keep_array(sizeof(struct computed));
        FOR_EACH (struct order, order, contract->responses.orders) {
            for (int i = 0; i < order->call->operand_count; i++) {
                struct computed argument = compile_number(
                    compiler, order->call->operands[i],
                    ELEMENT(struct parameter, order->action->parameters, i)->type, false);

                g_array_append_val(check->arguments, argument);
            }
        }
    }
    compiler->hides_terms = false;
}

static void pack_register(struct compiler *compiler, uint8_t reg)
{
    emit(compiler, (struct op){.code = OP_PACK, .a = reg}, NULL, NULL, &type_void);
}

static void add_value(struct compiler *compiler, struct compiled_statement *compiled,
                      const struct expression *expression, const struct type *type)
{
    struct computed value = compile_number(compiler, expression, type, !compiled->statement->place);

    pack_register(compiler, value.reg);
    g_array_append_val(compiled->values, value);
}

static void compile_set(struct compiler *compiler, struct compiled_statement *compiled)
{
    const struct expression *named = compiled->statement->place;
    struct operand place = compile_place(compiler, named);

    if (place.place != PLACE_MEMORY || (place.read_at_entry && place.reg == REGISTER_STACK))
        compile_error(compiler, named->span,
                      "set takes a global, or what a global or an argument leads to");
    if (g_str_has_prefix(place.type->name, "const ") && place.type->kind != TYPE_POINTER)
        compile_error(compiler, named->span,
                      "'%s' is a %s, so the program does not expect it to change",
                      span_label(named->span), place.type->name);
    if (place.bit_shift + place.bit_width > 64)
        compile_error(compiler, named->span, "'%s' does not fit in 64 bits",
                      span_label(named->span));
    compiled->bit_shift = place.bit_shift;
    compiled->bit_width = place.bit_width;
    place.bit_width = 0;
    pack_register(compiler, in_register(compiler, address_of(compiler, place)).reg);
    add_value(compiler, compiled, compiled->statement->value, place.type);
}

static void check_signature(struct compiler *compiler, const struct expression *call,
                            const struct signature *signature)
{
    guint count = signature->parameters->len;
    bool is_plain =
        !signature->result || signature->result->kind == TYPE_VOID || is_number(signature->result);

    if ((guint)call->operand_count < count ||
        ((guint)call->operand_count > count && !signature->is_variadic))
        compile_error(compiler, call->span, "the target has %s%s", call->text,
                      (char *)keep(signature_text(signature)));
    FOR_EACH (struct parameter, parameter, signature->parameters)
        is_plain &= parameter->location == LOCATION_UNPLACED;
    if (!is_plain)
        compile_error(compiler, call->name_span,
                      "%s returns a struct, or the optimiser has changed how it is called",
                      call->text);
}

static void compile_injected_call(struct compiler *compiler, struct compiled_statement *compiled)
{
    const struct environment *environment = compiler->environment;
    const struct expression *call = compiled->statement->value;
    struct callee callee = {{&type_any, false, value_unsigned(0)}};
    const char *problem =
        environment ? environment->find_callee(environment, call->text,
                                               is_threaded(compiler->contract->action), &callee)
                    : NULL;
    int integers = 0;

    if (problem)
        compile_error(compiler, call->name_span, "%s", problem);
    if (callee.signature)
        check_signature(compiler, call, callee.signature);
    pack_register(compiler, global_operand(compiler, callee.address).reg);
    for (guint i = 0; i < (guint)call->operand_count; i++) {
        const GArray *parameters = callee.signature ? callee.signature->parameters : NULL;

        add_value(compiler, compiled, call->operands[i],
                  parameters && i < parameters->len ? ELEMENT(struct parameter, parameters, i)->type
                                                    : NULL);
        integers += !is_floating(ELEMENT(struct computed, compiled->values, i));
    }
    if (integers > ARGUMENT_REGISTERS)
        compile_error(compiler, call->span, "a call can pass at most %d integers and pointers",
                      ARGUMENT_REGISTERS);
}

/* Returns how many values it packs. */
static guint compile_body(struct compiler *compiler, const struct compiled_action *compiled)
{
    guint count = 0;

    FOR_EACH (struct statement, statement, compiled->action->statements) {
        struct compiled_statement one = {statement, .values = keep_array(sizeof(struct computed))};

        compiler->next_register = FIRST_TEMPORARY;
        (statement->place ? compile_set : compile_injected_call)(compiler, &one);
        g_array_append_val(compiled->statements, one);
        count += 1 + one.values->len;
    }
    return count;
}

/* With no probe, user space runs the code itself, and knows only numbers and the target's memory.
 */
static void check_threaded(struct compiler *compiler)
{
    FOR_EACH (struct op, op, compiler->routine->entry)
        if (op->code == OP_ROW || op->code == OP_COMPARE || op->code == OP_CONTAINS ||
            op->code == OP_LENGTH || op->code == OP_FITS)
            compile_error(compiler, compiler->span,
                          "an action without a point can read no strings and no fields of a row");
}

static guint compile_action(struct compiler *compiler)
{
    const struct steering_action *action = compiler->contract->action;
    struct compiled_action compiled = {action, keep_array(sizeof(struct compiled_statement))};
    GArray *all = compiler->program->actions;
    struct operand number = emit_invocation(compiler, 0, &type_size);
    guint idle = begin_skip(compiler, (struct op){.code = OP_SKIP, .mode = TRUTH_FALSE}, number),
          unmet = 0, unknown = 0;

    if (action->guard) {
        struct operand guard = in_register(compiler, compile_scalar(compiler, action->guard));

        unmet = begin_skip(compiler, (struct op){.code = OP_SKIP, .mode = TRUTH_FALSE}, guard);
        unknown = begin_skip(compiler, (struct op){.code = OP_SKIP, .mode = TRUTH_UNKNOWN}, guard);
    }
    pack_register(compiler,
                  in_register(compiler, constant(&type_size, value_unsigned(all->len))).reg);
    pack_register(compiler, number.reg);
    guint count = 2 + compile_body(compiler, &compiled);

    end_skip(compiler, unknown);
    end_skip(compiler, unmet);
    end_skip(compiler, idle);
    if (is_threaded(action))
        check_threaded(compiler);
    if (all->len == MAX_COMPILED_ACTIONS)
        compile_error(compiler, action->span, "the actions are at more than %d points",
                      MAX_COMPILED_ACTIONS);
    if (!compiler->failed)
        g_array_append_val(all, compiled);
    return count;
}

bool compile_actions(struct program *program, struct routine *routine, const GPtrArray *contracts,
                     const char *function, const struct environment *environment)
{
    for (enum moment moment = MOMENT_ENTRY; moment <= MOMENT_RETURN; moment++) {
        struct compiler compiler = {0};
        guint values = 0;

        FOR_EACH_POINTER (const struct contract, contract, contracts) {
            if (!contract->action || contract->action->moment != moment || compiler.failed)
                continue;
            compiler = new_compiler(program, routine, contract, function, environment);
            compiler.moment = compiler.moments = moment;
            compiler.span = contract->action->span;
            compiler.hides_terms = true;
            compiler.next_register = FIRST_TEMPORARY;
            routine->flags |= moment == MOMENT_RETURN ? BINDING_RETURNS : BINDING_STEERS_AT_ENTRY;
            if ((values += compile_action(&compiler)) > MOST_VALUES)
                compile_error(
                    &compiler, compiler.span,
                    "the actions at one point can work out at most %d addresses and values",
                    MOST_VALUES);
        }
        if (values)
            emit(&compiler, (struct op){.code = OP_STEER}, NULL, NULL, &type_void);
        if (compiler.failed)
            return false;
    }
    return true;
}
