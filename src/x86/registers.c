#include "x86/registers.h"

#include <stddef.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#define NOTE_SHADOW_STACK 0x204L

bool get_registers(pid_t thread, thread_registers *registers)
{
    return ptrace(PTRACE_GETREGS, thread, NULL, registers) == 0;
}

bool set_registers(pid_t thread, const thread_registers *registers)
{
    return ptrace(PTRACE_SETREGS, thread, NULL, registers) == 0;
}

void rewind_to_probe(thread_registers *registers, const void *saved)
{
    thread_registers now = *registers;

    memcpy(registers, saved, offsetof(thread_registers, fs_base));
    registers->cs = now.cs;
    registers->ss = now.ss;
    registers->orig_rax = -1;
}

void return_at_once(thread_registers *registers, uint64_t entry_sp, uint64_t return_address,
                    uint64_t result)
{
    registers->rsp = entry_sp + sizeof(return_address);
    registers->rip = return_address;
    registers->rax = result;
}

bool has_shadow_stack(pid_t thread)
{
    uint64_t pointer;

    return ptrace(PTRACE_GETREGSET, thread, NOTE_SHADOW_STACK,
                  &(struct iovec){&pointer, sizeof(pointer)}) == 0;
}
