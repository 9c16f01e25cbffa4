/* The kernel lets go of whoever we hold when we exit, however we do, and stops nobody for it. */
#include "target/seizure.h"

#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "target/census.h"
#include "target/symbols.h"
#include "x86/restart.h"

#define STOPS_A_TURN 64
#define OPTIONS                                                                                    \
    (long)(PTRACE_O_TRACEEXEC | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |   \
           PTRACE_O_TRACESYSGOOD)

static const char *const forkers[] = {"fork", "_Fork", "vfork", "clone", "daemon", "forkpty", NULL};
static const char *const loaders[] = {
    "dlopen",       "dlmopen", "execve", "execveat", "fexecve",     "execv",        "execvp",
    "execvpe",      "execl",   "execle", "execlp",   "posix_spawn", "posix_spawnp", "pidfd_spawn",
    "pidfd_spawnp", "system",  "popen",  "wordexp",  NULL};

/* All of the above end in one of these. */
static const char *const spawners[] = {
    "_Fork",  "vfork",    "clone",   "posix_spawn", "posix_spawnp", "pidfd_spawn", "pidfd_spawnp",
    "execve", "execveat", "fexecve", NULL};

static bool imports_any(struct module *module, const char *const *names)
{
    for (; *names; names++)
        if (module_imports_symbol(module, *names))
            return true;
    return false;
}

bool may_change(const struct process *process, bool counts_forks)
{
    FOR_EACH_POINTER (struct module, module, process->modules)
        if (!module_is_libc(module) &&
            (imports_any(module, loaders) || (counts_forks && imports_any(module, forkers))))
            return true;
    /* These make their system calls themselves. */
    return (process->is_static && (counts_forks || module_symbol(process->executable, "execve"))) ||
           module_is_go(process->executable);
}

bool spawns_unseen(const struct process *process)
{
    return module_is_go(process->executable) ||
           (process->is_static && !module_symbol(process->executable, "__libc_start_main"));
}

GArray *spawning_points(const struct process *process)
{
    GArray *points = NEW_ARRAY(uint64_t);

    if (spawns_unseen(process) || !may_change(process, true))
        return points;
    FOR_EACH_POINTER (struct module, module, process->modules) {
        bool has_libc =
            module_is_libc(module) || (process->is_static && module == process->executable);

        for (const char *const *name = spawners; *name && has_libc; name++) {
            const struct symbol *symbol = module_symbol(module, *name);

            if (!symbol && name == spawners)
                symbol = module_symbol(module, "fork");
            if (symbol)
                g_array_append_vals(points,
                                    &(uint64_t){process_bias(process, module) + symbol->start}, 1);
        }
    }
    return points;
}

void seizure_init(struct seizure *seizure)
{
    sigset_t child;

    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    seizure->stops = signalfd(-1, &child, SFD_CLOEXEC | SFD_NONBLOCK);
    seizure->signalled = g_hash_table_new(NULL, NULL);
}

void seizure_free(struct seizure *seizure)
{
    close(seizure->stops);
    g_hash_table_unref(seizure->signalled);
}

bool seize_thread(pid_t pid, pid_t thread)
{
    /* If we stopped, so would the target, at its next signal. */
    signal(SIGTSTP, SIG_IGN);
    signal(SIGTTOU, SIG_IGN);
    /* Its id may be another's by now. */
    return (tgkill(pid, thread, 0) == 0 || errno == EPERM) &&
           ptrace(PTRACE_SEIZE, thread, NULL, OPTIONS) == 0;
}

bool seize(pid_t pid)
{
    /* A thread that is not seized yet may start another. */
    for (bool has_new = true; has_new;) {
        g_autoptr(GArray) threads = threads_of(pid);

        has_new = false;
        FOR_EACH (pid_t, thread, threads)
            has_new |= seize_thread(pid, *thread);
    }
    return status_field(pid, "\nTracerPid:", 10) == (uint64_t)getpid();
}

void release_launched(pid_t pid, bool stays_seized)
{
    ptrace(PTRACE_SETOPTIONS, pid, NULL, OPTIONS);
    ptrace(stays_seized ? PTRACE_CONT : PTRACE_DETACH, pid, NULL, NULL);
}

static bool is_ignored(pid_t thread, int number)
{
    uint64_t by_default =
        SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGURG) | SIGNAL_BIT(SIGWINCH) | SIGNAL_BIT(SIGCONT);

    return SIGNAL_BIT(number) & (status_field(thread, "\nSigIgn:", 16) |
                                 (by_default & ~status_field(thread, "\nSigCgt:", 16)));
}

