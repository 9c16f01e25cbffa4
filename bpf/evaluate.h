/* The interpreter of shared/code.h. */
#pragma once

#include "fits.h"
#include "statistics.h"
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
        bits = field == ROW_PID ? message->who.pid : message->who.tid;
    }
    thread->result = bits || field != ROW_CALLER ? value_unsigned(bits) : value_unknown();
    return 0;
}

VERIFIED_ALONE int locate_global(struct thread *thread)
{
    if (!thread)
        return 0;
    const struct range_row *row = find_row(thread, CACHE_RARE, process_of(thread)->callee_table,
                                           tagged_key(MODULE_TAG, thread->a.bits));

    if (row)
        thread->result = value_unsigned(row->segment.bias + thread->b.bits);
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

INLINE struct value *register_at(struct thread *thread, __u8 number)
{
    return &AT(thread->message.registers, number);
}

INLINE struct value second_operand(struct thread *thread, const struct op *op)
{
    return op->immediate_state ? (struct value){op->immediate, op->immediate_state}
                               : *register_at(thread, op->b);
}

INLINE void compute_for_event(struct thread *thread, const struct op *op)
{
    if (op->code == OP_LABELS)
        thread->result = value_unsigned(thread->labels & thread->b.bits);
    else if (op->code == OP_SAMPLE)
        thread->result = value_unsigned(is_sampled(op->mode, thread->b.bits));
    else if (op->code == OP_INTERN || op->code == OP_DIGEST)
        condense_packed(thread, op->code, op->mode);
}

/* The operations that have no stage of their own. */
VERIFIED_ALONE int compute_other(struct thread *thread)
{
    if (!thread)
        return 0;
    const struct op *op = &AT(code, thread->next_op);

    thread->a = *register_at(thread, op->a);
    thread->b = second_operand(thread, op);
    thread->result = value_unknown();
    barrier();
    if (op->code == OP_ARITHMETIC)
        apply_arithmetic(thread, op->mode);
    else if (op->code == OP_COPY || (op->code == OP_SELECT && value_truth(thread->a) == TRUTH_TRUE))
        thread->result = thread->b;
    else if (op->code == OP_SELECT && value_truth(thread->a) == TRUTH_FALSE)
        thread->result = *register_at(thread, op->mode);
    else if (op->code == OP_LOAD)
        thread->result = load_field(op, thread->a);
    else if (op->code == OP_GLOBAL)
        locate_global(thread);
    else if (uses_actions && op->code == OP_INVOCATION)
        read_invocation(thread, op->mode);
    else if (op->code == OP_ROW)
        read_row_field(thread, op->mode);
    else if (op->code == OP_COMPARE || op->code == OP_CONTAINS)
        match_texts(thread, op->code, op->mode);
    else if (uses_events)
        compute_for_event(thread, op);
    barrier();
    *register_at(thread, op->result) = thread->result;
    return 0;
}

INLINE struct value extract_field(struct thread *thread, const struct op *op)
{
    struct value whole = *register_at(thread, op->a);

    return value_is_integer(whole) ? value_extract(whole.bits, op->shift, op->width, op->is_signed)
                                   : value_unknown();
}

INLINE struct value length_of(struct thread *thread, const struct op *op)
{
    struct value text = *register_at(thread, op->a), limit = second_operand(thread, op);

    if (text.state != VALUE_NATURAL || limit.state != VALUE_NATURAL)
        return value_unknown();
    __u64 length = text_length(thread, text.bits, limit.bits, op->mode);

    return length == UNREADABLE ? value_unknown() : value_unsigned(length);
}

INLINE struct value sum_of(struct thread *thread, const struct op *op)
{
    return value_apply(ARITHMETIC_ADD, *register_at(thread, op->a), second_operand(thread, op));
}

INLINE struct value fit_of(struct thread *thread, const struct op *op)
{
    struct value pointer = *register_at(thread, op->a), need = second_operand(thread, op);

    if (need.state == VALUE_NEGATIVE || (need.state == VALUE_NATURAL && !need.bits))
        return value_unsigned(true);
    if (pointer.state != VALUE_NATURAL || need.state != VALUE_NATURAL)
        return value_unknown();
    return value_of_truth(fits(thread, pointer.bits, need.bits));
}

/* Through memory, so that the verifier sees the same state whichever stages ran. */
INLINE const struct op *next_op(struct thread *thread)
{
    barrier();
    return &AT(code, thread->next_op);
}

INLINE void finish_op(struct thread *thread, struct value result)
{
    *register_at(thread, next_op(thread)->result) = result;
    thread->next_op++;
}

#define PACKS_A_TURN 2

INLINE void take_event_stages(struct thread *thread)
{
    const struct op *op = next_op(thread);

    if (op->code == OP_FILTER) {
        enum truth truth = value_truth(*register_at(thread, op->a));

        if (truth == TRUTH_UNKNOWN)
            count_one(&AT(omissions, omissions_index(op)).unknown);
        thread->next_op += 1 + (truth <= TRUTH_UNKNOWN ? op->immediate : 0);
    }
    if ((op = next_op(thread))->code == OP_LABEL) {
        thread->labels |= 1ULL << (op->mode & (MAX_EVENTS - 1));
        thread->next_op++;
    }
    if ((op = next_op(thread))->code == OP_RECORD) {
        thread->a = *register_at(thread, op->a);
        thread->b = second_operand(thread, op);
        record(thread, op->mode);
        thread->next_op++;
    }
    for (int i = 0; i < PACKS_A_TURN && (op = next_op(thread))->code == OP_PACK; i++) {
        struct value value = *register_at(thread, op->a);

        if (op->mode)
            pack_text(thread, value.state, value.bits);
        else
            pack_value(thread, value);
        thread->next_op++;
    }
    if ((op = next_op(thread))->code == OP_SEND) {
        send_row(thread, op->immediate, op->mode);
        thread->next_op++;
    }
    if (uses_actions && next_op(thread)->code == OP_STEER) {
        steer(thread);
        thread->next_op++;
    }
}

/*
 * With return mitigations on, a call costs more than most operations. So a turn has a stage for
 * each common operation, in the order in which checks use them, and a typical check takes one.
 */
VERIFIED_ALONE int take_turn(struct thread *thread)
{
    if (!thread)
        return LOOP_END;
    const struct op *op = next_op(thread);

    if (op->code == OP_EXTRACT)
        finish_op(thread, extract_field(thread, op));
    if ((op = next_op(thread))->code == OP_LENGTH)
        finish_op(thread, length_of(thread, op));
    if ((op = next_op(thread))->code == OP_ARITHMETIC && op->mode == ARITHMETIC_ADD)
        finish_op(thread, sum_of(thread, op));
    if (next_op(thread)->code < OP_EXTRACT) {
        compute_other(thread);
        thread->next_op++;
    }
    if (!IN_KERNEL && uses_fits && (op = next_op(thread))->code == OP_FITS)
        finish_op(thread, fit_of(thread, op));
    if ((op = next_op(thread))->code == OP_SKIP)
        thread->next_op +=
            1 + (value_truth(*register_at(thread, op->a)) == op->mode ? op->immediate : 0);
    if ((op = next_op(thread))->code == OP_VERDICT) {
        give_verdict(thread, op->immediate, value_truth(*register_at(thread, op->a)));
        thread->next_op++;
    }
    if (uses_events)
        take_event_stages(thread);
    return next_op(thread)->code == OP_END ? LOOP_END : LOOP_ON;
}

static long take_next_turn(__u32 turn, struct thread **context)
{
    return loop_verdict(take_turn(*context));
}

INLINE void run_code(struct thread *thread, __u32 first)
{
    thread->next_op = first;
    thread->labels = 0;
    if (next_op(thread)->code != OP_END && take_turn(thread) == LOOP_ON)
        bpf_loop(MAX_OPS, take_next_turn, &thread, 0);
}
