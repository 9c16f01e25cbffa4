/* Calls that responses must get ahead of. Each scenario prints what it saw, and ROUNDS sets its
 * size. */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "target.h"

#define THREADS 4
#define UNTOUCHED "intact"

static char (*shared)[64];
static pthread_barrier_t together;
static int unchanged;

static long rounds(void)
{
    return strtol(getenv("ROUNDS") ?: "1", NULL, 10);
}

static void in_threads(void *(*work)(void *))
{
    pthread_t threads[THREADS];
    sigset_t all;

    sigfillset(&all);
    if (getenv("BLOCK"))
        sigprocmask(SIG_BLOCK, &all, NULL);
    pthread_barrier_init(&together, NULL, THREADS);
    for (long i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, work, shared ? shared[i] : NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

static void map_shared(void)
{
    shared = mmap(NULL, THREADS * sizeof(*shared), PROT_READ | PROT_WRITE,
                  MAP_SHARED | MAP_ANONYMOUS, -1, 0);
}

static void *overflow_often(void *unused)
{
    for (long round = 0; round < rounds() / THREADS; round++) {
        char name[8] = UNTOUCHED;
        char *result = strcpy(name, text(100 + round));

        __sync_fetch_and_add(&unchanged, result == name && strcmp(name, UNTOUCHED) == 0);
    }
    return NULL;
}

static void overflows(void)
{
    text(100 + rounds());
    in_threads(overflow_often);
    printf("unchanged %d\n", unchanged);
}

SEPARATE static void copy_long_name(char *place)
{
    strcpy(place, "a name that is too long"); /* the long copy */
    USE(place);
}

static void *copy_often(void *place)
{
    for (long round = 0; round < rounds() / THREADS; round++) {
        memcpy(place, UNTOUCHED, sizeof(UNTOUCHED));
        copy_long_name(place);
        __sync_fetch_and_add(&unchanged, strcmp(place, UNTOUCHED) == 0);
    }
    return NULL;
}

static void copies(void)
{
    map_shared();
    in_threads(copy_often);
    printf("unchanged %d\n", unchanged);
}

static void *copy_together(void *place)
{
    pthread_barrier_wait(&together);
    copy_long_name(place);
    return NULL;
}

/* In each child, all threads make a bad call at once. */
static void children(void)
{
    int status = 0, endings[NSIG] = {0};

    map_shared();
    for (long round = 0; round < rounds(); round++) {
        memset(shared, 0, THREADS * sizeof(*shared));
        pid_t child = fork();

        if (!child) {
            in_threads(copy_together);
            _exit(0);
        }
        waitpid(child, &status, WUNTRACED);
        endings[WIFSTOPPED(status) ? WSTOPSIG(status) : WTERMSIG(status)]++;
        if (WIFSTOPPED(status) && kill(child, SIGKILL) == 0)
            waitpid(child, NULL, 0);
        unchanged += !(shared[0][0] | shared[1][0] | shared[2][0] | shared[3][0]);
    }
    printf("unchanged %d stop %d term %d kill %d\n", unchanged, endings[SIGSTOP], endings[SIGTERM],
           endings[SIGKILL]);
}

static void once(void)
{
    static char place[64] = UNTOUCHED;

    copy_long_name(place);
    printf("now %s\n", place);
}

static void take_signal(int number)
{
}

static void handles_term(void)
{
    signal(SIGTERM, take_signal);
    once();
}

static void reads_too_much(void)
{
    char line[8];
    volatile size_t size = 64;
    ssize_t result = read(STDIN_FILENO, line, size);

    printf("%zd %s\n", result, strerror(errno));
}

/* The kernel runs the first instruction of each before the thread can be stopped. */
SEPARATE static int load_first(const int *place)
{
    return *place;
}

SEPARATE static void store_first(int *place, int value)
{
    *place = value;
}

static void first_instructions(void)
{
    int place = 1;

    store_first(&place, -5);
    printf("%d %d\n", place, load_first(NULL));
}

SCENARIOS(SCENARIO(overflows), SCENARIO(copies), SCENARIO(children), SCENARIO(once),
          SCENARIO(handles_term), SCENARIO(reads_too_much), SCENARIO(first_instructions))
