#include "target/globals.h"

#include <string.h>

#include "shared/tables.h"
#include "target/symbols.h"

static void add_bound(GArray *rows, uint64_t start, uint64_t end)
{
    struct range_row row = {.start = start, .end = end};

    if (start < end)
        g_array_append_val(rows, row);
}

/* An object without a symbol still ends before the next one that has a symbol. */
static void add_objects(struct module *module, const GArray *symbols, struct range section,
                        GArray *rows)
{
    uint64_t covered = section.start;
    bool has_object = false;

    for (guint i = ranges_after(symbols, section.start - 1); i < symbols->len; i++) {
        const struct symbol *symbol = ELEMENT(struct symbol, symbols, i);

        if (symbol->start >= section.end)
            break;
        if (symbol->type != STT_OBJECT || symbol->end == symbol->start)
            continue;
        if (has_object && symbol->start < covered) {
            struct range_row *last = ELEMENT(struct range_row, rows, rows->len - 1);

            last->object.exact &= symbol->start == last->start && symbol->end == last->end;
            covered = last->end = MAX(last->end, symbol->end);
            continue;
        }
        add_bound(rows, covered, symbol->start);
        g_array_append_vals(module->global_names, symbol, 1);

        struct range_row row = {.start = symbol->start,
                                .end = symbol->end,
                                .object = {.id = module->global_names->len, .exact = true}};
        g_array_append_val(rows, row);
        covered = symbol->end;
        has_object = true;
    }
    add_bound(rows, covered, section.end);
}

GArray *global_table(struct module *module)
{
    static const char *const plain_data[] = {".data", ".bss", ".ldata", ".lbss", NULL};
    GArray *rows = NEW_ARRAY(struct range_row);
    GElf_Shdr header;
    GElf_Phdr block;

    module->global_names = keep_array(sizeof(struct symbol));
    for (Elf_Scn *section = NULL; (section = elf_nextscn(module->elf, section));) {
        if (!gelf_getshdr(section, &header) ||
            (header.sh_flags & (SHF_ALLOC | SHF_WRITE | SHF_TLS)) != (SHF_ALLOC | SHF_WRITE))
            continue;
        struct range range = {header.sh_addr, header.sh_addr + header.sh_size};
        /* A program that makes a section of its own often treats all of it as one array. */
        if (g_strv_contains(plain_data, elf_section_name(module->elf, &header)))
            add_objects(module, module_symbols(module)->defined, range, rows);
        else
            add_bound(rows, range.start, range.end);
    }
    if (module_program_header(module, PT_TLS, &block) && block.p_memsz <= THREAD_LOCAL_REACH)
        add_objects(module, module_symbols(module)->thread_locals,
                    (struct range){tagged_key(THREAD_LOCAL_TAG, 0),
                                   tagged_key(THREAD_LOCAL_TAG, block.p_memsz)},
                    rows);
    ranges_sort(rows);
    return rows;
}
