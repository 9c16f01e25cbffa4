/* System calls that a signal or ptrace has cut short, in a thread that ptrace has stopped. */
#pragma once

#include "x86/registers.h"

/* Whether it is about to get EINTR, as epoll_wait does even if no handler runs. */
bool was_interrupted(pid_t thread);
/* Has the kernel make the call again, unless a handler runs after all. */
void restart_call(pid_t thread);

/* Whether it was blocked in a call that can be made again from its start. */
bool was_blocked(const thread_registers *registers);
/* Moves back to before that call, if so. False if it is in one that only the kernel can go on with.
 */
bool rewind_call(thread_registers *registers);
/* As the kernel does when it takes the processor from a thread in an rseq critical section. */
void leave_restartable_sequence(pid_t thread, thread_registers *registers);
