/* Buffers of any allocator, of thread-local storage and of mappings. */
#include <malloc.h>
#include <pthread.h>
#include <sys/mman.h>

#include "claims.h"

#define BLOCKS 200

/* The allocator itself is the oracle. No size class is as much as twice the size, plus a page. */
static void random_blocks(void)
{
    static char *blocks[BLOCKS];
    unsigned state = 1;

    for (int i = 0; i < 3000; i++) {
        char **block = &blocks[rand_r(&state) % BLOCKS];
        size_t limit = 2UL << rand_r(&state) % 21, size = 1 + rand_r(&state) % limit;
        size_t alignment = i % 3 == 2 ? 64UL << i % 7 : 0;

        if (i % 3 == 0) {
            *block = realloc(*block, size);
        } else {
            free(*block);
            *block = alignment ? memalign(alignment, size) : malloc(size);
        }

        size_t offset = i % 2 ? rand_r(&state) % size : 0;
        claim(*block + offset, size - offset, 1);

        size_t usable = malloc_usable_size(*block);
        claim(*block + offset, usable - offset, 1);
        claim(*block + offset, getenv("TIGHT") ? usable - offset + 1 : 2 * usable + 8192, 0);
    }
}

static void block_across_gigabytes(void)
{
    const size_t size = 3 << 20;

    for (int i = 0; i < 4000; i++) {
        char *block = malloc(size), *last = block + size - 1;

        if ((size_t)block >> 30 != (size_t)last >> 30) {
            claim_exactly(last, 1);
            return;
        }
    }
}

static void measured_block(void)
{
    char *block = malloc(33);
    size_t usable = malloc_usable_size(block);

    claim(block, 33, 1);
    claim_exactly(block, usable);
    free(block);
}

static void in_thread(void *(*run)(void *))
{
    pthread_t thread;

    pthread_create(&thread, NULL, run, NULL);
    pthread_join(thread, NULL);
}

static void *claim_thread_locals(void *unused)
{
    static __thread char first[21] = "initialised";
    static __thread _Alignas(128) char second[300];

    claim_exactly(first, sizeof(first));
    claim_exactly(second + 100, sizeof(second) - 100);
    return unused;
}

static void thread_locals(void)
{
    claim_thread_locals(NULL);
    in_thread(claim_thread_locals);
}

static void *allocate_once(void *unused)
{
    free(malloc(1));
    return unused;
}

static void *split_old_cache(void *unused)
{
    USE(memalign(32, 8));

    char *block = malloc(40);
    claim_exactly(block, 40);
    free(block);
    return unused;
}

/* The second thread inherits the arena, which then no longer starts with a thread cache. */
static void inherited_arena(void)
{
    in_thread(allocate_once);
    in_thread(split_old_cache);
}

static char *map_shared(char *where)
{
    return mmap(where, 8192, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
}

static void mappings(void)
{
    char *first = map_shared(mmap(NULL, 1 << 16, 0, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    char *joined = map_shared(first + 8192);

    munmap(joined + 8192, 4096);
    claim_exactly(joined + 192, 8000);
    claim(first, 16384, 1);
}

SCENARIOS(SCENARIO(random_blocks), SCENARIO(block_across_gigabytes), SCENARIO(measured_block),
          SCENARIO(thread_locals), SCENARIO(inherited_arena), SCENARIO(mappings))
