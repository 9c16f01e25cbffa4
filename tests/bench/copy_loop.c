/* For each line "PLACE COUNT", makes that many strcpy calls there and prints the ns per call. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define SLOTS 64
#define SLOT_SIZE 64

/* Lengths from 8 to 47, so that no branch or cache sees one case only. */
static char sources[SLOTS][SLOT_SIZE];
static char global[SLOTS][SLOT_SIZE];
static char *blocks[SLOTS], *interior[SLOTS], *globals[SLOTS];

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

__attribute__((noinline)) static void copy_to(char *const *places, long count)
{
    for (long i = 0; i < count; i++)
        strcpy(places[i % SLOTS], sources[i % SLOTS]);
}

__attribute__((noinline)) static void copy_to_own_stack(long count)
{
    char buffer[SLOT_SIZE];

    for (long i = 0; i < count; i++)
        strcpy(buffer, sources[i % SLOTS]);
}

__attribute__((noinline)) static void copy_to_callers_stack(long count)
{
    char buffer[SLOT_SIZE], *places[SLOTS];

    for (int i = 0; i < SLOTS; i++)
        places[i] = buffer;
    copy_to(places, count);
}

static void allocate(void)
{
    for (int i = 0; i < SLOTS; i++) {
        free(blocks[i]);
        blocks[i] = malloc(SLOT_SIZE + 40 + (size_t)i * 3);
        interior[i] = blocks[i] + 1 + i % 40;
    }
}

int main(void)
{
    char line[64];

    for (int i = 0; i < SLOTS; i++) {
        memset(sources[i], 'a' + i % 26, 8 + (size_t)i * 7 % 40);
        globals[i] = global[i];
    }
    puts("ready");
    while (fflush(stdout) == 0 && fgets(line, sizeof(line), stdin)) {
        const char *place = strtok(line, " ");
        long count = strtol(strtok(NULL, " "), NULL, 10);

        allocate();
        double start = now();
        if (strcmp(place, "stack") == 0)
            copy_to_own_stack(count);
        else if (strcmp(place, "caller") == 0)
            copy_to_callers_stack(count);
        else if (strcmp(place, "global") == 0)
            copy_to(globals, count);
        else
            copy_to(strcmp(place, "heap") == 0 ? blocks : interior, count);
        printf("%f\n", (now() - start) / (double)count);
    }
    return 0;
}
