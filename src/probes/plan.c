#include "probes/plan.h"

#include <string.h>

#include "probes/names.h"
#include "target/scopes.h"
#include "target/symbols.h"
#include "x86/resolver.h"

struct function *plan_function(struct plan *plan, const struct definition *definition)
{
    FOR_EACH_POINTER (struct function, function, plan->functions)
        if (function->module == definition->module &&
            function->placement.entry == definition->entry)
            return function;

    struct function *function = KEEP_NEW(struct function);
    function->module = definition->module;
    function->name = definition->name;
    function->placement.entry = definition->entry;
    function->bindings = keep_list();
    function->aliases = keep_array(sizeof(struct alias));
    function->exits = keep_array(sizeof(uint64_t));
    g_ptr_array_add(plan->functions, function);
    return function;
}

static bool binding_is(const struct binding *binding, const char *name, uint64_t symbol)
{
    return binding->definition.symbol == symbol ||
           g_ptr_array_find_with_equal_func(binding->names, name, g_str_equal, NULL);
}

static struct binding *plan_binding(struct plan *plan, const struct definition *definition)
{
    struct function *function = plan_function(plan, definition);
    struct binding *binding = NULL;

    FOR_EACH_POINTER (struct binding, known, function->bindings)
        if (binding_is(known, definition->name, definition->symbol))
            binding = known;
    if (!binding) {
        binding = KEEP_NEW(struct binding);
        *binding = (struct binding){plan->bindings->len, *definition, keep_list(), keep_list(),
                                    routine_new()};
        g_ptr_array_add(plan->bindings, binding);
        g_ptr_array_add(function->bindings, binding);
    }
    if (!g_ptr_array_find_with_equal_func(binding->names, definition->name, g_str_equal, NULL))
        g_ptr_array_add(binding->names, (void *)definition->name);
    return binding;
}

static bool is_also_inlined(const struct definition *definition)
{
    g_autoptr(GArray) scopes = scopes_at(definition->module, definition->entry);
    uint64_t inlining =
        scopes->len > 1 ? die_number(ELEMENT(Dwarf_Die, scopes, 1), DW_AT_inline, 0) : 0;

    return inlining == DW_INL_inlined || inlining == DW_INL_declared_inlined;
}

static void note_blind_spots(struct plan *plan, const struct definition *definition)
{
    const char *clone = find_clone(plan->process, definition->name);
    char *text = NULL;

    if (clone)
        text = g_strdup_printf(
            "some calls of %s go to the optimiser's copy \"%s\", which needs a contract "
            "of its own",
            definition->name, clone);
    else if (!strchr(definition->name, '.') && is_also_inlined(definition))
        text = g_strdup_printf("%s is inlined in places, and no probe sees those calls",
                               definition->name);
    if (text)
        g_ptr_array_add(plan->blind_spots, keep(text));
}

static bool plan_contract(struct plan *plan, const struct contract *contract)
{
    const GArray *definitions = find_definitions(plan->process, contract);

    if (!definitions)
        return false;
    FOR_EACH (struct definition, definition, definitions) {
        struct binding *binding = plan_binding(plan, definition);
        struct target_names names = target_names(plan->process, definition);

        if (g_ptr_array_find(binding->contracts, contract, NULL))
            continue;
        if (plan->bindings->len > MAX_BINDINGS)
            return fail("the contracts are on more than %d functions; split them over several runs",
                        MAX_BINDINGS);
        g_ptr_array_add(binding->contracts, (void *)contract);
        if (!compile_contract(&plan->program, &binding->routine, contract, definition->name,
                              &names.environment))
            return false;
        if (!module_is_libc_at(definition->module, definition->entry))
            note_blind_spots(plan, definition);
    }
    return true;
}

static bool is_planned(const struct plan *plan, const char *contract_name)
{
    FOR_EACH_POINTER (struct binding, binding, plan->bindings)
        FOR_EACH_POINTER (struct contract, contract, binding->contracts)
            if (strcmp(contract->name, contract_name) == 0)
                return true;
    return false;
}

static bool report_missing(const struct plan *plan, const char *what)
{
    struct module *executable = plan->process->executable;

    if (!module_symbols(executable)->defined->len && plan->process->is_static)
        return fail(
            "%s is static and stripped, so contrace cannot find %s in it; install its debug "
            "symbols, or write a contract on an address",
            executable->name, what);
    return fail("%s does not contain or load %s; 'contrace list -p PID' shows its functions",
                executable->name, what);
}

static void add_alias(struct function *function, const char *name, uint64_t symbol)
{
    struct alias alias = {name, symbol, NO_BINDING};

    FOR_EACH_POINTER (struct binding, binding, function->bindings)
        if (binding_is(binding, name, symbol))
            alias.binding = binding->index;
    g_array_append_val(function->aliases, alias);
}

static bool has_ifunc_binding(const struct plan *plan, const struct module *module)
{
    FOR_EACH_POINTER (struct binding, binding, plan->bindings)
        if (binding->definition.module == module &&
            binding->definition.symbol != binding->definition.entry)
            return true;
    return false;
}

/* Finds the IFUNCs that chose the same code as one with a contract, as memmove does with memcpy. */
static void find_shared_code(struct plan *plan, struct module *module)
{
    const GArray *symbols = module_symbols(module)->defined;
    uint64_t resolver = 0, variant = 0;

    FOR_EACH (struct symbol, symbol, symbols) {
        if (symbol->type != STT_GNU_IFUNC)
            continue;
        if (symbol->start != resolver)
            variant = resolve_ifunc(plan->process, module, symbol->start, symbol->name);
        resolver = symbol->start;
        FOR_EACH_POINTER (struct function, function, plan->functions)
            if (function->module == module && function->placement.entry == variant)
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

bool plan_make(struct plan *plan, struct process *process,
               const struct specification *specification, const struct network *network,
               enum heap_mode heap, bool needs_each)
{
    *plan = (struct plan){.process = process,
                          .program = program_new(network),
                          .bindings = keep_list(),
                          .functions = keep_list(),
                          .probes = keep_array(sizeof(struct probe)),
                          .blind_spots = keep_list()};
    FOR_EACH_POINTER (struct contract, contract, specification->contracts)
        if (!plan_contract(plan, contract))
            return false;
    FOR_EACH_POINTER (struct contract, contract, specification->contracts)
        if (needs_each && !is_planned(plan, contract->name))
            return report_missing(plan, contract->name);
    if (!plan->bindings->len)
        return report_missing(plan, "any function of the string-copy family");

    FOR_EACH_POINTER (struct module, module, process->modules)
        if (has_ifunc_binding(plan, module))
            find_shared_code(plan, module);
    FOR_EACH_POINTER (struct function, function, plan->functions)
        keep_aliases_if_shared(function);
    FOR_EACH_POINTER (struct binding, binding, plan->bindings) {
        struct target_names names = target_names(process, &binding->definition);

        if (!compile_events(&plan->program, &binding->routine, binding->contracts,
                            binding->definition.name, &names.environment))
            return false;
    }
    plan_allocator(plan, heap);
    return plan_returns(plan, needs_each) && plan_sites(plan);
}
