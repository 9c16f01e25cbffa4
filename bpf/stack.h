/* Finds the stack object that thread->found.pointer points into. */
#pragma once

#include "unwind.h"

#define MAX_SEARCHED_FRAMES 4096
#define MAX_SEARCHED_THREADS 4096
#define LARGEST_STACK (1ULL << 30)
#define LARGEST_COROUTINE_STACK (1ULL << 20)

/* Narrows the frame's bound to a variable's, if one that is in scope covers the pointer. */
INLINE void narrow_to_slot(struct thread *thread)
{
    struct buffer *found = &thread->found;
    __u32 tables = thread->frame.segment.first_table;
    __u64 address = thread->frame.pc - thread->frame.segment.bias;
    const struct range_row *row =
        find_row(thread, CACHE_FUNCTIONS, tables + TABLE_FUNCTIONS, address);

    if (!row)
        return;
    __u64 key = slot_key(row->function, (__s32)(found->pointer - thread->frame.cfa));
    row = find_row(thread, CACHE_SLOTS, tables + TABLE_SLOTS, key);
    if (!row)
        return;
    struct range_row slot = *row;
    __u64 room = slot.end - key + slot.object.slack;
    if (room > found->room ||
        !find_row(thread, CACHE_SCOPES, tables + TABLE_SCOPES, scope_key(slot.object.id, address)))
        return;
    found->room = room;
    found->start = found->pointer - (key - slot.start);
    found->id = slot.object.id;
    found->exact = slot.object.exact;
}

INLINE void measure_in_frame(struct thread *thread)
{
    struct buffer *found = &thread->found;
    __u64 saved = thread->frame.cfa - thread->frame.rule.saved_bytes;

    if (found->pointer >= saved)
        return;
    found->region = REGION_STACK;
    found->room = saved - found->pointer;
    found->origin = thread->frame.pc;
    narrow_to_slot(thread);
}

VERIFIED_ALONE int search_frame(struct thread *thread)
{
    if (!thread || thread->found.pointer < thread->frame.sp || !describe_frame(thread))
        return LOOP_END;
    if (thread->found.pointer < thread->frame.cfa) {
        measure_in_frame(thread);
        return LOOP_END;
    }
    leave_frame(thread);
    return LOOP_ON;
}

static long search_next_frame(__u32 depth, struct thread **context)
{
    return loop_verdict(search_frame(*context));
}

/* Only spares the unwinding: whatever the frames say is right on any stack. */
INLINE bool is_near_stack(const struct thread *thread, struct task_struct *task)
{
    __u64 sp = thread->sp, thread_pointer = task->thread.fsbase, reach = task->mm->start_stack - sp;

    /* A thread's control block sits at the top of its stack. */
    if (thread_pointer - sp < reach)
        reach = thread_pointer - sp;
    return thread->found.pointer - sp < (reach < LARGEST_STACK ? reach : LARGEST_COROUTINE_STACK);
}

INLINE void find_on_own_stack(struct thread *thread, struct task_struct *task)
{
    if (!is_near_stack(thread, task))
        return;
    start_at_caller(thread);
    /* Most buffers are in the first frames, which a loop would double the calls for. */
    if (search_frame(thread) == LOOP_ON && search_frame(thread) == LOOP_ON)
        bpf_loop(MAX_SEARCHED_FRAMES, search_next_frame, &thread, 0);
}

/* Changes whenever the thread has run. 0 while it is on a CPU, when its saved registers are stale.
 */
INLINE __u64 resting_mark(struct task_struct *task)
{
    __u64 switches = BPF_CORE_READ(task, nvcsw) + BPF_CORE_READ(task, nivcsw);

    if (BPF_CORE_READ_BITFIELD_PROBED((struct task_struct___scheduled *)task, on_cpu))
        return 0;
    return switches + 1;
}

struct thread_search {
    struct thread *thread;
    __u64 registers_offset; /* in a kernel stack */
    __u64 list_head;
};

INLINE struct pt_regs *saved_registers(struct task_struct *task, __u64 offset)
{
    return (struct pt_regs *)((__u64)BPF_CORE_READ(task, stack) + offset);
}

/* Keeps in `limit` the thread whose stack pointer is the nearest below the pointer. */
static long consider_thread(__u32 turn, struct thread_search *search)
{
    struct thread *thread = search->thread;
    struct list_head *previous = (struct list_head *)thread->cursor;
    struct list_head *node = BPF_CORE_READ(previous, next);
    __u64 sp;

    if (!node || (__u64)node == search->list_head)
        return LOOP_END;
    thread->cursor = (__u64)node;

    struct task_struct *task =
        (struct task_struct *)((__u64)node -
                               bpf_core_field_offset(struct task_struct, thread_node));
    bpf_probe_read_kernel(&sp, sizeof(sp), &saved_registers(task, search->registers_offset)->sp);
    if (sp < thread->mapping.start || sp >= thread->mapping.end)
        return LOOP_ON;
    thread->stackless.end = 0;
    if (sp <= thread->found.pointer && sp > thread->frame.sp) {
        thread->frame.sp = sp;
        thread->limit = (__u64)task;
    }
    return LOOP_ON;
}

/* Needs thread->mapping. */
VERIFIED_ALONE int find_on_other_stack(struct thread *thread)
{
    if (!thread)
        return 0;
    struct task_struct *current = bpf_get_current_task_btf();

    thread->mapping.threads = current->signal->nr_threads;
    if (thread->mapping.threads < 2 || (thread->stackless.start == thread->mapping.start &&
                                        thread->stackless.end == thread->mapping.end &&
                                        thread->stackless.threads == thread->mapping.threads))
        return 0;
    thread->stackless = thread->mapping;

    /* Stored and loaded again, so that the verifier treats the pointers as numbers. */
    thread->cursor = bpf_task_pt_regs(current);
    thread->limit = (__u64)BPF_CORE_READ(current, signal);
    barrier();
    struct thread_search search = {thread, thread->cursor - (__u64)BPF_CORE_READ(current, stack),
                                   thread->limit +
                                       bpf_core_field_offset(struct signal_struct, thread_head)};
    thread->cursor = search.list_head;
    thread->limit = thread->frame.sp = 0;
    bpf_loop(MAX_SEARCHED_THREADS, consider_thread, &search, 0);

    struct task_struct *owner = (struct task_struct *)thread->limit;
    __u64 mark = owner ? resting_mark(owner) : 0;
    if (!mark)
        return 0;
    struct pt_regs *registers = (struct pt_regs *)thread->window;
    bpf_probe_read_kernel(registers, sizeof(*registers),
                          saved_registers(owner, search.registers_offset));
    thread->frame = (struct frame){.pc = registers->ip, .sp = registers->sp, .bp = registers->bp};
    bpf_loop(MAX_SEARCHED_FRAMES, search_next_frame, &thread, 0);
    if (resting_mark(owner) != mark)
        thread->found.region = REGION_NONE;
    return 0;
}
