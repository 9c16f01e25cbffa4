/* System calls that a signal has cut short, in a thread that ptrace has stopped for that signal. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Whether it is about to get EINTR, as epoll_wait does even if no handler runs. */
bool was_interrupted(pid_t thread);
/* Has the kernel make the call again, unless a handler runs after all. */
void restart_call(pid_t thread);
