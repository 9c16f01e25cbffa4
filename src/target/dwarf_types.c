#include "target/dwarf_types.h"

#include <string.h>

#include "target/symbols.h"
#include "x86/abi.h"

#define MAX_TYPE_DEPTH 64

static const struct {
    int tag;
    const char *word;
} tag_words[] = {{DW_TAG_structure_type, "struct "},
                 {DW_TAG_union_type, "union "},
                 {DW_TAG_class_type, "class "},
                 {DW_TAG_enumeration_type, "enum "},
                 {DW_TAG_typedef, ""}};

static const struct type *convert(Dwarf_Die *die, int depth);

static const struct type *convert_referenced(Dwarf_Die *die, int depth)
{
    Dwarf_Die referenced;

    if (depth > MAX_TYPE_DEPTH || !die_reference(die, DW_AT_type, &referenced))
        return &type_void;
    return convert(&referenced, depth + 1);
}

const struct type *type_of_die(Dwarf_Die *die)
{
    return convert_referenced(die, 0);
}

static const char *tag_word(Dwarf_Die *die)
{
    for (size_t i = 0; i < G_N_ELEMENTS(tag_words); i++)
        if (tag_words[i].tag == dwarf_tag(die))
            return tag_words[i].word;
    return NULL;
}

static uint64_t member_bit_offset(Dwarf_Die *member, uint64_t unit_size)
{
    uint64_t offset = die_number(member, DW_AT_data_member_location, 0) * 8;

    /* Before DWARF 4, bit fields counted from the most significant bit of their unit. */
    if (dwarf_hasattr(member, DW_AT_bit_offset))
        return offset + die_number(member, DW_AT_byte_size, unit_size) * 8 -
               die_number(member, DW_AT_bit_offset, 0) - die_number(member, DW_AT_bit_size, 0);
    return die_number(member, DW_AT_data_bit_offset, offset);
}

struct record_origin {
    Dwarf_Die die;
    GArray *members;
};

static GArray *load_members(const struct type *type)
{
    struct record_origin *origin = type->origin;

    if (origin->members)
        return origin->members;
    origin->members = keep_array(sizeof(struct member));
    FOR_EACH_CHILD (child, &origin->die) {
        if ((dwarf_tag(&child) != DW_TAG_member && dwarf_tag(&child) != DW_TAG_inheritance) ||
            dwarf_hasattr(&child, DW_AT_declaration) || dwarf_hasattr(&child, DW_AT_virtuality))
            continue;
        struct member member = {.name = die_name(&child),
                                .type = type_of_die(&child),
                                .bit_width = die_number(&child, DW_AT_bit_size, 0)};
        member.bit_offset = member_bit_offset(&child, member.type->size);
        g_array_append_val(origin->members, member);
    }
    return origin->members;
}

/* gcc does not say so itself: a destructor, or a copy or move constructor, that does something. */
static bool is_special_member(Dwarf_Die *function, Dwarf_Die *record)
{
    const char *name = die_name(function) ?: "", *class_name = die_name(record) ?: "";
    Dwarf_Die type;

    if (dwarf_hasattr(function, DW_AT_virtuality))
        return true;
    if (die_number(function, DW_AT_defaulted, 0) == DW_DEFAULTED_in_class ||
        die_flag(function, DW_AT_deleted))
        return false;
    if (name[0] == '~')
        return true;
    if (strlen(name) != strcspn(class_name, "<") || strncmp(name, class_name, strlen(name)) != 0)
        return false;
    FOR_EACH_CHILD (parameter, function)
        if (die_reference(&parameter, DW_AT_type, &type) &&
            (dwarf_tag(&type) == DW_TAG_reference_type ||
             dwarf_tag(&type) == DW_TAG_rvalue_reference_type) &&
            die_reference(&type, DW_AT_type, &type) && dwarf_peel_type(&type, &type) == 0 &&
            type.addr == record->addr)
            return true;
    return false;
}

static bool travels_by_address(Dwarf_Die *record, GHashTable *seen, int depth)
{
    Dwarf_Die type;

    if (!g_hash_table_add(seen, record->addr))
        return false;
    if (dwarf_hasattr(record, DW_AT_calling_convention) || depth > MAX_TYPE_DEPTH)
        return die_number(record, DW_AT_calling_convention, 0) == DW_CC_pass_by_reference;
    FOR_EACH_CHILD (child, record) {
        int tag = dwarf_tag(&child);

        if (tag == DW_TAG_subprogram && is_special_member(&child, record))
            return true;
        if ((tag == DW_TAG_member || tag == DW_TAG_inheritance) &&
            !dwarf_hasattr(&child, DW_AT_declaration) && die_reference(&child, DW_AT_type, &type) &&
            dwarf_peel_type(&type, &type) == 0 && travels_by_address(&type, seen, depth + 1))
            return true;
    }
    return false;
}

