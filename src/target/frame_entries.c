#include "target/frame_entries.h"

#include <dwarf.h>

#include "target/debug_file.h"

struct section {
    Elf_Data data;
    uint64_t address;
    bool is_for_exceptions;
};

static uint64_t take_encoded(struct cursor *cursor, const struct section *section, uint8_t encoding)
{
    static const uint8_t sizes[8] = {
        [DW_EH_PE_absptr] = 8, [DW_EH_PE_udata2] = 2, [DW_EH_PE_udata4] = 4, [DW_EH_PE_udata8] = 8};
    uint64_t place = section->address + (cursor->at - (const uint8_t *)section->data.d_buf);
    bool is_signed = encoding & DW_EH_PE_signed;
    unsigned size = sizes[encoding & 7];
    uint64_t number = size ? take_fixed(cursor, size) : take_leb128(cursor, is_signed);

    if (is_signed && size && size < 8 && number >> (8 * size - 1))
        number |= UINT64_MAX << 8 * size;
    cursor->has_failed |= (encoding & 0x70) > DW_EH_PE_pcrel;
    return number + (encoding & DW_EH_PE_pcrel ? place : 0);
}

static int next_entry(const struct module *module, struct section *section, Dwarf_Off offset,
                      Dwarf_Off *next, Dwarf_CFI_Entry *entry)
{
    return dwarf_next_cfi(module->image, &section->data, section->is_for_exceptions, offset, next,
                          entry);
}

/* NULL if it is damaged, or has an extension that we do not know. */
static struct frame_prelude *read_prelude(const struct module *module, struct section *section,
                                          Dwarf_Off offset)
{
    Dwarf_CFI_Entry entry;

    if (offset >= section->data.d_size ||
        next_entry(module, section, offset, &offset, &entry) != 0 || !dwarf_cfi_cie_p(&entry))
        return NULL;
    const Dwarf_CIE *common = &entry.cie;
    struct frame_prelude prelude = {
        {common->initial_instructions, common->initial_instructions_end},
        common->code_alignment_factor,
        common->data_alignment_factor,
        .has_extras = *common->augmentation == 'z'};
    struct cursor extras = {common->augmentation_data, common->initial_instructions};

    for (const char *letter = common->augmentation + prelude.has_extras; *letter; letter++) {
        if (*letter == 'S')
            prelude.is_signal = true;
        else if (!prelude.has_extras || !strchr("RLP", *letter))
            return NULL;
        else if (*letter == 'R')
            prelude.address_encoding = take_fixed(&extras, 1);
        else if (*letter == 'P')
            take_encoded(&extras, section, take_fixed(&extras, 1) & 0x0f);
        else
            take_bytes(&extras, 1);
    }
    return extras.has_failed || prelude.program.at > prelude.program.end ? NULL
                                                                         : KEEP_COPY(prelude);
}

static void add_entry(const struct module *module, const struct section *section,
                      struct frame_entry entry, GArray *entries)
{
    entry.start = take_encoded(&entry.program, section, entry.prelude->address_encoding);
    entry.end =
        entry.start + take_encoded(&entry.program, section, entry.prelude->address_encoding & 0x0f);
    if (entry.prelude->has_extras)
        take_bytes(&entry.program, take_leb128(&entry.program, false));
    const GElf_Phdr *load = module_load_at(module, entry.start);

    /* Linkers leave the entries of the code that they discard at address 0. */
    if (!entry.program.has_failed && entry.start > 1 && entry.start < entry.end && load &&
        load->p_flags & PF_X)
        g_array_append_val(entries, entry);
}

static void add_entries(const struct module *module, struct section section, GArray *entries)
{
    g_autoptr(GHashTable) preludes = g_hash_table_new(NULL, NULL);
    Dwarf_CFI_Entry found;

    for (Dwarf_Off offset = 0, next;
         section.data.d_buf && next_entry(module, &section, offset, &next, &found) == 0 &&
         next > offset;
         offset = next) {
        void *key = GSIZE_TO_POINTER(found.fde.CIE_pointer);

        if (dwarf_cfi_cie_p(&found))
            continue;
        if (!g_hash_table_contains(preludes, key))
            g_hash_table_insert(preludes, key,
                                read_prelude(module, &section, found.fde.CIE_pointer));
        struct frame_entry entry = {.prelude = g_hash_table_lookup(preludes, key),
                                    {found.fde.start, found.fde.end}};

        if (entry.prelude && entry.program.at <= entry.program.end)
            add_entry(module, &section, entry, entries);
    }
}

static struct section section_at(const struct module *module, uint64_t address, size_t size)
{
    size_t available = 0;
    const uint8_t *bytes = module_bytes(module, address, &available);

    return (struct section){{(void *)bytes, .d_size = MIN(size, available)}, address, true};
}

/* A file without section headers still has the index that exceptions use, which points to it. */
static struct section exception_frames(const struct module *module)
{
    GElf_Shdr header;
    GElf_Phdr segment;

    if (elf_find_section(module->elf, ".eh_frame", &header))
        return section_at(module, header.sh_addr, header.sh_size);
    struct section index = module_program_header(module, PT_GNU_EH_FRAME, &segment)
                               ? section_at(module, segment.p_vaddr, segment.p_filesz)
                               : (struct section){};

    if (!index.data.d_buf)
        return index;
    struct cursor cursor = {index.data.d_buf,
                            (const uint8_t *)index.data.d_buf + index.data.d_size};
    uint8_t encoding = take_fixed(&cursor, 4) >> 8;

    return section_at(module, take_encoded(&cursor, &index, encoding), SIZE_MAX);
}

static struct section debug_frames(struct module *module)
{
    GElf_Shdr header;
    Elf_Scn *found =
        elf_find_section(module_debug_elf(module) ?: module->elf, ".debug_frame", &header);

    if (found && header.sh_flags & SHF_COMPRESSED)
        elf_compress(found, 0, 0);
    const Elf_Data *data = found ? elf_getdata(found, NULL) : NULL;

    return data ? (struct section){*data} : (struct section){};
}

const GArray *module_frame_entries(struct module *module)
{
    guint kept = 0;

    if (module->frame_entries)
        return module->frame_entries;
    GArray *entries = module->frame_entries = keep_array(sizeof(struct frame_entry));

    add_entries(module, exception_frames(module), entries);
    add_entries(module, debug_frames(module), entries);
    ranges_sort(entries);
    FOR_EACH (struct frame_entry, entry, entries)
        if (!kept || entry->start >= ELEMENT(struct frame_entry, entries, kept - 1)->end)
            *ELEMENT(struct frame_entry, entries, kept++) = *entry;
    return g_array_set_size(entries, kept);
}
