/* One ELF file in the target. Addresses are the file's own; add `bias` for the process's. */
#pragma once

#include <elfutils/libdw.h>
#include <gelf.h>

#include "base/ranges.h"

struct module {
    const char *path; /* as the target sees it */
    const char *name;
    const char *root; /* where the target's / is for us */
    int fd;
    uint64_t device, inode, bias;
    Elf *elf;
    const uint8_t *image;
    size_t image_size;
    GArray *loads; /* GElf_Phdr */
    const char *soname;

    bool is_executable;
    bool is_mapped;
    bool is_permanent; /* dlclose cannot remove it */
    uint32_t first_table;

    /* Each of these is made on first use, by the file that owns it. */
    struct debug_file *debug;
    struct symbols *symbols;
    GArray *imports;
    GArray *units;
    GArray *global_names, *slot_names;
};

/* Takes over the descriptor. NULL, in silence, unless it is a 64-bit x86 ELF file. */
struct module *module_open(int fd, const char *path, const char *root);
void module_close(struct module *module);

/* Gives the bytes at an address and how many follow, or NULL. */
const uint8_t *module_bytes(const struct module *module, uint64_t address, size_t *available);
const GElf_Phdr *module_load_at(const struct module *module, uint64_t address);
bool module_program_header(const struct module *module, uint32_t type, GElf_Phdr *header);

Elf_Scn *elf_find_section(Elf *elf, const char *name, GElf_Shdr *header);
const char *elf_section_name(Elf *elf, const GElf_Shdr *header);

/* Whether `name` is the module's path, file name or soname, or one without its version. */
bool module_is_called(const struct module *module, const char *name);
