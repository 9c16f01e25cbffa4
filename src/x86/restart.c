#include "x86/restart.h"

#include <errno.h>
#include <stddef.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>

#define ERESTARTNOHAND 514L

bool was_interrupted(pid_t thread)
{
    struct user_regs_struct registers;

    /* close has done its work even then. */
    return ptrace(PTRACE_GETREGS, thread, NULL, &registers) == 0 && (long)registers.orig_rax >= 0 &&
           registers.orig_rax != SYS_close && (long)registers.rax == -EINTR;
}

void restart_call(pid_t thread)
{
    ptrace(PTRACE_POKEUSER, thread, offsetof(struct user_regs_struct, rax), -ERESTARTNOHAND);
}
