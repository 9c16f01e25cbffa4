#include "target/debug_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#define DEBUG_DIRECTORY "/usr/lib/debug"

struct debug_file {
    int fd;
    Elf *elf;
    Dwarf *dwarf;
    bool tried_dwarf;
};

int open_regular_file(const char *path)
{
    struct stat status;

    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return -1;
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

static bool has_section(Elf *elf, const char *name)
{
    GElf_Shdr header;

    return elf && elf_find_section(elf, name, &header);
}

/* Sizes from another build would raise false alarms. */
static bool is_same_build(Elf *original, Elf *debug)
{
    const void *id, *debug_id;
    ssize_t length = dwelf_elf_gnu_build_id(original, &id);
    GElf_Word checksum;
    size_t size;

    if (length > 0)
        return dwelf_elf_gnu_build_id(debug, &debug_id) == length &&
               memcmp(id, debug_id, length) == 0;
    const char *bytes = elf_rawfile(debug, &size);
    return bytes && dwelf_elf_gnu_debuglink(original, &checksum) &&
           crc32_z(0, (const Bytef *)bytes, size) == checksum;
}

static void add_candidates(const struct module *module, const char *root, GPtrArray *paths)
{
    g_autofree char *directory = g_path_get_dirname(module->path);
    const uint8_t *id;
    ssize_t length = dwelf_elf_gnu_build_id(module->elf, (const void **)&id);
    GElf_Word checksum;
    const char *link = dwelf_elf_gnu_debuglink(module->elf, &checksum);

    if (length > 1) {
        GString *path = g_string_new(root);

        g_string_append(path, DEBUG_DIRECTORY "/.build-id/");
        for (ssize_t i = 0; i < length; i++)
            g_string_append_printf(path, i ? "%02x" : "%02x/", id[i]);
        g_ptr_array_add(paths, g_string_free(g_string_append(path, ".debug"), false));
    }
    if (link) {
        g_ptr_array_add(paths, g_strconcat(root, directory, "/", link, NULL));
        g_ptr_array_add(paths, g_strconcat(root, directory, "/.debug/", link, NULL));
        g_ptr_array_add(paths, g_strconcat(root, DEBUG_DIRECTORY, directory, "/", link, NULL));
    }
}

static void find_separate_file(const struct module *module, struct debug_file *debug)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);

    add_candidates(module, module->root, paths);
    add_candidates(module, "", paths);
    FOR_EACH_POINTER (char, path, paths) {
        debug->fd = open_regular_file(path);
        if (debug->fd < 0)
            continue;
        debug->elf = elf_begin(debug->fd, ELF_C_READ_MMAP, NULL);
        if (debug->elf && is_same_build(module->elf, debug->elf) &&
            (has_section(debug->elf, ".debug_info") || has_section(debug->elf, ".symtab")))
            return;
        g_clear_pointer(&debug->elf, elf_end);
        close(debug->fd);
    }
}

static struct debug_file *debug_of(struct module *module)
{
    if (!module->debug) {
        struct debug_file *debug = module->debug = KEEP_NEW(struct debug_file);

        if (!has_section(module->elf, ".debug_info"))
            find_separate_file(module, debug);
    }
    return module->debug;
}

Elf *module_debug_elf(struct module *module)
{
    return debug_of(module)->elf;
}

Dwarf *module_dwarf(struct module *module)
{
    struct debug_file *debug = debug_of(module);

    if (!debug->tried_dwarf)
        debug->dwarf = dwarf_begin_elf(debug->elf ?: module->elf, DWARF_C_READ, NULL);
    debug->tried_dwarf = true;
    return debug->dwarf;
}

uint64_t debug_info_size(struct module *module)
{
    GElf_Shdr header;
    GElf_Chdr packed;
    Elf_Scn *section =
        elf_find_section(module_debug_elf(module) ?: module->elf, ".debug_info", &header);

    return !section ? 0 : gelf_getchdr(section, &packed) ? packed.ch_size : header.sh_size;
}

void take_over_dwarf(struct module *module, struct module *twin)
{
    struct debug_file *own = debug_of(module);

    if (own->tried_dwarf)
        return;
    module->debug = twin->debug;
    twin->debug = own;
}

void debug_file_close(struct module *module)
{
    struct debug_file *debug = module->debug;

    if (!debug)
        return;
    dwarf_end(debug->dwarf);
    if (debug->elf) {
        elf_end(debug->elf);
        close(debug->fd);
    }
    module->debug = NULL;
}
