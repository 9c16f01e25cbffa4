/*
 * Exact heap sizes, from the allocator's calls.
 *
 * A block of size class c is at least one granule (8 * 64^c bytes) and under 64 granules long.
 * So at most one starts in each granule, and a bitmap word for every 64 granules finds the start
 * of the block around an interior pointer in two look-ups.
 */
#pragma once

#include "unwind.h"

#define SIZE_CLASSES 6

struct block {
    __u64 start, size, site;
};

/* User space sizes both maps. */
MAP(blocks, HASH, BPF_F_NO_PREALLOC, 1, __u64, struct block);
MAP(block_starts, HASH, BPF_F_NO_PREALLOC, 1, __u64, __u64);

INLINE __u64 granule_of(__u64 address, __u32 size_class)
{
    return tagged_key(size_class, address >> (3 + 6 * size_class));
}

VERIFIED_ALONE int remember_block(__u64 start, __u64 size, __u64 site)
{
    __u32 size_class = size < 512 ? 0 : (highest_bit(size) - 3) / 6;
    __u64 granule = granule_of(start, size_class), group = granule / 64, none = 0;
    struct block block = {start, size, site};
    __u64 *starts = bpf_map_lookup_elem(&block_starts, &group);

    if (size_class >= SIZE_CLASSES)
        return 0;
    if (!starts) {
        bpf_map_update_elem(&block_starts, &group, &none, BPF_NOEXIST);
        starts = bpf_map_lookup_elem(&block_starts, &group);
    }
    if (starts && bpf_map_update_elem(&blocks, &granule, &block, BPF_ANY) == 0)
        __sync_fetch_and_or(starts, 1ULL << granule % 64);
    else
        count_loss(LOSS_HEAP_TABLE);
    return 0;
}

VERIFIED_ALONE int forget_block(__u64 start)
{
    for (__u32 size_class = 0; size_class < SIZE_CLASSES; size_class++) {
        __u64 granule = granule_of(start, size_class), group = granule / 64;
        struct block *block = bpf_map_lookup_elem(&blocks, &granule);

        if (!block || block->start != start)
            continue;
        __u64 *starts = bpf_map_lookup_elem(&block_starts, &group);
        if (starts)
            __sync_fetch_and_and(starts, ~(1ULL << granule % 64));
        /* A block that stays behind would lend its size to the next one there. */
        if (bpf_map_delete_elem(&blocks, &granule) != 0) {
            target.tracking = false;
            count_loss(LOSS_HEAP_TABLE);
        }
        break;
    }
    return 0;
}

INLINE bool try_block(struct buffer *found, __u64 granule)
{
    struct block *entry = bpf_map_lookup_elem(&blocks, &granule);

    if (!entry)
        return false;
    struct block block = *entry;
    __u64 offset = found->pointer - block.start;
    if (offset >= block.size + !block.size)
        return false;
    if (found->need > block.size - offset) {
        /* A neighbour's entry can be freed and reused as we read it, so look twice. */
        entry = bpf_map_lookup_elem(&blocks, &granule);
        if (!entry || entry->start != block.start || entry->size != block.size)
            return false;
    }
    found->region = REGION_HEAP;
    found->exact = true;
    found->start = block.start;
    found->room = block.size - offset;
    found->origin = block.site;
    return true;
}

VERIFIED_ALONE int find_in_size_class(struct buffer *found, __u32 size_class)
{
    if (!found)
        return false;
    __u64 granule = granule_of(found->pointer, size_class), group = granule / 64;
    __u64 *starts = bpf_map_lookup_elem(&block_starts, &group);
    __u64 earlier = starts ? *starts & ((1ULL << granule % 64) - 1) : 0;

    if (starts && *starts >> granule % 64 & 1 && try_block(found, granule))
        return true;
    if (!earlier) {
        group--;
        starts = bpf_map_lookup_elem(&block_starts, &group);
        earlier = starts ? *starts : 0;
    }
    return earlier && try_block(found, group * 64 + highest_bit(earlier));
}

INLINE bool find_tracked_block(struct buffer *found)
{
    for (__u32 size_class = 0; size_class < SIZE_CLASSES; size_class++)
        if (find_in_size_class(found, size_class))
            return true;
    return false;
}

VERIFIED_ALONE int enter_allocator(struct thread *thread, __u32 role)
{
    if (!thread)
        return 0;
    const struct value *arguments = &thread->message.registers[REGISTER_ARGUMENT];
    struct allocation *allocation = &thread->allocation;

    if ((role == ALLOCATOR_RELEASE || role == ALLOCATOR_REALLOC) && arguments[0].bits)
        forget_block(arguments[0].bits);
    /* An allocator's calls to itself are its own business. */
    if (role == ALLOCATOR_RELEASE || thread->sp <= allocation->sp)
        return 0;

    find_caller(thread);
    *allocation = (struct allocation){thread->sp, arguments[0].bits, 0, thread->frame.pc, role};
    if (role == ALLOCATOR_CALLOC) {
        allocation->size *= arguments[1].bits;
    } else if (role == ALLOCATOR_REALLOC || role == ALLOCATOR_MEMALIGN) {
        allocation->size = arguments[1].bits;
    } else if (role == ALLOCATOR_POSIX_MEMALIGN) {
        allocation->out = arguments[0].bits;
        allocation->size = arguments[2].bits;
    }
    return 0;
}

INLINE void leave_allocator(struct thread *thread, __u64 result)
{
    struct allocation *allocation = &thread->allocation;

    if (thread->sp != allocation->sp)
        return;
    allocation->sp = 0;
    if (allocation->role == ALLOCATOR_POSIX_MEMALIGN &&
        ((int)result || !read_user(&result, sizeof(result), allocation->out)))
        return;
    if (result && allocation->role != ALLOCATOR_UNTRACKED)
        remember_block(result, allocation->size, allocation->site);
}
