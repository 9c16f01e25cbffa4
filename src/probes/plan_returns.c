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

/* A process that uses these walks or switches its stacks. */
static const char *const stack_walkers[] = {"__cxa_throw",
                                            "_Unwind_RaiseException",
                                            "_Unwind_Resume",
                                            "swapcontext",
                                            "setcontext",
                                            "backtrace",
                                            NULL};

static bool module_minds_swaps(struct module *module)
{
    if (module_is_libc(module))
        return false;
    for (const char *const *name = stack_walkers; *name; name++)
        if (module_imports_symbol(module, *name) || module_symbol(module, *name))
            return true;
    return module_is_go(module) || module_switches_stacks(module);
}

static bool process_minds_swaps(const struct process *process)
{
    FOR_EACH_POINTER (struct module, module, process->modules)
        if (module_minds_swaps(module))
            return true;
    return false;
}

static bool reads_return_address(const struct function *function)
{
    for (const char *const *name = address_readers; *name; name++) {
        const struct symbol *symbol = module_symbol(function->module, *name);

        if (symbol && symbol->start == function->placement.entry)
            return true;
    }
    return false;
}

static bool can_swap(const struct function *function, const struct flow *flow, bool process_minds)
{
    bool is_libc_leaf = !flow->has_calls && !flow->leaves_module &&
                        module_is_libc_at(function->module, function->placement.entry);

    return (!process_minds || is_libc_leaf) && !reads_return_address(function);
}

static bool choose_return_method(struct function *function, const struct flow *flow,
                                 bool process_minds)
{
    if (can_swap(function, flow, process_minds)) {
        function->return_method = RETURN_BY_SWAP;
        return true;
    }
    if (flow->has_hidden_exit)
        return fail(
            "%s returns through a jump to other code, and a return probe could crash this "
            "program, which unwinds or switches stacks; check its entry, or the function that it "
            "jumps to",
            function->name);
    function->return_method = RETURN_BY_EXITS;
    g_array_append_vals(function->exits, flow->returns->data, flow->returns->len);
    return true;
}

static bool has_post_checks(const struct function *function)
{
    FOR_EACH_POINTER (struct binding, binding, function->bindings)
        if (binding->routine.flags & BINDING_RETURNS)
            return true;
    return false;
}

static bool reaches_other_function(const struct plan *plan, const struct function *function,
                                   const struct flow *flow)
{
    FOR_EACH_POINTER (struct function, other, plan->functions)
        if (other != function && other->module == function->module &&
            g_hash_table_contains(flow->reached, GSIZE_TO_POINTER(other->placement.entry)))
            return true;
    return flow->leaves_module;
}

bool plan_returns(struct plan *plan, bool needs_each)
{
    bool process_minds = false;

    FOR_EACH_POINTER (struct function, function, plan->functions) {
        if (has_post_checks(function)) {
            process_minds = process_minds_swaps(plan->process);
            break;
        }
    }
    FOR_EACH_POINTER (struct function, function, plan->functions) {
        struct flow flow = explore_flow(function->module, function->placement.entry);
        bool is_possible = true;

        function->forwards = reaches_other_function(plan, function, &flow);
        function->placement.has_jump_table = flow.has_jump_table;
        /* An allocator neither throws nor yields. */
        if (function->allocator && function->allocator != ALLOCATOR_RELEASE)
            function->return_method = RETURN_BY_SWAP;
        else if (has_post_checks(function))
            is_possible = choose_return_method(function, &flow, process_minds);
        flow_free(&flow);
        if (!is_possible)
            return false;
    }
    return true;
}
