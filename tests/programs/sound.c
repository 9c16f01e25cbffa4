/* Correct programs that a careless bound would accuse. */
#include <alloca.h>
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>

#include "target.h"

static volatile int yes = 1;

SEPARATE static void consume(const char *string)
{
    USE(string);
}

/* gcc merges the two calls, and gives both arrays one slot. */
SEPARATE static void merged(int is_long, const char *source)
{
    if (is_long) {
        char big[200];
        strcpy(big, source);
        consume(big);
    } else {
        char small[16];
        strcpy(small, source);
        consume(small);
    }
}

SEPARATE static void merged_the_other_way(int is_short, const char *source)
{
    if (is_short) {
        char small[16];
        strcpy(small, source);
        consume(small);
    } else {
        char big[200];
        strcpy(big, source);
        consume(big);
    }
}

static void merged_branches(void)
{
    merged(1, text(199));
    merged(0, text(15));
    merged_the_other_way(0, text(199));
    merged_the_other_way(1, text(15));
}

/* The literal has no name in DWARF, and shares the slot of a variable that is in scope. */
static void compound_literal(void)
{
    char small[16];

    if (yes)
        consume(strcpy((char[200]){0}, text(199)));
    consume(strcpy(small, text(15)));
}

/* These two exceed the variable by no more than its padding. */
SEPARATE static void close_literal(void)
{
    char small[24];

    if (yes)
        consume(strcpy((char[32]){0}, text(31)));
    consume(strcpy(small, text(23)));
}

struct label {
    char text[40];
};

SEPARATE struct label make_label(void)
{
    struct label label;

    strcpy(label.text, text(39));
    return label;
}

SEPARATE static void returned_struct(void)
{
    char small[33];

    make_label();
    consume(strcpy(small, text(32)));
}

static void whole_struct(void)
{
    static struct record {
        char name[8], rest[56];
    } global;
    struct record local, *allocated = malloc(sizeof(*allocated));

    memcpy(global.name, text(64), sizeof(global));
    memcpy(local.name, text(64), sizeof(local));
    memcpy(allocated->name, text(64), sizeof(*allocated));
    consume(local.name);
    free(allocated);
}

static void variable_length(void)
{
    char fixed[10], variable[100 + yes], *allocated = alloca(300 + (size_t)yes);

    consume(strcpy(variable, text(100)));
    consume(strcpy(allocated, text(300)));
    consume(strcpy(fixed, text(9)));
}

static void realigned(void)
{
    _Alignas(256) char aligned[100];
    char other[40], variable[20 + yes];

    consume(strcpy(aligned, text(99)));
    consume(strcpy(other, text(39)));
    consume(strcpy(variable, text(20)));
}

SEPARATE static void copy_seventh(long a, long b, long c, long d, long e, long f, char *to,
                                  size_t size, long g)
{
    consume(memcpy(to, text(size), size));
    USE(a + b + c + d + e + f + g);
}

/* The stack pointer is not where the prologue left it. */
static void pushed_arguments(void)
{
    char first[24], second[40], third[8];

    copy_seventh(1, 2, 3, 4, 5, 6, first, sizeof(first), 7);
    copy_seventh(1, 2, 3, 4, 5, 6, second, sizeof(second), 7);
    copy_seventh(1, 2, 3, 4, 5, 6, third, sizeof(third), 7);
}

/* Blocks whose data looks like a chain of chunk headers. */
static void write_over_false_headers(size_t size, uint64_t header)
{
    uint64_t *words = malloc(size);

    for (int round = 0; round < 3; round++) {
        for (size_t i = 0; i < size / 8; i++)
            words[i] = i % 2 ? header : 0;
        USE(words);
        size_t offset = size > 8192 ? 4096 : 16 * (size_t)round + 16;
        memcpy((char *)words + offset, text(size - offset), size - offset);
    }
    free(words);
}

static void *false_headers_in_thread(void *unused)
{
    write_over_false_headers(400, 0x25);
    return unused;
}

static void false_headers(void)
{
    pthread_t thread;

    write_over_false_headers(400, 0x21);
    write_over_false_headers(1 << 20, 0x1002);
    pthread_create(&thread, NULL, false_headers_in_thread, NULL);
    pthread_join(thread, NULL);
}

static void usable_size(void)
{
    char *block = malloc(1);

    consume(memcpy(block, text(100), malloc_usable_size(block)));
    free(block);
}

/* realloc copies 104 bytes of a 100-byte block. */
static void moving_realloc(void)
{
    char *block = malloc(100), *neighbour = malloc(100);

    block = realloc(block, 105);
    consume(strcpy(block, text(104)));
    free(neighbour);
    free(block);
}

