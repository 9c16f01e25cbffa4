#include "target/core_file.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/procfs.h>
#include <sys/ptrace.h>
#include <unistd.h>

#include "target/census.h"
#include "target/mapping.h"

#define PAGES_A_TURN 512
#define PAGE_IS_USED (3ULL << 62) /* in pagemap: present or swapped */

struct dumped_mapping {
    Elf64_Phdr header;
    uint64_t file_offset;
    char *path; /* NULL unless it maps a file */
    bool is_shared, is_changed, is_excluded;
};

bool read_core_thread(pid_t id, struct core_thread *thread)
{
    thread->id = id;
    return get_registers(id, &thread->registers) &&
           ptrace(PTRACE_GETFPREGS, id, NULL, &thread->vectors) == 0;
}

static void clear_mapping(void *mapping)
{
    g_free(((struct dumped_mapping *)mapping)->path);
}

static struct dumped_mapping to_dump(struct mapping mapping)
{
    const char *access = mapping.access;
    Elf64_Phdr header = {PT_LOAD,
                         (access[0] == 'r' ? PF_R : 0) | (access[1] == 'w' ? PF_W : 0) |
                             (access[2] == 'x' ? PF_X : 0),
                         .p_vaddr = mapping.start, .p_memsz = mapping.end - mapping.start,
                         .p_align = PAGE_SIZE};

    return (struct dumped_mapping){header, mapping.offset, g_strdup(strchr(mapping.path, '/')),
                                   access[3] == 's', g_str_has_suffix(mapping.path, "[vdso]")};
}

static GArray *read_mappings(pid_t thread)
{
    GArray *mappings = NEW_ARRAY(struct dumped_mapping);
    FILE *file = fopen(proc_path(thread, "smaps"), "re");
    g_autofree char *line = NULL;

    g_array_set_clear_func(mappings, clear_mapping);
    for (size_t room = 0; file && getline(&line, &room, file) > 0;) {
        struct dumped_mapping *last = LAST_ELEMENT(struct dumped_mapping, mappings);

        if (!g_ascii_isupper(*line))
            g_array_append_vals(
                mappings, (struct dumped_mapping[]){to_dump(parse_mapping(g_strchomp(line)))}, 1);
        else if (last && (g_str_has_prefix(line, "Anonymous:") || g_str_has_prefix(line, "Swap:")))
            last->is_changed |= strtoull(strchr(line, ':') + 1, NULL, 10) > 0;
        else if (last && g_str_has_prefix(line, "VmFlags:"))
            last->is_excluded = strstr(line, " dd") || strstr(line, " io") || strstr(line, " pf");
    }
    if (file)
        fclose(file);
    return mappings;
}

/* As the kernel chooses by default, but without code, which has our breakpoints in it. */
static uint64_t dumped_size(const struct dumped_mapping *mapping)
{
    if (mapping->is_excluded)
        return 0;
    if (mapping->is_shared)
        return !mapping->path || g_str_has_suffix(mapping->path, " (deleted)")
                   ? mapping->header.p_memsz
                   : 0;
    if (mapping->is_changed && !(mapping->path && mapping->header.p_flags & PF_X))
        return mapping->header.p_memsz;
    return mapping->path && !mapping->file_offset ? PAGE_SIZE : 0;
}

static void add_note(GByteArray *notes, uint32_t type, const void *bytes, size_t size)
{
    static const char name[8] = "CORE";
    Elf64_Nhdr header = {strlen(name) + 1, size, type};

    g_byte_array_append(notes, (const uint8_t *)&header, sizeof(header));
    g_byte_array_append(notes, (const uint8_t *)name, sizeof(name));
    g_byte_array_append(notes, bytes, size);
    g_byte_array_append(notes, (const uint8_t[4]){0}, -size % 4);
}

static void add_file_note(GByteArray *notes, const GArray *mappings)
{
    g_autoptr(GByteArray) places = g_byte_array_append(
        g_byte_array_new(), (const uint8_t *)(uint64_t[]){0, PAGE_SIZE}, 2 * sizeof(uint64_t));
    g_autoptr(GByteArray) paths = g_byte_array_new();
    uint64_t count = 0;

    FOR_EACH (struct dumped_mapping, mapping, mappings) {
        uint64_t place[] = {mapping->header.p_vaddr,
                            mapping->header.p_vaddr + mapping->header.p_memsz,
                            mapping->file_offset / PAGE_SIZE};

        if (!mapping->path)
            continue;
        g_byte_array_append(places, (const uint8_t *)place, sizeof(place));
        g_byte_array_append(paths, (const uint8_t *)mapping->path, strlen(mapping->path) + 1);
        count++;
    }
    memcpy(places->data, &count, sizeof(count));
    g_byte_array_append(places, paths->data, paths->len);
    add_note(notes, NT_FILE, places->data, places->len);
}

static GByteArray *make_notes(const struct core *core, pid_t reader, const GArray *mappings)
{
    GByteArray *notes = g_byte_array_new();
    struct elf_prpsinfo about = {.pr_pid = core->pid};
    g_autofree char *name = NULL, *command = NULL, *vector = NULL;
    gsize size;

    if (g_file_get_contents(proc_path(core->pid, "comm"), &name, NULL, NULL))
        g_strlcpy(about.pr_fname, g_strchomp(name), sizeof(about.pr_fname));
    if (g_file_get_contents(proc_path(reader, "cmdline"), &command, &size, NULL))
        for (size_t i = 0; i + 1 < MIN(size, sizeof(about.pr_psargs)); i++)
            about.pr_psargs[i] = (char)(command[i] ?: ' ');
    add_note(notes, NT_PRPSINFO, &about, sizeof(about));
    FOR_EACH (struct core_thread, thread, core->threads) {
        struct elf_prstatus status = {.pr_pid = thread->id, .pr_fpvalid = true};

        memcpy(status.pr_reg, &thread->registers, sizeof(status.pr_reg));
        add_note(notes, NT_PRSTATUS, &status, sizeof(status));
        add_note(notes, NT_FPREGSET, &thread->vectors, sizeof(thread->vectors));
    }
    if (g_file_get_contents(proc_path(reader, "auxv"), &vector, &size, NULL))
        add_note(notes, NT_AUXV, vector, size);
    add_file_note(notes, mappings);
    return notes;
}

