/* Contracts whose functions no process has had. */
#include "probes/plan.h"
#include "target/symbols.h"

/* A built-in contract has several functions, of which a C library needs only one. */
static bool is_planned(const struct plan *plan, const struct contract *wanted)
{
    FOR_EACH_POINTER (struct binding, binding, plan->bindings)
        FOR_EACH_POINTER (struct contract, contract, binding->contracts)
            if (contract == wanted ||
                (wanted->is_built_in &&
                 (!plan->needs_each || strcmp(contract->name, wanted->name) == 0)))
                return true;
    return false;
}

static const struct contract *first_missing(const struct plan *plan)
{
    FOR_EACH_POINTER (const struct contract, contract, plan->specification->contracts)
        if (!is_planned(plan, contract))
            return contract;
    return NULL;
}

static const char *describe(const struct plan *plan, const struct process *process,
                            const struct contract *missing)
{
    const char *what = plan->needs_each ? missing->name : "any function of the string-copy family";

    if (!process)
        return keep(g_strdup_printf("no traced process has %s",
                                    plan->needs_each ? missing->point.label : what));
    if (!missing->is_built_in)
        return describe_absence(process, &missing->point);
    if (!module_symbols(process->executable)->defined->len && process->is_static)
        return keep(g_strdup_printf("%s is static and stripped, so contrace cannot find %s in it; "
                                    "install its debug symbols, or write a contract on an address",
                                    process->executable->name, what));
    return keep(g_strdup_printf(
        "%s does not contain or load %s; 'contrace list -p PID' shows its functions",
        process->executable->name, what));
}

bool plan_has_found_all(const struct plan *plan, const struct process *process)
{
    const struct contract *missing = first_missing(plan);

    if (missing && missing->is_built_in)
        report_error("%s", describe(plan, process, missing));
    else if (missing)
        span_error(missing->point.span, "%s", describe(plan, process, missing));
    return !missing;
}

bool plan_awaits_missing(const struct plan *plan, const struct process *process)
{
    const struct contract *missing = first_missing(plan);

    if (missing && process && !missing->is_built_in && looks_misspelt(process, &missing->point))
        return plan_has_found_all(plan, process);
    if (missing)
        warn("waiting for %s to be loaded, since so far %s", missing->point.label,
             describe(plan, process, missing));
    return true;
}
