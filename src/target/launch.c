#include "target/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/diagnostics.h"
#include "base/user.h"
#include "x86/startup.h"

/* The channel first says that the parent is tracing, then carries back the errno of a failure. */
static G_NORETURN void run_child(const struct launch_options *options, int channel)
{
    char go;

    if (read(channel, &go, 1) == 1 && become_sudo_caller()) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        signal(SIGPIPE, options->ignores_sigpipe ? SIG_IGN : SIG_DFL);
        sigprocmask(SIG_SETMASK, &options->signal_mask, NULL);
        if (options->stdout_to_stderr)
            dup2(STDERR_FILENO, STDOUT_FILENO);
        execvp(options->command[0], options->command);
    }
    int error = errno;
    _exit(write(channel, &error, sizeof(error)) < 0 ? 126 : 127);
}

/* Runs the child to its next SIGTRAP, passing other signals on. False if it ended. */
static bool run_to_trap(pid_t pid)
{
    int status;

    while (waitpid(pid, &status, 0) == pid && WIFSTOPPED(status)) {
        if (WSTOPSIG(status) == SIGTRAP)
            return true;
        ptrace(PTRACE_CONT, pid, NULL, (long)(status >> 16 ? 0 : WSTOPSIG(status)));
    }
    return false;
}

void launch_abandon(pid_t pid)
{
    kill(pid, SIGKILL);
    while (run_to_trap(pid))
        continue;
}

/* Gives the child stopped just after its exec, or 0. */
static pid_t start_traced(const struct launch_options *options)
{
    int channel[2], error = 0;

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel) != 0)
        return fail("cannot start %s: %s", options->command[0], strerror(errno));
    pid_t pid = fork();
    if (pid == 0) {
        close(channel[0]);
        run_child(options, channel[1]);
    }
    close(channel[1]);
    if (pid < 0 || ptrace(PTRACE_SEIZE, pid, NULL, PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL) != 0) {
        report_error(
            "cannot start %s under ptrace: %s; run contrace with sudo, and not under a debugger",
            options->command[0], strerror(errno));
        if (pid > 0)
            launch_abandon(pid);
        pid = 0;
    } else if (write(channel[0], "", 1) != 1 || !run_to_trap(pid)) {
        bool knows_why = read(channel[0], &error, sizeof(error)) == sizeof(error);

        report_error("cannot run %s: %s; check its path and permissions", options->command[0],
                     knows_why ? strerror(error) : "it was killed");
        pid = 0;
    }
    close(channel[0]);
    return pid;
}

struct process *launch_held(const struct launch_options *options)
{
    pid_t pid = start_traced(options);
    struct process *process = pid ? process_open(pid, false) : NULL;

    if (!process) {
        if (pid)
            launch_abandon(pid);
        return NULL;
    }
    GArray *breakpoints = set_startup_breakpoints(process);
    if (breakpoints->len && (ptrace(PTRACE_CONT, pid, NULL, NULL) != 0 || !run_to_trap(pid))) {
        report_error("%s ended while it was being loaded; check that it runs without contrace",
                     options->command[0]);
        process_close(process);
        return NULL;
    }
    clear_startup_breakpoints(process, breakpoints);
    process_refresh(process);
    process->is_linked = true;
    process_fix_modules(process);
    return process;
}
