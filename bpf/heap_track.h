/*
 * Exact heap sizes, from the allocator's calls.
 *
 * A block of size class c is at least one granule (8 * 64^c bytes) and under 64 granules long.
 * So at most one starts in each granule, and a bitmap word for every 64 granules finds the start
 * of the block around an interior pointer in two look-ups.
 *
 * A forked child has no copy of its parent's blocks. It looks among those that are older than the
 * fork, and marks the ones that it frees.
 */
#pragma once

#include "unwind.h"

#define SIZE_CLASSES 6

struct block {
    __u64 start, size, site;
    __u32 born; /* the latest serial then */
    __u32 was_measured;
};

/* User space sizes both maps. */
MAP(blocks, HASH, BPF_F_NO_PREALLOC, 1, struct heap_key, struct block);
MAP(block_starts, HASH, BPF_F_NO_PREALLOC, 1, struct heap_key, __u64);

INLINE bool is_tracking(const struct thread *thread)
{
    return target.tracking && process_of(thread)->is_tracked;
}

INLINE struct heap_key granule_of(__u32 heap, __u64 address, __u32 size_class)
{
    return (struct heap_key){heap, false, tagged_key(size_class, address >> (3 + 6 * size_class))};
}

INLINE struct heap_key group_of(struct heap_key granule)
{
    return (struct heap_key){granule.heap, false, granule.place / 64};
}

VERIFIED_ALONE int remember_block(__u32 heap, __u64 start, __u64 size, __u64 site)
{
    __u32 size_class = size < 512 ? 0 : (highest_bit(size) - 3) / 6;
    struct heap_key granule = granule_of(heap, start, size_class), group = group_of(granule);
    struct block block = {start, size, site, target.last_serial};
    __u64 none = 0, *starts = bpf_map_lookup_elem(&block_starts, &group);

    if (size_class >= SIZE_CLASSES)
        return 0;
    if (!starts) {
        bpf_map_update_elem(&block_starts, &group, &none, BPF_NOEXIST);
        starts = bpf_map_lookup_elem(&block_starts, &group);
    }
    if (starts && bpf_map_update_elem(&blocks, &granule, &block, BPF_ANY) == 0)
        __sync_fetch_and_or(starts, 1ULL << granule.place % 64);
    else
        count_loss(LOSS_HEAP_TABLE);
    return 0;
}

/* A block that stays behind would lend its size to the next one there. */
INLINE void check_forgotten(struct process_state *process, long error)
{
    if (error) {
        process->is_tracked = false;
        count_loss(LOSS_HEAP_TABLE);
    }
}

/* A block that is only measured still has the bytes that were asked for, and perhaps more. */
VERIFIED_ALONE int forget_block(__u32 slot, __u64 start, bool is_measured)
{
    struct process_state *process = &AT(processes, slot);
    struct heap_key freed = {process->heaps[0].id, true, start};

    for (__u32 size_class = 0; size_class < SIZE_CLASSES; size_class++) {
        struct heap_key granule = granule_of(freed.heap, start, size_class),
                        group = group_of(granule);
        struct block *block = bpf_map_lookup_elem(&blocks, &granule);

        if (!block || block->start != start)
            continue;
        if (is_measured) {
            block->was_measured = true;
            return 0;
        }
        __u64 *starts = bpf_map_lookup_elem(&block_starts, &group);
        if (starts)
            __sync_fetch_and_and(starts, ~(1ULL << granule.place % 64));
        check_forgotten(process, bpf_map_delete_elem(&blocks, &granule));
        return 0;
    }
    if (process->heaps[1].id)
        check_forgotten(process, bpf_map_update_elem(&block_starts, &freed, &freed.place, BPF_ANY));
    return 0;
}

VERIFIED_ALONE int is_inherited(__u32 slot, __u32 generation, __u64 start, __u64 born)
{
    const struct process_state *process = &AT(processes, slot);

    /* As a loop, this has newer kernels verify the whole program twice. */
#pragma unroll
    for (__u32 younger = 0; younger < HEAP_GENERATIONS - 1; younger++) {
        struct heap_key freed = {process->heaps[younger].id, true, start};

        if (younger < generation && (born >= process->heaps[younger + 1].until ||
                                     bpf_map_lookup_elem(&block_starts, &freed)))
            return false;
    }
    return true;
}

INLINE bool try_block(struct thread *thread, struct heap_key granule, __u32 generation)
{
    struct buffer *found = &thread->found;
    struct block *entry = bpf_map_lookup_elem(&blocks, &granule);

    if (!entry)
        return false;
    struct block block = *entry;
    __u64 offset = found->pointer - block.start;
    if (offset >= block.size + !block.size ||
        (generation && !is_inherited(thread->slot, generation, block.start, block.born)))
        return false;
    if (found->need > block.size - offset) {
        /* A neighbour's entry can be freed and reused as we read it, so look twice. */
        entry = bpf_map_lookup_elem(&blocks, &granule);
        if (!entry || entry->start != block.start || entry->size != block.size ||
            entry->was_measured)
            return false;
    }
    found->region = REGION_HEAP;
    found->exact = true;
    found->start = block.start;
    found->room = block.size - offset;
    found->origin = block.site;
    return true;
}

VERIFIED_ALONE int find_in_size_class(struct thread *thread, __u32 heap, __u32 generation,
                                      __u32 size_class)
{
    if (!thread)
        return false;
    struct heap_key granule = granule_of(heap, thread->found.pointer, size_class),
                    group = group_of(granule);
    __u64 *starts = bpf_map_lookup_elem(&block_starts, &group);
    __u64 earlier = starts ? *starts & ((1ULL << granule.place % 64) - 1) : 0;

    if (starts && *starts >> granule.place % 64 & 1 && try_block(thread, granule, generation))
        return true;
    if (!earlier) {
        group.place--;
        starts = bpf_map_lookup_elem(&block_starts, &group);
        earlier = starts ? *starts : 0;
    }
    granule.place = group.place * 64 + highest_bit(earlier);
    return earlier && try_block(thread, granule, generation);
}

VERIFIED_ALONE int find_tracked_block(struct thread *thread)
{
    if (!thread)
        return false;
    for (__u32 generation = 0; generation < HEAP_GENERATIONS; generation++) {
        __u32 heap = process_of(thread)->heaps[generation].id;

        for (__u32 size_class = 0; heap && size_class < SIZE_CLASSES; size_class++)
            if (find_in_size_class(thread, heap, generation, size_class))
                return true;
    }
    return false;
}

VERIFIED_ALONE int enter_allocator(struct thread *thread, __u32 role)
{
    if (!thread)
        return 0;
    const struct value *arguments = &thread->message.registers[REGISTER_ARGUMENT];
    struct allocation *allocation = &thread->allocation;

    if ((role >= ALLOCATOR_RELEASE || role == ALLOCATOR_REALLOC) && arguments[0].bits)
        forget_block(thread->slot, arguments[0].bits, role == ALLOCATOR_MEASURE);
    /* An allocator's calls to itself are its own business, but new may have left unseen. */
    if (role >= ALLOCATOR_RELEASE ||
        (thread->sp <= allocation->sp && allocation->role != ALLOCATOR_NEW))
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
    if (allocation->role == ALLOCATOR_NEW && read_word(thread->sp) != allocation->site + 1)
        return;
    if (allocation->role == ALLOCATOR_POSIX_MEMALIGN &&
        ((int)result || !read_user(&result, sizeof(result), allocation->out)))
        return;
    if (result && allocation->role != ALLOCATOR_UNTRACKED)
        remember_block(process_of(thread)->heaps[0].id, result, allocation->size, allocation->site);
}
