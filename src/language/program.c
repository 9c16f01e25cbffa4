#include "language/compiler.h"
#include "language/library.h"
#include "shared/sites.h"
#include "x86/abi.h"

struct program program_new(const struct network *network, unsigned default_responses)
{
    return (struct program){
        .checks = keep_fixed_array(sizeof(struct compiled_check), MAX_CHECKS),
        .subjects = keep_array(sizeof(struct subject)),
        .actions = keep_fixed_array(sizeof(struct compiled_action), MAX_COMPILED_ACTIONS),
        .default_responses = default_responses ?: RESPONSE_LOG,
        .literals = keep_list(),
        .network = network};
}

struct routine routine_new()
{
    return (struct routine){.entry = keep_array(sizeof(struct op)),
                            .exit = keep_array(sizeof(struct op))};
}

uint16_t program_subject(struct program *program, struct subject subject)
{
    FOR_EACH (struct subject, known, program->subjects)
        if (known->contract == subject.contract && strcmp(known->function, subject.function) == 0)
            return known - ELEMENT(struct subject, program->subjects, 0);
    g_array_append_val(program->subjects, subject);
    return program->subjects->len - 1;
}

/* A contract may rename and retype what a tracepoint or a USDT probe has, in the same order. */
static void take_locations(struct compiler *compiler, const struct signature *fixed)
{
    GArray *own = compiler->signature.parameters;

    if (own->len > fixed->parameters->len)
        compile_error(compiler, compiler->contract->point.span, "this has only %u arguments: %s",
                      fixed->parameters->len, (char *)keep(signature_text(fixed)));
    for (guint i = 0; i < MIN(own->len, fixed->parameters->len); i++) {
        struct parameter *parameter = ELEMENT(struct parameter, own, i),
                         placed = *ELEMENT(struct parameter, fixed->parameters, i);

        placed.name = parameter->name;
        if (placed.type->kind != TYPE_ARRAY && parameter->type->size <= placed.type->size)
            placed.type = parameter->type;
        *parameter = placed;
    }
}

/* Of an event or an action; 0 for any other contract. */
static enum moment moment_of(const struct contract *contract)
{
    return contract->event    ? contract->event->moment
           : contract->action ? contract->action->moment
                              : 0;
}

static unsigned responses_of(const struct program *program, const struct contract *contract)
{
    return contract->checks->len ? contract->responses.chosen ?: program->default_responses : 0;
}

/* Then it needs no signature, which in libc would mean unpacking all of its debug information. */
static bool is_only_counted(const struct network *network, const struct event *event)
{
    const struct stream *stream = event ? stream_of(network, event) : NULL;

    if (!stream || event->condition || event->fields->len || stream->columns->len ||
        stream->emits_all_fields || stream->sample_rate)
        return false;
    FOR_EACH_POINTER (const struct measure, measure, network->measures)
        if (has_label(measure->events, event->index) &&
            (measure->value || measure->keys->len || measure->update.guard))
            return false;
    return true;
}

/* The contract's own signature, else the built-in contract's, else the one in DWARF. */
static void choose_signature(struct compiler *compiler, const struct contract *contract)
{
    const struct environment *environment = compiler->environment;
    const struct signature *chosen = contract->signature;
    bool needs_result = moment_of(contract) == MOMENT_RETURN ||
                        responses_of(compiler->program, contract) & RESPONSE_SKIP;

    FOR_EACH (struct check, check, contract->checks)
        needs_result |= check->moments == MOMENT_RETURN;
    needs_result &= !contract->is_built_in;

    const struct signature *found = NULL;
    if (contract->point.kind != POINT_FUNCTION ||
        ((!chosen || (needs_result && !chosen->result)) &&
         !is_only_counted(compiler->program->network, contract->event))) {
        found = environment ? environment->signature(environment) : NULL;
        if (!found && contract->point.name && contract->point.kind == POINT_FUNCTION)
            found = library_signature(contract->point.name);
    }
    chosen = chosen ?: found;
    compiler->signature.parameters = keep_array(sizeof(struct parameter));
    compiler->signature_is_known = environment ? chosen != NULL : contract->signature != NULL;
    if (!chosen)
        return;

    g_array_append_vals(compiler->signature.parameters, chosen->parameters->data,
                        chosen->parameters->len);
    compiler->signature.result = chosen->result ?: (found ? found->result : NULL);
    if (compiler->signature.result)
        compiler->signature.result =
            resolve_type(compiler, compiler->signature.result, contract->point.span);
    FOR_EACH (struct parameter, parameter, compiler->signature.parameters)
        parameter->type = resolve_type(compiler, parameter->type, contract->point.span);
    if (found && found->fixes_locations)
        take_locations(compiler, found);
    abi_place_parameters(&compiler->signature);
}

