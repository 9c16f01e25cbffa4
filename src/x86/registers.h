/* The registers of a thread that ptrace has stopped. */
#pragma once

#include <stdint.h>
#include <sys/types.h>
#include <sys/user.h>

typedef struct user_regs_struct thread_registers;

bool get_registers(pid_t thread, thread_registers *registers);
bool set_registers(pid_t thread, const thread_registers *registers);
/* Puts back those that a probe saw, which are a struct pt_regs. */
void rewind_to_probe(thread_registers *registers, const void *saved);
/* As if the function that was entered with that stack pointer had returned. */
void return_at_once(thread_registers *registers, uint64_t entry_sp, uint64_t return_address,
                    uint64_t result);
/* Then a return that we arrange would be taken for an attack. */
bool has_shadow_stack(pid_t thread);

static inline uint64_t instruction_pointer(const thread_registers *registers)
{
    return registers->rip;
}

static inline uint64_t stack_pointer(const thread_registers *registers)
{
    return registers->rsp;
}

static inline uint64_t thread_pointer(const thread_registers *registers)
{
    return registers->fs_base;
}

static inline uint64_t first_argument(const thread_registers *registers)
{
    return registers->rdi;
}

/* Negative unless it is in a system call. */
static inline long call_number(const thread_registers *registers)
{
    return (long)registers->orig_rax;
}

static inline long call_result(const thread_registers *registers)
{
    return (long)registers->rax;
}
