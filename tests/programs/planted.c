/*
 * Preloaded into a server. Once the file PLANTED starts with a 1, the next thread to ask the time
 * overflows one buffer of each kind, in a way that does no harm.
 */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <time.h>

#include "target.h"

#define SIZE 40

char planted_global[SIZE];
__thread char planted_per_thread[SIZE];
static char *trigger;

__attribute__((constructor)) static void map_trigger(void)
{
    int file = open(getenv("PLANTED") ?: "", O_RDWR);

    trigger = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
}

/* No allocator has 60 bytes for 40. It only claims them, as another thread may own the rest. */
SEPARATE static void overflow_heap(void)
{
    char *block = malloc(SIZE);

    snprintf(block, 60, "%d", SIZE);
    free(block);
}

SEPARATE static void overflow_each_kind(void)
{
    char planted_local[SIZE];

    fill_then_overflow(planted_local, SIZE);
    fill_then_overflow(planted_global, SIZE);
    fill_then_overflow(planted_per_thread, SIZE);
    overflow_heap();
}

int gettimeofday(struct timeval *now, void *zone)
{
    struct timespec exact;

    if (trigger && *trigger == '1' && __sync_bool_compare_and_swap(trigger, '1', '2')) {
        overflow_each_kind();
        *trigger = '3';
    }
    clock_gettime(CLOCK_REALTIME, &exact);
    *now = (struct timeval){exact.tv_sec, exact.tv_nsec / 1000};
    return 0;
}
