/* Turns the planned functions into probes, each with what the kernel needs to know there. */
#include <string.h>

#include "probes/plan.h"
#include "target/seizure.h"
#include "target/symbols.h"
#include "target/usdt.h"
#include "x86/startup.h"

/* The kernel refuses two probes on one instruction unless they have the same semaphore. */
static uint64_t semaphore_at(struct module *module, uint64_t address)
{
    const GArray *notes = module_usdt_notes(module);

    FOR_EACH (struct usdt_note, note, notes)
        if (note->address == address)
            return note->semaphore;
    return 0;
}

static struct probe *add_probe(struct plan *plan, struct module *module, uint64_t address,
                               const struct function *function)
{
    struct probe probe = {module,
                          address,
                          module ? semaphore_at(module, address) : 0,
                          {.binding = NO_BINDING},
                          module && is_emulated_at(module, address),
                          function};

    g_array_append_val(plan->probes, probe);
    return LAST_ELEMENT(struct probe, plan->probes);
}

static void place_module(const struct module_plan *part)
{
    g_autoptr(GPtrArray) placements = g_ptr_array_new();

    FOR_EACH_POINTER (struct function, function, part->functions) {
        struct placement *placement = &function->placement;

        FOR_EACH_POINTER (struct binding, binding, function->bindings) {
            placement->used_arguments |= binding->routine.used_arguments;
            placement->precedes_reads |= (binding->routine.flags & BINDING_STEERS_AT_ENTRY) != 0;
        }
        placement->needs_return_address_on_top = function->return_method == RETURN_BY_SWAP;
        if (function->kind == POINT_FUNCTION) {
            g_ptr_array_add(placements, placement);
            continue;
        }

        const struct binding *binding = function->bindings->pdata[0];
        place_at_entry(placement);
        if (binding->routine.flags & BINDING_RETURNS)
            function->return_method = RETURN_BY_SWAP;
        if (function->kind != POINT_USDT)
            continue;
        memcpy(placement->arguments, binding->definition.words, sizeof(placement->arguments));
        placement->mnemonic = "nop";
        placement->is_emulated = true;
        placement->stack_used = -(uint32_t)sizeof(uint64_t); /* as if it had called something */
    }
    if (placements->len)
        place_probes(part->module, placements);
}

/* A call that began while the probe was idle would return unseen, so this is for entries only. */
static bool can_idle(const struct function *function)
{
    FOR_EACH_POINTER (const struct binding, binding, function->bindings)
        if (!only_steers(binding))
            return false;
    return !function->allocator && function->return_method == RETURN_UNWATCHED &&
           !function->placement.side_entrances->len;
}

static bool add_entry_probe(struct plan *plan, struct function *function)
{
    static const uint16_t flags_of_kinds[] = {[POINT_USDT] = SITE_INLINE,
                                              [POINT_WRITE] = SITE_UNPROBED,
                                              [POINT_NOWHERE] = SITE_UNPROBED,
                                              [POINT_SYSTEM_CALL] = SITE_SYSTEM_CALL,
                                              [POINT_TRACEPOINT] = 0};
    const struct placement *placement = &function->placement;

    bool has_instruction = function->module && is_probed(function->kind);

    if (has_instruction && !can_probe(function->module, placement->address))
        return fail(
            "the kernel cannot probe %s, which starts with a vector or invalid instruction; probe "
            "its caller",
            function->name);
    function->site = plan->probes->len;

    struct site *site = &add_probe(plan, function->module, placement->address, function)->site;
    site->flags =
        SITE_ENTRY | flags_of_kinds[function->kind] |
        (function->return_method == RETURN_BY_SWAP ? SITE_RETURN_PROBE : 0) |
        (has_instruction ? effects_at(function->module, placement->address) : 0) |
        (can_idle(function) ? SITE_ONLY_STEERS : 0) | (function->aliases->len ? SITE_SHARED : 0) |
        (function->forwards ? SITE_FORWARDS : 0) |
        (function->module && module_is_libc_at(function->module, placement->entry) ? SITE_IN_LIBC
                                                                                   : 0);
    if (function->bindings->len)
        site->binding = ((struct binding *)function->bindings->pdata[0])->index;
    site->allocator = function->allocator;
    site->stack_used = placement->stack_used;
    memcpy(site->arguments, placement->arguments, sizeof(site->arguments));
    return true;
}

