/* Walks x86-64 stack frames by the rules that user space took from .eh_frame. */
#pragma once

#include "ranges.h"

#define MAX_RETURN_PROBE_DEPTH 64 /* the kernel's MAX_URETPROBE_DEPTH */

/* Offsets in the ucontext that the kernel puts on the stack for a signal handler. */
enum { UCONTEXT_BP = 120, UCONTEXT_SP = 160, UCONTEXT_IP = 168 };

static long try_return_instance(__u32 turn, struct thread **context)
{
    struct thread *thread = *context;
    struct return_instance *instance = (struct return_instance *)thread->count;

    if (!instance)
        return LOOP_END;
    thread->count = (__u64)BPF_CORE_READ(instance, next);
    if (BPF_CORE_READ(instance, stack) != thread->frame.sp - 8)
        return LOOP_ON;
    thread->frame.pc = BPF_CORE_READ(instance, orig_ret_vaddr) - 1;
    return LOOP_END;
}

/* A return probe, ours or another tracer's, has swapped in the start of its trampoline page. */
VERIFIED_ALONE int restore_return_address(struct thread *thread)
{
    if (!thread)
        return 0;
    struct task_struct *task = (struct task_struct *)bpf_get_current_task();

    thread->count = (__u64)BPF_CORE_READ(task, utask, return_instances);
    bpf_loop(MAX_RETURN_PROBE_DEPTH, try_return_instance, &thread, 0);
    return 0;
}

INLINE void resume_at(struct thread *thread, __u64 return_address)
{
    thread->frame.pc = return_address - 1;
    if (return_address % PAGE_BYTES == 0)
        restore_return_address(thread);
}

/* Reading a few words costs no more than one, and spares a small frame a read of its own. */
INLINE __u64 read_return_address(struct thread *thread)
{
    __u64 words[SHORT_READ_WORDS];

    if (!read_user(words, sizeof(words), thread->sp))
        return read_word(thread->sp);
    __builtin_memcpy(thread->stack_top.words, words, sizeof(words));
    thread->stack_top.address = thread->sp;
    return words[0];
}

/* Makes thread->frame the probed function's caller. The return address is read once a call. */
INLINE void start_at_caller(struct thread *thread)
{
    struct call_header *call = &thread->message.call;

    thread->frame.sp = thread->sp + 8;
    thread->frame.bp = thread->bp;
    thread->frame.bp_address = 0;
    if (!call->return_address && !IN_KERNEL)
        call->return_address = read_return_address(thread);
    resume_at(thread, call->return_address);
    call->return_address = thread->frame.pc + 1;
}

VERIFIED_ALONE int find_caller(struct thread *thread)
{
    if (thread)
        start_at_caller(thread);
    return 0;
}

/* Reads are the dear part of unwinding, and most optimised frames never need bp. */
INLINE __u64 frame_bp(struct frame *frame)
{
    if (frame->bp_address) {
        frame->bp = read_word(frame->bp_address);
        frame->bp_address = 0;
    }
    return frame->bp;
}

/* Finds the frame's module, rule and CFA. */
INLINE bool describe_frame(struct thread *thread)
{
    struct frame *frame = &thread->frame;
    const struct segment *segment = find_segment(thread, frame->pc);

    if (!segment) {
        frame->segment = (struct segment){};
        return false;
    }
    frame->segment = *segment;
    const struct range_row *row =
        find_row(thread, CACHE_FRAMES, frame->segment.first_table + TABLE_FRAMES,
                 frame->pc - frame->segment.bias);
    if (!row)
        return false;
    frame->rule = row->frame;

    if (frame->rule.cfa == CFA_SP) {
        frame->cfa = frame->sp + frame->rule.cfa_offset;
    } else if (frame->rule.cfa == CFA_SIGNAL) {
        frame->cfa = frame->sp;
        return true;
    } else {
        frame->cfa = frame_bp(frame) + frame->rule.cfa_offset;
        if (frame->rule.cfa == CFA_AT_BP)
            frame->cfa = read_word(frame->cfa);
    }
    return frame->cfa - frame->sp - 1 < 1ULL << 31;
}

/* Moves from a described frame to its caller. A failed read gives a pc that is in no module. */
INLINE void leave_frame(struct thread *thread)
{
    struct frame *frame = &thread->frame;
    __u64 top[2];

    if (frame->rule.cfa == CFA_SIGNAL) {
        read_user(top, sizeof(top), frame->sp + UCONTEXT_SP);
        frame->bp_address = frame->sp + UCONTEXT_BP;
        frame->sp = top[0];
        frame->pc = top[1];
        return;
    }
    __u64 word = (frame->cfa - sizeof(top) - thread->stack_top.address) / 8;
    if (word < SHORT_READ_WORDS - 1) {
        top[0] = AT(thread->stack_top.words, word);
        top[1] = AT(thread->stack_top.words, word + 1);
    } else {
        read_user(top, sizeof(top), frame->cfa - sizeof(top));
    }
    if (frame->rule.bp == BP_AT_CFA) {
        frame->bp = top[0];
        frame->bp_address = frame->rule.bp_offset == -16 ? 0 : frame->cfa + frame->rule.bp_offset;
    } else if (frame->rule.bp == BP_AT_BP) {
        frame->bp_address = frame->bp + frame->rule.bp_offset;
    } else if (frame->rule.bp == BP_LOST) {
        frame->bp = frame->bp_address = 0;
    }
    frame->sp = frame->cfa;
    resume_at(thread, top[1]);
}
