/* fits(p, n): finds the object that p points into, with its exact size or a safe upper bound. */
#pragma once

#include "heap_inspect.h"
#include "heap_track.h"
#include "stack.h"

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

VERIFIED_ALONE int find_tracked(struct thread *thread)
{
    if (!thread)
        return false;
    struct buffer *found = &thread->found;

    find_tracked_block(found);
    if (found->region && found->need > found->room && target.tracking_in_doubt) {
        /* The block may have been freed unseen, so its chunk must still have that size. */
        __u64 size = found->pointer - found->start + found->room;
        __u64 word = target.glibc_heap ? peek(found->start - 8) : 0;

        if (word - size > (word & IS_MAPPED ? 2 * PAGE_BYTES : 2 * SMALLEST_CHUNK))
            *found = (struct buffer){.pointer = found->pointer, .need = found->need};
    }
    return found->region;
}

static long note_mapping(struct task_struct *task, struct vm_area_struct *area,
                         struct thread **context)
{
    if (!area->vm_file) {
        (*context)->mapping.start = area->vm_start;
        (*context)->mapping.end = area->vm_end;
    }
    return 0;
}

VERIFIED_ALONE int find_in_mapping(struct thread *thread)
{
    if (!thread || (target.glibc_heap && inspect_thread_heap(thread)))
        return 0;
    thread->mapping.end = 0;
    bpf_find_vma(bpf_get_current_task_btf(), thread->found.pointer, note_mapping, &thread, 0);
    if (!thread->mapping.end)
        return 0;
    find_on_other_stack(thread);
    if (!thread->found.region && target.glibc_heap)
        inspect_mapping(thread);
    return 0;
}

INLINE void find_object(struct thread *thread)
{
    struct task_struct *task = bpf_get_current_task_btf();
    __u64 heap_start = task->mm->start_brk, heap_end = task->mm->brk;
    bool in_main_heap = thread->found.pointer - heap_start < heap_end - heap_start;

    find_on_own_stack(thread, task);
    if (thread->found.region || (!in_main_heap && find_global(thread)))
        return;
    if (target.tracking && find_tracked(thread))
        return;
    if (!in_main_heap)
        find_in_mapping(thread);
    else if (target.glibc_heap)
        inspect_arena(thread, (heap_start + 15) & ~15ULL, heap_end, true);
}

/* An enum truth. A false one leaves the buffer in the message. */
VERIFIED_ALONE int fits(struct thread *thread, __u64 pointer, __u64 need)
{
    if (!thread)
        return TRUTH_UNKNOWN;
    struct buffer *found = &thread->found;

    *found = (struct buffer){.pointer = pointer, .need = need};
    find_object(thread);
    if (!found->region)
        return TRUTH_UNKNOWN;
    if (found->need <= found->room)
        return found->exact ? TRUTH_TRUE : TRUTH_BOUNDED;
    thread->message.buffer = *found;
    return TRUTH_FALSE;
}
