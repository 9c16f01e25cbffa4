/* The programs behind kernel functions, tracepoints, system calls and watchpoints. */
#define IN_KERNEL true

#include "calls.h"
#include "identity.h"

#define NESTED_PROBES 4

#define CALL_BYTES 16 /* within which a function calls its trampoline */

/* A probe in the kernel may interrupt another, or any task, so it borrows its scratch memory. */
MAP(scratch, PERCPU_ARRAY, 0, NESTED_PROBES, __u32, struct thread);

/* NULL unless the task is traced. */
INLINE struct thread *borrow_thread(void *context)
{
    __u32 pid = current_pid();
    /* Most processes are none of ours, and should not pay for a call. */
    __u32 slot = pid && AT(processes, slot_at(pid, 0)).pid ? slot_of(pid) : NO_SLOT;

    if (!(target.scope < SCOPE_CGROUP ? slot : is_in_wide_scope(pid)) || !target.active)
        return NULL;
    for (__u32 i = 0; i < NESTED_PROBES; i++) {
        __u32 index = i;
        struct thread *thread = bpf_map_lookup_elem(&scratch, &index);

        if (thread && !__sync_lock_test_and_set(&thread->is_busy, true)) {
            identify(thread, slot, pid);
            thread->cookie = bpf_get_attach_cookie(context);
            thread->site = (__u32)thread->cookie;
            return thread;
        }
    }
    count_loss(LOSS_MISSED);
    return NULL;
}

/* With the result in thread->result, at a return. */
INLINE int finish_hit(struct thread *thread)
{
    if (thread->cookie & COOKIE_RETURN)
        leave(thread, &AT(sites, thread->site), thread->result.bits);
    else
        enter(thread, &AT(sites, thread->site));
    barrier();
    thread->is_busy = false;
    return 0;
}

/* Stored and loaded again, so that the verifier treats the pointer as a number. */
INLINE __u64 address_of(struct thread *thread, const void *context)
{
    thread->cursor = (__u64)context;
    barrier();
    return thread->cursor;
}

SEC("kprobe")
int on_kprobe(struct pt_regs *registers)
{
    struct thread *thread = borrow_thread(registers);

    if (!thread)
        return 0;
    thread->call_place = thread->sp = registers->sp - (thread->cookie & COOKIE_RETURN ? 8 : 0);
    thread->result.bits = registers->ax;
    thread->message.call.return_address = read_word(thread->sp);
    take_arguments(thread, &AT(sites, thread->site), registers);
    return finish_hit(thread);
}

INLINE int pass_trampoline(void *context)
{
    struct thread *thread = borrow_thread(context);

    if (!thread)
        return 0;
    for (int i = 0; i < ARGUMENT_REGISTERS; i++) {
        __u64 argument = 0;

        bpf_get_func_arg(context, i, &argument);
        thread->message.registers[REGISTER_ARGUMENT + i] = value_unsigned(argument);
    }
    /* After the arguments come a result if any program wants it, a frame pointer, and two return
     * addresses. */
    thread->call_place = address_of(thread, context);
    thread->sp = thread->call_place + 8 * (bpf_get_func_arg_cnt(context) + 2);
    if (read_word(thread->sp - 8) - bpf_get_func_ip(context) >= CALL_BYTES)
        thread->sp += 8;
    thread->message.call.return_address = read_word(thread->sp);
    thread->result.bits = read_word(thread->sp - 24);
    return finish_hit(thread);
}

SEC("fentry")
int on_fentry(void *context)
{
    return pass_trampoline(context);
}

SEC("fexit")
int on_fexit(void *context)
{
    return pass_trampoline(context);
}

INLINE void take_system_call(struct thread *thread)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct pt_regs *user = (struct pt_regs *)bpf_task_pt_regs(task);
    struct value *arguments = &thread->message.registers[REGISTER_ARGUMENT];

    arguments[0] = value_unsigned(user->di);
    arguments[1] = value_unsigned(user->si);
    arguments[2] = value_unsigned(user->dx);
    arguments[3] = value_unsigned(user->r10);
    arguments[4] = value_unsigned(user->r8);
    arguments[5] = value_unsigned(user->r9);
    thread->result.bits = user->ax;
    thread->call_place = address_of(thread, task);
    thread->sp = user->sp - 8;
    thread->bp = user->bp;
    thread->message.call.return_address = user->ip;
}

/* Returning 0 would hide the tracepoint from everybody else's perf events. */
SEC("tracepoint")
int on_tracepoint(void *record)
{
    struct thread *thread = borrow_thread(record);

    if (!thread)
        return 1;
    thread->sp = address_of(thread, record);
    thread->message.call.return_address = 0;
    if (AT(sites, thread->site).flags & SITE_SYSTEM_CALL)
        take_system_call(thread);
    finish_hit(thread);
    return 1;
}

/* The kernel's struct bpf_perf_event_data. */
struct sample {
    struct pt_regs registers;
    __u64 period, address;
};

/* A thread inherits its watchpoints without their cookies, so the address tells which this is. */
SEC("perf_event")
int on_write(struct sample *sample)
{
    struct thread *thread = borrow_thread(sample);
    __u64 address = sample->address, value = 0;
    __u32 index = 0;

    if (!thread)
        return 0;
    for (__u32 i = 1; i < MAX_WATCHES; i++)
        if (process_of(thread)->watches[i].address == address)
            index = i;
    struct watch *watch = &AT(process_of(thread)->watches, index);
    struct value *arguments = &thread->message.registers[REGISTER_ARGUMENT];

    if (watch->address != address ||
        !read_user(&value, at_most(watch->size, sizeof(value)), address)) {
        thread->is_busy = false;
        count_loss(LOSS_MISSED);
        return 0;
    }
    arguments[0] = value_unsigned(value);
    arguments[1] = value_unsigned(__sync_lock_test_and_set(&watch->value, value));
    thread->cookie = thread->site = watch->site;
    thread->message.call.return_address = sample->registers.ip;
    return finish_hit(thread);
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
