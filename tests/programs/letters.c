/* Makes the calls that a test dictates. */
#include <pthread.h>
#include <sched.h>
#include <stdint.h>
#include <time.h>

#include "target.h"

/* The nop gives the probe an emulated instruction, which makes the tests quick. */
__attribute__((patchable_function_entry(1))) SEPARATE void note(long key, long value, uint64_t wide,
                                                                const char *word)
{
    USE(key + value + (long)wide + (long)word);
}

SEPARATE void other(long key)
{
    USE(key);
}

struct line {
    long thread, milliseconds, key, value;
    uint64_t wide;
    char word[400];
};

static struct line *lines;
static size_t line_count;
static struct timespec began;

static void wait_until(long milliseconds)
{
    long nanoseconds = began.tv_nsec + milliseconds * 1000000;
    struct timespec due = {began.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000};

    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
}

static void *play(void *thread)
{
    for (const struct line *line = lines; line < lines + line_count; line++) {
        if (line->thread != (long)thread)
            continue;
        if (line->milliseconds)
            wait_until(line->milliseconds);
        if (strcmp(line->word, "other") == 0)
            other(line->key);
        else
            note(line->key, line->value, line->wide,
                 strcmp(line->word, "NULL") ? line->word : NULL);
    }
    return NULL;
}

/* Each line of input is THREAD MILLISECONDS KEY VALUE WIDE WORD. */
static void script(void)
{
    pthread_t threads[4];
    char input[600], *at;

    lines = calloc(200000, sizeof(*lines));
    for (struct line *line = lines; (at = fgets(input, sizeof(input), stdin));
         line++, line_count++) {
        line->thread = strtol(at, &at, 10);
        line->milliseconds = strtol(at, &at, 10);
        line->key = strtol(at, &at, 10);
        line->value = strtol(at, &at, 10);
        line->wide = strtoull(at, &at, 10);
        memcpy(line->word, at + 1, strcspn(at + 1, "\n"));
    }
    clock_gettime(CLOCK_MONOTONIC, &began);
    for (long i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, play, (void *)i);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
}

static long setting(const char *name)
{
    return strtol(getenv(name) ?: "0", NULL, 10);
}

/* Numbered calls, from a thread that keeps moving to another CPU. */
static void *count_up(void *thread)
{
    char word[24];
    cpu_set_t allowed, one;

    sched_getaffinity(0, sizeof(allowed), &allowed);
    for (long i = 0, count = setting("COUNT"), cpu = 0; i < count; i++) {
        if (i % 1000 == 0) {
            do
                cpu = (cpu + 1) % CPU_SETSIZE;
            while (!CPU_ISSET(cpu, &allowed));
            CPU_ZERO(&one);
            CPU_SET(cpu, &one);
            sched_setaffinity(0, sizeof(one), &one);
        }
        snprintf(word, sizeof(word), "w%ld", i);
        note((long)thread, i, (uint64_t)i * 2654435761U % (1ULL << 32), word);
    }
    return NULL;
}

static void numbered(void)
{
    pthread_t threads[4];
    long count = setting("THREADS");

    for (long i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, count_up, (void *)i);
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

static void numbered_then_idle(void)
{
    numbered();
    pause_for_tracer();
}

/* A hot function and a cool one, for two seconds. Prints the calls of the first. */
static void busy(void)
{
    struct timespec now;
    long calls = 0;

    clock_gettime(CLOCK_MONOTONIC, &began);
    do {
        for (int i = 0; i < 10000; i++)
            note(0, calls++, 0, NULL);
        if (calls % 1000000 == 0)
            other(calls);
        clock_gettime(CLOCK_MONOTONIC, &now);
    } while ((now.tv_sec - began.tv_sec) * 1000000000 + now.tv_nsec - began.tv_nsec < 2000000000);
    printf("calls %ld\n", calls);
}

SCENARIOS(SCENARIO(script), SCENARIO(numbered), SCENARIO(numbered_then_idle), SCENARIO(busy))
