/* Processes that start others. Each call of `work` also appends a byte to $TALLY, if that is set.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <sys/epoll.h>
#include <sys/wait.h>

#include "target.h"

#define SELF "/proc/self/exe"

char small[8], spare[64];
int generation;

SEPARATE int work(int rounds)
{
    char copy[16];
    int tally = open(getenv("TALLY") ?: "/dev/null", O_WRONLY | O_APPEND);

    strcpy(copy, text(rounds));
    USE(copy);
    return (int)write(tally, "x", 1) + close(tally) + !getppid();
}

static void leaf(void)
{
    for (int i = 1; i <= 3; i++)
        work(i);
}

static void *leaf_in_thread(void *unused)
{
    leaf();
    return NULL;
}

static void in_thread(void *(*run)(void *))
{
    pthread_t thread;

    pthread_create(&thread, NULL, run, NULL);
    pthread_join(thread, NULL);
}

static void *become_leaf(void *unused)
{
    execl(SELF, "family", "threaded_leaf", NULL);
    _exit(97);
}

static void threaded_leaf(void)
{
    leaf();
    in_thread(leaf_in_thread);
}

static void *fork_leaf(void *unused)
{
    if (fork() == 0) {
        leaf();
        _exit(0);
    }
    return NULL;
}

static void await_children(void)
{
    while (wait(NULL) > 0)
        continue;
}

/* Ten processes, with this one. */
static void branch(void)
{
    char *arguments[] = {"family", "leaf", NULL};
    pid_t child;

    fork_leaf(NULL);
    in_thread(fork_leaf);
    posix_spawn(&child, SELF, NULL, NULL, arguments, environ);
    /* NOLINTNEXTLINE(clang-analyzer-security.insecureAPI.vfork): that is what is tested. */
    if (vfork() == 0) {
        execv(SELF, arguments);
        _exit(97);
    }
    if (fork() == 0)
        become_leaf(NULL);
    if (fork() == 0) {
        leaf();
        in_thread(become_leaf);
    }
    /* A daemon, which outlives both its parents. */
    if (fork() == 0) {
        if (fork() == 0) {
            fork_leaf(NULL);
            usleep(50000);
            leaf();
        }
        _exit(0);
    }
    leaf();
    await_children();
}

static void tree(void)
{
    sigset_t of_children = {0};

    /* Under ptrace, a SIGCHLD that comes in mid-call has the call made again. */
    sigaddset(&of_children, SIGCHLD);
    sigprocmask(SIG_BLOCK, &of_children, NULL);
    unsetenv("PAUSE");
    for (int i = 0; i < 20; i++) {
        if (fork() == 0) {
            branch();
            _exit(0);
        }
    }
    await_children();
}

static void overflow(void)
{
    char buffer[24];

    generation = 7;
    work(1);
    fill_then_overflow(buffer, sizeof(buffer));
}

static void overflow_after_exec(void)
{
    unsetenv("PAUSE");
    if (fork() == 0)
        execl(getenv("PROGRAM") ?: SELF, "family", "overflow", NULL);
    await_children();
}

static void overflow_in_grandchild(void)
{
    char *block = malloc(21);

    pid_t child = fork();

    if (child == 0 && fork() == 0)
        fill_then_overflow(block, 21);
    await_children();
    free(block);
}

/* Blocks of 17 to 24 bytes share a size of chunk, so each of these reuses an address. */
static void heaps_diverge(void)
{
    char *mine = malloc(17), *yours = malloc(24), *asked = malloc(17), byte;
    size_t (*usable_size)(void *) = dlsym(RTLD_DEFAULT, "malloc_usable_size");
    int turn[2];

    if (pipe(turn) != 0 || fork() == 0) {
        free(mine);
        mine = malloc(24);
        strcpy(mine, text(23));
        strcpy(asked, text(usable_size(asked) - 1));
        if (read(turn[0], &byte, 1) == 1)
            strcpy(yours, text(23));
        _exit(0);
    }
    free(yours);
    yours = malloc(17);
    if (write(turn[1], "", 1) == 1)
        await_children();
    free(mine);
    free(yours);
    free(asked);
}

/* Exits with 1 if a child's life disturbs it. */
static void undisturbed(void)
{
    struct epoll_event event;
    int status;
    pid_t child = fork();

    if (child == 0) {
        usleep(50000);
        kill(getppid(), SIGWINCH);
        become_leaf(NULL);
    }
    if (epoll_wait(epoll_create1(0), &event, 1, 300) != 0 ||
        waitpid(child, &status, WUNTRACED | WCONTINUED) != child || status != 0)
        exit(1);
}

static void on_signal(int number)
{
}

/* Exits with 1 unless a handler, and a stop that it asks for, work as ever. */
static void job_control(void)
{
    struct epoll_event event;
    int status;
    pid_t child = fork();

    if (child == 0)
        _exit(raise(SIGSTOP) + 5);
    if (waitpid(child, &status, WUNTRACED) != child || !WIFSTOPPED(status) ||
        usleep(50000) + waitpid(child, &status, WNOHANG) != 0 || kill(child, SIGCONT) != 0 ||
        waitpid(child, &status, 0) != child || WEXITSTATUS(status) != 5)
        exit(1);
    signal(SIGALRM, on_signal);
    ualarm(50000, 0);
    if (epoll_wait(epoll_create1(0), &event, 1, 5000) != -1 || errno != EINTR)
        exit(1);
}

/* Each worker calls `work` once for each byte that it reads, until the end. */
static void workers(void)
{
    char byte;

    for (int i = 0; i < 3; i++) {
        if (fork() == 0) {
            while (read(0, &byte, 1) == 1)
                work(1);
            _exit(0);
        }
    }
    if (write(1, "forked\n", 7) == 7)
        await_children();
}

static void churn(void)
{
    unsetenv("PAUSE");
    for (int status;;) {
        if (fork() == 0)
            become_leaf(NULL);
        if (wait(&status) < 0 || status != 0 || write(1, ".", 1) != 1)
            exit(1);
    }
}

static void long_write(void)
{
    static char bytes[1 << 20];
    int ends[2];

    if (pipe(ends) != 0 || fork() == 0) {
        usleep(100000);
        become_leaf(NULL);
    }
    if (fork() == 0) {
        close(ends[1]);
        usleep(400000);
        while (read(ends[0], bytes, sizeof(bytes)) > 0)
            continue;
        _exit(0);
    }
    exit(write(ends[1], bytes, sizeof(bytes)) != sizeof(bytes));
}

static void loads(void)
{
    sigset_t all;

    sigfillset(&all);
    if (getenv("DEAF"))
        sigprocmask(SIG_BLOCK, &all, NULL);
    for (int round = 0; round < 3; round++) {
        void *library = dlopen(getenv("LIBRARY"), RTLD_NOW);

        ((void (*)(const char *))dlsym(library, "greet"))(text(round + 10));
        dlclose(library);
    }
}

SCENARIOS(SCENARIO(leaf), SCENARIO(threaded_leaf), SCENARIO(tree), SCENARIO(overflow),
          SCENARIO(overflow_after_exec), SCENARIO(overflow_in_grandchild), SCENARIO(heaps_diverge),
          SCENARIO(undisturbed), SCENARIO(job_control), SCENARIO(workers), SCENARIO(churn),
          SCENARIO(long_write), SCENARIO(loads))
