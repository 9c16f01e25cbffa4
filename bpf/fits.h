/* fits(p, n): finds the object that p points into, with its exact size or a safe upper bound. */
#pragma once

#include "heap_inspect.h"
#include "heap_jemalloc.h"
#include "heap_musl.h"
#include "heap_track.h"
#include "stack.h"

#define ENOENT 2

/* Whether the pointer is in a module at all. */
INLINE bool find_global(struct thread *thread)
{
    struct buffer *found = &thread->found;
    const struct segment *segment = find_segment(thread, found->pointer);

    if (!segment)
        return false;
    __u64 bias = segment->bias;
    const struct range_row *row = find_row(
        thread, CACHE_GLOBALS, segment->first_table + TABLE_GLOBALS, found->pointer - bias);
    if (row) {
        found->region = REGION_GLOBAL;
        found->origin = row->start + bias;
        found->start = row->object.id ? found->origin : 0;
        found->room = row->end + bias - found->pointer;
        found->id = row->object.id;
        found->exact = row->object.exact;
    }
    return true;
}

/* Only the thread's own, and only of modules whose block is at a fixed place. */
VERIFIED_ALONE int find_thread_local(struct thread *thread, __u64 place)
{
    if (!thread)
        return false;
    struct buffer *found = &thread->found;
    const struct range_row *block = find_landmark(thread, THREAD_LOCAL_TAG, place);

    if (!block || may_be_unloaded(process_of(thread), &block->segment))
        return false;
    __u64 key = tagged_key(THREAD_LOCAL_TAG, tagged_key(THREAD_LOCAL_TAG, place) - block->start);
    const struct range_row *row =
        find_row(thread, CACHE_GLOBALS, block->segment.first_table + TABLE_GLOBALS, key);
    if (!row)
        return false;
    found->region = REGION_GLOBAL;
    found->origin = block->segment.bias;
    found->start = row->object.id ? found->pointer - (key - row->start) : 0;
    found->room = row->end - key;
    found->id = row->object.id;
    found->exact = row->object.exact;
    return true;
}

/* The block may have been freed unseen, so its chunk must still have that size. */
VERIFIED_ALONE int confirm_tracked(struct thread *thread)
{
    if (!thread)
        return false;
    struct buffer *found = &thread->found;
    __u64 size = found->pointer - found->start + found->room;
    __u64 word = process_of(thread)->has_glibc_heap ? peek(found->start - 8) : 0;

    if (word - size > (word & IS_MAPPED ? 2 * PAGE_BYTES : 2ULL * SMALLEST_CHUNK))
        *found = (struct buffer){.pointer = found->pointer, .need = found->need};
    return found->region;
}

INLINE bool find_tracked(struct thread *thread)
{
    return find_tracked_block(thread) &&
           (thread->found.need <= thread->found.room || !process_of(thread)->tracking_in_doubt ||
            confirm_tracked(thread));
}

static long note_mapping(struct task_struct *task, struct vm_area_struct *area,
                         struct thread **context)
{
    (*context)->mapping.start = area->vm_start;
    (*context)->mapping.end = area->vm_end;
    (*context)->count = area->vm_file != NULL;
    return 0;
}

static long ignore_mapping(struct task_struct *task, struct vm_area_struct *area, void *context)
{
    return 0;
}

/*
 * Files and shared memory are mapped one by one, whereas the kernel merges anonymous neighbours.
 * A program may still join mappings on purpose, so only a write into nothing is too long.
 */
INLINE void bound_by_mapping(struct thread *thread)
{
    struct buffer *found = &thread->found;

    found->room = thread->mapping.end - found->pointer;
    if (found->need <= found->room || bpf_find_vma(bpf_get_current_task_btf(), thread->mapping.end,
                                                   ignore_mapping, NULL, 0) == -ENOENT)
        found->region = REGION_HEAP;
}

/* Fills in thread->mapping if the pointer is in anonymous memory, and else may bound the write. */
VERIFIED_ALONE int find_mapping(struct thread *thread)
{
    if (!thread)
        return false;
    thread->mapping.end = 0;
    bpf_find_vma(bpf_get_current_task_btf(), thread->found.pointer, note_mapping, &thread, 0);
    if (thread->mapping.end && thread->count) {
        bound_by_mapping(thread);
        return false;
    }
    return thread->mapping.end != 0;
}

/* Finds the object, or else returns true with the glibc arena that it is in. */
INLINE bool find_object_or_arena(struct thread *thread)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct buffer *found = &thread->found;

    find_on_own_stack(thread, task);
    barrier();
    if (found->region)
        return false;

    __u64 heap_start = task->mm->start_brk, heap_end = task->mm->brk;
    bool in_main_heap = found->pointer - heap_start < heap_end - heap_start;
    thread->walk = (struct chunk_walk){
        .start = (heap_start + 15) & ~15ULL, .end = heap_end, .seeks_first_chunk = true};
    if ((!in_main_heap && find_global(thread)) || (is_tracking(thread) && find_tracked(thread)))
        return false;

    __u64 place = found->pointer - task->thread.fsbase + THREAD_LOCAL_REACH;
    if (place < THREAD_LOCAL_REACH && find_thread_local(thread, place))
        return false;
    if (!process_of(thread)->has_glibc_heap &&
        (find_in_jemalloc(thread) || (!is_near_stack(thread, task) && find_in_musl(thread))))
        return false;
    if (in_main_heap)
        return process_of(thread)->has_glibc_heap;
    if (process_of(thread)->has_glibc_heap && find_thread_heap(thread))
        return true;
    if (!find_mapping(thread))
        return false;
    find_on_other_stack(thread);
    return !found->region && process_of(thread)->has_glibc_heap && find_mapped_chunks(thread);
}

/* A false one leaves the buffer in the message. */
INLINE enum truth fits(struct thread *thread, __u64 pointer, __u64 need)
{
    struct buffer *found = &thread->found;

    *found = (struct buffer){.pointer = pointer, .need = need};
    if (find_object_or_arena(thread))
        inspect_arena(thread);
    barrier();
    if (!found->region)
        return TRUTH_UNKNOWN;
    if (found->need <= found->room)
        return found->exact ? TRUTH_TRUE : TRUTH_BOUNDED;
    thread->message.buffer = *found;
    return TRUTH_FALSE;
}
