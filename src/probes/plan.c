/* Finds the contracts' functions in a process, and has each module's share of them planned. */
#include "probes/plan.h"

#include "probes/kernel_points.h"
#include "x86/resolver.h"

void note_blind_spot(struct plan *plan, const char *format, ...)
{
    va_list values;

    va_start(values, format);
    char *text = keep(g_strdup_vprintf(format, values));
    va_end(values);
    if (!g_ptr_array_find_with_equal_func(plan->blind_spots, text, g_str_equal, NULL))
        g_ptr_array_add(plan->blind_spots, text);
}

struct function *image_function(struct image *image, const struct definition *definition)
{
    FOR_EACH_POINTER (struct function, function, image->functions)
        if (function->module == definition->module && function->kind == definition->kind &&
            (function->module ? function->placement.entry == definition->entry
                              : strcmp(function->name, definition->name) == 0))
            return function;

    struct function function = {definition->module,
                                definition->kind,
                                definition->name,
                                keep_list(),
                                keep_array(sizeof(struct alias)),
                                .placement.entry = definition->entry,
                                .exits = keep_array(sizeof(uint64_t))};
    g_ptr_array_add(image->functions, KEEP_COPY(function));
    return image->functions->pdata[image->functions->len - 1];
}

static bool mentions_fits(const struct expression *expression)
{
    return is_call_of(expression, "fits");
}

static bool has_fits(const struct expression *expression)
{
    return expression && has_part(expression, mentions_fits);
}

static bool uses_fits(const struct specification *specification, const struct network *network)
{
    bool is_used = false;

    FOR_EACH_POINTER (const struct contract, contract, specification->contracts)
        FOR_EACH (struct check, check, contract->checks)
            is_used |= has_fits(check->condition);
    FOR_EACH_POINTER (const struct steering_action, action, specification->actions)
        is_used |= has_fits(action->guard);
    FOR_EACH (struct stream, stream, network->streams) {
        is_used |= has_fits(stream->event->condition);
        FOR_EACH (struct field, field, stream->event->fields)
            is_used |= has_fits(field->expression);
        FOR_EACH (struct column, column, stream->columns)
            is_used |= has_fits(column->expression);
    }
    FOR_EACH_POINTER (const struct measure, measure, network->measures) {
        FOR_EACH_POINTER (const struct formula, column, measure->columns)
            is_used |= has_fits(column->expression);
        FOR_EACH (struct field, key, measure->keys)
            is_used |= has_fits(key->expression);
    }
    return is_used;
}

bool plan_begin(struct plan *plan, const struct network *network)
{
    struct image kernel = {keep_list()};
    struct definition definition;

    plan->program = program_new(network, plan->default_responses);
    plan->program.uses_fits = uses_fits(plan->specification, network);
    plan->bindings = keep_list();
    plan->functions = keep_list();
    plan->module_plans = keep_list();
    plan->images =
        keep_with(g_hash_table_new(g_str_hash, g_str_equal), (GDestroyNotify)g_hash_table_unref);
    plan->site_sets = g_array_set_size(keep_array(sizeof(struct site_set)), 1);
    plan->probes = keep_array(sizeof(struct probe));
    plan->blind_spots = keep_list();
    FOR_EACH_POINTER (const struct contract, contract, plan->specification->contracts) {
        if (contract->point.kind == POINT_WRITE && plan->is_wide) {
            span_error(contract->point.span, "a variable can be watched only with -p or --, since "
                                             "each thread needs a watchpoint");
            return false;
        }
        program_subject(&plan->program, (struct subject){contract, contract->point.label});
        plan->has_uprobes |= !is_kernel_point(&contract->point);
        if (!is_kernel_point(&contract->point))
            continue;
        if (!find_kernel_definition(&contract->point, &definition))
            return false;
        add_contract(image_function(&kernel, &definition), &definition, contract);
    }
    FOR_EACH_POINTER (struct function, function, kernel.functions)
        if (!compile_bindings(plan, NULL, function))
            return false;
    struct module_plan part = {.functions = kernel.functions};
    return number_bindings(plan, &part) && adopt_module_plan(plan, &part);
}

bool plan_needs_layouts(const struct plan *plan)
{
    FOR_EACH_POINTER (const struct binding, binding, plan->bindings)
        if (binding->definition.kind == POINT_SYSTEM_CALL &&
            (plan->program.checks->len || binding->routine.flags & BINDING_READS_CALLER))
            return true;
    return plan->has_uprobes;
}

bool plan_responds(const struct plan *plan)
{
    return plan->specification->actions->len ||
           (named_responses(plan->specification) | plan->default_responses) & ~RESPONSE_LOG;
}

bool only_steers(const struct binding *binding)
{
    FOR_EACH_POINTER (const struct contract, contract, binding->contracts)
        if (!contract->action)
            return false;
    return true;
}

