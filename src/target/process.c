#include "target/process.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/diagnostics.h"
#include "target/debug_file.h"

#define MAX_LINK_MAP_ENTRIES 65536
#define LOADER_WAIT_MS 2000

struct mapping {
    uint64_t start, end, offset, device, inode;
    const char *path;
};

#define PROC_PATH_SIZE 32

static const char *format_proc_path(char *path, pid_t pid, const char *entry)
{
    snprintf(path, PROC_PATH_SIZE, "/proc/%d/%s", pid, entry);
    return path;
}

#define proc_path(pid, entry) format_proc_path((char[PROC_PATH_SIZE]){0}, pid, entry)

bool process_read(const struct process *process, uint64_t address, void *into, size_t size)
{
    return pread(process->memory_fd, into, size, (off_t)address) == (ssize_t)size;
}

uint64_t process_auxiliary(const struct process *process, uint64_t type)
{
    g_autofree char *bytes = NULL;
    size_t size = 0;
    Elf64_auxv_t entry;

    g_file_get_contents(proc_path(process->pid, "auxv"), &bytes, &size, NULL);
    for (size_t at = 0; at + sizeof(entry) <= size; at += sizeof(entry)) {
        memcpy(&entry, bytes + at, sizeof(entry));
        if (entry.a_type == type)
            return entry.a_un.a_val;
    }
    return 0;
}

static struct module *module_among(const GPtrArray *modules, uint64_t address)
{
    FOR_EACH_POINTER (struct module, module, modules)
        FOR_EACH (GElf_Phdr, load, module->loads)
            if (address - module->bias - load->p_vaddr < load->p_memsz)
                return module;
    return NULL;
}

struct module *process_module_at(const struct process *process, uint64_t address)
{
    return module_among(process->modules, address) ?: module_among(process->known, address);
}

/* map_files reaches a file that was replaced or deleted, but only with privileges. */
static int open_mapped_file(const struct process *process, const struct mapping *mapping)
{
    g_autofree char *link =
        g_strdup_printf("/proc/%d/map_files/%lx-%lx", process->pid, mapping->start, mapping->end);
    g_autofree char *rooted = g_strconcat(process->root, mapping->path, NULL);
    int fd = open_regular_file(link);
    struct stat status;

    if (fd < 0 && stat(rooted, &status) == 0 && status.st_ino == mapping->inode)
        fd = open_regular_file(rooted);
    return fd;
}

static bool find_bias(const struct module *module, const struct mapping *mapping, uint64_t *bias)
{
    FOR_EACH (GElf_Phdr, load, module->loads) {
        if (load->p_flags & PF_X && mapping->offset < load->p_offset + load->p_filesz &&
            load->p_offset < mapping->offset + (mapping->end - mapping->start)) {
            *bias = mapping->start - mapping->offset + load->p_offset - load->p_vaddr;
            return true;
        }
    }
    return false;
}

static void note_code_mapping(struct process *process, const struct mapping *mapping,
                              GPtrArray *mapped)
{
    struct module *module = NULL;
    uint64_t bias;

    FOR_EACH_POINTER (struct module, known, process->known)
        if (known->device == mapping->device && known->inode == mapping->inode &&
            find_bias(known, mapping, &bias) && bias == known->bias)
            module = known;
    if (!module) {
        int fd = open_mapped_file(process, mapping);

        module = fd < 0 ? NULL : module_open(fd, mapping->path, process->root);
        if (module && !find_bias(module, mapping, &module->bias))
            g_clear_pointer(&module, module_close);
        if (!module)
            return;
        module->device = mapping->device;
        module->inode = mapping->inode;
        g_ptr_array_insert(process->known, 0, module);
    }
    /* The kernel maps downwards, so this is nearly the order of loading. */
    if (!g_ptr_array_find(mapped, module, NULL))
        g_ptr_array_insert(mapped, 0, module);
}

