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
static void break_after_linking(struct process *process, struct module *loader, GArray *breakpoints)
{
    struct instruction instruction;
    GElf_Ehdr header;

    if (!loader || !gelf_getehdr(loader->elf, &header))
        return;
    instruction.next = header.e_entry;
    for (int i = 0; i < LOADER_ENTRY_INSTRUCTIONS &&
                    decode_instruction(loader, instruction.next, &instruction);
         i++) {
        if (instruction.info.mnemonic != ZYDIS_MNEMONIC_CALL)
            continue;
        /* musl's call never returns, and what follows it is the function that it calls. */
        if (branch_target(&instruction) - instruction.next >= 64)
            set_breakpoint(process->pid, breakpoints, loader->bias + instruction.next);
        return;
    }
}

/* A static program chooses its IFUNCs itself, on its way to the constructors. */
static void break_before_constructors(struct process *process, GArray *breakpoints)
{
    static const char *const arrays[] = {".preinit_array", ".init_array"};
    struct module *executable = process->executable;
    GElf_Shdr header;
    uint64_t first;

    if (elf_find_section(executable->elf, ".init", &header))
        set_breakpoint(process->pid, breakpoints, executable->bias + header.sh_addr);
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        if (elf_find_section(executable->elf, arrays[i], &header) && header.sh_size &&
            process_read(process, executable->bias + header.sh_addr, &first, sizeof(first)) &&
            first)
            set_breakpoint(process->pid, breakpoints, executable->bias + first);
}

GArray *set_startup_breakpoints(struct process *process)
{
    GArray *breakpoints = keep_array(sizeof(struct breakpoint));
    GElf_Phdr dynamic;

    if (!process->is_static) {
        break_after_linking(
            process, process_module_at(process, process_auxiliary(process, AT_BASE)), breakpoints);
        set_breakpoint(process->pid, breakpoints, process_auxiliary(process, AT_ENTRY));
    } else if (module_program_header(process->executable, PT_DYNAMIC, &dynamic) &&
               process->executable->soname != process->executable->name) {
        /* The loader itself was run, with the program as its argument. */
        break_after_linking(process, process->executable, breakpoints);
    } else if (module_imports(process->executable)->len) {
        break_before_constructors(process, breakpoints);
    }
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