static bool can_watch_all(const struct image *image)
{
    int count = 0;

    FOR_EACH_POINTER (const struct function, function, image->functions)
        count += function->kind == POINT_WRITE;
    return count <= MAX_WATCHES ||
           fail("the processor can watch at most %d variables, not %d", MAX_WATCHES, count);
}

static bool find_functions(struct plan *plan, const struct process *process, struct image *image)
{
    FOR_EACH_POINTER (const struct contract, contract, plan->specification->contracts) {
        if (is_kernel_point(&contract->point) ||
            (!contract->point.name && process->executable != plan->first_executable))
            continue;

        const GArray *definitions = find_definitions(process, contract);
        if (!definitions && plan->is_strict)
            return false;
        image->has_gaps |= !definitions;
        for (guint i = 0; definitions && i < definitions->len; i++) {
            const struct definition *definition = ELEMENT(struct definition, definitions, i);

            add_contract(image_function(image, definition), definition, contract);
            if (definition->symbol != definition->entry)
                g_array_append_vals(image->ifuncs, definition, 1);
        }
    }
    plan_allocator(plan, process, image);
    return !plan->is_strict || can_watch_all(image);
}

/* Replaces the image's drafts of functions with those that are planned. */
static bool plan_modules(struct plan *plan, const struct process *process, struct image *image,
                         enum risk risk)
{
    GPtrArray *drafts = g_steal_pointer(&image->functions);

    image->functions = keep_list();
    FOR_EACH_POINTER (struct module, module, process->modules) {
        GPtrArray *own = NULL;

        FOR_EACH_POINTER (struct function, function, drafts)
            if (function->module == module)
                g_ptr_array_add(own = own ?: keep_list(), function);
        if (!own)
            continue;

        const struct module_plan *part = plan_module(
            plan, process, (struct module_plan){module, process->executable, risk, own});
        if (part->has_gaps && plan->is_strict)
            return false;
        image->has_gaps |= part->has_gaps;
        for (guint site = part->first_site; site < part->end_site; site++)
            add_site(&image->sites, site);
        if (part->end_site)
            g_ptr_array_extend(image->functions, part->functions, NULL, NULL);
        else
            image->heap = HEAP_INSPECT; /* the allocator may be in it */
    }
    return true;
}

static void number_site_set(struct plan *plan, struct image *image)
{
    while (image->site_set < plan->site_sets->len &&
           memcmp(ELEMENT(struct site_set, plan->site_sets, image->site_set), &image->sites,
                  sizeof(image->sites)) != 0)
        image->site_set++;
    if (image->site_set == MAX_SITE_SETS) {
        note_blind_spot(
            plan,
            "the processes need more than %d different sets of probes, so some are not traced",
            MAX_SITE_SETS);
        *image = (struct image){keep_list(), image->ifuncs, .heap = HEAP_INSPECT, .has_gaps = true};
    } else if (image->site_set == plan->site_sets->len) {
        g_array_append_val(plan->site_sets, image->sites);
    }
}

static bool has_same_variants(const struct image *image, const struct process *process)
{
    FOR_EACH (struct definition, ifunc, image->ifuncs)
        if (resolve_ifunc(process, ifunc->module, ifunc->symbol, ifunc->name) != ifunc->entry)
            return false;
    return true;
}

static GPtrArray *images_like(struct plan *plan, const struct process *process, enum risk risk)
{
    g_autoptr(GString) key = g_string_new(NULL);

    g_string_printf(key, "%d", risk);
    FOR_EACH_POINTER (const struct module, module, process->modules)
        g_string_append_printf(key, " %u", module->number);
    if (!g_hash_table_contains(plan->images, key->str))
        g_hash_table_insert(plan->images, keep(g_strdup(key->str)), keep_list());
    return g_hash_table_lookup(plan->images, key->str);
}

const struct image *plan_image(struct plan *plan, struct process *process, enum risk risk)
{
    GPtrArray *similar = images_like(plan, process, risk);

    FOR_EACH_POINTER (const struct image, image, similar)
        if (has_same_variants(image, process))
            return image;

    struct image *image = KEEP_NEW(struct image);
    *image = (struct image){keep_list(), keep_array(sizeof(struct definition))};
    guint sound_plans = plan->module_plans->len;
    if (!find_functions(plan, process, image) || process_is_stale(process) ||
        !plan_modules(plan, process, image, risk))
        return NULL;
    /* Its IFUNCs may have been misread, so no other process gets these plans. */
    if (process_is_stale(process)) {
        g_ptr_array_set_size(plan->module_plans, (int)sound_plans);
        return NULL;
    }
    plan_waits(plan, process, &image->sites);
    number_site_set(plan, image);
    g_ptr_array_add(similar, image);
    return image;
}
