#include "target/module.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "target/debug_file.h"

const char *elf_section_name(Elf *elf, const GElf_Shdr *header)
{
    size_t names;

    return (elf_getshdrstrndx(elf, &names) == 0 ? elf_strptr(elf, names, header->sh_name) : NULL)
               ?: "";
}

Elf_Scn *elf_find_section(Elf *elf, const char *name, GElf_Shdr *header)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, header) && header->sh_type != SHT_NOBITS &&
            strcmp(elf_section_name(elf, header), name) == 0)
            return section;
    return NULL;
}

static const char *read_soname(Elf *elf)
{
    GElf_Shdr header = {0};
    Elf_Data *data = elf_getdata(elf_find_section(elf, ".dynamic", &header), NULL);
    GElf_Dyn entry;

    for (int i = 0; data && gelf_getdyn(data, i, &entry); i++)
        if (entry.d_tag == DT_SONAME)
            return elf_strptr(elf, header.sh_link, entry.d_un.d_val);
    return NULL;
}

struct module *module_open(int fd, const char *path, const char *root)
{
    GElf_Ehdr header;
    GElf_Phdr load;

    elf_version(EV_CURRENT);
    /* Writable, or the kernel would put the breakpoints of --all in our copy too. */
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP_PRIVATE, NULL);
    if (!gelf_getehdr(elf, &header) || header.e_ident[EI_CLASS] != ELFCLASS64 ||
        header.e_machine != EM_X86_64) {
        elf_end(elf);
        close(fd);
        return NULL;
    }

    struct module *module = KEEP_NEW(struct module);
    module->path = keep(g_strdup(path));
    module->name = keep(g_path_get_basename(path));
    module->root = root;
    module->fd = fd;
    module->elf = elf;
    module->image = (const uint8_t *)elf_rawfile(elf, &module->image_size);
    module->soname = read_soname(elf) ?: module->name;
    module->loads = keep_array(sizeof(GElf_Phdr));
    for (int i = 0; gelf_getphdr(elf, i, &load); i++)
        if (load.p_type == PT_LOAD && load.p_offset <= module->image_size &&
            load.p_filesz <= module->image_size - load.p_offset)
            g_array_append_val(module->loads, load);
    return module;
}

void module_close(struct module *module)
{
    debug_file_close(module);
    elf_end(module->elf);
    close(module->fd);
}

static GPtrArray *shared;

static struct timespec change_time(const struct module *module)
{
    struct stat status = {0};

    fstat(module->fd, &status);
    return status.st_mtim;
}

void module_share(struct module *module, uint64_t device, uint64_t inode)
{
    shared = shared ?: g_ptr_array_new_with_free_func((GDestroyNotify)module_close);
    g_ptr_array_add(shared, module);
    module->number = shared->len;
    module->device = device;
    module->inode = inode;
    module->changed = change_time(module);
}

void modules_close_shared()
{
    g_clear_pointer(&shared, g_ptr_array_unref);
}

struct module *module_shared(uint64_t device, uint64_t inode)
{
    for (guint i = shared ? shared->len : 0; i-- > 0;) {
        struct module *module = shared->pdata[i];

        if (module->device == device && module->inode == inode) {
            struct timespec now = change_time(module);

            return now.tv_sec == module->changed.tv_sec && now.tv_nsec == module->changed.tv_nsec
                       ? module
                       : NULL;
        }
    }
    return NULL;
}

struct module *module_with_tables(uint32_t first_table)
{
    FOR_EACH_POINTER (struct module, module, shared)
        if (module->first_table == first_table)
            return module;
    return NULL;
}

const GElf_Phdr *module_load_at(const struct module *module, uint64_t address)
{
    FOR_EACH (GElf_Phdr, load, module->loads)
        if (address - load->p_vaddr < load->p_filesz)
            return load;
    return NULL;
}

const uint8_t *module_bytes(const struct module *module, uint64_t address, size_t *available)
{
    const GElf_Phdr *load = module_load_at(module, address);

    *available = load ? load->p_filesz - (address - load->p_vaddr) : 0;
    return load ? module->image + load->p_offset + (address - load->p_vaddr) : NULL;
}

bool module_program_header(const struct module *module, uint32_t type, GElf_Phdr *header)
{
    for (int i = 0; gelf_getphdr(module->elf, i, header); i++)
        if (header->p_type == type)
            return true;
    return false;
}

bool module_is_called(const struct module *module, const char *name)
{
    const char *const names[] = {module->name, module->soname};
    size_t length = strlen(name);

    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (strncmp(names[i], name, length) == 0 && (!names[i][length] || names[i][length] == '.'))
            return true;

    /* A path may lead to the file through links. */
    g_autofree char *rooted = g_strconcat(*name == '/' ? module->root : "", name, NULL);
    struct stat named, opened;
    return strcmp(module->path, name) == 0 ||
           (strchr(name, '/') && stat(rooted, &named) == 0 && fstat(module->fd, &opened) == 0 &&
            named.st_dev == opened.st_dev && named.st_ino == opened.st_ino);
}

bool module_is_go(const struct module *module)
{
    GElf_Shdr header;

    return elf_find_section(module->elf, ".go.buildinfo", &header) != NULL;
}
