#include "kernel/types.h"

#include <bpf/btf.h>

#define BTF_FOLDER "/sys/kernel/btf"

struct origin {
    const struct btf *btf;
    uint32_t id;
};

/* The kernel's own comes first. The modules' are read only if that has no answer. */
static const struct btf *btf_at(guint index)
{
    static GPtrArray *all;
    static GDir *modules;

    if (!all) {
        all = keep_with(g_ptr_array_new_with_free_func((GDestroyNotify)btf__free),
                        (GDestroyNotify)g_ptr_array_unref);
        g_ptr_array_add(all, btf__parse_raw(BTF_FOLDER "/vmlinux"));
        if ((modules = g_dir_open(BTF_FOLDER, 0, NULL)))
            keep_with(modules, (GDestroyNotify)g_dir_close);
    }
    for (const char *name; index >= all->len && modules && (name = g_dir_read_name(modules));) {
        struct btf *split =
            strcmp(name, "vmlinux") ? btf__load_module_btf(name, all->pdata[0]) : NULL;

        if (split)
            g_ptr_array_add(all, split);
    }
    return index < all->len ? all->pdata[index] : NULL;
}

/* Calls `matches` on each type until that says yes. */
static bool search(bool (*matches)(const struct btf *btf, const struct btf_type *type,
                                   void *wanted),
                   void *wanted, struct origin *found)
{
    for (guint index = 0; (found->btf = btf_at(index)); index++)
        for (found->id = index ? btf__type_cnt(btf_at(0)) : 1;
             found->id < btf__type_cnt(found->btf); found->id++)
            if (matches(found->btf, btf__type_by_id(found->btf, found->id), wanted))
                return true;
    return false;
}

struct wanted {
    const char *name;
    unsigned kinds; /* a mask */
    struct value value;
};

static bool has_name(const struct btf *btf, const struct btf_type *type, void *context)
{
    const struct wanted *wanted = context;

    return wanted->kinds >> btf_kind(type) & 1 &&
           strcmp(btf__name_by_offset(btf, type->name_off), wanted->name) == 0;
}

static const struct type *convert(const struct btf *btf, uint32_t id);

static GArray *load_members(const struct type *record)
{
    const struct origin *origin = record->origin;
    const struct btf_type *type = btf__type_by_id(origin->btf, origin->id);
    GArray *members = keep_array(sizeof(struct member));

    for (int i = 0; i < btf_vlen(type); i++) {
        const char *name = btf__name_by_offset(origin->btf, btf_members(type)[i].name_off);
        struct member member = {*name ? name : NULL,
                                convert(origin->btf, btf_members(type)[i].type),
                                btf_member_bit_offset(type, i), btf_member_bitfield_size(type, i)};

        g_array_append_val(members, member);
    }
    return members;
}

static const struct type *convert_record(struct origin origin, const struct btf_type *type,
                                         const char *name)
{
    bool is_union = btf_is_union(type) || (btf_is_fwd(type) && btf_kflag(type));
    struct type record = {
        btf_is_fwd(type) ? TYPE_NAMED : TYPE_RECORD,
        .name = keep(g_strconcat(is_union ? "union " : "struct ", *name ? name : "{...}", NULL)),
        .size = btf_is_fwd(type) ? 0 : type->size, .load_members = load_members,
        .origin = KEEP_COPY(origin)};

    return KEEP_COPY(record);
}

static const struct type *convert(const struct btf *btf, uint32_t id)
{
    static const struct type function = {TYPE_FUNCTION, .name = "function"};
    const struct btf_type *type = btf__type_by_id(btf, id);
    const char *name = btf__name_by_offset(btf, type->name_off);

    if (btf_is_int(type))
        return type_integer(name, type->size, btf_int_encoding(type) & BTF_INT_SIGNED);
    if (btf_is_any_enum(type))
        return type_integer("enum", type->size, btf_kflag(type));
    if (btf_is_ptr(type))
        return type_pointer_to(convert(btf, type->type));
    if (btf_is_array(type))
        return type_array_of(convert(btf, btf_array(type)->type), btf_array(type)->nelems);
    if (btf_is_composite(type) || btf_is_fwd(type))
        return convert_record((struct origin){btf, id}, type, name);
    if (btf_is_typedef(type)) {
        const struct type *meant = convert(btf, type->type);

        return meant->kind == TYPE_NAMED ? meant : type_alias(meant, name);
    }
    if (btf_is_mod(type))
        return convert(btf, type->type);
    return btf_is_func_proto(type) ? &function : &type_void;
}

const struct signature *kernel_signature(const char *function)
{
    struct origin found;

    if (!search(has_name, &(struct wanted){function, 1U << BTF_KIND_FUNC}, &found))
        return NULL;

    const struct btf_type *prototype =
        btf__type_by_id(found.btf, btf__type_by_id(found.btf, found.id)->type);
    struct signature signature = {keep_array(sizeof(struct parameter)),
                                  convert(found.btf, prototype->type)};
    for (const struct btf_param *given = btf_params(prototype);
         given < btf_params(prototype) + btf_vlen(prototype); given++) {
        struct parameter parameter = {btf__name_by_offset(found.btf, given->name_off),
                                      convert(found.btf, given->type)};

        signature.is_variadic = !given->type;
        if (given->type)
            g_array_append_val(signature.parameters, parameter);
    }
    return KEEP_COPY(signature);
}

const struct type *kernel_type(const char *name)
{
    static const struct {
        const char *prefix;
        unsigned kinds;
    } tags[] = {{"struct ", 1U << BTF_KIND_STRUCT},
                {"union ", 1U << BTF_KIND_UNION},
                {"enum ", 1U << BTF_KIND_ENUM | 1U << BTF_KIND_ENUM64},
                {"", 1U << BTF_KIND_TYPEDEF | 1U << BTF_KIND_INT}};
    struct origin found;
    size_t tag = 0;

    while (!g_str_has_prefix(name, tags[tag].prefix))
        tag++;
    return search(has_name, &(struct wanted){name + strlen(tags[tag].prefix), tags[tag].kinds},
                  &found)
               ? convert(found.btf, found.id)
               : NULL;
}

static bool has_enumerator(const struct btf *btf, const struct btf_type *type, void *context)
{
    struct wanted *wanted = context;

    for (int i = 0; btf_is_any_enum(type) && i < btf_vlen(type); i++) {
        if (strcmp(btf__name_by_offset(btf, btf_is_enum(type) ? btf_enum(type)[i].name_off
                                                              : btf_enum64(type)[i].name_off),
                   wanted->name) != 0)
            continue;
        wanted->value = value_extract(btf_is_enum(type) ? (uint32_t)btf_enum(type)[i].val
                                                        : btf_enum64_value(&btf_enum64(type)[i]),
                                      0, btf_is_enum(type) ? 32 : 64, btf_kflag(type));
        return true;
    }
    return false;
}

bool kernel_enumerator(const char *name, struct value *value)
{
    struct wanted wanted = {name};
    struct origin found;
    bool is_found = search(has_enumerator, &wanted, &found);

    *value = wanted.value;
    return is_found;
}
