/*
 * How to see each function's return. The kernel's return probe is cheap, but it swaps the return
 * address, which breaks code that reads it or that switches stacks. There, the ret instructions
 * get probes of their own.
 */
#include "probes/plan.h"
#include "target/symbols.h"
#include "x86/flow.h"

/* They read or save their own return address. */
static const char *const address_readers[] = {
    "setjmp",    "_setjmp",         "__sigsetjmp", "sigsetjmp", "getcontext", "swapcontext",
    "vfork",     "clone",           "dlopen",      "dlmopen",   "dlsym",      "dlvsym",
    "backtrace", "dl_iterate_phdr", "syscall",     "mcount",    "__fentry__", "_Unwind_Backtrace",
    NULL};

/* The functions of libc that run the program's own code. */
static const char *const callers_back[] = {
    "qsort",   "qsort_r", "bsearch", "pthread_once", "call_once", "nftw",    "ftw",
    "scandir", "glob",    "tsearch", "tfind",        "twalk",     "lsearch", "lfind",
    "exit",    "dlclose", "fork",    "raise",        NULL};

/* A process that uses these walks or switches its stacks. */
static const char *const stack_walkers[] = {"__cxa_throw",
                                            "_Unwind_RaiseException",
                                            "_Unwind_Resume",
                                            "swapcontext",
                                            "setcontext",
                                            "backtrace",
                                            NULL};

static enum risk module_risk(struct module *module)
{
    if (module_is_libc(module))
        return RISK_NONE;
    for (const char *const *name = stack_walkers; *name; name++)
        if (module_imports_symbol(module, *name) || module_symbol(module, *name))
            return RISK_NOW;
    if (module_is_go(module) || module_switches_stacks(module))
        return RISK_NOW;
    return module_imports_symbol(module, "dlopen") || module_imports_symbol(module, "dlmopen")
               ? RISK_LATER
               : RISK_NONE;
}

enum risk process_risk(const struct plan *plan, const struct process *process)
{
    enum risk risk = plan->is_wide ? RISK_NOW : RISK_NONE;
    bool has_returns = false;

    FOR_EACH_POINTER (const struct contract, contract, plan->specification->contracts)
        has_returns |= watches_return(contract);
    FOR_EACH_POINTER (struct module, module, process->modules) {
        if (!has_returns || risk == RISK_NOW)
            break;
        module->return_risk = module->return_risk ?: (int)module_risk(module);
        risk = MAX(risk, (enum risk)module->return_risk);
    }
    return risk;
}

static bool is_among(const struct function *function, const char *const *names)
{
    for (const char *const *name = names; *name; name++) {
        const struct symbol *symbol = module_symbol(function->module, *name);

        if (symbol && symbol->start == function->placement.entry)
            return true;
    }
    return false;
}

static bool can_swap(const struct function *function, const struct flow *flow, enum risk risk)
{
    bool is_in_libc = module_is_libc_at(function->module, function->placement.entry);
    bool is_leaf = !flow->has_calls && !flow->leaves_module && !flow->has_hidden_exit;

    if (flow->reads_return_address || is_among(function, address_readers))
        return false;
    if (risk == RISK_LATER)
        return is_leaf || (is_in_libc && !is_among(function, callers_back));
    return risk == RISK_NONE || (is_in_libc && !flow->has_calls && !flow->leaves_module);
}

static bool watch_exits(struct function *function, const struct flow *flow)
{
    if (flow->has_hidden_exit)
        return false;
    function->return_method = RETURN_BY_EXITS;
    g_array_append_vals(function->exits, flow->returns->data, flow->returns->len);
    return true;
}

/* malloc neither throws nor yields, but one that records callers reads their addresses. */
static void choose_for_allocator(struct function *function, const struct flow *flow)
{
    if (!flow->reads_return_address ||
        module_is_libc_at(function->module, function->placement.entry) ||
        !watch_exits(function, flow))
        function->return_method = RETURN_BY_SWAP;
}

/* A contract that the user did not ask for by name is no reason to refuse the others. */
static bool give_up_return(struct plan *plan, struct module_plan *part,
                           const struct function *function)
{
    part->has_gaps |= plan->needs_each;
    if (plan->needs_each && plan->is_strict)
        return fail("%s returns through a jump to other code, and a return probe could crash this "
                    "program, which may "
                    "unwind or switch stacks; check its entry, or the function that it jumps to",
                    function->name);
    FOR_EACH_POINTER (struct binding, binding, function->bindings)
        binding->routine.flags &= ~BINDING_RETURNS;
    note_blind_spot(plan, "%s is not checked, since its return cannot be watched safely",
                    function->name);
    return true;
}

static bool has_post_checks(const struct function *function)
{
    FOR_EACH_POINTER (struct binding, binding, function->bindings)
        if (binding->routine.flags & BINDING_RETURNS)
            return true;
    return false;
}

/* It may throw. A block that it returns through other code is only left untracked. */
static bool choose_for_new(struct plan *plan, struct module_plan *part, struct function *function,
                           struct flow *flow)
{
    flow->has_hidden_exit &= has_post_checks(function);
    return watch_exits(function, flow) || give_up_return(plan, part, function);
}

static bool reaches_other_function(const struct module_plan *part, const struct function *function,
                                   const struct flow *flow)
{
    FOR_EACH_POINTER (struct function, other, part->functions)
        if (other != function && other->kind == POINT_FUNCTION &&
            g_hash_table_contains(flow->reached, GSIZE_TO_POINTER(other->placement.entry)))
            return true;
    return flow->leaves_module;
}

bool plan_returns(struct plan *plan, struct module_plan *part)
{
    FOR_EACH_POINTER (struct function, function, part->functions) {
        if (function->kind != POINT_FUNCTION)
            continue;

        struct flow flow = explore_flow(function->module, function->placement.entry);
        bool is_possible = true;

        function->forwards = reaches_other_function(part, function, &flow);
        function->placement.has_jump_table = flow.has_jump_table;
        if (function->allocator == ALLOCATOR_NEW)
            is_possible = choose_for_new(plan, part, function, &flow);
        else if (function->allocator && function->allocator < ALLOCATOR_RELEASE)
            choose_for_allocator(function, &flow);
        else if (has_post_checks(function) && can_swap(function, &flow, part->risk))
            function->return_method = RETURN_BY_SWAP;
        else if (has_post_checks(function))
            is_possible = watch_exits(function, &flow) || give_up_return(plan, part, function);
        flow_free(&flow);
        if (!is_possible)
            return false;
    }
    return true;
}