bool interrupt_thread(pid_t pid, pid_t thread)
{
    /* It may be ours already. */
    seize_thread(pid, thread);
    return ptrace(PTRACE_INTERRUPT, thread, NULL, NULL) == 0;
}

bool is_zombie(pid_t thread)
{
    return !status_field(thread, "\nFDSize:", 10);
}

bool is_stopped(pid_t thread)
{
    /* In base 36, the state's letter is a digit whatever its case. */
    return status_field(thread, "\nShdPnd:", 16) & SIGNAL_BIT(SIGSTOP) ||
           status_field(thread, "\nState:", 36) == strtoul("t", NULL, 36);
}

bool is_plain_stop(int status)
{
    return status >> 8 == PTRACE_EVENT_STOP;
}

bool is_job_stop(int status)
{
    return is_plain_stop(status) && (status & 0xff) != SIGTRAP;
}

void swallow_signal(struct seizure *seizure, pid_t thread, int number)
{
    g_hash_table_insert(seizure->signalled, GINT_TO_POINTER(thread), GINT_TO_POINTER(number));
}

static bool is_needed(const struct seizure *seizure, pid_t thread, enum wish wish)
{
    return (wish && wish != WISH_FREED) ||
           seizure->needs_hold(seizure->context, (pid_t)status_field(thread, "\nTgid:", 10));
}

/* Letting go there would cut the call short, as a signal does. */
static bool is_entering_call(pid_t thread, int status)
{
    thread_registers registers;

    return status == SYSTEM_CALL_STOP && get_registers(thread, &registers) &&
           call_result(&registers) == -ENOSYS && call_number(&registers) != SYS_rt_sigreturn;
}

static void claim_stop(pid_t thread)
{
    waitid(P_PID, thread, &(siginfo_t){0}, WSTOPPED | WNOHANG | __WALL);
}

void seizure_resume(struct seizure *seizure, pid_t thread, int status)
{
    int number = status & 0xff, event = status >> 8;

    /* After an exec that changed its id, the kernel takes no request until the stop is claimed. */
    if (event == PTRACE_EVENT_EXEC || is_plain_stop(status))
        claim_stop(thread);
    enum wish wish =
        seizure->consult ? seizure->consult(seizure->steerer, thread, status) : WISH_NONE;

    if (wish != WISH_CALLS && wish != WISH_STOPPED && is_entering_call(thread, status))
        wish = WISH_CALLS;
    enum __ptrace_request going_on = wish == WISH_CALLS ? PTRACE_SYSCALL : PTRACE_CONT;

    if (wish == WISH_STOPPED && is_plain_stop(status))
        return;
    if (wish == WISH_STOPPED)
        ptrace(PTRACE_INTERRUPT, thread, NULL, NULL);
    if (is_job_stop(status)) {
        /* Job control has stopped it, and it stays so either way. */
        ptrace(wish == WISH_FREED ? PTRACE_DETACH : PTRACE_LISTEN, thread, NULL, NULL);
        return;
    }
    bool is_ours = event || number == SYSTEM_CALL_STOP ||
                   (number == GPOINTER_TO_INT(g_hash_table_lookup(seizure->signalled,
                                                                  GINT_TO_POINTER(thread))) &&
                    g_hash_table_remove(seizure->signalled, GINT_TO_POINTER(thread)));

    /* Without ptrace, neither our stop nor a signal that is ignored would have woken it. */
    if ((is_plain_stop(status) || !is_ours) && was_interrupted(thread) &&
        (is_ours || is_ignored(thread, number)))
        restart_call(thread);
    ptrace(!is_ours || is_needed(seizure, thread, wish) ? going_on : PTRACE_DETACH, thread, NULL,
           is_ours ? 0L : (long)number);
}

void seizure_serve(struct seizure *seizure)
{
    struct signalfd_siginfo taken;
    siginfo_t stop;
    while (read(seizure->stops, &taken, sizeof(taken)) > 0)
        continue;
    for (int turn = 0; turn < STOPS_A_TURN; turn++) {
        /* A stop that is left unclaimed keeps its signal, should we be killed. */
        stop.si_pid = 0;
        if (waitid(P_ALL, 0, &stop, WEXITED | WNOHANG | WNOWAIT | __WALL) != 0 || !stop.si_pid)
            return;
        if (stop.si_code == CLD_TRAPPED) {
            seizure->on_stop(seizure->context);
            seizure_resume(seizure, stop.si_pid, stop.si_status);
        } else {
            waitpid(stop.si_pid, NULL, __WALL);
            if (seizure->consult)
                seizure->consult(seizure->steerer, stop.si_pid, THREAD_EXITED);
        }
    }
    raise(SIGCHLD);
}
