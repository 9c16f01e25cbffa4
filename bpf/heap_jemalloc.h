/*
 * Heap bounds from jemalloc 5.3's own map of pages, with no probe on the allocator.
 *
 * A two-level radix tree leads to an extent, which is one large block or a slab of equal ones.
 * The tree has every page of a slab, but only the first of a large block.
 */
#pragma once

#include "heap_walk.h"
#include "ranges.h"

#define LEAF_PAGES (1ULL << 18)
#define EXTENT_ADDRESS 0xffffffffffc0ULL /* in an entry, below the size class */
#define LARGE_BLOCK_WINDOWS 16           /* 4 MiB of pages */

/* The start of edata_t. */
struct extent {
    __u64 bits, address, size;
};

enum { EXTENT_IS_SLAB = 1 << 12, EXTENT_IS_INACTIVE = 7 << 17, EXTENT_CLASS_SHIFT = 20 };

/* The entry and the extent must agree, which other versions and other data do not. */
VERIFIED_ALONE int bound_by_extent(struct thread *thread, __u64 entry, __u64 sizes)
{
    if (!thread)
        return false;
    struct buffer *found = &thread->found;
    struct extent *extent = (struct extent *)thread->window;

    bpf_probe_read_user(extent, sizeof(*extent), (const void *)(entry & EXTENT_ADDRESS));
    __u64 offset = found->pointer - extent->address, span = extent->size & -PAGE_BYTES;
    if (offset >= span || extent->bits & EXTENT_IS_INACTIVE ||
        (__u8)(extent->bits >> EXTENT_CLASS_SHIFT) != entry >> 48)
        return false;

    __u64 size = peek(sizes + (entry >> 48) * 8);
    if (!size || size > span || (extent->bits & EXTENT_IS_SLAB ? span % size : offset >= size))
        return false;
    found->region = REGION_HEAP;
    found->start = found->pointer - offset % size;
    found->room = size - offset % size;
    return true;
}

/* Leaves in `count` the last entry in the window that is not empty. */
VERIFIED_ALONE int take_last_entry(struct thread *thread, __u64 words)
{
    if (!thread)
        return LOOP_END;
    for (__u64 i = 1; i <= WINDOW_WORDS && i <= words; i++)
        if ((thread->count = AT(thread->window, words - i)) & EXTENT_ADDRESS)
            return LOOP_END;
    return thread->cursor > thread->limit ? LOOP_ON : LOOP_END;
}

static long seek_earlier_entry(__u32 turn, struct thread **context)
{
    return loop_verdict(take_last_entry(*context, peek_window_before(*context)));
}

INLINE bool enter_leaf(struct thread *thread, __u64 root, __u64 page)
{
    thread->limit = peek(root + page / LEAF_PAGES % LEAF_PAGES * 8);
    thread->cursor = thread->limit + page % LEAF_PAGES * 8;
    return thread->limit;
}

VERIFIED_ALONE int find_in_jemalloc(struct thread *thread)
{
    if (!thread)
        return false;
    const struct range_row *row = find_landmark(thread, JEMALLOC_TAG, 0);
    __u64 page = thread->found.pointer / PAGE_BYTES;

    if (!row || !enter_leaf(thread, row->jemalloc.root, page))
        return false;
    if (bound_by_extent(thread, peek(thread->cursor), row->jemalloc.sizes))
        return true;
    thread->count = 0;
    bpf_loop(LARGE_BLOCK_WINDOWS, seek_earlier_entry, &thread, 0);
    /* The block may start in the leaf before. */
    if (!(thread->count & EXTENT_ADDRESS) && thread->cursor == thread->limit &&
        enter_leaf(thread, row->jemalloc.root, page - page % LEAF_PAGES - 1)) {
        thread->cursor += 8;
        bpf_loop(LARGE_BLOCK_WINDOWS, seek_earlier_entry, &thread, 0);
    }
    return bound_by_extent(thread, thread->count, row->jemalloc.sizes);
}
