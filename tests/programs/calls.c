/* Makes known numbers of calls, from known places. */
#include <pthread.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "target.h"

static char early[16];

__attribute__((constructor)) static void construct(void)
{
    if (getenv("EARLY"))
        strcpy(early, text(3));
}

static void copy(int count)
{
    char buffer[64];

    for (int i = 0; i < count; i++) {
        strcpy(buffer, "ten bytes.");
        strncat(buffer, "more", 2);
        memcpy(buffer, "abc", 3);
        memmove(buffer + 1, buffer, 3);
        memmove(buffer, buffer + 1, 3);
        USE(mempcpy(buffer, "abc", (size_t)i % 3));
    }
}

static void thousand(void)
{
    copy(1000);
}

static pthread_barrier_t barrier;

static void *copy_when_released(void *unused)
{
    pthread_barrier_wait(&barrier);
    copy(5000);
    return unused;
}

/* Two threads are older than the second pause, and two are younger. */
static void threads(void)
{
    pthread_t all[4];

    pthread_barrier_init(&barrier, NULL, 4);
    for (int i = 0; i < 4; i++) {
        if (i == 2)
            pause_for_tracer();
        pthread_create(&all[i], NULL, copy_when_released, NULL);
    }
    for (int i = 0; i < 4; i++)
        pthread_join(all[i], NULL);
}

static void *copy_later(void *unused)
{
    usleep(200000);
    copy(100);
    return unused;
}

static void main_thread_exits(void)
{
    pthread_t thread;

    pthread_create(&thread, NULL, copy_later, NULL);
    syscall(SYS_exit, 0);
}

static void forks(void)
{
    if (fork() == 0) {
        copy(10);
        _exit(7);
    }

    int status;
    wait(&status);
    copy(3);
    printf("child %d\n", WEXITSTATUS(status));
}

static void execs(void)
{
    copy(3);
    execl("/proc/self/exe", "again", "thousand", NULL);
}

/* Each line of input gets a round of work, with one overflow, and an answer. */
static void serve(void)
{
    static char small[8];
    char *block, byte;

    while (syscall(0, 0, &byte, 1) == 1) {
        copy(20);
        fill_then_overflow(small, sizeof(small));
        sprintf(block = malloc(30), "%d", byte);
        free(block);
        puts("served");
        fflush(stdout);
    }
}

static void spin(void)
{
    for (;;) {
        char *block = malloc(30);

        copy(1);
        sprintf(block, "%d", 1);
        free(block);
    }
}

SCENARIOS(SCENARIO(thousand), SCENARIO(threads), SCENARIO(main_thread_exits), SCENARIO(forks),
          SCENARIO(execs), SCENARIO(serve), SCENARIO(spin))
