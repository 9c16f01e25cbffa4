/* One overflow in each scenario, in the places that are hardest to see. */
#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <wchar.h>

#include "target.h"

char name[27]; /* the global */

static void global(void)
{
    fill_then_overflow(name, sizeof(name));
}

SEPARATE static void descend(char *pointer, size_t room, int depth)
{
    if (depth)
        descend(pointer, room, depth - 1);
    else
        fill_then_overflow(pointer, room);
    USE(pointer);
}

SEPARATE static void far_caller(void)
{
    char distant[33]; /* the distant buffer */

    descend(distant, sizeof(distant), 300);
}

static void *overflow_33(void *pointer)
{
    usleep(100000); /* until the owner of the stack is waiting */
    fill_then_overflow(pointer, 33);
    return NULL;
}

SEPARATE static void *lend_stack(void *unused)
{
    char lent[33];
    pthread_t borrower;

    pthread_create(&borrower, NULL, overflow_33, lent);
    pthread_join(borrower, NULL);
    return unused;
}

static void in_thread(void *(*run)(void *))
{
    pthread_t thread;

    pthread_create(&thread, NULL, run, NULL);
    pthread_join(thread, NULL);
}

static void main_threads_stack(void)
{
    lend_stack(NULL);
}

static void other_threads_stack(void)
{
    in_thread(lend_stack);
}

static char *interrupted_buffer;

static void on_signal(int number)
{
    fill_then_overflow(interrupted_buffer, 33);
    USE(number);
}

static void under_signal(void)
{
    char interrupted[33];

    interrupted_buffer = interrupted;
    signal(SIGUSR1, on_signal);
    raise(SIGUSR1);
    USE(interrupted);
}

SEPARATE static void under_return_probe(void)
{
    char watched[33];

    descend(watched, sizeof(watched), 2);
}

/* Its blocks end where their chunks do, so that both heap modes have the same answer. */
static void *overflow_block(void *unused)
{
    char *block = malloc(40); /* the allocation */

    fill_then_overflow(block + 3, 37);
    return unused;
}

static void heap(void)
{
    overflow_block(NULL);
}

static void thread_arena(void)
{
    in_thread(overflow_block);
}

static void *overflow_second_heap(void *unused)
{
    for (int i = 0; i < 700; i++)
        USE(malloc(100000));
    fill_then_overflow((char *)malloc(100008) + 100008 - 37, 37);
    return unused;
}

static void second_thread_heap(void)
{
    in_thread(overflow_second_heap);
}

static void large_heap(void)
{
    for (int i = 0; i < 300000; i++)
        USE(malloc(24 + (size_t)i % 100));
    heap();
}

static void mapped_chunk(void)
{
    char *above = malloc(300000), *block = malloc(64 * 4096 - 16 - 8);

    USE(above);
    fill_then_overflow(block + 64 * 4096 - 16 - 37, 37);
}

static void aligned(void)
{
    void *block = NULL;

    if (posix_memalign(&block, 256, 37) == 0)
        fill_then_overflow(block, 37);
    fill_then_overflow(aligned_alloc(64, 38), 38);
    fill_then_overflow(valloc(39), 39);
    fill_then_overflow(reallocarray(NULL, 5, 8), 40);
    fill_then_overflow(strdup(text(40)), 41);
}

static void every_size(void)
{
    for (size_t size = 2; size < (1UL << 29); size += size / 2 + 1) {
        char *block = malloc(size);

        fill_then_overflow(block + size - 2, 2);
        free(block);
    }
}

/* The first overflow, before the attach, destroys the header that would betray the others. */
static void damaged_before(void)
{
    char *block = malloc(40);

    USE(malloc(40));
    strcpy(block + 20, text(40));
    pause_for_tracer();
    strcpy(block + 20, text(40));
    USE(block);
}

static void repeats(void)
{
    for (int i = 0; i < 12345; i++)
        fill_then_overflow(name, sizeof(name));
}

SEPARATE static void first_caller(void)
{
    strcpy(name, text(27));
    USE(name);
}

static inline __attribute__((always_inline)) void inlined_caller(void)
{
    memcpy(name, text(28), 28);
}

static void two_sites(void)
{
    first_caller();
    inlined_caller();
    puts("survived");
}

/* The mapping outlives the process, and shows whether the write happened. */
static void until_killed(void)
{
    char *shared = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, 0, 0);

    strcpy(shared, text(5));
    strcpy(shared, "a longer string");
    puts("survived");
}

char *__strcpy_chk(char *to, const char *from, size_t size);
void *__memcpy_chk(void *to, const void *from, size_t count, size_t size);
int __sprintf_chk(char *to, int flag, size_t size, const char *format, ...);

static void fortified(void)
{
    static char padded[4][32];
    static volatile size_t unknown = (size_t)-1;
    static struct guard guard;

    save(&guard, padded[4]);
    __strcpy_chk(padded[3], text(32), unknown);
    __memcpy_chk(padded[3], text(33), 33, unknown);
    __sprintf_chk(padded[3], 1, unknown, "%s", text(32));
    restore(&guard, 1);
}

static void through_pointers(void)
{
    void *(*volatile copies[])(void *, const void *, size_t) = {memcpy, mempcpy, memcpy, memmove};

    for (size_t i = 0; i < 4; i++)
        copies[i](name, text(28), 28);
}

#ifdef LOADS
static void in_plugin(void)
{
    void (*overflow)(void) = dlsym(dlopen(getenv("PLUGIN"), RTLD_NOW), "overflow_own_stack");

    usleep(300000);
    overflow();
}

/* The program's own memory takes the place of an unloaded library's 16-byte global. */
static void after_unload(void)
{
    void *plugin = dlopen(getenv("PLUGIN"), RTLD_NOW);
    char *global = dlsym(plugin, "plugin_name");

    usleep(300000);
    strcpy(global, text(15));
    dlclose(plugin);
    char *page = mmap(global - (size_t)global % 4096, 4096, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    if (page == MAP_FAILED)
        exit(1);
    strcpy(global, text(40));
}
#else
#define in_plugin abort
#define after_unload abort
#endif

SCENARIOS(SCENARIO(global), SCENARIO(far_caller), SCENARIO(main_threads_stack),
          SCENARIO(other_threads_stack), SCENARIO(under_signal), SCENARIO(under_return_probe),
          SCENARIO(heap), SCENARIO(thread_arena), SCENARIO(second_thread_heap),
          SCENARIO(large_heap), SCENARIO(mapped_chunk), SCENARIO(aligned), SCENARIO(every_size),
          SCENARIO(damaged_before), SCENARIO(repeats), SCENARIO(two_sites), SCENARIO(until_killed),
          SCENARIO(fortified), SCENARIO(through_pointers), SCENARIO(in_plugin),
          SCENARIO(after_unload))
