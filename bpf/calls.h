/* A call from its entry to its return, whatever kind of probe sees them. */
#pragma once

#include "evaluate.h"

#define MAX_OPEN_CALLS 65536
#define ERESTARTSYS 512
#define ERESTART_RESTARTBLOCK 516

struct open_call {
    struct call_header header;
    struct value registers[FIRST_TEMPORARY];
};

MAP(open_calls, HASH, BPF_F_NO_PREALLOC, MAX_OPEN_CALLS, struct call_key, struct open_call);

/* The message is laid out so that its call and first registers form a struct open_call. */
INLINE struct open_call *call_of(struct thread *thread)
{
    return (struct open_call *)&thread->message.call;
}

INLINE struct call_key call_key_of(const struct thread *thread)
{
    /* The kernel's stacks are the same to every process, and exec returns in another one. */
    return (struct call_key){IN_KERNEL ? 0 : thread->message.who.serial, thread->site,
                             thread->call_place};
}

/* Where the call instruction leads: a PLT entry or a GOT slot, or 0 if it is any other kind. */
INLINE __u64 call_destination(__u64 return_address)
{
    struct __attribute__((packed, aligned(8))) {
        __u8 padding[2], opcode[2];
        __s32 displacement;
    } call;

    if (!read_user(&call, sizeof(call), return_address - sizeof(call)))
        return 0;
    bool is_direct = call.opcode[1] == 0xe8;
    bool is_through_slot = call.opcode[0] == 0xff && call.opcode[1] == 0x15;
    return is_direct || is_through_slot ? return_address + call.displacement : 0;
}

/* memcpy and memmove are one piece of code, so only the caller can tell which was meant. */
VERIFIED_ALONE int binding_by_caller(struct thread *thread, __u32 otherwise)
{
    if (!thread)
        return NO_BINDING;
    find_caller(thread);

    __u64 return_address = thread->message.call.return_address;
    __u64 key = tagged_key(thread->site, return_address) ^ (__u64)process_of(thread)->callee_table
                                                               << 32;
    typeof(&thread->callees[0]) cached = &AT(thread->callees, key ^ key >> 6);
    if (cached->key != key) {
        __u64 stub = tagged_key(thread->site, call_destination(return_address));
        const struct range_row *row =
            find_row(thread, CACHE_RARE, process_of(thread)->callee_table, stub);

        cached->key = key;
        cached->binding = row ? row->binding : otherwise;
    }
    return (int)cached->binding;
}

INLINE void await_return(struct thread *thread, const struct site *site, __u32 binding_flags,
                         struct call_counts *counts)
{
    struct call_key key = call_key_of(thread);

    find_caller(thread);
    if (!IN_KERNEL && site->flags & SITE_RETURN_PROBE &&
        bpf_get_current_task_btf()->utask->depth >= MAX_RETURN_PROBE_DEPTH) {
        count_loss(LOSS_RETURN_DEPTH);
        return;
    }
    /* A return that the kernel had no room to watch leaves its call behind. */
    if (IN_KERNEL && bpf_map_lookup_elem(&open_calls, &key)) {
        count_loss(LOSS_MISSED);
        count_one(&counts->returns);
    }
    thread->message.call.epoch = site->epoch;
    if (binding_flags & BINDING_TIMED)
        thread->message.call.started = bpf_ktime_get_ns();
    if (bpf_map_update_elem(&open_calls, &key, call_of(thread), BPF_ANY) != 0) {
        bpf_map_delete_elem(&open_calls, &key);
        count_loss(LOSS_CALL_TABLE);
        return;
    }
    count_one(&counts->awaited);
    if (binding_flags & BINDING_FITS_AT_RETURN && site->flags & SITE_IN_LIBC &&
        thread->sp > thread->awaited_sp)
        thread->awaited_sp = thread->sp;
}

/* A new call from the same depth ends the one that was reported, unless libc jumped here from it.
 */
