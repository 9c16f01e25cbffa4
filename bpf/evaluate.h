/* The interpreter of shared/code.h. */
#pragma once

#include "fits.h"
#include "violation.h"

VERIFIED_ALONE int apply_arithmetic(struct thread *thread, __u32 operation)
{
    if (thread)
        thread->result = value_apply(operation, thread->a, thread->b);
    return 0;
}

VERIFIED_ALONE int read_row_field(struct thread *thread, __u32 field)
{
    if (!thread)
        return 0;
    struct violation_message *message = &thread->message;
    __u64 bits;

    if (field == ROW_CALLER) {
        find_caller(thread);
        bits = message->call.return_address;
    } else if (field == ROW_DURATION) {
        bits = bpf_ktime_get_ns() - message->call.started;
    } else if (field == ROW_UID) {
        bits = (__u32)bpf_get_current_uid_gid();
    } else {
        bits = field == ROW_PID ? message->pid : message->tid;
    }
    thread->result = value_unsigned(bits);
    return 0;
}

INLINE void give_verdict(struct thread *thread, __u32 check, enum truth truth)
{
    struct verdict_counts *counts = bpf_map_lookup_elem(&verdict_counts, &check);

    if (!counts)
        return;
    if (truth != TRUTH_FALSE) {
        count_one(&AT(counts->by_truth, truth));
    } else {
        enum disposal disposal = classify_violation(thread, check);

        if (disposal == DISPOSAL_SUPPRESSED)
            count_one(&counts->suppressed);
        if (disposal == DISPOSAL_VIOLATION) {
            count_one(&counts->by_truth[TRUTH_FALSE]);
            report_violation(thread, check);
        }
    }
    thread->message.buffer.region = REGION_NONE;
}

INLINE struct value load_field(const struct op *op, struct value address)
{
    __u64 bits = 0;

    if (address.state != VALUE_NATURAL ||
        !read_user(&bits, at_most(op->mode, sizeof(bits)), address.bits + op->immediate))
        return value_unknown();
    return value_extract(bits, op->shift, op->width, op->is_signed);
}

INLINE struct value length_of(struct thread *thread, struct value text, struct value limit,
                              __u8 unit)
{
    if (text.state != VALUE_NATURAL || limit.state != VALUE_NATURAL)
        return value_unknown();
    __u64 length = text_length(thread, text.bits, limit.bits, unit);

    return length == UNREADABLE ? value_unknown() : value_unsigned(length);
}

INLINE struct value fits_value(struct thread *thread, struct value pointer, struct value need)
{
    if (need.state == VALUE_NEGATIVE || (need.state == VALUE_NATURAL && !need.bits))
        return value_unsigned(true);
    if (pointer.state != VALUE_NATURAL || need.state != VALUE_NATURAL)
        return value_unknown();
    return value_of_truth(fits(thread, pointer.bits, need.bits));
}

/* The operations that are too rare to deserve a place in the loop. */
VERIFIED_ALONE int compute_rare(struct thread *thread, __u32 op_index)
{
    if (!thread)
        return 0;
    const struct op *op = &AT(code, op_index);
    enum truth truth;

    switch (op->code) {
    case OP_COPY:
        thread->result = thread->b;
        return 0;
    case OP_LOAD:
        thread->result = load_field(op, thread->a);
        return 0;
    case OP_ROW:
        return read_row_field(thread, op->mode);
    case OP_SELECT:
        truth = value_truth(thread->a);
        if (truth == TRUTH_FALSE)
            thread->result = AT(thread->message.registers, op->mode);
        else
            thread->result = truth == TRUTH_TRUE ? thread->b : value_unknown();
        return 0;
    default:
        return match_texts(thread, op->code, op->mode);
    }
}

INLINE void compute(struct thread *thread, __u32 op_index, const struct op *op)
{
    thread->a = AT(thread->message.registers, op->a);
    thread->b = op->immediate_state ? (struct value){op->immediate, op->immediate_state}
                                    : AT(thread->message.registers, op->b);
    barrier();
    if (op->code == OP_FITS)
        thread->result = fits_value(thread, thread->a, thread->b);
    else if (op->code == OP_LENGTH)
        thread->result = length_of(thread, thread->a, thread->b, op->mode);
    else if (op->code == OP_ARITHMETIC)
        apply_arithmetic(thread, op->mode);
    else if (op->code != OP_EXTRACT)
        compute_rare(thread, op_index);
    else if (value_is_integer(thread->a))
        thread->result = value_extract(thread->a.bits, op->shift, op->width, op->is_signed);
    else
        thread->result = value_unknown();
    barrier();
    AT(thread->message.registers, op->result) = thread->result;
}

static long step(__u32 turn, struct thread **context)
{
    struct thread *thread = *context;
    __u32 index = thread->next_op++;
    const struct op *op = &AT(code, index);

    if (op->code == OP_SKIP) {
        if (value_truth(AT(thread->message.registers, op->a)) == op->mode)
            thread->next_op += op->immediate;
    } else if (op->code != OP_VERDICT) {
        compute(thread, index, op);
        /* A turn of the loop costs more than most operations, so a verdict rides along. */
        op = &AT(code, thread->next_op);
        if (thread->next_op < thread->end_op && op->code == OP_VERDICT)
            thread->next_op++;
        else
            op = NULL;
    }
    if (op && op->code == OP_VERDICT)
        give_verdict(thread, op->immediate, value_truth(AT(thread->message.registers, op->a)));
    return thread->next_op < thread->end_op ? LOOP_ON : LOOP_END;
}

VERIFIED_ALONE int run_code(struct thread *thread, __u32 first, __u32 count)
{
    if (!thread)
        return 0;
    thread->next_op = first;
    thread->end_op = first + count;
    bpf_loop(count, step, &thread, 0);
    return 0;
}
