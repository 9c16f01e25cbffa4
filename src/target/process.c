#include "target/process.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/diagnostics.h"
#include "target/census.h"
#include "target/debug_file.h"
#include "target/mapping.h"
#include "target/symbols.h"
#include "x86/startup.h"

#define MAX_LINK_MAP_ENTRIES 65536
#define LOADER_WAIT_MS 2000
#define MAX_UNLOADED 256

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

static struct mapped *mapped_among(const GArray *all, uint64_t address)
{
    FOR_EACH (struct mapped, mapped, all)
        FOR_EACH (GElf_Phdr, load, mapped->module->loads)
            if (address - mapped->bias - load->p_vaddr < load->p_memsz)
                return mapped;
    return NULL;
}

const struct mapped *process_mapped_at(const struct process *process, uint64_t address)
{
    return mapped_among(process->known, address);
}

uint64_t process_bias(const struct process *process, const struct module *module)
{
    FOR_EACH (struct mapped, mapped, process->known)
        if (mapped->module == module)
            return mapped->bias;
    return 0;
}

static struct mapped *find_twin(const GArray *all, const struct mapped *wanted)
{
    FOR_EACH (struct mapped, mapped, all)
        if (mapped->module == wanted->module && mapped->bias == wanted->bias)
            return mapped;
    return NULL;
}

/* A root outlasts the process, whose sources and debug files may be needed after its exit. */
static const char *find_root(pid_t pid)
{
    static GHashTable *roots; /* by mount namespace */
    struct stat ours, theirs;

    if (stat("/proc/self/ns/mnt", &ours) != 0 || stat(proc_path(pid, "ns/mnt"), &theirs) != 0 ||
        ours.st_ino == theirs.st_ino)
        return "";
    roots = roots ?: keep_with(g_hash_table_new(NULL, NULL), (GDestroyNotify)g_hash_table_unref);

    const char *root = g_hash_table_lookup(roots, GSIZE_TO_POINTER(theirs.st_ino));
    /* A namespace can change its root, and its number is used again. */
    if (root && stat(root, &ours) == 0 && stat(proc_path(pid, "root"), &theirs) == 0 &&
        ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino)
        return root;
    root =
        keep(g_strdup_printf("/proc/self/fd/%d", open(proc_path(pid, "root"), O_PATH | O_CLOEXEC)));
    if (stat(proc_path(pid, "ns/mnt"), &theirs) == 0)
        g_hash_table_insert(roots, GSIZE_TO_POINTER(theirs.st_ino), (void *)root);
    return root;
}

