/* For each line "WORK COUNT", makes that many calls and prints the ns per call. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define SLOTS 64
#define SLOT_SIZE 64

/* Lengths from 8 to 47, so that no branch or cache sees one case only. */
static char sources[SLOTS][SLOT_SIZE];
static char global[SLOTS][SLOT_SIZE];
static char *blocks[SLOTS], *interior[SLOTS], *globals[SLOTS];

static double now()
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

static void copy_long(long count)
{
    static char source[4096], destination[sizeof(source)];

    memset(source, 'x', sizeof(source) - 1);
    for (long i = 0; i < count; i++)
        strcpy(destination, source);
}

static void *copy_in_thread(void *count)
{
    copy_to_own_stack(*(long *)count);
    return NULL;
}

static void copy_in_two_threads(long count)
{
    pthread_t other;

    pthread_create(&other, NULL, copy_in_thread, &count);
    copy_to_own_stack(count);
    pthread_join(other, NULL);
}

/* The kernel emulates the first instruction of one, and only the third of the other. */
void starts_with_push(unsigned long number), starts_with_mov(unsigned long number);
__asm__(".text; .globl starts_with_push, starts_with_mov\n"
        ".type starts_with_push, @function; .type starts_with_mov, @function\n"
        "starts_with_push: .cfi_startproc; push %rbx; pop %rbx; ret; .cfi_endproc\n"
        ".size starts_with_push, .-starts_with_push\n"
        "starts_with_mov: .cfi_startproc; mov %rdi, %rax; test %rax, %rax; jz 1f; 1: ret; "
        ".cfi_endproc\n"
        ".size starts_with_mov, .-starts_with_mov");

static unsigned long next_random()
{
    static unsigned long state = 1;

    state = state * 6364136223846793005UL + 1442695040888963407UL;
    return state >> 32;
}

static void call(void (*function)(unsigned long), long count, unsigned long letters)
{
    for (long i = 0; i < count; i++)
        function(next_random() % letters);
}

static void allocate_and_free(unsigned long size)
{
    void *volatile block = malloc(size + 1);

    free(block);
}

static void ask_for_parent(unsigned long unused)
{
    getppid();
}

static void rename_self(unsigned long unused)
{
    prctl(PR_SET_NAME, "call_loop");
}

volatile unsigned long setting, watched;

static void write_watched(unsigned long number)
{
    watched = number;
}

/* Has an alarm raised, and then keeps reaching the points until its action is applied. */
static void await_action(unsigned long unused)
{
    unsigned long wanted = setting + 1;

    starts_with_mov(wanted);
    while (setting != wanted) {
        starts_with_push(0);
        watched = 0;
    }
    usleep(2000);
}

static void await_action_asleep(unsigned long unused)
{
    unsigned long wanted = setting + 1;

    starts_with_mov(wanted);
    while (setting != wanted)
        usleep(2000);
}

__attribute__((noinline)) void change_setting(unsigned long value)
{
    setting = value;
}

static void allocate()
{
    for (int i = 0; i < SLOTS; i++) {
        free(blocks[i]);
        blocks[i] = malloc(SLOT_SIZE + 40 + (size_t)i * 3);
        interior[i] = blocks[i] + 1 + i % 40;
    }
}

int main()
{
    static char input_buffer[256]; /* so that stdio allocates nothing once a tracer is counting */
    char line[64];

    for (int i = 0; i < SLOTS; i++) {
        memset(sources[i], 'a' + i % 26, 8 + (size_t)i * 7 % 40);
        globals[i] = global[i];
    }
    puts("ready");
    setvbuf(stdin, input_buffer, _IOFBF, sizeof(input_buffer));
    while (fflush(stdout) == 0 && fgets(line, sizeof(line), stdin)) {
        const char *place = strtok(line, " ");
        long count = strtol(strtok(NULL, " "), NULL, 10);

        if (strcmp(place, "heap") == 0 || strcmp(place, "interior") == 0)
            allocate();
        double start = now();
        if (strcmp(place, "malloc") == 0)
            call(allocate_and_free, count, 1000);
        else if (strcmp(place, "push") == 0 || strcmp(place, "mov") == 0)
            call(*place == 'p' ? starts_with_push : starts_with_mov, count, 1000);
        else if (strcmp(place, "few") == 0 || strcmp(place, "many") == 0)
            call(starts_with_push, count, *place == 'f' ? 16 : 1UL << 32);
        else if (strcmp(place, "getppid") == 0 || strcmp(place, "rename") == 0)
            call(*place == 'g' ? ask_for_parent : rename_self, count, 1);
        else if (strcmp(place, "write") == 0 || strcmp(place, "steer") == 0)
            call(*place == 'w' ? write_watched : await_action, count, 1000);
        else if (strcmp(place, "asleep") == 0)
            call(await_action_asleep, count, 1);
        else if (strcmp(place, "stack") == 0)
            copy_to_own_stack(count);
        else if (strcmp(place, "long") == 0 || strcmp(place, "threads") == 0)
            (*place == 'l' ? copy_long : copy_in_two_threads)(count);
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
