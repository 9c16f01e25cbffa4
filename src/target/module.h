/* One ELF file, which all processes that map it share. Addresses are the file's own. */
#pragma once

#include <elfutils/libdw.h>
#include <gelf.h>
#include <time.h>

#include "base/ranges.h"

struct module {
    const char *path; /* as the first of them sees it */
    const char *name;
    const char *root; /* where the target's / is for us */
    int fd;
    uint32_t number; /* from 1 */
    uint64_t device, inode;
    struct timespec changed;
    Elf *elf;
    const uint8_t *image;
    size_t image_size;
    GArray *loads; /* GElf_Phdr */
    const char *soname;

    bool is_executable;

    uint32_t first_table;
    int is_abandoned; /* whoever walks its units may stop */

    /* Each of these is made on first use, by the file that owns it. */
    int return_risk;
    struct debug_file *debug;
    struct symbols *symbols;
    GArray *imports, *usdt_notes;
    GArray *units, *frame_entries;
    GArray *global_names, *slot_names;
};

/* Takes over the descriptor. NULL, in silence, unless it is a 64-bit x86 ELF file. */
struct module *module_open(int fd, const char *path, const char *root);
void module_close(struct module *module);

/* Has later processes that map the same file find it, until the job ends. */
void module_share(struct module *module, uint64_t device, uint64_t inode);
/* NULL if there is none, or if the file has been written since. */
struct module *module_shared(uint64_t device, uint64_t inode);
struct module *module_with_tables(uint32_t first_table);
void modules_close_shared();

/* Gives the bytes at an address and how many follow, or NULL. */
const uint8_t *module_bytes(const struct module *module, uint64_t address, size_t *available);
const GElf_Phdr *module_load_at(const struct module *module, uint64_t address);
bool module_program_header(const struct module *module, uint32_t type, GElf_Phdr *header);

Elf_Scn *elf_find_section(Elf *elf, const char *name, GElf_Shdr *header);
const char *elf_section_name(Elf *elf, const GElf_Shdr *header);

/* Whether `name` is the module's path, file name or soname, or one without its version. */
bool module_is_called(const struct module *module, const char *name);
bool module_is_go(const struct module *module);
