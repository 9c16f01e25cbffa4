#include "base/pool.h"

#include <string.h>
#include <sys/mman.h>

#define CACHE_LINE 64
#define HUGE_PAGE (2UL << 20)
#define FIRST_CHUNK (16UL << 10)

void *allocate_pages(size_t size)
{
    void *pages = g_aligned_alloc(1, size, size >= HUGE_PAGE ? HUGE_PAGE : CACHE_LINE);

    if (size >= HUGE_PAGE)
        madvise(pages, size, MADV_HUGEPAGE);
    return pages;
}

static size_t grains_of(size_t size)
{
#ifdef __SANITIZE_ADDRESS__
    return POOL_SIZES; /* it watches only what malloc gives */
#else
    return (size + POOL_GRAIN - 1) / POOL_GRAIN;
#endif
}

static void add_chunk(struct pool *pool)
{
    size_t size = pool->total >= HUGE_PAGE / 2 ? HUGE_PAGE : MAX(pool->total, FIRST_CHUNK);

    pool->next = allocate_pages(size);
    pool->end = pool->next + size;
    pool->total += size;
    pool->chunks = g_slist_prepend(pool->chunks, pool->next);
}

void *pool_take(struct pool *pool, size_t size)
{
    size_t grains = grains_of(size);

    if (grains >= POOL_SIZES)
        return g_malloc0(size);

    void **block = pool->spare[grains];
    if (block) {
        pool->spare[grains] = *block;
        return memset(block, 0, size);
    }
    if ((size_t)(pool->end - pool->next) < grains * POOL_GRAIN)
        add_chunk(pool);
    pool->next += grains * POOL_GRAIN;
    return memset(pool->next - grains * POOL_GRAIN, 0, size);
}

void pool_give(struct pool *pool, void *block, size_t size)
{
    size_t grains = grains_of(size);

    if (grains >= POOL_SIZES) {
        g_free(block);
        return;
    }
    *(void **)block = pool->spare[grains];
    pool->spare[grains] = block;
}

void pool_clear(struct pool *pool)
{
    g_slist_free_full(pool->chunks, g_aligned_free);
    *pool = (struct pool){0};
}