static void reused_address(void)
{
    for (size_t size = 1; size < 5000; size += 7) {
        char *block = malloc(size);

        consume(memcpy(block, text(size), size));
        free(block);
    }
}

/* The child frees the block where no probe runs, and a larger one then covers it. */
static void freed_by_vfork_child(void)
{
    char *volatile before = malloc(2000), *volatile block = malloc(2000);

    if (vfork() == 0) {
        free(block);
        _exit(0);
    }
    wait(NULL);
    before = realloc(before, 9000);
    consume(memset(before, 0, 9000));
    consume(memcpy(before + 3000, text(6000), 6000));
}

/* memalign leaves a header behind, and mremap makes it stale. */
static void remapped(void)
{
    char *block = realloc(aligned_alloc(64, 300000), 1 << 20);

    consume(memcpy(block, text(1 << 20), 1 << 20));
}

static void own_mapping(void)
{
    uint64_t *words =
        mmap(NULL, 1 << 24, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    words[1] = 4098;
    consume(memcpy(words + 2, text(8192), 8192));
}

SEPARATE static void restore_frames(char *frames, const char *copy)
{
    consume(memcpy(frames, copy, 256));
}

/* Moves to another stack as greenlet does, here by no distance, and copies its frames in. */
SEPARATE static void copied_stack(void)
{
    static char copy[256];
    char *frames;

    USE(__builtin_frame_address(0));
    __asm__ volatile("add %1, %%rsp; add %1, %%rbp; mov %%rsp, %0" : "=b"(frames) : "a"(0L));
    for (size_t i = 0; i < sizeof(copy); i++)
        copy[i] = ((volatile char *)frames)[i];
    restore_frames(frames, copy);
    USE(frames);
}

static void own_sbrk(void)
{
    free(malloc(1));

    uint64_t *words = sbrk(4096);
    words[1] = 0x21;
    consume(memcpy(words + 2, text(1000), 1000));
}

__attribute__((section("table"), used)) static char first_entry[16] = "a", second_entry[16] = "b";
extern char __start_table[], __stop_table[];

static void own_section(void)
{
    consume(memcpy(__start_table, text(64), (size_t)(__stop_table - __start_table)));
}

static void *copy_to_thread_local(void *unused)
{
    static __thread char local[300];

    consume(strcpy(local, text(299)));
    return unused;
}

static void per_thread(void)
{
    pthread_t thread;

    copy_to_thread_local(NULL);
    pthread_create(&thread, NULL, copy_to_thread_local, NULL);
    pthread_join(thread, NULL);
}

static char *next_to_stack;

static void on_coroutine(void)
{
    char local[50];

    consume(strcpy(local, text(49)));
    consume(strcpy(next_to_stack, text(999)));
}

static void coroutine_stack(void)
{
    ucontext_t back, context;

    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = malloc(65536), .ss_size = 65536};
    context.uc_link = &back;
    next_to_stack = malloc(1000);
    makecontext(&context, on_coroutine, 0);
    swapcontext(&back, &context);
}

/* Threads share one arena, and keep changing it under each other's walks. */
static void *churn(void *seed)
{
    unsigned state = (unsigned)(uintptr_t)seed;
    char *blocks[64] = {0};

    for (int i = 0; i < 20000; i++) {
        size_t slot = (size_t)rand_r(&state) % 64, size = 64 + (size_t)rand_r(&state) % 3000;

        free(blocks[slot]);
        blocks[slot] = malloc(size);
        for (size_t word = 0; word < size / 8; word++)
            ((uint64_t *)blocks[slot])[word] = 0x21 + 0x10 * (word % 5);
        consume(memcpy(blocks[slot] + 16, text(size), size - 16 - size / 2 * (i % 2)));
    }
    return NULL;
}

static void changing_heap(void)
{
    pthread_t threads[3];

    mallopt(M_ARENA_MAX, 1);
    text(4000);
    for (uintptr_t i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, churn, (void *)i);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
}

SCENARIOS(SCENARIO(merged_branches), SCENARIO(compound_literal), SCENARIO(close_literal),
          SCENARIO(returned_struct), SCENARIO(whole_struct), SCENARIO(variable_length),
          SCENARIO(realigned), SCENARIO(pushed_arguments), SCENARIO(false_headers),
          SCENARIO(usable_size), SCENARIO(moving_realloc), SCENARIO(reused_address),
          SCENARIO(freed_by_vfork_child), SCENARIO(remapped), SCENARIO(own_mapping),
          SCENARIO(copied_stack), SCENARIO(own_sbrk), SCENARIO(own_section), SCENARIO(per_thread),
          SCENARIO(coroutine_stack), SCENARIO(changing_heap))
