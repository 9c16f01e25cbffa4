/* Finds the variable that a watchpoint is on, and the module that a threaded action belongs to. */
#include "probes/names.h"
#include "target/symbols.h"

static const struct type *resolved(const struct environment *environment, const struct type *type)
{
    return type->kind == TYPE_NAMED ? environment->find_type(environment, type->name) ?: type
                                    : type;
}

/* Narrows `place` from the global to the part that is named. */
static bool find_part(const struct environment *environment, const struct expression *named,
                      struct global *place)
{
    struct member member = {0};

    if (named->kind == EXPRESSION_NAME)
        return true;
    if (!find_part(environment, named->operands[0], place))
        return false;
    const struct type *whole = resolved(environment, place->type);
    g_autoptr(GPtrArray) names = g_ptr_array_new();

    if (named->kind == EXPRESSION_INDEX && whole->kind == TYPE_ARRAY &&
        named->operands[1]->number < whole->size / MAX(whole->target->size, 1))
        member =
            (struct member){.type = whole->target,
                            .bit_offset = named->operands[1]->number * whole->target->size * 8};
    else if (named->kind == EXPRESSION_MEMBER && whole->kind == TYPE_RECORD)
        type_find_member(whole, named->text, &member, names);
    if (!member.type || member.bit_width) {
        span_error(
            named->span,
            "this is no whole member or element inside the %s; a watchpoint needs a fixed address",
            whole->name);
        return false;
    }
    place->type = member.type;
    place->value.bits += member.bit_offset / 8;
    return true;
}

static bool describe_watch(const struct environment *environment, const struct probe_point *point,
                           struct global place, struct definition *definition)
{
    struct signature signature = {keep_array(sizeof(struct parameter)), .fixes_locations = true};

    if (!find_part(environment, point->variable, &place))
        return false;
    struct parameter value = {
        "value", resolved(environment, place.type), LOCATION_REGISTERS, {0, NO_REGISTER}};
    uint64_t size = value.type->size;

    if (size > sizeof(uint64_t) || __builtin_popcountll(size) != 1 || place.value.bits % size) {
        span_error(point->span,
                   "the processor can watch 1, 2, 4 or 8 aligned bytes, and this %s has %lu; name "
                   "a member or an element",
                   value.type->name, size);
        return false;
    }
    g_array_append_val(signature.parameters, value);
    definition->signature = KEEP_COPY(signature);
    definition->entry = definition->symbol = place.value.bits;
    return true;
}

/* The variable, or the function that a threaded action calls first. */
static bool find_anchor(const struct environment *environment, const struct probe_point *point,
                        struct global *found)
{
    struct callee callee = {};

    if (point->kind == POINT_WRITE || point->variable)
        return environment->find_global(environment, point->name, found) && !found->is_constant;
    environment->find_callee(environment, point->name, false, &callee);
    *found = callee.address;
    return found->module != 0;
}

bool add_variable(const struct process *process, const struct contract *contract,
                  GArray *definitions)
{
    const struct probe_point *point = &contract->point;
    struct definition definition = {process->executable, point->label, .kind = point->kind};
    struct target_names names = target_names(process, &definition);
    struct global anchor;

    if (!find_anchor(&names.environment, point, &anchor))
        return true;
    FOR_EACH_POINTER (struct module, module, process->modules)
        if (module->number == anchor.module)
            definition.module = module;
    if (point->kind == POINT_WRITE &&
        !describe_watch(&names.environment, point, anchor, &definition))
        return false;
    if (point->kind == POINT_NOWHERE) {
        /* Any number will do that tells the actions apart. */
        definition.entry = definition.symbol = contract->action->index + 1;
        definition.signature = KEEP_COPY((struct signature){keep_array(sizeof(struct parameter))});
    }
    g_array_append_val(definitions, definition);
    return true;
}

const char *describe_missing_variable(const struct process *process,
                                      const struct probe_point *point)
{
    struct target_names names = target_names(process, NULL);
    struct suggestion suggestion = {.typed = point->name};

    names.environment.suggest_global(&names.environment, &suggestion);
    return keep(g_strdup_printf("the target has no global variable '%s'%s", point->name,
                                suggestion_text(&suggestion)));
}