bool watches_return(const struct contract *contract)
{
    FOR_EACH (struct check, check, contract->checks)
        if (check->moments & MOMENT_RETURN)
            return true;
    return moment_of(contract) == MOMENT_RETURN;
}

struct compiler new_compiler(struct program *program, struct routine *routine,
                             const struct contract *contract, const char *function,
                             const struct environment *environment)
{
    struct compiler compiler = {.program = program,
                                .routine = routine,
                                .environment = environment,
                                .contract = contract,
                                .function = function};

    choose_signature(&compiler, contract);
    if (watches_return(contract) &&
        (contract->point.kind == POINT_USDT || contract->point.kind == POINT_TRACEPOINT))
        compile_error(&compiler, contract->point.span,
                      "this is a single point, which does not return; use 'pre' or 'call'");
    return compiler;
}

static void compile_check(struct compiler *compiler, struct compiled_check check)
{
    GArray *checks = compiler->program->checks;
    const struct expression *condition = check.check->condition;

    check.condition = span_label(condition->span);
    check.terms = keep_array(sizeof(struct term));
    check.guards = keep_array(sizeof(struct guard));
    compiler->check = &check;
    compiler->span = condition->span;
    compiler->moments = check.check->moments;
    compiler->moment = check.moment;
    compiler->next_register = FIRST_TEMPORARY;
    compiler->guard = -1;
    if (checks->len == MAX_CHECKS)
        compile_error(compiler, condition->span, "the contracts have more than %d checks",
                      MAX_CHECKS);

    struct operand outcome = compile_scalar(compiler, condition);

    check.responses = check.kernel.responses = responses_of(compiler->program, check.contract);
    compile_responses(compiler, &check);
    emit(compiler, (struct op){.code = OP_VERDICT, .immediate = checks->len}, &outcome, NULL,
         &type_void);
    check.kernel.registers = compiler->next_register;
    if (check.moment == MOMENT_RETURN)
        compiler->routine->flags |= BINDING_RETURNS;
    check.kernel.subject =
        program_subject(compiler->program, (struct subject){check.contract, check.function});
    if (!compiler->failed)
        g_array_append_val(checks, check);
    compiler->check = NULL;
}

bool compile_contract(struct program *program, struct routine *routine,
                      const struct contract *contract, const char *function,
                      const struct environment *environment)
{
    if (moment_of(contract))
        return true;
    struct compiler compiler = new_compiler(program, routine, contract, function, environment);

    FOR_EACH (struct check, check, contract->checks) {
        for (enum moment moment = MOMENT_ENTRY; moment <= MOMENT_RETURN && !compiler.failed;
             moment++)
            if (check->moments & moment)
                compile_check(&compiler, (struct compiled_check){.contract = contract,
                                                                 .check = check,
                                                                 .function = function,
                                                                 .moment = moment});
    }
    return !compiler.failed;
}

bool term_was_evaluated(const struct compiled_check *check, const struct term *term,
                        const struct value *registers)
{
    /* An inner guard's register is stale only if an outer guard skipped, which decides anyway. */
    for (int index = term->guard; index >= 0;) {
        const struct guard *guard = ELEMENT(struct guard, check->guards, index);

        if (value_truth(registers[guard->tested]) == guard->skips_on)
            return false;
        index = guard->outer;
    }
    return true;
}

bool type_holds(const struct type *type, unsigned bit_width, struct value value)
{
    bool is_truth = g_str_has_suffix(type->name, "bool") || g_str_has_suffix(type->name, "_Bool");
    bool is_signed = type->kind == TYPE_UNTYPED ? value.state == VALUE_NEGATIVE : type->is_signed;
    struct value kept = value_extract(value.bits, 0, is_truth ? 1 : bit_width ?: MIN(type->size, 8) * 8, is_signed);

    return value_is_integer(value) && (type->kind == TYPE_FLOAT || type->kind == TYPE_ANY ||
                                       (kept.bits == value.bits && kept.state == value.state));
}
