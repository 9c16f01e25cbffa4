/* `contrace explain`: what would be probed, at what cost, and what would go unseen. */
#include <string.h>

#include "cli/commands.h"
#include "output/json.h"
#include "output/records.h"
#include "output/text.h"
#include "target/debug_file.h"
#include "target/symbols.h"

static int traps_per_call(const struct function *function)
{
    static const int at_return[] = {[RETURN_BY_SWAP] = 1, [RETURN_BY_EXITS] = 2};

    if (!function->module || !is_probed(function->kind))
        return function->kind == POINT_WRITE;
    return (function->placement.is_emulated ? 1 : 2) + at_return[function->return_method];
}

/* The name of the variant that an IFUNC chose, or NULL. */
static const char *variant_name(const struct binding *binding)
{
    const struct definition *definition = binding ? &binding->definition : NULL;

    if (!definition || definition->symbol == definition->entry)
        return NULL;
    const struct symbol *variant = module_function_at(definition->module, definition->entry);
    return variant ? variant->name : "a variant without a symbol";
}

static void write_probe_json(struct sink *sink, const struct function *function,
                             const struct binding *binding)
{
    json_begin_record(sink, "probe");
    json_put_function(sink, function, binding);
    json_put_text(sink, "variant", variant_name(binding));
    json_put_flag(sink, "tracks_heap", function->allocator != ALLOCATOR_NONE);
    json_put_count(sink, "traps", traps_per_call(function));
    json_put_text(sink, "obstacle", function->placement.obstacle);
    json_put_text(sink, "runs_in", "kernel");
    json_end_record(sink);
}

G_GNUC_PRINTF(3, 4)
static void put_fact(struct sink *sink, const char *label, const char *format, ...)
{
    va_list values;

    va_start(values, format);
    g_autofree char *fact = g_strdup_vprintf(format, values);
    va_end(values);
    text_put(sink, FAINT, "  %-8s", label);
    text_put(sink, PLAIN, "%s", fact);
    text_end_line(sink);
}

static void put_checks(struct sink *sink, const struct binding *binding)
{
    static const char *const moments[] = {[MOMENT_ENTRY] = "before the call",
                                          [MOMENT_RETURN] = "after the call",
                                          [MOMENT_ENTRY | MOMENT_RETURN] = "before and after"};

    FOR_EACH_POINTER (struct contract, contract, binding->contracts) {
        const char *unprobed = contract->point.kind == POINT_WRITE     ? "just after the write"
                               : contract->point.kind == POINT_NOWHERE ? "as soon as it may"
                                                                       : NULL;

        if (contract->event)
            put_fact(sink, "event", "%s (%s)", contract->name,
                     unprobed ?: moments[contract->event->moment]);
        if (contract->action)
            put_fact(sink, "action", "%s (%s)", contract->name,
                     unprobed ?: moments[contract->action->moment]);
    }
    FOR_EACH_POINTER (struct contract, contract, binding->contracts)
        FOR_EACH (struct check, check, contract->checks)
            put_fact(sink, "check", "%s: %s (in the kernel, %s)", check->name,
                     span_label(check->condition->span), moments[check->moments]);
}

static void write_probe_text(struct sink *sink, const struct function *function,
                             const struct binding *binding)
{
    const struct placement *placement = &function->placement;
    int traps = traps_per_call(function);

    text_put(sink, STRONG, "%s", binding ? binding->definition.name : function->name);
    text_put(sink, PLAIN, " in %s", function->module ? function->module->name : "the kernel");
    if (variant_name(binding))
        text_put(sink, PLAIN, ", an IFUNC that runs %s", variant_name(binding));
    if (function->allocator)
        text_put(sink, PLAIN, ", to track the heap");
    text_end_line(sink);
    if (binding)
        put_checks(sink, binding);
    if (function->kind == POINT_WRITE)
        put_fact(sink, "probe", "a hardware watchpoint on 0x%lx, at one trap a write",
                 placement->entry);
    if (!function->module || !is_probed(function->kind)) {
        sink_flush(sink);
        return;
    }
    if (placement->is_emulated)
        put_fact(sink, "probe", "0x%lx, %lu bytes in, on a %s that the kernel emulates",
                 placement->address, placement->address - placement->entry, placement->mnemonic);
    else
        put_fact(sink, "probe", "0x%lx, single-stepped, because %s", placement->address,
                 placement->obstacle);
    if (function->return_method == RETURN_BY_EXITS)
        put_fact(sink, "return",
                 "seen at %u ret instruction%s, which leaves the return address alone",
                 function->exits->len, plural(function->exits->len));
    put_fact(sink, "cost", "%d trap%s a call", traps, plural(traps));
    sink_flush(sink);
}

static void write_probes(struct sink *sink, const struct plan *plan)
{
    FOR_EACH_POINTER (struct function, function, plan->functions) {
        for (guint i = 0; i < MAX(function->bindings->len, 1); i++)
            (sink->is_json ? write_probe_json : write_probe_text)(
                sink, function, function->bindings->len ? function->bindings->pdata[i] : NULL);
    }
}

