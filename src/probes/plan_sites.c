/* Turns the planned functions into probes, each with what the kernel needs to know there. */
#include <string.h>

#include "probes/plan.h"
#include "target/symbols.h"

static struct probe *add_probe(struct plan *plan, struct module *module, uint64_t address,
                               uint16_t flags)
{
    struct probe probe = {
        module, address, {.flags = flags, .binding = NO_BINDING}, is_emulated_at(module, address)};

    g_array_append_val(plan->probes, probe);
    return ELEMENT(struct probe, plan->probes, plan->probes->len - 1);
}

static void place_module(const struct plan *plan, struct module *module)
{
    g_autoptr(GPtrArray) placements = g_ptr_array_new();

    FOR_EACH_POINTER (struct function, function, plan->functions) {
        if (function->module != module)
            continue;
        FOR_EACH_POINTER (struct binding, binding, function->bindings)
            function->placement.used_arguments |= binding->routine.used_arguments;
        function->placement.needs_return_address_on_top = function->return_method == RETURN_BY_SWAP;
        g_ptr_array_add(placements, &function->placement);
    }
    if (placements->len)
        place_probes(module, placements);
}

static bool add_entry_probe(struct plan *plan, struct function *function)
{
    const struct placement *placement = &function->placement;

    if (!can_probe(function->module, placement->address))
        return fail(
            "the kernel cannot probe %s, which starts with a vector or invalid instruction; probe "
            "its caller",
            function->name);
    function->site = plan->probes->len;

    struct site *site = &add_probe(plan, function->module, placement->address, SITE_ENTRY)->site;
    site->flags |= (function->return_method == RETURN_BY_SWAP ? SITE_RETURN_PROBE : 0) |
                   (function->aliases->len ? SITE_SHARED : 0) |
                   (function->forwards ? SITE_FORWARDS : 0) |
                   (module_is_libc_at(function->module, placement->entry) ? SITE_IN_LIBC : 0);
    if (function->bindings->len)
        site->binding = ((struct binding *)function->bindings->pdata[0])->index;
    site->allocator = function->allocator;
    site->stack_used = placement->stack_used;
    memcpy(site->arguments, placement->arguments, sizeof(site->arguments));
    return true;
}

static void add_side_entrance(struct plan *plan, const struct function *function, uint64_t address)
{
    struct probe *probe = NULL;

    FOR_EACH (struct probe, other, plan->probes)
        if (other->module == function->module && other->address == address &&
            other->site.flags & SITE_ENTRY)
            probe = other;
    probe = probe ?: add_probe(plan, function->module, address, 0);
    probe->site.flags |= SITE_SIDE_ENTRANCE;
    probe->site.leads_to = function->site;
}

/* The order of two probes on one instruction is the kernel's, so a lone ret gets a single site. */
static void add_exit(struct plan *plan, const struct function *function, uint64_t address)
{
    struct probe *probe = address == function->placement.address
                              ? ELEMENT(struct probe, plan->probes, function->site)
                              : add_probe(plan, function->module, address, 0);

    probe->site.flags |= SITE_EXIT;
    probe->site.leads_to = function->site;
}

bool plan_sites(struct plan *plan)
{
    const struct process *process = plan->process;
    struct module *loader = process_module_at(process, process->loader_hook);

    FOR_EACH_POINTER (struct module, module, process->modules)
        place_module(plan, module);
    FOR_EACH_POINTER (struct function, function, plan->functions)
        if (!add_entry_probe(plan, function))
            return false;
    FOR_EACH_POINTER (struct function, function, plan->functions) {
        FOR_EACH (uint64_t, address, function->placement.side_entrances)
            add_side_entrance(plan, function, *address);
        FOR_EACH (uint64_t, address, function->exits)
            add_exit(plan, function, *address);
    }
    if (loader && can_probe(loader, process->loader_hook - loader->bias))
        add_probe(plan, loader, process->loader_hook - loader->bias, SITE_LOADER);
    return plan->probes->len <= MAX_SITES ||
           fail("the contracts need more than %d probes; split them over several runs", MAX_SITES);
}
