#include "probes/names.h"

#include "target/dwarf_types.h"
#include "target/symbols.h"

static const struct target_names *names_of(const struct environment *environment)
{
    return (const struct target_names *)environment;
}

static const struct signature *find_signature(const struct environment *environment)
{
    const struct definition *function = names_of(environment)->function;

    return function->signature ?: dwarf_signature(function->module, function->entry);
}

/* The function's own module, then the others in the order of linking. */
static GPtrArray *search_order(const struct target_names *names)
{
    GPtrArray *modules = g_ptr_array_copy(names->process->modules, NULL, NULL);

    g_ptr_array_remove(modules, names->function->module);
    g_ptr_array_insert(modules, 0, names->function->module);
    return modules;
}

static const struct type *find_type(const struct environment *environment, const char *name)
{
    const struct target_names *names = names_of(environment);
    g_autoptr(GArray) scopes = scopes_at(names->function->module, names->function->entry);
    g_autoptr(GPtrArray) modules = search_order(names);
    const struct type *type =
        scopes->len ? dwarf_find_type(ELEMENT(Dwarf_Die, scopes, 0), name) : NULL;
    Dwarf_Die die;

    FOR_EACH_POINTER (struct module, module, modules)
        for (Dwarf_CU *unit = NULL; !type && next_unit(module, &unit, &die);)
            type = dwarf_find_type(&die, name);
    /* A typedef may name a struct that only another unit defines. */
    if (type && type->kind == TYPE_NAMED && g_strcmp0(type->name, name) != 0)
        return find_type(environment, type->name);
    return type;
}

static bool read_constant(Dwarf_Die *die, struct global *found)
{
    Dwarf_Attribute attribute;
    Dwarf_Word bits;

    if (dwarf_formudata(dwarf_attr_integrate(die, DW_AT_const_value, &attribute), &bits) != 0 ||
        (dwarf_tag(die) == DW_TAG_variable && type_of_die(die)->kind != TYPE_INTEGER))
        return false;
    bool is_signed = attribute.form == DW_FORM_sdata || attribute.form == DW_FORM_implicit_const;
    *found = (struct global){&type_number, true,
                             is_signed ? value_signed((int64_t)bits) : value_unsigned(bits)};
    return true;
}

static bool read_static(const struct module *module, Dwarf_Die *die, struct global *found)
{
    uint64_t address = variable_address(die);

    if (!address || die_flag(die, DW_AT_external))
        return false;
    *found = (struct global){type_of_die(die), false, value_unsigned(address), module->number};
    return true;
}

static bool find_in_module(struct module *module, const char *name, Dwarf_Die *found)
{
    Dwarf_Die unit_die, die;
    bool is_found = false;

    for (Dwarf_CU *unit = NULL; next_unit(module, &unit, &unit_die);) {
        if (!dwarf_find_value(&unit_die, name, &die))
            continue;
        *found = die;
        is_found = true;
        if (!dwarf_hasattr(&die, DW_AT_declaration))
            break;
    }
    return is_found;
}

static const struct type *type_of_symbol(struct module *module, const struct symbol *symbol,
                                         Dwarf_Die *declared)
{
    uint64_t size = symbol->end - symbol->start;
    const struct type *type = NULL;
    Dwarf_Die die;

    if (declared || find_in_module(module, symbol->name, &die))
        type = type_of_die(declared ?: &die);
    if (type && type->kind == TYPE_ARRAY && !type->size && type->target->size)
        return type_array_of(type->target, size / type->target->size);
    if (type && (type->size == size || type->kind == TYPE_NAMED))
        return type;
    return type_of_size(size);
}

static bool find_symbol(const struct target_names *names, const char *name, Dwarf_Die *declared,
                        struct global *found)
{
    g_autoptr(GPtrArray) modules = search_order(names);
    const struct symbol *own = module_symbol(names->function->module, name);

    /* An exported variable is used from its first definition: often a copy in the executable. */
    const GPtrArray *order = own && !own->is_exported ? modules : names->process->modules;
    FOR_EACH_POINTER (struct module, module, order) {
        const struct symbol *symbol = module_symbol(module, name);

        if (!symbol || symbol_is_code(symbol) ||
            (!symbol->is_exported && module != names->function->module &&
             ((own && own->is_exported) || module_is_libc_at(module, symbol->start))))
            continue;
        *found = (struct global){type_of_symbol(module, symbol, declared), false,
                                 value_unsigned(symbol->start), module->number};
        return true;
    }
    return false;
}

static bool find_global(const struct environment *environment, const char *name,
                        struct global *found)
{
    const struct target_names *names = names_of(environment);
    struct module *module = names->function->module;
    g_autoptr(GArray) scopes =
        module_is_libc(module) ? NEW_ARRAY(Dwarf_Die) : scopes_at(module, names->function->entry);
    g_autoptr(GPtrArray) modules = search_order(names);
    Dwarf_Die die, *declared = NULL;

    /* The function's static variables, then its file's. */
    for (guint i = MIN(scopes->len, 2); i-- > 0;) {
        if (!dwarf_find_value(ELEMENT(Dwarf_Die, scopes, i), name, &die))
            continue;
        if (read_constant(&die, found) || read_static(module, &die, found))
            return true;
        declared = i == 0 ? &die : NULL;
    }
    if (find_symbol(names, name, declared, found))
        return true;
    FOR_EACH_POINTER (struct module, other, modules)
        if (!module_is_libc(other) && find_in_module(other, name, &die) &&
            read_constant(&die, found))
            return true;
    return false;
}

static void suggest_global(const struct environment *environment, struct suggestion *suggestion)
{
    FOR_EACH_POINTER (struct module, module, names_of(environment)->process->modules) {
        const GArray *symbols = module_symbols(module)->defined;

        FOR_EACH (struct symbol, symbol, symbols)
            if (!symbol_is_code(symbol) && (symbol->is_exported || !module_is_libc(module)))
                suggestion_consider(suggestion, symbol->name);
    }
}

static const char *find_callee(const struct environment *environment, const char *name,
                               bool needs_thread, struct callee *found)
{
    const struct process *process = names_of(environment)->process;
    const GArray *definitions = find_by_name(process, name);
    const struct definition *function = LAST_ELEMENT(struct definition, definitions);

    if (!function || !function->entry)
        return describe_absence(process, &(struct probe_point){.name = name});
    *found = (struct callee){
        {&type_any, false, value_unsigned(function->entry), function->module->number},
        function->entry == function->symbol ? dwarf_signature(function->module, function->entry)
                                            : NULL};
    if (module_is_go(process->executable))
        return "contrace cannot make a call in a Go program, whose stacks may be too small";
    if (definitions->len > 1 && !module_is_libc(function->module))
        return "the target has several functions of this name";
    for (size_t i = 0; needs_thread && i < G_N_ELEMENTS(thread_functions); i++)
        if (!find_linked_function(process, thread_functions[i])->len)
            return "the target lacks the functions to start a thread; give the action a point, "
                   "such as 'before call "
                   "FUNCTION'";
    return NULL;
}

struct target_names target_names(const struct process *process, const struct definition *function)
{
    return (struct target_names){
        {find_signature, find_type, find_global, suggest_global, find_callee}, process, function};
}
