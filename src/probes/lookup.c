#include "probes/lookup.h"

#include <string.h>

#include "target/symbols.h"
#include "target/usdt.h"
#include "x86/frames.h"
#include "x86/resolver.h"
#include "x86/usdt_arguments.h"

static bool version_is_used(const struct process *process, const struct symbol *symbol)
{
    FOR_EACH_POINTER (struct module, module, process->modules) {
        const GArray *imported = module_symbols(module)->imported;

        FOR_EACH (struct symbol, import, imported)
            if (g_strcmp0(import->name, symbol->name) == 0 &&
                g_strcmp0(import->version, symbol->version) == 0)
                return true;
    }
    return false;
}

enum reach { REACH_EXPORTED, REACH_GLOBAL, REACH_ANY };

static void add_definitions(const struct process *process, struct module *module, const char *name,
                            enum reach reach, GArray *definitions)
{
    const GArray *symbols = module_symbols(module)->defined;

    FOR_EACH (struct symbol, symbol, symbols) {
        const struct definition *last = LAST_ELEMENT(struct definition, definitions);

        if (!symbol_is_code(symbol) || strcmp(symbol->name, name) != 0 ||
            (reach == REACH_EXPORTED && !symbol->is_exported) ||
            (reach == REACH_GLOBAL && symbol->is_local) ||
            (last && last->module == module && last->symbol == symbol->start) ||
            (symbol->is_old_version && !version_is_used(process, symbol)))
            continue;
        struct definition definition = {module, symbol->name, symbol->start, symbol->start};
        if (symbol->type == STT_GNU_IFUNC)
            definition.entry = resolve_ifunc(process, module, symbol->start, name);
        g_array_append_val(definitions, definition);
    }
}

static bool has_default_version(const GArray *definitions, const char *name)
{
    const struct definition *last = LAST_ELEMENT(struct definition, definitions);

    return last && !module_symbol(last->module, name)->is_old_version;
}

GArray *find_linked_function(const struct process *process, const char *name)
{
    GArray *definitions = keep_array(sizeof(struct definition));

    FOR_EACH_POINTER (struct module, module, process->modules) {
        add_definitions(process, module, name, REACH_EXPORTED, definitions);
        if (has_default_version(definitions, name))
            return definitions;
    }
    if (process->is_static && !definitions->len) {
        /* A static PIE makes libc's symbols local, like those of the program's static functions. */
        const struct symbol *symbol = module_symbol(process->executable, name);

        if (symbol && (!symbol->is_local || module_is_libc_at(process->executable, symbol->start)))
            add_definitions(process, process->executable, name,
                            symbol->is_local ? REACH_ANY : REACH_GLOBAL, definitions);
    }
    return definitions;
}

/* Every overload of a C++ function that is in no namespace or class. */
static void add_overloads(struct module *module, const char *name, GArray *definitions)
{
    const GArray *symbols = module_symbols(module)->defined;
    g_autofree char *mangled = g_strdup_printf("%zu%s", strlen(name), name);

    FOR_EACH (struct symbol, symbol, symbols) {
        const struct definition *last = LAST_ELEMENT(struct definition, definitions);

        if (symbol->type == STT_FUNC && g_str_has_prefix(symbol->name, "_Z") &&
            !strchr(symbol->name, '.') &&
            g_str_has_prefix(symbol->name + 2 + (symbol->name[2] == 'L'), mangled) &&
            !(last && last->symbol == symbol->start))
            g_array_append_vals(
                definitions, &(struct definition){module, name, symbol->start, symbol->start}, 1);
    }
}

GArray *find_by_name(const struct process *process, const char *name)
{
    GArray *definitions = keep_array(sizeof(struct definition));

    add_definitions(process, process->executable, name, REACH_GLOBAL, definitions);
    if (!definitions->len)
        definitions = find_linked_function(process, name);
    if (definitions->len)
        return definitions;
    FOR_EACH_POINTER (struct module, module, process->modules)
        if (!definitions->len || !module_is_libc(module))
            add_definitions(process, module, name, REACH_ANY, definitions);
    FOR_EACH_POINTER (struct module, module, process->modules)
        if (!definitions->len)
            add_overloads(module, name, definitions);
    return definitions;
}

const char *find_clone(const struct process *process, const char *name)
{
    size_t length = strlen(name);

    FOR_EACH_POINTER (struct module, module, process->modules) {
        const GArray *symbols = module_symbols(module)->defined;

        FOR_EACH (struct symbol, symbol, symbols)
            if (symbol_is_code(symbol) && strncmp(symbol->name, name, length) == 0 &&
                symbol->name[length] == '.' && !strstr(symbol->name, ".cold") &&
                !strstr(symbol->name, ".localalias") && !module_is_libc_at(module, symbol->start))
                return symbol->name;
    }
    return NULL;
}

static const char *describe_missing_function(const struct process *process,
                                             const struct probe_point *point,
                                             struct module *library)
{
    struct suggestion suggestion = {.typed = point->name};
    const char *clone = find_clone(process, point->name), *cure;

    FOR_EACH_POINTER (struct module, module, process->modules) {
        const GArray *symbols = module_symbols(module)->defined;

        FOR_EACH (struct symbol, symbol, symbols)
            if (symbol_is_code(symbol) && (!library || module == library))
                suggestion_consider(&suggestion, symbol->name);
    }
    if (clone)
        cure = keep(g_strdup_printf("; the optimiser has turned it into \"%s\"", clone));
    else if (suggestion.best)
        cure = suggestion_text(&suggestion);
    else
        cure = "; install debug symbols, or probe it by address";
    return keep(g_strdup_printf("%s has no function '%s'%s", library ? library->name : "the target",
                                point->name, cure));
}

