#include "target/scopes.h"

#include <string.h>

#include "target/debug_file.h"
#include "target/symbols.h"

struct unit_range {
    uint64_t start, end;
    Dwarf_Die die;
};

bool next_unit(struct module *module, Dwarf_CU **unit, Dwarf_Die *die)
{
    Dwarf_Die split;
    uint8_t type;

    if (g_atomic_int_get(&module->is_abandoned) ||
        dwarf_get_units(module_dwarf(module), *unit, unit, NULL, &type, die, &split) != 0)
        return false;
    if (type == DW_UT_skeleton && split.cu)
        *die = split;
    return true;
}

bool unit_is_clangs(Dwarf_Die *unit)
{
    Dwarf_Attribute attribute;
    const char *producer = dwarf_formstring(dwarf_attr(unit, DW_AT_producer, &attribute)) ?: "";

    return strstr(producer, "clang") && !strstr(producer, "rustc");
}

void add_die_ranges(Dwarf_Die *die, GArray *ranges)
{
    Dwarf_Addr base, start, end;

    /* Linkers leave the code that they discard at address 0. */
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
        if (start > 1)
            ranges_add(ranges, start, end);
}

const char *die_name(Dwarf_Die *die)
{
    Dwarf_Attribute attribute;

    return dwarf_formstring(dwarf_attr_integrate(die, DW_AT_name, &attribute));
}

bool die_reference(Dwarf_Die *die, int attribute, Dwarf_Die *referenced)
{
    Dwarf_Attribute found;

    return dwarf_formref_die(dwarf_attr_integrate(die, attribute, &found), referenced) != NULL;
}

uint64_t die_number(Dwarf_Die *die, int attribute, uint64_t otherwise)
{
    Dwarf_Attribute found;
    Dwarf_Word number;

    return dwarf_formudata(dwarf_attr_integrate(die, attribute, &found), &number) == 0 ? number
                                                                                       : otherwise;
}

bool die_flag(Dwarf_Die *die, int attribute)
{
    Dwarf_Attribute found;
    bool flag;

    return dwarf_formflag(dwarf_attr_integrate(die, attribute, &found), &flag) == 0 && flag;
}

/* Made here because clang writes no .debug_aranges, which libdw's own look-up needs. */
static const GArray *unit_ranges(struct module *module)
{
    Dwarf_Die die;

    if (module->units)
        return module->units;
    module->units = keep_array(sizeof(struct unit_range));
    for (Dwarf_CU *unit = NULL; next_unit(module, &unit, &die);) {
        g_autoptr(GArray) ranges = NEW_ARRAY(struct range);

        add_die_ranges(&die, ranges);
        FOR_EACH (struct range, range, ranges) {
            struct unit_range entry = {range->start, range->end, die};

            g_array_append_val(module->units, entry);
        }
    }
    ranges_sort(module->units);
    return module->units;
}

static bool descend(Dwarf_Die *parent, uint64_t address, GArray *scopes, int depth)
{
    if (depth > MAX_DIE_DEPTH)
        return false;
    FOR_EACH_CHILD (child, parent) {
        int tag = dwarf_tag(&child);
        bool is_scope = tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block ||
                        tag == DW_TAG_inlined_subroutine;

        if (is_scope && dwarf_haspc(&child, address) == 1) {
            g_array_append_val(scopes, child);
            descend(&child, address, scopes, depth + 1);
            return true;
        }
        /* A lambda or a nested function lies inside another one, but its code does not. */
        bool may_nest = is_scope || tag == DW_TAG_namespace || tag == DW_TAG_structure_type ||
                        tag == DW_TAG_class_type;
        if (may_nest && scopes->len == 1 && descend(&child, address, scopes, depth + 1))
            return true;
    }
    return false;
}

GArray *scopes_at(struct module *module, uint64_t address)
{
    const struct unit_range *unit = ranges_find(unit_ranges(module), address);
    GArray *scopes = NEW_ARRAY(Dwarf_Die);

    if (unit) {
        Dwarf_Die die = unit->die;

        g_array_append_val(scopes, die);
        descend(&die, address, scopes, 0);
    }
    return scopes;
}

