/* For each core file, prints the string that its first thread's first argument points to. */
#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/procfs.h>
#include <sys/user.h>
#include <unistd.h>

static unsigned long first_argument(const char *notes)
{
    for (;;) {
        const Elf64_Nhdr *note = (const Elf64_Nhdr *)notes;
        const char *contents = notes + sizeof(*note) + (note->n_namesz + 3UL) / 4 * 4;

        if (note->n_type == NT_PRSTATUS)
            return ((const struct user_regs_struct *)((const struct elf_prstatus *)contents)
                        ->pr_reg)
                ->rdi;
        notes = contents + (note->n_descsz + 3UL) / 4 * 4;
    }
}

int main(int count, char **paths)
{
    for (int i = 1; i < count; i++) {
        int file = open(paths[i], O_RDONLY);
        size_t size = lseek(file, 0, SEEK_END);
        char *core = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
        const Elf64_Ehdr *header = (const Elf64_Ehdr *)core;
        const Elf64_Phdr *parts = (const Elf64_Phdr *)(core + header->e_phoff);
        unsigned long address = first_argument(core + parts[0].p_offset);

        for (int part = 1; part < header->e_phnum; part++)
            if (address - parts[part].p_vaddr < parts[part].p_filesz)
                printf("in core: %s\n",
                       core + parts[part].p_offset + (address - parts[part].p_vaddr));
        munmap(core, size);
        close(file);
    }
    return 0;
}