static GPtrArray *read_mappings(struct process *process)
{
    GPtrArray *mapped = g_ptr_array_new();
    g_autofree char *maps = NULL;
    char *rest = NULL;

    if (!g_file_get_contents(proc_path(process->pid, "maps"), &maps, NULL, NULL))
        return mapped;
    for (char *line = strtok_r(maps, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        struct mapping mapping;
        unsigned major, minor;
        char access[5];
        int path_at = 0;

        /* NOLINTNEXTLINE(cert-err34-c): the kernel wrote these numbers. */
        if (sscanf(line, "%lx-%lx %4s %lx %x:%x %lu %n", &mapping.start, &mapping.end, access,
                   &mapping.offset, &major, &minor, &mapping.inode, &path_at) != 7 ||
            access[2] != 'x' || !mapping.inode)
            continue;
        if (g_str_has_suffix(line, " (deleted)"))
            *strrchr(line, ' ') = 0;
        mapping.device = makedev(major, minor);
        mapping.path = line + path_at;
        note_code_mapping(process, &mapping, mapped);
    }
    return mapped;
}

static uint64_t find_loader_debug(const struct process *process)
{
    GElf_Phdr dynamic;
    Elf64_Dyn entry;

    if (!module_program_header(process->executable, PT_DYNAMIC, &dynamic))
        return 0;
    for (uint64_t at = process->executable->bias + dynamic.p_vaddr;
         process_read(process, at, &entry, sizeof(entry)) && entry.d_tag != DT_NULL;
         at += sizeof(entry))
        if (entry.d_tag == DT_DEBUG)
            return entry.d_un.d_ptr;
    return 0;
}

static void take_module(struct process *process, struct module *module, GPtrArray *mapped)
{
    if (g_ptr_array_remove(mapped, module)) {
        module->is_mapped = true;
        g_ptr_array_add(process->modules, module);
    }
}

/* Takes modules in the loader's order. Returns whether it has finished linking them. */
static bool follow_link_map(struct process *process, GPtrArray *mapped)
{
    uint64_t address = find_loader_debug(process);
    struct r_debug debug;
    struct link_map entry;
    int count = 0;

    if (!address || !process_read(process, address, &debug, sizeof(debug)))
        return false;
    process->loader_state = address + offsetof(struct r_debug, r_state);
    process->loader_hook = debug.r_brk;
    for (entry.l_next = debug.r_map;
         entry.l_next && count < MAX_LINK_MAP_ENTRIES &&
         process_read(process, (uint64_t)entry.l_next, &entry, sizeof(entry));
         count++)
        take_module(process, module_among(mapped, (uint64_t)entry.l_ld), mapped);
    return debug.r_state == RT_CONSISTENT && count > 1;
}

static bool scan_modules(struct process *process, bool *is_linked)
{
    g_autoptr(GPtrArray) mapped = read_mappings(process);
    GElf_Phdr interpreter;

    if (!process->executable)
        process->executable = module_among(mapped, process_auxiliary(process, AT_ENTRY));
    if (!g_ptr_array_find(mapped, process->executable, NULL))
        return false;
    process->executable->is_executable = process->executable->is_permanent = true;
    process->is_static = !module_program_header(process->executable, PT_INTERP, &interpreter);

    FOR_EACH_POINTER (struct module, module, process->modules)
        module->is_mapped = false;
    g_ptr_array_set_size(process->modules, 0);
    take_module(process, process->executable, mapped);
    *is_linked = process->is_static || follow_link_map(process, mapped);
    while (mapped->len)
        take_module(process, mapped->pdata[0], mapped);
    return true;
}

bool process_refresh(struct process *process)
{
    bool is_linked;

    return scan_modules(process, &is_linked);
}

static long status_field(pid_t pid, const char *label)
{
    g_autofree char *status = NULL;

    if (!g_file_get_contents(proc_path(pid, "status"), &status, NULL, NULL))
        return 0;
    const char *line = strstr(status, label);
    return line ? strtol(line + strlen(label), NULL, 10) : 0;
}

static bool open_handles(struct process *process)
{
    pid_t pid = process->pid;
    long leader = status_field(pid, "\nTgid:");

    if (leader && leader != pid)
        return fail("%d is a thread of process %ld; use -p %ld, which covers all its threads", pid,
                    leader, leader);
    if (pid == getpid())
        return fail("process %d is contrace itself; name another", pid);
    process->pidfd = pidfd_open(pid, 0);
    if (process->pidfd < 0)
        return fail("there is no process %d; find the id with pgrep or ps", pid);
    process->memory_fd = open(proc_path(pid, "mem"), O_RDONLY | O_CLOEXEC);
    if (process->memory_fd < 0 && (errno == EACCES || errno == EPERM) && geteuid() != 0)
        return fail("no permission to look into process %d; run contrace with sudo", pid);

    int fd = open(proc_path(pid, "exe"), O_RDONLY | O_CLOEXEC);
    if (fd < 0 && status_field(pid, "\nThreads:") > 1)
        return fail("the main thread of process %d has exited, and the kernel attaches probes "
                    "through it; start the program with 'contrace -- COMMAND'",
                    pid);
    if (fd < 0 && errno == ENOENT)
        return fail("process %d has exited or is a kernel thread; name a running program", pid);
    if (fd < 0 || process->memory_fd < 0) {
        report_error("cannot look into process %d: %s; contrace needs CAP_SYS_PTRACE", pid,
                     strerror(errno));
        close(fd);
        return false;
    }
    struct module *executable = module_open(fd, "", "");
    if (!executable)
        return fail(
            "process %d is a 32-bit program, and contrace traces x86-64 ones; use a 64-bit build",
            pid);
    module_close(executable);
    return true;
}

/* Our own root outlasts the target, whose sources and debug files may be needed after its exit. */
static const char *find_root(pid_t pid)
{
    const char *root = keep(g_strdup(proc_path(pid, "root")));
    struct stat ours, theirs;

    if (stat("/proc/self/ns/mnt", &ours) == 0 && stat(proc_path(pid, "ns/mnt"), &theirs) == 0 &&
        ours.st_ino == theirs.st_ino)
        return "";
    int fd = open(root, O_PATH | O_CLOEXEC);
    return fd < 0 ? root : keep(g_strdup_printf("/proc/self/fd/%d", fd));
}

struct process *process_open(pid_t pid, bool wait_for_loader)
{
    struct process *process = KEEP_NEW(struct process);
    bool is_linked = false, is_there;

    *process = (struct process){
        .pid = pid, .pidfd = -1, .memory_fd = -1, .modules = keep_list(), .known = keep_list()};
    if (!open_handles(process)) {
        process_close(process);
        return NULL;
    }
    process->root = find_root(pid);
    for (int waited = 0; (is_there = scan_modules(process, &is_linked)) && !is_linked &&
                         wait_for_loader && waited < LOADER_WAIT_MS;
         waited++)
        g_usleep(1000);
    if (is_there)
        return process;
    report_error("cannot find the program of process %d; it may have just exited or called exec",
                 pid);
    process_close(process);
    return NULL;
}

void process_close(struct process *process)
{
    FOR_EACH_POINTER (struct module, module, process->known)
        module_close(module);
    close(process->memory_fd);
    close(process->pidfd);
}