uint64_t variable_address(Dwarf_Die *variable)
{
    Dwarf_Attribute attribute, indexed;
    Dwarf_Addr address;
    Dwarf_Op *ops;
    size_t count;

    if (dwarf_getlocation(dwarf_attr(variable, DW_AT_location, &attribute), &ops, &count) != 0 ||
        count != 1)
        return 0;
    if (ops->atom == DW_OP_addr)
        return ops->number;
    return ops->atom == DW_OP_addrx && dwarf_getlocation_attr(&attribute, ops, &indexed) == 0 &&
                   dwarf_formaddr(&indexed, &address) == 0
               ? address
               : 0;
}

static bool find_variable_under(Dwarf_Die *parent, uint64_t address, Dwarf_Die *found, int depth)
{
    FOR_EACH_CHILD (child, parent) {
        int tag = dwarf_tag(&child);

        if (tag == DW_TAG_variable && variable_address(&child) == address) {
            *found = child;
            return true;
        }
        if ((tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block || tag == DW_TAG_namespace) &&
            depth < MAX_DIE_DEPTH && find_variable_under(&child, address, found, depth + 1))
            return true;
    }
    return false;
}

bool find_variable_at(struct module *module, uint64_t address, Dwarf_Die *found)
{
    Dwarf_Die die;

    for (Dwarf_CU *unit = NULL; next_unit(module, &unit, &die);)
        if (find_variable_under(&die, address, found, 0))
            return true;
    return false;
}

static const char *source_path(Dwarf_Die *unit, const char *file)
{
    Dwarf_Attribute attribute;
    const char *directory =
        dwarf_formstring(dwarf_attr_integrate(unit, DW_AT_comp_dir, &attribute));

    if (!file || !directory || !g_path_is_absolute(directory))
        return file;
    g_autofree char *path = g_canonicalize_filename(file, directory);
    return g_intern_string(path);
}

/* dwarf_decl_file takes index 0 for "none", but DWARF 5 gives it to the main file. */
const char *die_file(Dwarf_Die *die, int attribute)
{
    Dwarf_Attribute found;
    Dwarf_Word index;
    Dwarf_Files *files;
    Dwarf_Die unit;

    if (dwarf_formudata(dwarf_attr_integrate(die, attribute, &found), &index) != 0 ||
        !dwarf_cu_die(found.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL) ||
        dwarf_getsrcfiles(&unit, &files, NULL) != 0)
        return NULL;
    return source_path(&unit, dwarf_filesrc(files, index, NULL, NULL));
}

struct source_place declaration_place(Dwarf_Die *die)
{
    return (struct source_place){.file = die_file(die, DW_AT_decl_file),
                                 .line = (int)die_number(die, DW_AT_decl_line, 0)};
}

static void add_dwarf_places(struct module *module, uint64_t address, GArray *places)
{
    g_autoptr(GArray) scopes = scopes_at(module, address);
    struct source_place place = {0};

    if (scopes->len < 2)
        return;
    Dwarf_Die *unit = ELEMENT(Dwarf_Die, scopes, 0);
    Dwarf_Line *line = dwarf_getsrc_die(unit, address);
    place.file = source_path(unit, dwarf_linesrc(line, NULL, NULL));
    dwarf_lineno(line, &place.line);

    for (guint i = scopes->len; i-- > 1;) {
        Dwarf_Die *scope = ELEMENT(Dwarf_Die, scopes, i);

        if (dwarf_tag(scope) == DW_TAG_lexical_block)
            continue;
        place.function = die_name(scope);
        place.is_wrapper = i > 1 && place.file && g_str_has_prefix(place.file, "/usr/include/");
        g_array_append_val(places, place);
        place.file = die_file(scope, DW_AT_call_file);
        place.line = (int)die_number(scope, DW_AT_call_line, 0);
    }
}

GArray *source_places_at(struct module *module, uint64_t address)
{
    GArray *places = NEW_ARRAY(struct source_place);
    const struct symbol *symbol = module_function_at(module, address);

    /* Unpacking libc's DWARF would double our memory, for frames that are not the user's. */
    if (!module_is_libc(module))
        add_dwarf_places(module, address, places);
    if (!places->len)
        g_array_set_size(places, 1);

    struct source_place *outermost = ELEMENT(struct source_place, places, places->len - 1);
    if (!outermost->function && symbol)
        outermost->function = symbol->name;
    return places;
}
