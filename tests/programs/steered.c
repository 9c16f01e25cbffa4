/* A program to steer. It asks for each action by calling `ask`, and prints what it then sees. */
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <time.h>

#include "target.h"

#define THREADS 3
#define PATIENCE_SECONDS 20

struct settings {
    short low;
    unsigned is_fast : 1, level : 11;
    float ratio;
    long high;
    struct settings *next;
};

volatile int batch_size = 100, position, gate, is_done;
volatile struct settings settings;
const int fixed = 1;
static volatile long notes, noted_by, noted_number;
static volatile double noted_real;
static char noted_text[16];

static long rounds(void)
{
    return strtol(getenv("ROUNDS") ?: "1", NULL, 10);
}

SEPARATE void ask(int n)
{
    USE(n);
}

SEPARATE void finish(void)
{
    USE(0);
}

/* Its first instruction reads what actions change. */
SEPARATE int next_batch(void)
{
    return batch_size;
}

SEPARATE long handle(struct settings *request)
{
    return request->high;
}

SEPARATE double scale(double x, double y)
{
    return x * y + x;
}

SEPARATE int refuse(int n)
{
    return n;
}

/* It spoils all that a call may. */
SEPARATE void note(long number, double real, const char *words)
{
    noted_number = number;
    noted_real = real;
    snprintf(noted_text, sizeof(noted_text), "%s %.1f", words, real);
    noted_by = gettid();
    close(-1);
    __sync_fetch_and_add(&notes, 1);
}

SEPARATE void resize(int n)
{
    batch_size = n;
    next_batch();
}

SEPARATE void quit(int status)
{
    _exit(status);
}

#define UNTIL(condition)                                                                           \
    for (time_t began = time(NULL); !(condition);)                                                 \
        if (time(NULL) > began + PATIENCE_SECONDS)                                                 \
            exit(97);                                                                              \
        else

static void rest(void)
{
    usleep(200000);
}

static void batches(void)
{
    for (int n = 1; n <= rounds(); n++) {
        ask(n);
        UNTIL(next_batch() == n)
        continue;
    }
    printf("saw %ld\n", rounds());
}

/* What each call returns, after its action has had time to be invoked. */
static void first_calls(void)
{
    struct settings request = {.high = 1};

    ask(7);
    rest();
    printf("%d", next_batch());
    printf(" %ld", handle(&request));
    errno = EDOM;
    double scaled = scale(1.5, 3);

    printf(" %g %d; %d %d %d %g %ld;", scaled, errno == EDOM, settings.low, settings.is_fast,
           settings.level, settings.ratio, settings.high);
    printf(" %ld %ld %g %s %d\n", notes, noted_number, noted_real, noted_text,
           noted_by == getpid());
}

static void second_calls(void)
{
    for (int n = 7; n <= 9; n++) {
        ask(n);
        rest();
        printf("%d%c", next_batch(), n < 9 ? ' ' : '\n');
    }
}

static void *overwrite(void *misses)
{
    for (long round = 0; round < rounds(); round++) {
        position = -1;
        *(long *)misses += position != 7;
    }
    return NULL;
}

static void overwrites(void)
{
    long at_call = 0, at_write = 0;
    pthread_t thread;
    sigset_t all;

    ask(7);
    rest();
    for (long round = 0; round < rounds(); round++) {
        batch_size = 100;
        at_call += next_batch() != 7;
    }
    sigfillset(&all);
    if (getenv("BLOCK"))
        sigprocmask(SIG_BLOCK, &all, NULL);
    pthread_create(&thread, NULL, overwrite, &at_write);
    pthread_join(thread, NULL);
    finish();
    rest();
    batch_size = position = 100;
    printf("missed %ld %ld, then %d %d\n", at_call, at_write, next_batch(), position);
}

static void unreached(void)
{
    for (int n = 1; n <= 3; n++)
        ask(n);
    rest();
    next_batch();
}

static void guarded(void)
{
    ask(7);
    rest();
    printf("%d", next_batch());
    gate = 1;
    rest();
    printf(" %d\n", next_batch());
}

/* Blocked in a call that any stop cuts short. */
static void asleep(void)
{
    struct epoll_event event;

    ask(7);
    int result = epoll_wait(epoll_create(1), &event, 1, 500);

    printf("%d %d %ld %s %d\n", result, batch_size, notes, noted_text, noted_by == getpid());
}

static void *write_often(void *unused)
{
    for (long round = 0; round < rounds(); round++)
        position = 5;
    return NULL;
}

static void writes(void)
{
    pthread_t threads[THREADS];

    position = -3;
    settings.high = 1L << 40;
    settings.low = 9;
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, write_often, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    if (!fork()) {
        position = 6;
        _exit(0);
    }
    wait(NULL);
}

static void require(int condition, const char *what)
{
    if (!condition) {
        fprintf(stderr, "hurt: %s\n", what);
        _exit(96);
    }
}

static void *be_refused(void *unused)
{
    for (int n = 0; !is_done; n++) {
        int result = refuse(n & 1);

        require(result == (n & 1) || (result == -1 && n & 1), "a skipped call");
        usleep(100);
    }
    return NULL;
}

static void *wait_calmly(void *unused)
{
    while (!is_done)
        require(poll(NULL, 0, 20) == 0, "a blocked call");
    return NULL;
}

static void end_endurance(int number)
{
    is_done = 1;
}

/* Is steered without a break, and checks itself, until SIGUSR1. */
static void endure(void)
{
    pthread_t threads[2];
    sigset_t ending;

    signal(SIGUSR1, end_endurance);
    sigemptyset(&ending);
    sigaddset(&ending, SIGUSR1);
    sigprocmask(SIG_BLOCK, &ending, NULL);
    pthread_create(&threads[0], NULL, be_refused, NULL);
    pthread_create(&threads[1], NULL, wait_calmly, NULL);
    sigprocmask(SIG_UNBLOCK, &ending, NULL);
    for (int n = 1; !is_done; n = n % 1000 + 1) {
        ask(n);
        errno = n;
        require(scale(n, 0.5) == n * 1.5 && errno == n, "registers or errno");
        require(settings.low == -settings.high, "half of an action");
        position = n;
        require(next_batch() > 0, "a store");
        usleep(100);
    }
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
    printf("sound after %ld calls\n", notes);
}

SCENARIOS(SCENARIO(batches), SCENARIO(first_calls), SCENARIO(second_calls), SCENARIO(overwrites),
          SCENARIO(unreached), SCENARIO(guarded), SCENARIO(asleep), SCENARIO(writes),
          SCENARIO(endure))