INLINE void expire_report(struct thread *thread, const struct site *site)
{
    if (thread->sp >= thread->awaited_sp)
        thread->awaited_sp = 0;
    if (thread->sp < thread->reported.sp)
        return;
    if (thread->sp == thread->reported.sp && thread->reported.forwards &&
        thread->site != thread->reported.site)
        thread->reported.forwards = site->flags & SITE_FORWARDS;
    else
        thread->reported.sp = 0;
}

/* The context cannot be indexed, so the registers that can hold arguments are copied out. */
INLINE void take_arguments(struct thread *thread, const struct site *site,
                           struct pt_regs *registers)
{
#define COPY_OUT(name) thread->window[offsetof(struct pt_regs, name) / 8] = registers->name
    COPY_OUT(r11), COPY_OUT(r10), COPY_OUT(r9), COPY_OUT(r8), COPY_OUT(ax);
    COPY_OUT(cx), COPY_OUT(dx), COPY_OUT(si), COPY_OUT(di);
    if (site->flags & SITE_INLINE) {
        COPY_OUT(r15), COPY_OUT(r14), COPY_OUT(r13), COPY_OUT(r12);
        COPY_OUT(bp), COPY_OUT(bx), COPY_OUT(sp);
    }
    for (int i = 0; i < ARGUMENT_REGISTERS; i++)
        thread->message.registers[REGISTER_ARGUMENT + i] =
            value_unsigned(AT(thread->window, site->arguments[i]));
}

/* With the arguments in their registers, and the return address or else 0 in the call's header. */
INLINE void enter(struct thread *thread, const struct site *site)
{
    thread->message.registers[REGISTER_STACK] = value_unsigned(thread->sp);
    thread->at_return = false;
    if (!IN_KERNEL)
        expire_report(thread, site);

    __u32 index = !IN_KERNEL && site->flags & SITE_SHARED ? binding_by_caller(thread, site->binding)
                                                          : site->binding;
    struct call_counts *counts = bpf_map_lookup_elem(&call_counts, &index);
    if (counts) {
        const struct kernel_binding *binding = &AT(bindings, index);

        count_one(&counts->entries);
        thread->message.call.binding = index;
        run_code(thread, binding->entry);
        if (uses_halts && thread->is_skipped)
            thread->is_skipped = false;
        else if (binding->flags & BINDING_RETURNS)
            await_return(thread, site, binding->flags, counts);
    }
    if (!IN_KERNEL && site->allocator && is_tracking(thread))
        enter_allocator(thread, site->allocator);
}

INLINE void leave(struct thread *thread, const struct site *site, __u64 result)
{
    struct call_key key = call_key_of(thread);

    if (!IN_KERNEL && site->allocator && is_tracking(thread))
        leave_allocator(thread, result);
    if (site->binding == NO_BINDING)
        return;
    /* None if the call began before the trace did. */
    struct open_call *call = bpf_map_lookup_elem(&open_calls, &key);
    if (!call)
        return;
    *call_of(thread) = *call;
    bpf_map_delete_elem(&open_calls, &key);
    if (thread->sp >= thread->awaited_sp)
        thread->awaited_sp = 0;
    if (thread->message.call.epoch != site->epoch)
        return;

    __u32 index = thread->message.call.binding;
    struct call_counts *counts = bpf_map_lookup_elem(&call_counts, &index);
    const struct kernel_binding *binding = &AT(bindings, index);
    if (counts)
        count_one(&counts->returns);
    thread->message.registers[REGISTER_RESULT] = value_unsigned(result);
    /* A signal has come, and the call will either start again or fail with EINTR. */
    if (IN_KERNEL && site->flags & SITE_SYSTEM_CALL && -result >= ERESTARTSYS &&
        -result <= ERESTART_RESTARTBLOCK)
        thread->message.registers[REGISTER_RESULT] = value_unknown();
    thread->at_return = true;
    run_code(thread, binding->exit);
}
