#include "probes/kernel_points.h"

#include "kernel/symbols.h"
#include "kernel/tracefs.h"
#include "kernel/types.h"

/* The calls whose tracepoints have another name than strace gives them. */
static const char *const other_names[][2] = {{"stat", "newstat"},        {"fstat", "newfstat"},
                                             {"lstat", "newlstat"},      {"uname", "newuname"},
                                             {"sendfile", "sendfile64"}, {"umount2", "umount"}};

static bool find_function(const struct probe_point *point, struct definition *found)
{
    struct suggestion suggestion = {.typed = point->name};

    if ((found->signature = kernel_signature(point->name)) ||
        kernel_symbol(point->name, NULL, true))
        return true;

    const GArray *symbols = kernel_symbols();
    FOR_EACH (struct kernel_symbol, symbol, symbols)
        if (symbol->is_code)
            suggestion_consider(&suggestion, symbol->name);
    span_error(point->span, "the kernel has no function '%s'%s", point->name,
               suggestion.best ? suggestion_text(&suggestion)
                               : "; it may be inlined, or its module may not be loaded");
    return false;
}

static bool find_system_call(const struct probe_point *point, struct definition *found)
{
    struct suggestion suggestion = {.typed = point->name};
    const char *name = point->name;

    for (size_t i = 0; i < G_N_ELEMENTS(other_names); i++)
        name = strcmp(name, other_names[i][0]) == 0 ? other_names[i][1] : name;

    g_autofree char *entry = g_strconcat("sys_enter_", name, NULL),
                    *exit = g_strconcat("sys_exit_", name, NULL);
    found->tracepoints[0] = tracepoint_id("syscalls", entry);
    found->tracepoints[1] = tracepoint_id("syscalls", exit);
    if (!found->tracepoints[0]) {
        suggest_tracepoint("syscalls", "sys_enter_", &suggestion);
        if (tracepoint_id("syscalls", "sys_enter_read"))
            span_error(point->span, "this kernel has no system call '%s'%s", name,
                       suggestion_text(&suggestion));
        else
            span_error(point->span, "this kernel lacks CONFIG_FTRACE_SYSCALLS; probes in user "
                                    "space and other tracepoints still work");
        return false;
    }

    /* After the call's number come its arguments, which are read from their registers. */
    struct signature *signature = tracepoint_signature("syscalls", entry);
    g_array_remove_range(signature->parameters, 0, MIN(signature->parameters->len, 1));
    FOR_EACH (struct parameter, parameter, signature->parameters)
        parameter->location = LOCATION_UNPLACED;
    *signature = (struct signature){signature->parameters, type_integer("long", 8, true)};
    found->signature = signature;
    return true;
}

static bool find_tracepoint(const struct probe_point *point, struct definition *found)
{
    struct suggestion group = {.typed = point->group}, name = {.typed = point->name};

    if ((found->tracepoints[0] = tracepoint_id(point->group, point->name))) {
        found->signature = tracepoint_signature(point->group, point->name);
        return true;
    }
    suggest_tracepoint(NULL, "", &group);
    suggest_tracepoint(point->group, "", &name);
    span_error(point->span, "this kernel has no tracepoint %s:%s%s", point->group, point->name,
               suggestion_text(name.best ? &name : &group));
    return false;
}

bool find_kernel_definition(const struct probe_point *point, struct definition *found)
{
    *found = (struct definition){.name = point->label, .kind = point->kind};
    if (point->kind == POINT_KERNEL)
        return find_function(point, found);
    if (tracefs() < 0) {
        span_error(point->span,
                   "system calls and tracepoints need tracefs, which cannot be opened: %s; probes "
                   "in user space may still work",
                   strerror(-tracefs()));
        return false;
    }
    return (point->kind == POINT_SYSTEM_CALL ? find_system_call : find_tracepoint)(point, found);
}

static const struct kernel_names *names_of(const struct environment *environment)
{
    return (const struct kernel_names *)environment;
}

static const struct signature *find_signature(const struct environment *environment)
{
    return names_of(environment)->function->signature;
}

static const struct type *find_type(const struct environment *environment, const char *name)
{
    return kernel_type(name);
}

/* BTF has no types for variables, so one is an integer if its size allows, and otherwise bytes. */
static bool find_global(const struct environment *environment, const char *name,
                        struct global *found)
{
    const struct kernel_names *names = names_of(environment);
    const struct kernel_symbol *function = kernel_symbol(names->function->name, NULL, true);
    const struct kernel_symbol *symbol =
        kernel_symbol(name, function ? function->module : NULL, false);

    *found = (struct global){&type_number, true};
    if (!symbol || !symbol->start)
        return kernel_enumerator(name, &found->value);

    uint64_t size = kernel_symbol_size(symbol);
    *found = (struct global){size ? type_of_size(size)
                                  : type_array_of(&type_char, symbol->end - symbol->start),
                             false, value_unsigned(symbol->start)};
    if (!size)
        g_ptr_array_add(names->blind_spots,
                        keep(g_strdup_printf("the kernel does not give the size of %s, so it "
                                             "counts as the %lu bytes up to the next symbol",
                                             name, found->type->size)));
    return true;
}

static void suggest_global(const struct environment *environment, struct suggestion *suggestion)
{
    const GArray *symbols = kernel_symbols();

    FOR_EACH (struct kernel_symbol, symbol, symbols)
        if (!symbol->is_code && symbol->start)
            suggestion_consider(suggestion, symbol->name);
}

struct kernel_names kernel_names(const struct definition *function, GPtrArray *blind_spots)
{
    return (struct kernel_names){
        {find_signature, find_type, find_global, suggest_global}, function, blind_spots};
}
