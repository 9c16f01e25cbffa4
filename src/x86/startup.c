#include "x86/startup.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/user.h>

#include "x86/decode.h"
#include "x86/linkage.h"

#define INT3 0xcc
#define LOADER_ENTRY_INSTRUCTIONS 8

struct breakpoint {
    uint64_t address;
    long original;
};

static void set_breakpoint(pid_t pid, GArray *breakpoints, uint64_t address)
{
    errno = 0;
    struct breakpoint breakpoint = {address, ptrace(PTRACE_PEEKTEXT, pid, address, NULL)};

    if (!errno && ptrace(PTRACE_POKETEXT, pid, address, (breakpoint.original & ~0xffL) | INT3) == 0)
        g_array_prepend_val(breakpoints, breakpoint);
}

/* glibc's loader links everything in its first call, and runs constructors after that returns. */
static void add_end_of_linking(const struct mapped *loader, GArray *points)
{
    struct instruction instruction;
    GElf_Ehdr header;

    if (!loader || !gelf_getehdr(loader->module->elf, &header))
        return;
    instruction.next = header.e_entry;
    for (int i = 0; i < LOADER_ENTRY_INSTRUCTIONS &&
                    decode_instruction(loader->module, instruction.next, &instruction);
         i++) {
        if (instruction.info.mnemonic != ZYDIS_MNEMONIC_CALL)
            continue;
        /* musl's call never returns, and what follows it is the function that it calls. */
        if (branch_target(&instruction) - instruction.next >= 64)
            g_array_append_vals(points, &(uint64_t){loader->bias + instruction.next}, 1);
        return;
    }
}

/* A static program chooses its IFUNCs itself, on its way to the constructors. */
static void add_constructors(const struct process *process, const struct mapped *executable,
                             GArray *points)
{
    static const char *const arrays[] = {".preinit_array", ".init_array"};
    Elf *elf = executable->module->elf;
    GElf_Shdr header;
    uint64_t first;

    if (elf_find_section(elf, ".init", &header))
        g_array_append_vals(points, &(uint64_t){executable->bias + header.sh_addr}, 1);
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        if (elf_find_section(elf, arrays[i], &header) && header.sh_size &&
            process_read(process, executable->bias + header.sh_addr, &first, sizeof(first)) &&
            first)
            g_array_append_vals(points, &(uint64_t){executable->bias + first}, 1);
}

bool is_loader(const struct module *module)
{
    GElf_Phdr header;

    return !module_program_header(module, PT_INTERP, &header) && module->soname != module->name;
}

/* Until then, a slot holds what the file has. */
bool has_chosen_ifuncs(const struct process *process)
{
    const GArray *imports = module_imports(process->executable);
    uint64_t bias = process_bias(process, process->executable), slot;
    size_t available;

    FOR_EACH (struct import, import, imports) {
        const uint8_t *original = module_bytes(process->executable, import->slot, &available);

        if (import->resolver && available >= sizeof(slot) &&
            process_read(process, bias + import->slot, &slot, sizeof(slot)) &&
            memcmp(original, &slot, sizeof(slot)) == 0)
            return false;
    }
    return true;
}

GArray *startup_points(struct process *process)
{
    const struct mapped *executable = ELEMENT(struct mapped, process->known, 0);
    GArray *points = NEW_ARRAY(uint64_t);

    if (!process->is_static) {
        add_end_of_linking(process_mapped_at(process, process_auxiliary(process, AT_BASE)), points);
        g_array_append_vals(points, &(uint64_t){process_auxiliary(process, AT_ENTRY)}, 1);
    } else if (is_loader(executable->module)) {
        add_end_of_linking(executable, points);
    } else if (module_imports(executable->module)->len) {
        add_constructors(process, executable, points);
    }
    return points;
}

GArray *set_startup_breakpoints(struct process *process)
{
    GArray *breakpoints = keep_array(sizeof(struct breakpoint));
    g_autoptr(GArray) points = startup_points(process);

    FOR_EACH (uint64_t, point, points)
        set_breakpoint(process->pid, breakpoints, *point);
    return breakpoints;
}

void clear_startup_breakpoints(const struct process *process, const GArray *breakpoints)
{
    struct user_regs_struct registers;

    if (!breakpoints->len || ptrace(PTRACE_GETREGS, process->pid, NULL, &registers) != 0)
        return;
    uint64_t trapped_at = registers.rip - 1;
    FOR_EACH (struct breakpoint, breakpoint, breakpoints) {
        ptrace(PTRACE_POKETEXT, process->pid, breakpoint->address, breakpoint->original);
        if (breakpoint->address == trapped_at)
            registers.rip = trapped_at;
    }
    ptrace(PTRACE_SETREGS, process->pid, NULL, &registers);
}