static const struct type *convert_tagged(Dwarf_Die *die, int depth)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    struct record_origin origin = {.die = *die};
    struct type type = {.kind = TYPE_RECORD,
                        .name = keep(g_strconcat(tag_word(die), die_name(die) ?: "{...}", NULL)),
                        .size = die_number(die, DW_AT_byte_size, 0),
                        .travels_by_address = travels_by_address(die, seen, 0),
                        .load_members = load_members,
                        .origin = KEEP_COPY(origin)};

    if (dwarf_hasattr(die, DW_AT_declaration))
        type.kind = TYPE_NAMED;
    else if (dwarf_tag(die) == DW_TAG_enumeration_type)
        return type_integer(type.name, type.size,
                            !dwarf_hasattr(die, DW_AT_type) ||
                                convert_referenced(die, depth)->is_signed);
    return KEEP_COPY(type);
}

static const struct type *convert_array(Dwarf_Die *die, int depth)
{
    const struct type *type = convert_referenced(die, depth);
    uint64_t counts[MAX_TYPE_DEPTH];
    int rank = 0;

    FOR_EACH_CHILD (child, die)
        if (rank < MAX_TYPE_DEPTH)
            counts[rank++] =
                die_number(&child, DW_AT_count, die_number(&child, DW_AT_upper_bound, -1) + 1);
    while (rank-- > 0)
        type = type_array_of(type, counts[rank]);
    return type;
}

static const struct type *convert_base(Dwarf_Die *die)
{
    uint64_t encoding = die_number(die, DW_AT_encoding, 0);
    bool is_float = encoding == DW_ATE_float || encoding == DW_ATE_complex_float;
    struct type type = {.kind = is_float ? TYPE_FLOAT : TYPE_INTEGER,
                        .name = die_name(die) ?: "?",
                        .size = die_number(die, DW_AT_byte_size, 0),
                        .is_signed = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char};

    return KEEP_COPY(type);
}

static const struct type *convert(Dwarf_Die *die, int depth)
{
    static const struct type function = {.kind = TYPE_FUNCTION, .name = "function", .size = 1};
    const struct type *inner;

    switch (dwarf_tag(die)) {
    case DW_TAG_base_type:
        return convert_base(die);
    case DW_TAG_pointer_type:
    case DW_TAG_reference_type:
    case DW_TAG_rvalue_reference_type:
        return type_pointer_to(convert_referenced(die, depth));
    case DW_TAG_array_type:
        return convert_array(die, depth);
    case DW_TAG_subroutine_type:
        return &function;
    case DW_TAG_structure_type:
    case DW_TAG_union_type:
    case DW_TAG_class_type:
    case DW_TAG_enumeration_type:
        return convert_tagged(die, depth);
    case DW_TAG_typedef:
        inner = convert_referenced(die, depth);
        return inner->kind == TYPE_NAMED ? inner : type_alias(inner, die_name(die) ?: inner->name);
    case DW_TAG_const_type:
        inner = convert_referenced(die, depth);
        if (inner->kind == TYPE_NAMED || inner->kind == TYPE_POINTER)
            return inner;
        return type_alias(inner, keep(g_strconcat("const ", inner->name, NULL)));
    default:
        return convert_referenced(die, depth);
    }
}

const struct type *dwarf_find_type(Dwarf_Die *scope, const char *name)
{
    FOR_EACH_CHILD (child, scope) {
        const char *word = tag_word(&child), *own = word ? die_name(&child) : NULL;

        /* C++ names a class without the word before it. */
        if (!own || dwarf_hasattr(&child, DW_AT_declaration) ||
            strcmp(g_str_has_prefix(name, word) ? name + strlen(word) : name, own) != 0)
            continue;
        return convert(&child, 0);
    }
    return NULL;
}

bool dwarf_find_value(Dwarf_Die *scope, const char *name, Dwarf_Die *found)
{
    bool is_found = false;

    FOR_EACH_CHILD (child, scope) {
        int tag = dwarf_tag(&child);

        if (tag == DW_TAG_enumeration_type && dwarf_tag(scope) != tag &&
            dwarf_find_value(&child, name, found))
            return true;
        if ((tag != DW_TAG_variable && tag != DW_TAG_enumerator) ||
            g_strcmp0(die_name(&child), name) != 0)
            continue;
        *found = child;
        is_found = true;
        if (!dwarf_hasattr(&child, DW_AT_declaration))
            break;
    }
    return is_found;
}