static bool write_at(int file, const void *bytes, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t written =
            pwrite(file, (const char *)bytes + done, size - done, (off_t)(offset + done));

        if (written <= 0)
            return false;
        done += written;
    }
    return true;
}

struct copier {
    int memory, pagemap, file;
    uint8_t *buffer;
};

/* Pages that were never used, or that cannot be read, stay holes in the file. */
static bool copy_pages(const struct copier *copier, const struct dumped_mapping *mapping,
                       uint64_t done, size_t count)
{
    uint64_t pages[PAGES_A_TURN], address = mapping->header.p_vaddr + done;

    if (mapping->path || mapping->header.p_flags & PF_X ||
        pread(copier->pagemap, pages, count * sizeof(*pages),
              (off_t)(address / PAGE_SIZE * sizeof(*pages))) <= 0)
        memset(pages, 0xff, sizeof(pages));
    for (size_t first = 0; first < count;) {
        size_t end = first;

        while (end < count && pages[end] & PAGE_IS_USED)
            end++;
        ssize_t size = end == first
                           ? 0
                           : pread(copier->memory, copier->buffer, (end - first) * PAGE_SIZE,
                                   (off_t)(address + first * PAGE_SIZE));

        if (size > 0 && !write_at(copier->file, copier->buffer, size,
                                  mapping->header.p_offset + done + first * PAGE_SIZE))
            return false;
        first += size > 0 ? MAX(size / PAGE_SIZE, 1) : 1;
    }
    return true;
}

static int copy_memory(const struct core *core, pid_t reader, const GArray *mappings, int file)
{
    g_autofree uint8_t *buffer = g_malloc(PAGES_A_TURN * PAGE_SIZE);
    struct copier copier = {open(proc_path(reader, "mem"), O_RDONLY | O_CLOEXEC),
                            open(proc_path(reader, "pagemap"), O_RDONLY | O_CLOEXEC), file, buffer};
    bool is_whole = copier.memory >= 0;

    FOR_EACH (struct dumped_mapping, mapping, mappings) {
        const Elf64_Phdr *header = &mapping->header;

        for (uint64_t done = 0; is_whole && done < header->p_filesz;
             done += PAGES_A_TURN * PAGE_SIZE)
            is_whole = copy_pages(&copier, mapping, done,
                                  MIN((header->p_filesz - done) / PAGE_SIZE, PAGES_A_TURN));
        if (is_whole && core->return_place - header->p_vaddr < header->p_filesz)
            is_whole = write_at(file, &core->return_address, sizeof(core->return_address),
                                header->p_offset + core->return_place - header->p_vaddr);
    }
    int error = is_whole ? 0 : errno;

    /* The memory of a process that has been killed meanwhile reads as nothing. */
    if (!error &&
        pread(copier.memory, buffer, 1,
              (off_t)stack_pointer(&ELEMENT(struct core_thread, core->threads, 0)->registers)) == 0)
        error = ESRCH;
    close(copier.memory);
    close(copier.pagemap);
    return error;
}

int write_core(const struct core *core, int file)
{
    pid_t reader = ELEMENT(struct core_thread, core->threads, 0)->id;
    g_autoptr(GArray) mappings = read_mappings(reader);
    g_autoptr(GByteArray) notes = make_notes(core, reader, mappings);
    Elf64_Ehdr header = {{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                         ET_CORE,
                         EM_X86_64,
                         EV_CURRENT,
                         .e_phoff = sizeof(header),
                         .e_ehsize = sizeof(header),
                         .e_phentsize = sizeof(Elf64_Phdr),
                         .e_phnum = mappings->len + 1};
    Elf64_Phdr note_header = {PT_NOTE,
                              .p_offset = sizeof(header) + header.e_phnum * sizeof(Elf64_Phdr),
                              .p_filesz = notes->len, .p_align = 4};
    g_autoptr(GByteArray) head =
        g_byte_array_append(g_byte_array_new(), (const uint8_t *)&header, sizeof(header));
    uint64_t end = (note_header.p_offset + notes->len + PAGE_SIZE - 1) / PAGE_SIZE * PAGE_SIZE;

    if (!mappings->len || mappings->len >= PN_XNUM - 1)
        return mappings->len ? E2BIG : ESRCH;
    g_byte_array_append(head, (const uint8_t *)&note_header, sizeof(note_header));
    FOR_EACH (struct dumped_mapping, mapping, mappings) {
        mapping->header.p_offset = end;
        end += mapping->header.p_filesz = dumped_size(mapping);
        g_byte_array_append(head, (const uint8_t *)&mapping->header, sizeof(mapping->header));
    }
    g_byte_array_append(head, notes->data, notes->len);
    if (ftruncate(file, (off_t)end) != 0 || !write_at(file, head->data, head->len, 0))
        return errno;
    return copy_memory(core, reader, mappings, file);
}
