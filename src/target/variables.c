#include "target/variables.h"

#include <stdlib.h>

#include "shared/tables.h"
#include "x86/abi.h"

#define LARGEST_FRAME (1 << 30)
#define LANGUAGE_C17 0x2c /* newer than libdw 0.188 */

struct walk {
    void (*visit)(struct function_frame *, void *);
    void *context;
    bool is_clang, is_c;
    GArray *returned_sizes;
};

static void walk_declarations(const struct walk *walk, Dwarf_Die *parent, int depth);

/* The one operation of a location that holds for the whole scope, or NULL. */
static const Dwarf_Op *fixed_location(Dwarf_Die *die, int name)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *ops;
    size_t count;

    if (dwarf_getlocation(dwarf_attr(die, name, &attribute), &ops, &count) != 0 || count != 1)
        return NULL;
    return ops;
}

static enum frame_base read_frame_base(Dwarf_Die *function)
{
    const Dwarf_Op *base = fixed_location(function, DW_AT_frame_base);

    if (base && base->atom == DW_OP_call_frame_cfa)
        return BASE_CFA;
    if (base && base->atom == DW_OP_reg0 + DWARF_BP)
        return BASE_BP;
    return base && base->atom == DW_OP_reg0 + DWARF_SP ? BASE_SP : BASE_UNKNOWN;
}

static void add_variable(struct function_frame *frame, Dwarf_Die *die, Dwarf_Die *scope)
{
    const Dwarf_Op *location = fixed_location(die, DW_AT_location);
    bool is_in_frame = location && location->atom == DW_OP_fbreg;
    Dwarf_Die type;
    Dwarf_Word size;

    if ((location && !is_in_frame && variable_address(die)) ||
        dwarf_hasattr(die, DW_AT_declaration) || !die_reference(die, DW_AT_type, &type) ||
        dwarf_peel_type(&type, &type) != 0)
        return;
    int tag = dwarf_tag(&type);
    if (!is_in_frame && (tag == DW_TAG_base_type || tag == DW_TAG_pointer_type))
        return;
    if (dwarf_aggregate_size(&type, &size) != 0 || !size || size > LARGEST_FRAME)
        return;
    if (!is_in_frame) {
        g_array_append_val(frame->unplaced_sizes, size);
    } else if (llabs((int64_t)location->number) < LARGEST_FRAME) {
        uint64_t start = slot_key(0, (int32_t)location->number);
        struct variable variable = {start, start + size, *die, *scope, tag == DW_TAG_array_type};

        g_array_append_val(frame->variables, variable);
    }
}

static bool is_record(int tag)
{
    return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

static void walk_function(const struct walk *walk, Dwarf_Die *function, int depth);

static void walk_scope(const struct walk *walk, struct function_frame *frame, Dwarf_Die *scope,
                       int depth)
{
    if (depth > MAX_DIE_DEPTH)
        return;
    FOR_EACH_CHILD (child, scope) {
        int tag = dwarf_tag(&child);

        if ((tag == DW_TAG_variable || tag == DW_TAG_formal_parameter) && frame->base)
            add_variable(frame, &child, scope);
        else if (tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine)
            walk_scope(walk, frame, &child, depth + 1);
        else if (tag == DW_TAG_subprogram)
            walk_function(walk, &child, depth + 1);
        else if (is_record(tag) && !walk->is_c)
            walk_declarations(walk, &child, depth + 1);
    }
}

static void walk_function(const struct walk *walk, Dwarf_Die *function, int depth)
{
    if (!dwarf_haschildren(function) || dwarf_hasattr(function, DW_AT_declaration))
        return;
    g_autoptr(GArray) code = NEW_ARRAY(struct range);
    g_autoptr(GArray) variables = NEW_ARRAY(struct variable);
    g_autoptr(GArray) unplaced_sizes = NEW_ARRAY(Dwarf_Word);
    struct function_frame frame = {.code = code,
                                   .base = read_frame_base(function),
                                   .variables = variables,
                                   .unplaced_sizes = unplaced_sizes,
                                   .returned_sizes = walk->returned_sizes,
                                   .has_temporaries = !walk->is_c};

    /* Without optimisation clang gives every object a slot of its own, and keeps a frame pointer.
     */
    frame.may_share_slots = !walk->is_clang || frame.base != BASE_BP ||
                            dwarf_hasattr(function, DW_AT_call_all_calls) ||
                            dwarf_hasattr(function, DW_AT_GNU_all_call_sites);
    walk_scope(walk, &frame, function, depth);
    if (variables->len)
        add_die_ranges(function, code);
    if (code->len)
        walk->visit(&frame, walk->context);
}

static void walk_declarations(const struct walk *walk, Dwarf_Die *parent, int depth)
{
    if (depth > MAX_DIE_DEPTH)
        return;
    FOR_EACH_CHILD (child, parent) {
        if (dwarf_tag(&child) == DW_TAG_subprogram)
            walk_function(walk, &child, depth + 1);
        else if (dwarf_tag(&child) == DW_TAG_namespace)
            walk_declarations(walk, &child, depth + 1);
    }
}

static void find_returned_sizes(Dwarf_Die *unit, GArray *sizes)
{
    FOR_EACH_CHILD (child, unit) {
        Dwarf_Die type;
        Dwarf_Word size;

        if ((dwarf_tag(&child) == DW_TAG_subprogram ||
             dwarf_tag(&child) == DW_TAG_subroutine_type) &&
            die_reference(&child, DW_AT_type, &type) && dwarf_peel_type(&type, &type) == 0 &&
            is_record(dwarf_tag(&type)) && dwarf_aggregate_size(&type, &size) == 0)
            g_array_append_val(sizes, size);
    }
}

void visit_function_frames(struct module *module, void (*visit)(struct function_frame *, void *),
                           void *context)
{

    Dwarf_Die die;

    for (Dwarf_CU *unit = NULL; next_unit(module, &unit, &die);) {
        g_autoptr(GArray) returned_sizes = NEW_ARRAY(Dwarf_Word);
        int language = dwarf_srclang(&die);
        struct walk walk = {.visit = visit,
                            .context = context,
                            .returned_sizes = returned_sizes,
                            .is_clang = unit_is_clangs(&die),
                            .is_c = language == DW_LANG_C || language == DW_LANG_C89 ||
                                    language == DW_LANG_C99 || language == DW_LANG_C11 ||
                                    language == LANGUAGE_C17};

        if (walk.is_c)
            find_returned_sizes(&die, returned_sizes);
        if (language != DW_LANG_Go)
            walk_declarations(&walk, &die, 0);
    }
}
