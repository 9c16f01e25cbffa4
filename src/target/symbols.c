#include "target/symbols.h"

#include <string.h>

#include "shared/tables.h"
#include "target/debug_file.h"

#define VERSION_HIDDEN 0x8000

static Elf_Data *find_table(Elf *elf, uint32_t type, GElf_Shdr *header)
{
    for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, header) && header->sh_type == type)
            return elf_getdata(section, NULL);
    return NULL;
}

static void name_version(GPtrArray *names, unsigned index, const char *name)
{
    index &= VERSION_HIDDEN - 1;
    if (index >= names->len)
        g_ptr_array_set_size(names, (int)index + 1);
    if (index > VER_NDX_GLOBAL)
        names->pdata[index] = (void *)name;
}

/* The names of the versions that a module defines and needs, by their index. */
static GPtrArray *read_version_names(Elf *elf)
{
    GPtrArray *names = g_ptr_array_new();
    GElf_Shdr header = {0};
    Elf_Data *data = find_table(elf, SHT_GNU_verdef, &header);
    GElf_Verdef definition = {.vd_next = 1};
    GElf_Verdaux defined;

    for (uint64_t at = 0;
         definition.vd_next && at < INT_MAX && gelf_getverdef(data, (int)at, &definition);
         at += definition.vd_next)
        if (gelf_getverdaux(data, (int)(at + definition.vd_aux), &defined))
            name_version(names, definition.vd_ndx,
                         elf_strptr(elf, header.sh_link, defined.vda_name));

    GElf_Verneed need = {.vn_next = 1};
    data = find_table(elf, SHT_GNU_verneed, &header);
    for (uint64_t at = 0; need.vn_next && at < INT_MAX && gelf_getverneed(data, (int)at, &need);
         at += need.vn_next) {
        GElf_Vernaux needed = {.vna_next = 1};

        for (uint64_t item = at + need.vn_aux;
             needed.vna_next && item < INT_MAX && gelf_getvernaux(data, (int)item, &needed);
             item += needed.vna_next)
            name_version(names, needed.vna_other, elf_strptr(elf, header.sh_link, needed.vna_name));
    }
    return names;
}

static void add_defined(struct symbols *symbols, struct symbol symbol)
{
    if (symbol.type == STT_FUNC || symbol.type == STT_GNU_IFUNC || symbol.type == STT_OBJECT) {
        g_array_append_val(symbols->defined, symbol);
    } else if (symbol.type == STT_TLS && symbol.end <= THREAD_LOCAL_REACH) {
        symbol.start = tagged_key(THREAD_LOCAL_TAG, symbol.start);
        symbol.end = tagged_key(THREAD_LOCAL_TAG, symbol.end);
        symbol.type = STT_OBJECT;
        g_array_append_val(symbols->thread_locals, symbol);
    }
}

static void read_table(struct symbols *symbols, Elf *elf, uint32_t table_type)
{
    GElf_Shdr header, unused;
    Elf_Data *data = find_table(elf, table_type, &header);
    bool is_dynamic = table_type == SHT_DYNSYM;
    Elf_Data *versions = is_dynamic ? find_table(elf, SHT_GNU_versym, &unused) : NULL;
    g_autoptr(GPtrArray) version_names = versions ? read_version_names(elf) : g_ptr_array_new();
    GElf_Sym entry;

    for (int i = 0; data && gelf_getsym(data, i, &entry); i++) {
        GElf_Versym version = 0;

        gelf_getversym(versions, i, &version);
        unsigned index = version & (VERSION_HIDDEN - 1);
        struct symbol symbol = {
            .start = entry.st_value,
            .end = entry.st_value + entry.st_size,
            .name = elf_strptr(elf, header.sh_link, entry.st_name),
            .version = index < version_names->len ? version_names->pdata[index] : NULL,
            .type = GELF_ST_TYPE(entry.st_info),
            .is_exported = is_dynamic,
            .is_local = GELF_ST_BIND(entry.st_info) == STB_LOCAL,
            .is_old_version = version & VERSION_HIDDEN,
        };
        bool is_defined = entry.st_shndx != SHN_UNDEF;

        /* The dynamic table has the same symbols as the name@version ones, with plain names. */
        if (is_defined && entry.st_shndx != SHN_ABS && symbol.name && *symbol.name &&
            symbol.end >= symbol.start && !strchr(symbol.name, '@'))
            add_defined(symbols, symbol);
        if (is_dynamic) {
            symbol.name = is_defined ? NULL : symbol.name;
            g_array_append_val(symbols->imported, symbol);
        }
    }
}

