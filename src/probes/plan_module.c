/* One module's functions, from their contracts to their code and their sites. */
#include "probes/kernel_points.h"
#include "probes/names.h"
#include "probes/plan.h"
#include "target/scopes.h"
#include "target/symbols.h"
#include "x86/resolver.h"

static bool binding_is(const struct binding *binding, const char *name, uint64_t symbol)
{
    return binding->definition.symbol == symbol ||
           g_ptr_array_find_with_equal_func(binding->names, name, g_str_equal, NULL);
}

void add_contract(struct function *function, const struct definition *definition,
                  const struct contract *contract)
{
    struct binding *binding = NULL;

    FOR_EACH_POINTER (struct binding, known, function->bindings)
        if (binding_is(known, definition->name, definition->symbol))
            binding = known;
    if (!binding) {
        binding = KEEP_NEW(struct binding);
        *binding = (struct binding){0, *definition, keep_list(), keep_list(), routine_new()};
        g_ptr_array_add(function->bindings, binding);
    }
    if (!g_ptr_array_find_with_equal_func(binding->names, definition->name, g_str_equal, NULL))
        g_ptr_array_add(binding->names, (void *)definition->name);
    if (!g_ptr_array_find(binding->contracts, contract, NULL))
        g_ptr_array_add(binding->contracts, (void *)contract);
}

static bool is_also_inlined(const struct definition *definition)
{
    g_autoptr(GArray) scopes = scopes_at(definition->module, definition->entry);
    uint64_t inlining =
        scopes->len > 1 ? die_number(ELEMENT(Dwarf_Die, scopes, 1), DW_AT_inline, 0) : 0;

    return inlining == DW_INL_inlined || inlining == DW_INL_declared_inlined;
}

static void note_missed_calls(struct plan *plan, const struct process *process,
                              const struct definition *definition)
{
    const char *clone = find_clone(process, definition->name);

    if (clone)
        note_blind_spot(
            plan,
            "some calls of %s go to the optimiser's copy \"%s\", which needs a contract of its own",
            definition->name, clone);
    else if (!strchr(definition->name, '.') && is_also_inlined(definition))
        note_blind_spot(plan, "%s is inlined in places, and no probe sees those calls",
                        definition->name);
}

bool compile_bindings(struct plan *plan, const struct process *process,
                      const struct function *function)
{
    FOR_EACH_POINTER (struct binding, binding, function->bindings) {
        const struct definition *definition = &binding->definition;
        struct target_names in_process = target_names(process, definition);
        struct kernel_names in_kernel = kernel_names(definition, plan->blind_spots);
        const struct environment *environment =
            process ? &in_process.environment : &in_kernel.environment;

        FOR_EACH_POINTER (const struct contract, contract, binding->contracts)
            if (!compile_contract(&plan->program, &binding->routine, contract,
                                  contract->point.name ? contract->point.label : definition->name,
                                  environment))
                return false;
        if (!compile_events(&plan->program, &binding->routine, binding->contracts, definition->name,
                            environment) ||
            !compile_actions(&plan->program, &binding->routine, binding->contracts,
                             definition->name, environment))
            return false;
        if (function->kind == POINT_FUNCTION &&
            !module_is_libc_at(definition->module, definition->entry))
            note_missed_calls(plan, process, definition);
    }
    return true;
}

static void add_alias(struct function *function, const char *name, uint64_t symbol)
{
    struct alias alias = {name, symbol, NO_BINDING};

    FOR_EACH_POINTER (struct binding, binding, function->bindings)
        if (binding_is(binding, name, symbol))
            alias.binding = binding->index;
    g_array_append_val(function->aliases, alias);
}

static bool has_ifunc_binding(const struct module_plan *part)
{
    FOR_EACH_POINTER (struct function, function, part->functions)
        FOR_EACH_POINTER (struct binding, binding, function->bindings)
            if (binding->definition.symbol != binding->definition.entry)
                return true;
    return false;
}