static void write_statistics(struct sink *sink, const struct network *network)
{
    FOR_EACH_POINTER (const struct measure, measure, network->measures) {
        if (sink->is_json) {
            json_begin_record(sink, "statistic");
            json_put_text(sink, "name", measure->name);
            json_put_text(sink, "runs_in", is_in_kernel(measure) ? "kernel" : "user space");
            json_put_flag(sink, "takes_rows", measure->is_streamed);
            json_end_record(sink);
            continue;
        }
        text_put(sink, STRONG, "%s", measure->name);
        text_put(sink, PLAIN, " is %s",
                 is_in_kernel(measure)  ? "kept in the kernel, and sends no rows"
                 : measure->is_streamed ? "kept in user space, from a row for each event"
                                        : "worked out from the others when it is printed");
        text_end_line(sink);
    }
}

static void add_module_blind_spots(const struct process *process, GPtrArray *spots)
{
    g_autoptr(GString) bare = g_string_new(NULL);

    FOR_EACH_POINTER (struct module, module, process->modules)
        if (!module_is_libc(module) && !module_dwarf(module))
            g_string_append_printf(bare, "%s%s", bare->len ? ", " : "", module->name);
    if (bare->len)
        g_ptr_array_add(spots,
                        keep(g_strdup_printf("without debug information, stack buffers are bounded "
                                             "only by their frame, and sites have no "
                                             "line: %s",
                                             bare->str)));
}

static void add_fits_blind_spots(const struct plan *plan, const struct process *process,
                                 GPtrArray *spots)
{
    add_module_blind_spots(process, spots);
    if (plan->first_image->heap == HEAP_TRACK)
        g_ptr_array_add(spots, "heap blocks from before the attach are not tracked");
    else if (plan->first_image->has_glibc_heap)
        g_ptr_array_add(
            spots, "a heap write is caught once it leaves its chunk, which can be 15 or more bytes "
                   "past the block; --heap track is exact");
    else if (plan->first_image->jemalloc || plan->first_image->has_musl_heap)
        g_ptr_array_add(
            spots, "a heap write is caught once it leaves its size class; --heap track is exact");
    else
        g_ptr_array_add(spots, "the allocator is not glibc's, musl's or jemalloc, so heap buffers "
                               "are unknown without --heap track");
    g_ptr_array_add(spots,
                    "a write that stays inside its struct, or inside a block that the program "
                    "divides up itself, fits");
}

static bool program_calls(const struct plan *plan, const struct process *process,
                          const char *contract_name)
{
    FOR_EACH_POINTER (struct binding, binding, plan->bindings)
        FOR_EACH_POINTER (struct contract, contract, binding->contracts)
            FOR_EACH_POINTER (struct module, module, process->modules)
                if (strcmp(contract->name, contract_name) == 0 &&
                    module_imports_symbol(module, binding->definition.name))
                    return true;
    return false;
}

static void write_blind_spots(struct sink *sink, const struct options *options,
                              const struct plan *plan, const struct process *process)
{
    g_autoptr(GPtrArray) spots = g_ptr_array_copy(plan->blind_spots, NULL, NULL);

    FOR_EACH_POINTER (const char, name, options->words)
        if (!process->is_static && !program_calls(plan, process, name))
            g_ptr_array_add(spots, keep(g_strdup_printf(
                                       "nothing that the target has loaded imports %s", name)));
    g_ptr_array_add(
        spots, "a call that the compiler has inlined, as it does with short copies, or replaced "
               "with another function, reaches no probe here");
    if (plan->program.uses_fits)
        add_fits_blind_spots(plan, process, spots);
    if (options->no_follow)
        g_ptr_array_add(spots, "child processes are not traced");

    if (!sink->is_json) {
        text_put(sink, STRONG, "Blind spots");
        text_end_line(sink);
    }
    FOR_EACH_POINTER (const char, spot, spots) {
        if (sink->is_json) {
            json_begin_record(sink, "blind_spot");
            json_put_text(sink, "text", spot);
            json_end_record(sink);
        } else {
            text_put(sink, PLAIN, "  - %s", spot);
            text_end_line(sink);
            sink_flush(sink);
        }
    }
}

int command_explain(const struct options *options, struct sink *sink)
{
    struct job job;
    struct targets targets;
    struct plan plan;

    if (!read_job(options, &job) || !open_targets(options, &targets, (struct launch_options){0}))
        return EXIT_FAILED;

    const struct process *process = targets.processes->pdata[0];
    bool is_explained =
        plan_for(options, &targets, &job, &plan) && plan_has_found_all(&plan, process);
    if (is_explained) {
        write_probes(sink, &plan);
        write_statistics(sink, &job.network);
        write_blind_spots(sink, options, &plan, process);
    }
    targets_abandon(&targets);
    return is_explained ? EXIT_CLEAN : EXIT_FAILED;
}
