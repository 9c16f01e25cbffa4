#include "x86/linkage.h"

#include <string.h>

#include "target/symbols.h"

static void read_relocations(struct module *module, Elf_Data *data)
{
    const struct symbols *symbols = module_symbols(module);
    GElf_Shdr table;
    Elf_Data *dynamic = elf_getdata(elf_find_section(module->elf, ".dynsym", &table), NULL);
    GElf_Rela relocation;
    GElf_Sym symbol;

    for (int i = 0; gelf_getrela(data, i, &relocation); i++) {
        struct import import = {.slot = relocation.r_offset, .slot_end = relocation.r_offset + 8};
        uint64_t type = GELF_R_TYPE(relocation.r_info), index = GELF_R_SYM(relocation.r_info);

        if (type == R_X86_64_IRELATIVE)
            import.resolver = relocation.r_addend;
        else if ((type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT) &&
                 index < symbols->imported->len && gelf_getsym(dynamic, (int)index, &symbol))
            import.name = elf_strptr(module->elf, table.sh_link, symbol.st_name);
        if (import.name || import.resolver)
            g_array_append_val(module->imports, import);
    }
}

/* An entry is `jmp *slot(%rip)`, perhaps after endbr64 and with a bnd prefix. */
static void read_stubs(struct module *module, const GElf_Shdr *header)
{
    static const uint8_t endbr64[] = {0xf3, 0x0f, 0x1e, 0xfa}, jump[] = {0xff, 0x25};
    size_t available;
    const uint8_t *bytes = module_bytes(module, header->sh_addr, &available);

    for (size_t entry = 0; entry < header->sh_size && entry + 12 <= available; entry += 8) {
        size_t at = entry + (memcmp(bytes + entry, endbr64, sizeof(endbr64)) ? 0 : sizeof(endbr64));
        int32_t displacement;

        at += bytes[at] == 0xf2;
        if (memcmp(bytes + at, jump, sizeof(jump)) != 0)
            continue;
        memcpy(&displacement, bytes + at + 2, sizeof(displacement));
        struct import *import =
            (struct import *)ranges_find(module->imports, header->sh_addr + at + 6 + displacement);
        if (import)
            import->stub = header->sh_addr + entry;
    }
}

const GArray *module_imports(struct module *module)
{
    GElf_Shdr header;

    if (module->imports)
        return module->imports;
    module->imports = keep_array(sizeof(struct import));
    for (Elf_Scn *section = NULL; (section = elf_nextscn(module->elf, section));)
        if (gelf_getshdr(section, &header) && header.sh_type == SHT_RELA &&
            header.sh_flags & SHF_ALLOC)
            read_relocations(module, elf_getdata(section, NULL));
    ranges_sort(module->imports);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(module->elf, section));)
        if (gelf_getshdr(section, &header) && header.sh_flags & SHF_EXECINSTR &&
            strstr(elf_section_name(module->elf, &header), "plt"))
            read_stubs(module, &header);
    return module->imports;
}