/* Finds the IFUNCs that chose the same code as one with a contract, as memmove does with memcpy. */
static void find_shared_code(const struct process *process, const struct module_plan *part)
{
    const GArray *symbols = module_symbols(part->module)->defined;
    uint64_t resolver = 0, variant = 0;

    FOR_EACH (struct symbol, symbol, symbols) {
        if (symbol->type != STT_GNU_IFUNC)
            continue;
        if (symbol->start != resolver)
            variant = resolve_ifunc(process, part->module, symbol->start, symbol->name);
        resolver = symbol->start;
        FOR_EACH_POINTER (struct function, function, part->functions)
            if (function->placement.entry == variant)
                add_alias(function, symbol->name, resolver);
    }
}

static void keep_aliases_if_shared(struct function *function)
{
    bool is_shared = function->bindings->len > 1;

    FOR_EACH (struct alias, alias, function->aliases)
        is_shared |= alias->binding == NO_BINDING;
    FOR_EACH_POINTER (struct binding, binding, function->bindings) {
        /* A contract on the variant itself is about all of its calls. */
        if (binding->definition.symbol == binding->definition.entry && function->bindings->len == 1)
            is_shared = false;
    }
    if (!is_shared)
        g_array_set_size(function->aliases, 0);
}

bool number_bindings(struct plan *plan, const struct module_plan *part)
{
    guint count = plan->bindings->len;

    FOR_EACH_POINTER (struct function, function, part->functions)
        FOR_EACH_POINTER (struct binding, binding, function->bindings)
            binding->index = count++;
    return count <= MAX_BINDINGS ||
           fail("the contracts are on more than %d functions; split them over several runs",
                MAX_BINDINGS);
}

bool adopt_module_plan(struct plan *plan, struct module_plan *part)
{
    if (!plan_sites(plan, part))
        return false;
    FOR_EACH_POINTER (struct function, function, part->functions) {
        g_ptr_array_add(plan->functions, function);
        g_ptr_array_extend(plan->bindings, function->bindings, NULL, NULL);
    }
    return true;
}

static bool bindings_match(const struct binding *a, const struct binding *b)
{
    return a->definition.symbol == b->definition.symbol && a->contracts->len == b->contracts->len &&
           memcmp(a->contracts->pdata, b->contracts->pdata, a->contracts->len * sizeof(void *)) ==
               0;
}

static bool functions_match(const struct function *a, const struct function *b)
{
    bool is_same = a->placement.entry == b->placement.entry && a->allocator == b->allocator &&
                   a->bindings->len == b->bindings->len;

    for (guint i = 0; is_same && i < a->bindings->len; i++)
        is_same = bindings_match(a->bindings->pdata[i], b->bindings->pdata[i]);
    return is_same;
}

static bool can_serve(const struct module_plan *part, const struct module_plan *draft)
{
    bool is_same = part->module == draft->module && part->functions->len == draft->functions->len &&
                   (!part->risk || part->risk == draft->risk) &&
                   (!part->executable || part->executable == draft->executable);

    for (guint i = 0; is_same && i < part->functions->len; i++)
        is_same = functions_match(part->functions->pdata[i], draft->functions->pdata[i]);
    return is_same;
}

static bool complete(struct plan *plan, const struct process *process, struct module_plan *part)
{
    uint32_t flags = 0;

    FOR_EACH_POINTER (struct function, function, part->functions) {
        if (!compile_bindings(plan, process, function))
            return false;
        FOR_EACH_POINTER (struct binding, binding, function->bindings)
            flags |= binding->routine.flags;
    }
    part->executable = flags & BINDING_READS_GLOBALS ? part->executable : NULL;
    part->risk = flags & BINDING_RETURNS ? part->risk : RISK_UNKNOWN;
    if (!number_bindings(plan, part))
        return false;
    if (has_ifunc_binding(part))
        find_shared_code(process, part);
    FOR_EACH_POINTER (struct function, function, part->functions)
        keep_aliases_if_shared(function);
    return plan_returns(plan, part) && adopt_module_plan(plan, part);
}

const struct module_plan *plan_module(struct plan *plan, const struct process *process,
                                      struct module_plan draft)
{
    FOR_EACH_POINTER (const struct module_plan, known, plan->module_plans)
        if (can_serve(known, &draft))
            return known;

    struct module_plan *part = KEEP_COPY(draft);
    g_ptr_array_add(plan->module_plans, part);
    if (!complete(plan, process, part)) {
        part->has_gaps = true;
        note_blind_spot(plan, "after that error, nothing in %s is probed", part->module->path);
    }
    return part;
}