static struct range find_libc(struct module *module)
{
    const struct symbol *start = module_symbol(module, "__libc_start_main");
    const struct symbol *loader_hook = module_symbol(module, "_dl_debug_state");

    if (!module->is_executable &&
        ((start && start->is_exported) || (loader_hook && loader_hook->is_exported)))
        return (struct range){0, UINT64_MAX};
    /* A static link starts on the C library with this function, after the program's own code. */
    const GElf_Phdr *code = start ? module_load_at(module, start->start) : NULL;
    if (!code)
        return (struct range){0, 0};
    const struct symbol *helper = module_symbol(module, "__libc_start_call_main") ?: start;
    return (struct range){MIN(start->start, helper->start), code->p_vaddr + code->p_filesz};
}

const struct symbols *module_symbols(struct module *module)
{
    GElf_Shdr header;

    if (module->symbols)
        return module->symbols;
    struct symbols *symbols = module->symbols = KEEP_NEW(struct symbols);
    symbols->defined = keep_array(sizeof(struct symbol));
    symbols->imported = keep_array(sizeof(struct symbol));
    symbols->thread_locals = keep_array(sizeof(struct symbol));
    read_table(symbols, module->elf, SHT_DYNSYM);
    read_table(symbols,
               find_table(module->elf, SHT_SYMTAB, &header) ? module->elf
                                                            : module_debug_elf(module),
               SHT_SYMTAB);
    ranges_sort(symbols->defined);
    ranges_sort(symbols->thread_locals);
    symbols->libc = find_libc(module);
    return symbols;
}

static int binding_rank(const struct symbol *symbol)
{
    return symbol->is_old_version ? 0 : 1 + !symbol->is_local + symbol->is_exported;
}

const struct symbol *module_symbol(struct module *module, const char *name)
{
    const GArray *defined = module_symbols(module)->defined;
    const struct symbol *best = NULL;

    FOR_EACH (struct symbol, symbol, defined)
        if (strcmp(symbol->name, name) == 0 && (!best || binding_rank(symbol) > binding_rank(best)))
            best = symbol;
    return best;
}

static size_t plainness(const struct symbol *symbol)
{
    return (symbol->name[0] != '_') * 4 + binding_rank(symbol);
}

const struct symbol *module_function_at(struct module *module, uint64_t address)
{
    const GArray *defined = module_symbols(module)->defined;
    const struct symbol *best = NULL;

    for (guint i = ranges_after(defined, address); i-- > 0;) {
        const struct symbol *symbol = ELEMENT(struct symbol, defined, i);

        if (symbol_is_code(symbol) && address < symbol->end) {
            if (!best || (symbol->start == best->start && plainness(symbol) > plainness(best)))
                best = symbol;
        } else if (symbol->end > symbol->start) {
            break;
        }
    }
    return best;
}

bool module_imports_symbol(struct module *module, const char *name)
{
    const GArray *imported = module_symbols(module)->imported;

    FOR_EACH (struct symbol, symbol, imported)
        if (symbol->name && strcmp(symbol->name, name) == 0)
            return true;
    return false;
}

bool module_is_libc_at(struct module *module, uint64_t address)
{
    struct range libc = module_symbols(module)->libc;

    return address >= libc.start && address < libc.end;
}

bool module_is_libc(struct module *module)
{
    return module_symbols(module)->libc.end == UINT64_MAX;
}
