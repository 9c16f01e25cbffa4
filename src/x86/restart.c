#include "x86/restart.h"

#include <errno.h>
#include <stddef.h>
#include <sys/ptrace.h>
#include <sys/rseq.h>
#include <sys/syscall.h>

#include "target/writing.h"

#define ERESTARTSYS 512L
#define ERESTARTNOHAND 514L
#define ERESTART_RESTARTBLOCK 516L
#define SYSCALL_BYTES 2
/* Newer kernels enter probes by these, and leave the program's own value as the result. */
#define SYS_URETPROBE 335
#define SYS_UPROBE 336

static bool can_repeat(long number)
{
    /* close has done its work even when it is cut short. */
    return number >= 0 && number != SYS_close && number != SYS_URETPROBE && number != SYS_UPROBE;
}

bool was_interrupted(pid_t thread)
{
    thread_registers registers;

    return get_registers(thread, &registers) && can_repeat(call_number(&registers)) &&
           call_result(&registers) == -EINTR;
}

void restart_call(pid_t thread)
{
    ptrace(PTRACE_POKEUSER, thread, offsetof(thread_registers, rax), -ERESTARTNOHAND);
}

bool was_blocked(const thread_registers *registers)
{
    long error = -call_result(registers);

    return can_repeat(call_number(registers)) &&
           (error == EINTR || (error >= ERESTARTSYS && error <= ERESTART_RESTARTBLOCK));
}

bool rewind_call(thread_registers *registers)
{
    if (call_number(registers) == SYS_restart_syscall)
        return false;
    if (was_blocked(registers)) {
        registers->rax = registers->orig_rax;
        registers->rip -= SYSCALL_BYTES;
    }
    registers->orig_rax = -1;
    return true;
}

void leave_restartable_sequence(pid_t thread, thread_registers *registers)
{
    struct __ptrace_rseq_configuration configuration;
    struct rseq_cs section;
    uint64_t address;

    if (ptrace(PTRACE_GET_RSEQ_CONFIGURATION, thread, sizeof(configuration), &configuration) > 0 &&
        configuration.rseq_abi_pointer &&
        read_memory(thread, configuration.rseq_abi_pointer + offsetof(struct rseq, rseq_cs),
                    &address, sizeof(address)) &&
        address && read_memory(thread, address, &section, sizeof(section)) &&
        registers->rip - section.start_ip < section.post_commit_offset)
        registers->rip = section.abort_ip;
}