static struct module *find_library(const struct process *process, const char *name)
{
    FOR_EACH_POINTER (struct module, module, process->modules)
        if (module_is_called(module, name))
            return module;
    return NULL;
}

const char *describe_absence(const struct process *process, const struct probe_point *point)
{
    struct module *library = point->library ? find_library(process, point->library) : NULL;
    struct suggestion suggestion = {.typed = point->library ?: point->label};

    if (point->variable)
        return describe_missing_variable(process, point);
    if (point->kind != POINT_USDT && (library || !point->library))
        return describe_missing_function(process, point, library);
    FOR_EACH_POINTER (struct module, module, process->modules) {
        const GArray *notes = module_usdt_notes(module);

        suggestion_consider(&suggestion, module->name);
        FOR_EACH (struct usdt_note, note, notes)
            suggestion_consider(&suggestion,
                                keep(g_strjoin(":", "usdt", note->provider, note->name, NULL)));
    }
    return keep(g_strdup_printf("the target has %s '%s'%s",
                                point->library ? "not loaded" : "no probe", suggestion.typed,
                                suggestion.best ? suggestion_text(&suggestion)
                                                : "; 'contrace list -p PID' shows what it has"));
}

bool looks_misspelt(const struct process *process, const struct probe_point *point)
{
    struct suggestion suggestion = {.typed = point->name};

    if (point->library || point->kind != POINT_FUNCTION)
        return !is_probed(point->kind) && strstr(describe_absence(process, point), "did you mean");
    FOR_EACH_POINTER (struct module, module, process->modules) {
        const GArray *symbols = module_symbols(module)->defined;

        FOR_EACH (struct symbol, symbol, symbols)
            if (symbol_is_code(symbol) && !module_is_libc_at(module, symbol->start))
                suggestion_consider(&suggestion, symbol->name);
    }
    return (suggestion.best && suggestion.distance == 1) || find_clone(process, point->name);
}

static void add_usdt_probes(struct module *module, const struct probe_point *point,
                            GArray *definitions)
{
    const GArray *notes = module_usdt_notes(module);

    FOR_EACH (struct usdt_note, note, notes) {
        struct definition definition = {module, point->label, note->address, note->address,
                                        POINT_USDT};

        if (strcmp(note->provider, point->group) != 0 || strcmp(note->name, point->name) != 0)
            continue;
        definition.signature = usdt_signature(module, note->arguments, definition.words);
        g_array_append_val(definitions, definition);
    }
}

/* A breakpoint in the middle of an instruction would corrupt the target. */
static bool add_by_address(struct module *executable, const struct probe_point *point,
                           GArray *definitions)
{
    const struct symbol *symbol = module_function_at(executable, point->address);
    struct definition definition = {executable, symbol ? symbol->name : span_text(point->span),
                                    point->address, point->address};
    struct range_row row;

    if (symbol && symbol->start != point->address) {
        span_error(point->span, "this address is inside %s; a probe goes on its start, 0x%lx",
                   symbol->name, symbol->start);
        return false;
    }
    if (!symbol && !(frame_row_at(executable, point->address, &row) &&
                     row.start == point->address && frame_is_empty(&row.frame))) {
        span_error(point->span, "no function of %s starts at this address; give it as nm prints it",
                   executable->name);
        return false;
    }
    g_array_append_val(definitions, definition);
    return true;
}

static bool are_usable(const struct process *process, const GArray *definitions,
                       const struct probe_point *point)
{
    FOR_EACH (struct definition, definition, definitions) {
        if (!definition->entry && process_is_stale(process))
            return false;
        if (!definition->entry) {
            span_error(point->span,
                       "cannot tell which variant of the IFUNC %s the target uses; name the "
                       "variant, or attach after its first call",
                       definition->name);
            return false;
        }
        if (module_is_go(definition->module) && (strchr(definition->name, '.') || !point->name)) {
            span_error(point->span,
                       "this is Go code, whose arguments and moving stacks contrace cannot "
                       "follow; probe the C functions that it calls");
            return false;
        }
    }
    return true;
}

GArray *find_definitions(const struct process *process, const struct contract *contract)
{
    const struct probe_point *point = &contract->point;
    GArray *definitions = keep_array(sizeof(struct definition));
    if (!is_probed(point->kind))
        return add_variable(process, contract, definitions) ? definitions : NULL;
    if (point->kind == POINT_USDT) {
        FOR_EACH_POINTER (struct module, module, process->modules)
            add_usdt_probes(module, point, definitions);
    } else if (!point->name) {
        if (!add_by_address(process->executable, point, definitions))
            return NULL;
    } else if (point->library) {
        struct module *library = find_library(process, point->library);

        for (enum reach reach = REACH_EXPORTED; library && reach <= REACH_ANY && !definitions->len;
             reach++)
            add_definitions(process, library, point->name, reach, definitions);
    } else if (contract->is_built_in) {
        /* A program's own `read` is some other function. */
        definitions = find_linked_function(process, point->name);
    } else {
        definitions = find_by_name(process, point->name);
    }
    return are_usable(process, definitions, point) ? definitions : NULL;
}