static void add_side_entrance(struct plan *plan, const struct module_plan *part,
                              const struct function *function, uint64_t address)
{
    guint site = plan->probes->len;

    FOR_EACH_POINTER (const struct function, other, part->functions)
        if (other->placement.address == address)
            site = other->site;
    if (site == plan->probes->len)
        add_probe(plan, function->module, address, function);

    struct probe *probe = ELEMENT(struct probe, plan->probes, site);
    probe->site.flags = (probe->site.flags | SITE_SIDE_ENTRANCE) & ~SITE_ONLY_STEERS;
    probe->site.leads_to = function->site;
    probe->function = function;
}

/* The order of two probes on one instruction is the kernel's, so a lone ret gets a single site. */
static void add_exit(struct plan *plan, const struct function *function, uint64_t address)
{
    struct probe *probe = address == function->placement.address
                              ? ELEMENT(struct probe, plan->probes, function->site)
                              : add_probe(plan, function->module, address, function);

    probe->site.flags |= SITE_EXIT;
    probe->site.leads_to = function->site;
}

static bool add_probes(struct plan *plan, const struct module_plan *part)
{
    FOR_EACH_POINTER (struct function, function, part->functions)
        if (!add_entry_probe(plan, function))
            return false;
    FOR_EACH_POINTER (struct function, function, part->functions) {
        FOR_EACH (uint64_t, address, function->placement.side_entrances)
            add_side_entrance(plan, part, function, *address);
        FOR_EACH (uint64_t, address, function->exits)
            add_exit(plan, function, *address);
    }
    return plan->probes->len <= MAX_SITES ||
           fail("the contracts need more than %d probes; split them over several runs", MAX_SITES);
}

bool plan_sites(struct plan *plan, struct module_plan *part)
{
    guint first = plan->probes->len;

    place_module(part);
    if (!add_probes(plan, part)) {
        g_array_set_size(plan->probes, first);
        return false;
    }
    part->first_site = first;
    part->end_site = plan->probes->len;
    return true;
}

static void add_wait(struct plan *plan, const struct process *process, uint64_t address,
                     uint16_t flag, struct site_set *sites)
{
    const struct mapped *mapped = process_mapped_at(process, address);
    guint site = 0;

    if (!mapped || !can_probe(mapped->module, address - mapped->bias))
        return;
    FOR_EACH (struct probe, probe, plan->probes) {
        if (probe->module == mapped->module && probe->address == address - mapped->bias &&
            probe->site.flags == flag)
            break;
        site++;
    }
    if (site == MAX_SITES)
        return;
    if (site == plan->probes->len)
        add_probe(plan, mapped->module, address - mapped->bias, NULL)->site.flags = flag;
    add_site(sites, site);
}

void plan_waits(struct plan *plan, struct process *process, struct site_set *sites)
{
    if (!plan->has_uprobes)
        return;
    add_wait(plan, process, process->loader_hook, SITE_LOADER, sites);
    if (plan->follows) {
        g_autoptr(GArray) spawners = spawning_points(process);

        FOR_EACH (uint64_t, point, spawners)
            add_wait(plan, process, *point, SITE_SPAWN, sites);
    }
    /* With --all, the next process that runs this program should wait too. */
    if (process->loader_hook || (process->is_linked && !plan->is_wide))
        return;

    g_autoptr(GArray) points = startup_points(process);
    FOR_EACH (uint64_t, point, points)
        add_wait(plan, process, *point, SITE_START, sites);
}
