#include "target/usdt.h"

#define NOTE_TYPE 3

struct note_head {
    uint64_t address, base, semaphore;
};

static void add_note(struct module *module, const char *bytes, size_t size)
{
    const char *texts[3], *at = bytes + sizeof(struct note_head), *end = bytes + size;
    struct note_head head;
    GElf_Shdr base;

    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        if (at >= end || !memchr(at, 0, end - at))
            return;
        texts[i] = at;
        at += strlen(at) + 1;
    }
    memcpy(&head, bytes, sizeof(head));

    /* Prelinking moves the sections, and not what the notes say. */
    uint64_t shift =
        elf_find_section(module->elf, ".stapsdt.base", &base) ? base.sh_addr - head.base : 0;
    struct usdt_note note = {texts[0], texts[1], texts[2], head.address + shift,
                             head.semaphore ? head.semaphore + shift : 0};
    if (module_load_at(module, note.address) &&
        (!note.semaphore || module_load_at(module, note.semaphore)))
        g_array_append_val(module->usdt_notes, note);
}

const GArray *module_usdt_notes(struct module *module)
{
    GElf_Shdr header;
    GElf_Nhdr note;
    size_t name, description;

    if (module->usdt_notes)
        return module->usdt_notes;
    module->usdt_notes = keep_array(sizeof(struct usdt_note));

    Elf_Data *data = elf_getdata(elf_find_section(module->elf, ".note.stapsdt", &header), NULL);
    for (size_t at = 0; data && (at = gelf_getnote(data, at, &note, &name, &description));)
        if (note.n_type == NOTE_TYPE)
            add_note(module, (const char *)data->d_buf + description, note.n_descsz);
    return module->usdt_notes;
}
