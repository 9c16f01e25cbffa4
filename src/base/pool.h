/*
 * Small blocks, side by side in the order in which they are taken. With a million keys, malloc's
 * headers and a page fault for every few keys cost more than the monitors do.
 */
#pragma once

#include "base/memory.h"

#define POOL_GRAIN 8
#define POOL_SIZES 128

struct pool {
    void *spare[POOL_SIZES]; /* by size, each linked through its first word */
    char *next, *end;
    size_t total;
    GSList *chunks;
};

/* In huge pages, if it is large. g_aligned_free takes it back. */
void *allocate_pages(size_t size);

/* Zeroed. */
void *pool_take(struct pool *pool, size_t size);
void pool_give(struct pool *pool, void *block, size_t size);
void pool_clear(struct pool *pool);