/* map_files reaches a file that was replaced or deleted, but only with privileges. */
static int open_mapped_file(const struct process *process, const char *root,
                            const struct mapping *mapping)
{
    g_autofree char *link =
        g_strdup_printf("/proc/%d/map_files/%lx-%lx", process->pid, mapping->start, mapping->end);
    g_autofree char *rooted = g_strconcat(root, mapping->path, NULL);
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

static void note_code_mapping(struct process *process, const struct mapping *mapping, GArray *found)
{
    struct mapped mapped = {module_shared(mapping->device, mapping->inode)};

    if (!mapped.module) {
        const char *root = find_root(process->pid);
        int fd = open_mapped_file(process, root, mapping);

        if (fd < 0 || !(mapped.module = module_open(fd, mapping->path, root)))
            return;
        module_share(mapped.module, mapping->device, mapping->inode);
    }
    /* The kernel maps downwards, so this is nearly the order of loading. */
    if (find_bias(mapped.module, mapping, &mapped.bias) && !find_twin(found, &mapped))
        g_array_prepend_vals(found, find_twin(process->known, &mapped) ?: &mapped, 1);
}

static GArray *read_mappings(struct process *process)
{
    GArray *mapped = NEW_ARRAY(struct mapped);
    g_autofree char *maps = NULL;
    char *rest = NULL;

    if (!g_file_get_contents(proc_path(process->pid, "maps"), &maps, NULL, NULL))
        return mapped;
    for (char *line = strtok_r(maps, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        struct mapping mapping = parse_mapping(line);

        if (mapping.access[2] != 'x' || !mapping.inode)
            continue;
        if (g_str_has_suffix(line, " (deleted)"))
            *strrchr(line, ' ') = 0;
        note_code_mapping(process, &mapping, mapped);
    }
    return mapped;
}

/* Moves one of those that were found to the end of those that are in order. */
static void take_module(GArray *ordered, GArray *found, const struct mapped *mapped)
{
    if (mapped) {
        g_array_append_vals(ordered, mapped, 1);
        g_array_remove_index(found, mapped - ELEMENT(struct mapped, found, 0));
    }
}

static uint64_t loader_symbol(const struct mapped *loader, const char *name)
{
    const struct symbol *symbol = loader ? module_symbol(loader->module, name) : NULL;

    return symbol && symbol->is_exported ? loader->bias + symbol->start : 0;
}

static uint64_t find_loader_debug(const struct process *process, const struct mapped *executable)
{
    GElf_Phdr dynamic;
    Elf64_Dyn entry;

    if (!module_program_header(executable->module, PT_DYNAMIC, &dynamic))
        return 0;
    for (uint64_t at = executable->bias + dynamic.p_vaddr;
         process_read(process, at, &entry, sizeof(entry)) && entry.d_tag != DT_NULL;
         at += sizeof(entry))
        if (entry.d_tag == DT_DEBUG)
            return entry.d_un.d_ptr;
    return 0;
}

/* The linker fixes the executable's block: the last that fits, at its own alignment. */
static uint64_t own_thread_local_depth(struct module *executable)
{
    GElf_Phdr block;

    if (is_loader(executable) || !module_program_header(executable, PT_TLS, &block))
        return 0;
    return block.p_memsz + (-(block.p_vaddr + block.p_memsz) & (MAX(block.p_align, 1) - 1));
}

/* glibc tells debuggers where l_tls_offset is in its private part of a link_map. 0 otherwise. */
static uint32_t find_depth_member(const struct process *process, const GArray *found)
{
    struct {
        uint32_t bits, count, offset;
    } member = {0};

    FOR_EACH (struct mapped, mapped, found) {
        uint64_t address = module_is_called(mapped->module, "libc.so.6")
                               ? loader_symbol(mapped, "_thread_db_link_map_l_tls_offset")
                               : 0;
        if (address && process_read(process, address, &member, sizeof(member)))
            break;
    }
    return member.offset;
}

/* Takes modules in the loader's order. Returns whether it has finished linking them. */
static bool follow_link_map(struct process *process, const struct mapped *loader, GArray *ordered,
                            GArray *found)
{
    uint64_t address = find_loader_debug(process, ELEMENT(struct mapped, ordered, 0))
                           ?: loader_symbol(loader, "_r_debug");
    struct r_debug debug = {0};
    struct link_map entry;
    uint32_t depth_member = find_depth_member(process, found);
    int count = 0;

    process_read(process, address, &debug, sizeof(debug));
    process->loader_state = address ? address + offsetof(struct r_debug, r_state) : 0;
    process->loader_hook = debug.r_brk ?: loader_symbol(loader, "_dl_debug_state");
    for (uint64_t at = (uint64_t)debug.r_map;
         at && count < MAX_LINK_MAP_ENTRIES && process_read(process, at, &entry, sizeof(entry));
         at = (uint64_t)entry.l_next, count++) {
        struct mapped *mapped = mapped_among(found, (uint64_t)entry.l_ld);

        if (mapped && depth_member)
            process_read(process, at + depth_member, &mapped->thread_local_depth, sizeof(uint64_t));
        take_module(ordered, found, mapped);
    }
    return debug.r_state == RT_CONSISTENT && count > 1;
}

static void keep_in_order(struct process *process, GArray *ordered)
{
    guint most = ordered->len + MAX_UNLOADED;

    g_ptr_array_set_size(process->modules, 0);
    FOR_EACH (struct mapped, mapped, ordered)
        g_ptr_array_add(process->modules, mapped->module);
    FOR_EACH (struct mapped, earlier, process->known)
        if (ordered->len < most && !find_twin(ordered, earlier))
            g_array_append_vals(ordered, earlier, 1);
    g_array_unref(process->known);
    process->known = ordered;
}

/* Nothing is mapped at 0, so a read fails for as long as the address space lives. */
bool process_is_stale(const struct process *process)
{
    char byte;

    return pread(process->memory_fd, &byte, 1, 0) == 0;
}

/* The descriptor stays with the address space that an exec has left. */
static void reopen_memory(struct process *process)
{
    int fd = open(proc_path(process->pid, "mem"), O_RDONLY | O_CLOEXEC);

    if (is_running(process))
        dup3(fd, process->memory_fd, O_CLOEXEC);
    close(fd);
}

bool process_refresh(struct process *process)
{
    g_autoptr(GArray) found = read_mappings(process);
    const struct mapped *executable = mapped_among(found, process_auxiliary(process, AT_ENTRY));
    GElf_Phdr interpreter;

    if (!executable || (process->executable && process->executable != executable->module))
        return false;
    if (process_is_stale(process))
        reopen_memory(process);
    process->executable = executable->module;
    process->executable->is_executable = !is_loader(executable->module);
    process->is_static = !module_program_header(process->executable, PT_INTERP, &interpreter);

    /* The loader itself may have been run, with the program as its argument. */
    struct mapped loader =
        *(mapped_among(found, process_auxiliary(process, AT_BASE)) ?: executable);
    GArray *ordered = NEW_ARRAY(struct mapped);
    take_module(ordered, found, executable);
    ELEMENT(struct mapped, ordered, 0)->is_permanent = true;
    ELEMENT(struct mapped, ordered, 0)->thread_local_depth =
        own_thread_local_depth(process->executable);
    bool has_loader = !process->is_static || is_loader(process->executable);
    process->is_linked = has_loader && follow_link_map(process, &loader, ordered, found);
    g_array_append_vals(ordered, found->data, found->len);
    keep_in_order(process, ordered);
    process->is_linked |= !has_loader && has_chosen_ifuncs(process);
    return true;
}

void process_fix_modules(struct process *process)
{
    for (guint i = 0; i < process->modules->len; i++)
        ELEMENT(struct mapped, process->known, i)->is_permanent = true;
}

/* Says why a process cannot be traced, if it cannot. */
static bool is_traceable(const struct process *process)
{
    pid_t pid = process->pid;
    long leader = (long)status_field(pid, "\nTgid:", 10);

    if (leader && leader != pid)
        return fail("%d is a thread of process %ld; use -p %ld, which covers all its threads", pid,
                    leader, leader);
    if (pid == getpid())
        return fail("process %d is contrace itself; name another", pid);

    if (process->pidfd < 0)
        return fail("there is no process %d; find the id with pgrep or ps", pid);
    if (process->memory_fd < 0 && geteuid() != 0 && status_field(pid, "\nVmSize:", 10))
        return fail("no permission to look into process %d; run contrace with sudo", pid);

    int fd = open(proc_path(pid, "exe"), O_RDONLY | O_CLOEXEC);
    if (fd < 0 && status_field(pid, "\nThreads:", 10) > 1)
        return fail("the main thread of process %d has exited, and the kernel attaches probes "
                    "through it; start the program with 'contrace -- COMMAND'",
                    pid);
    if (fd < 0 && errno == ENOENT)
        return fail("process %d has exited or is a kernel thread; name a running program", pid);
    if (fd < 0 || process->memory_fd < 0) {
        report_error("cannot look into process %d: %s; contrace needs CAP_SYS_PTRACE and "
                     "CAP_DAC_READ_SEARCH",
                     pid, strerror(errno));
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

struct process *process_new(pid_t pid, const struct process *parent)
{
    struct process *process = g_new0(struct process, 1);

    *process = parent ? *parent : (struct process){0};
    process->pid = pid;
    process->pidfd = pidfd_open(pid, 0);
    process->memory_fd = open(proc_path(pid, "mem"), O_RDONLY | O_CLOEXEC);
    process->modules = parent ? g_ptr_array_copy(parent->modules, NULL, NULL) : g_ptr_array_new();
    process->known = parent ? g_array_copy(parent->known) : NEW_ARRAY(struct mapped);
    return process;
}

bool process_settle(struct process *process, bool wait_for_loader)
{
    for (int waited = 0;; waited++) {
        process->executable = NULL;

        bool is_there = process_refresh(process);
        if (!is_running(process))
            return false;
        if ((is_there && process->is_linked) || !wait_for_loader || waited == LOADER_WAIT_MS)
            return is_there;
        g_usleep(1000);
    }
}

struct process *process_open(pid_t pid, bool wait_for_loader)
{
    struct process *process = process_new(pid, NULL);

    if (!is_traceable(process)) {
        process_close(process);
        return NULL;
    }
    if (process_settle(process, wait_for_loader))
        return process;
    report_error("cannot find the program of process %d; it may have just exited or called exec",
                 pid);
    process_close(process);
    return NULL;
}

bool is_running(const struct process *process)
{
    return process->pidfd >= 0 && poll(&(struct pollfd){process->pidfd, POLLIN, 0}, 1, 0) == 0;
}

void process_let_go(struct process *process)
{
    close(process->memory_fd);
    close(process->pidfd);
    process->memory_fd = process->pidfd = -1;
}

void process_close(struct process *process)
{
    process_let_go(process);
    g_ptr_array_unref(process->modules);
    g_array_unref(process->known);
    g_free(process);
}
