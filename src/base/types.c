#include "base/types.h"

#include <string.h>

#define MAX_RECORDS_SEARCHED 4096 /* damaged DWARF can put a record inside itself */

#define INTEGER(type_name, bytes, signedness)                                                      \
    {.kind = TYPE_INTEGER, .name = (type_name), .size = (bytes), .is_signed = (signedness)}

const struct type type_void = {.kind = TYPE_VOID, .name = "void", .size = 1};
const struct type type_any = {.kind = TYPE_ANY, .name = "?", .size = 8};
const struct type type_char = INTEGER("char", 1, true);
const struct type type_number = INTEGER("integer", 8, true);
const struct type type_truth = INTEGER("bool", 1, false);
const struct type type_size = INTEGER("size_t", 8, false);

static const struct type standard_types[] = {
    INTEGER("size_t", 8, false),    INTEGER("ssize_t", 8, true),   INTEGER("ptrdiff_t", 8, true),
    INTEGER("uintptr_t", 8, false), INTEGER("intptr_t", 8, true),  INTEGER("off_t", 8, true),
    INTEGER("uint8_t", 1, false),   INTEGER("int8_t", 1, true),    INTEGER("uint16_t", 2, false),
    INTEGER("int16_t", 2, true),    INTEGER("uint32_t", 4, false), INTEGER("int32_t", 4, true),
    INTEGER("uint64_t", 8, false),  INTEGER("int64_t", 8, true),   INTEGER("wchar_t", 4, true),
    INTEGER("pid_t", 4, true),      INTEGER("uid_t", 4, false),    INTEGER("gid_t", 4, false),
    INTEGER("mode_t", 4, false),    INTEGER("time_t", 8, true),    INTEGER("socklen_t", 4, false),
    INTEGER("bool", 1, false),      INTEGER("_Bool", 1, false),
};

const struct type *type_standard(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(standard_types); i++)
        if (strcmp(standard_types[i].name, name) == 0)
            return &standard_types[i];
    return NULL;
}

const struct type *type_integer(const char *name, uint64_t size, bool is_signed)
{
    struct type type = INTEGER(name, size, is_signed);

    return KEEP_COPY(type);
}

const struct type *type_pointer_to(const struct type *target)
{
    const char *star = g_str_has_suffix(target->name, "*") ? "*" : " *";
    struct type type = {.kind = TYPE_POINTER,
                        .name = keep(g_strconcat(target->name, star, NULL)),
                        .size = 8,
                        .target = target};

    return KEEP_COPY(type);
}

const struct type *type_array_of(const struct type *element, uint64_t count)
{
    int stem = (int)strcspn(element->name, "[");
    struct type type = {.kind = TYPE_ARRAY,
                        .name = keep(g_strdup_printf("%.*s[%lu]%s", stem, element->name, count,
                                                     element->name + stem)),
                        .size = element->size * count,
                        .target = element};

    return KEEP_COPY(type);
}

const struct type *type_of_size(uint64_t size)
{
    struct type untyped = {.kind = TYPE_UNTYPED, .name = "integer", .size = size};

    return size > 8 || __builtin_popcountll(size) != 1 ? type_array_of(&type_char, size)
                                                       : KEEP_COPY(untyped);
}

const struct type *type_alias(const struct type *type, const char *name)
{
    struct type alias = *type;

    alias.name = name;
    return KEEP_COPY(alias);
}

static bool find_member(const struct type *record, const char *name, struct member *found,
                        GPtrArray *names, int *searched)
{
    if (record->kind != TYPE_RECORD || ++*searched > MAX_RECORDS_SEARCHED)
        return false;
    const GArray *members = record->load_members(record);

    FOR_EACH (struct member, member, members) {
        if (member->name && strcmp(member->name, name) == 0) {
            *found = *member;
            return true;
        }
        if (member->name)
            g_ptr_array_add(names, (void *)member->name);
    }
    FOR_EACH (struct member, member, members) {
        if (!member->name && find_member(member->type, name, found, names, searched)) {
            found->bit_offset += member->bit_offset;
            return true;
        }
    }
    return false;
}

bool type_find_member(const struct type *record, const char *name, struct member *found,
                      GPtrArray *names)
{
    return find_member(record, name, found, names, &(int){0});
}

char *signature_text(const struct signature *signature)
{
    GString *text = g_string_new("(");

    FOR_EACH (struct parameter, parameter, signature->parameters) {
        const char *type = parameter->type->name;

        if (text->len > 1)
            g_string_append(text, ", ");
        g_string_append(text, type);
        if (parameter->name)
            g_string_append_printf(text, "%s%s", g_str_has_suffix(type, "*") ? "" : " ",
                                   parameter->name);
    }
    if (signature->is_variadic)
        g_string_append(text, text->len > 1 ? ", ..." : "...");
    g_string_append_c(text, ')');
    if (signature->result && signature->result->kind != TYPE_VOID)
        g_string_append_printf(text, " -> %s", signature->result->name);
    return g_string_free(text, false);
}
