#include "language/compiler.h"
#include "language/library.h"
#include "shared/sites.h"
#include "x86/abi.h"

struct program program_new(const struct network *network)
{
    return (struct program){.checks = keep_array(sizeof(struct compiled_check)),
                            .literals = keep_list(),
                            .network = network};
}

struct routine routine_new(void)
{
    return (struct routine){.entry = keep_array(sizeof(struct op)),
                            .exit = keep_array(sizeof(struct op))};
}

/* The contract's own signature, else the built-in contract's, else the one in DWARF. */
static void choose_signature(struct compiler *compiler, const struct contract *contract)
{
    const struct environment *environment = compiler->environment;
    const struct signature *chosen = contract->signature;
    bool needs_result = contract->event && contract->event->moment == MOMENT_RETURN;

    FOR_EACH (struct check, check, contract->checks)
        needs_result |= check->moments == MOMENT_RETURN;
    needs_result &= !contract->is_built_in;

    const struct signature *found = NULL;
    if (!chosen || (needs_result && !chosen->result)) {
        found = environment ? environment->signature(environment) : NULL;
        if (!found && contract->point.name)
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
    abi_place_parameters(&compiler->signature);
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
    emit(compiler, (struct op){.code = OP_VERDICT, .immediate = checks->len}, &outcome, NULL,
         &type_void);
    check.kernel.registers = compiler->next_register;
    if (check.moment == MOMENT_RETURN)
        compiler->routine->flags |= BINDING_RETURNS;
    g_array_append_val(checks, check);
    compiler->check = NULL;
}

bool compile_contract(struct program *program, struct routine *routine,
                      const struct contract *contract, const char *function,
                      const struct environment *environment)
{
    if (contract->event)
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