/* How many operations the location of an out-of-line function's parameter has at its entry. */
static size_t entry_location(Dwarf_Die *function, Dwarf_Die *declared, uint64_t entry,
                             Dwarf_Op **ops)
{
    FOR_EACH_CHILD (child, function) {
        Dwarf_Attribute attribute;
        Dwarf_Die origin;
        size_t count;

        if (child.addr == declared->addr ||
            (die_reference(&child, DW_AT_abstract_origin, &origin) &&
             origin.addr == declared->addr))
            return dwarf_getlocation_addr(dwarf_attr(&child, DW_AT_location, &attribute), entry,
                                          ops, &count, 1) == 1
                       ? count
                       : 0;
    }
    return 0;
}

/* Whether a location leaves out nothing but padding at the end. */
static bool locates_whole(const Dwarf_Op *ops, size_t count, uint64_t size)
{
    uint64_t located = 0;

    if (!count || ops[count - 1].atom != DW_OP_piece)
        return count && (ops[count - 1].atom != DW_OP_stack_value ||
                         (ops->atom >= DW_OP_breg0 && ops->atom <= DW_OP_breg31));
    for (size_t i = 0; i < count; i++)
        located += ops[i].atom == DW_OP_piece ? ops[i].number : 0;
    return ops[0].atom != DW_OP_piece && (located + 7) / 8 >= (size + 7) / 8;
}

/* The parameter as DWARF alone places it. False if some of it is nowhere at the entry. */
static bool read_parameter(Dwarf_Die *function, Dwarf_Die *declared, uint64_t entry,
                           struct parameter *parameter)
{
    Dwarf_Op *ops = NULL;
    size_t count = entry_location(function, declared, entry, &ops);

    *parameter = (struct parameter){.name = die_name(declared),
                                    .type = type_of_die(declared),
                                    .location = LOCATION_GONE,
                                    .registers = {NO_REGISTER, NO_REGISTER}};
    if (count == 1 && ops->atom >= DW_OP_reg0 && ops->atom <= DW_OP_reg31)
        parameter->registers[0] = abi_argument_in(ops->atom - DW_OP_reg0);
    if (parameter->registers[0] != NO_REGISTER)
        parameter->location = LOCATION_REGISTERS;
    return locates_whole(ops, count, parameter->type->size);
}

/* An optimiser may drop parameters of a static function or a clone, which moves the others. */
static bool may_break_convention(struct module *module, Dwarf_Die *function, uint64_t entry)
{
    const struct symbol *symbol = module_function_at(module, entry);

    return !die_flag(function, DW_AT_external) || (symbol && strchr(symbol->name, '.'));
}

const struct signature *dwarf_signature(struct module *module, uint64_t entry)
{
    g_autoptr(GArray) scopes = scopes_at(module, entry);

    if (scopes->len < 2)
        return NULL;
    Dwarf_Die *unit = ELEMENT(Dwarf_Die, scopes, 0);
    if (dwarf_srclang(unit) == DW_LANG_Mips_Assembler || dwarf_srclang(unit) == DW_LANG_Go)
        return NULL;

    Dwarf_Die *function = ELEMENT(Dwarf_Die, scopes, 1), declaration = *function;
    struct signature signature = {.parameters = keep_array(sizeof(struct parameter)),
                                  .result = type_of_die(function)};
    bool is_altered = die_number(function, DW_AT_calling_convention, 0) == DW_CC_nocall;
    g_autoptr(GArray) are_located = NEW_ARRAY(bool);
    struct parameter parameter;

    die_reference(function, DW_AT_abstract_origin, &declaration);
    FOR_EACH_CHILD (child, &declaration) {
        signature.is_variadic |= dwarf_tag(&child) == DW_TAG_unspecified_parameters;
        if (dwarf_tag(&child) != DW_TAG_formal_parameter)
            continue;
        bool is_located = read_parameter(function, &child, entry, &parameter);

        is_altered |= !is_located && may_break_convention(module, function, entry);
        g_array_append_val(signature.parameters, parameter);
        g_array_append_val(are_located, is_located);
    }
    /* clang's callers leave garbage in the parameters that a function ignores. */
    for (guint i = 0; i < signature.parameters->len && !is_altered; i++)
        ELEMENT(struct parameter, signature.parameters, i)->location =
            *ELEMENT(bool, are_located, i) || !unit_is_clangs(unit) ? LOCATION_UNPLACED
                                                                    : LOCATION_GONE;
    return KEEP_COPY(signature);
}
