/* What happens when a check fails: attribute it, respond, and report it at a falling rate. */
#pragma once

#include "halt.h"
#include "strings.h"
#include "unwind.h"

#define MAX_REPEAT_KEYS 65536

MAP(repeats, HASH, BPF_F_NO_PREALLOC, MAX_REPEAT_KEYS, struct repeat_key, struct repeat_counts);

enum disposal { DISPOSAL_VIOLATION, DISPOSAL_SUPPRESSED, DISPOSAL_DUPLICATE };

/* The site is the first frame outside libc; `cursor` gets the address of its return address. */
static long record_frame(__u32 depth, struct thread **context)
{
    struct thread *thread = *context;
    struct violation_message *message = &thread->message;
    bool described = describe_frame(thread);

    /* After a smashed return address, what follows is not code. */
    if (depth && !thread->frame.segment.first_table)
        return LOOP_END;
    AT(message->frames, depth) = thread->frame.pc;
    message->frame_count = depth + 1;
    if (!thread->cursor && !(thread->frame.segment.flags & SEGMENT_LIBC)) {
        thread->cursor = thread->frame.sp - 8;
        message->site_frame = depth;
    }
    if (!described || (thread->cursor && !thread->limit))
        return LOOP_END;
    leave_frame(thread);
    return LOOP_ON;
}

/* Most repeats are only counted, and need no more of the stack than their site. */
VERIFIED_ALONE int record_stack(struct thread *thread, bool whole)
{
    if (!thread)
        return 0;
    find_caller(thread);
    thread->cursor = thread->message.site_frame = 0;
    thread->limit = whole;
    bpf_loop(MAX_STACK_FRAMES, record_frame, &thread, 0);
    return 0;
}

/* Is this libc passing on a call whose overflow has been reported, or will be at its return? */
INLINE bool is_forwarded(struct thread *thread, __u64 site_sp, bool interrupts)
{
    __u64 return_address = thread->message.key.site + 1;
    bool same_call =
        thread->reported.sp == site_sp && thread->reported.return_address == return_address;

    /* musl has no unwinding rules, so there an inner call is known by its depth and its buffer. */
    if (!site_sp)
        return (thread->sp < thread->reported.sp &&
                thread->message.buffer.pointer - thread->reported.pointer <
                    thread->reported.need) ||
               (!interrupts && !thread->at_return && thread->sp < thread->awaited_sp);
    if (same_call && (thread->reported.site != thread->site || site_sp != thread->sp))
        return true;
    return !interrupts && !thread->at_return && site_sp != thread->sp &&
           thread->awaited_sp == site_sp;
}

VERIFIED_ALONE int classify_violation(struct thread *thread, __u32 check_index)
{
    if (!thread)
        return DISPOSAL_VIOLATION;
    const struct kernel_check *check = &AT(checks, check_index);
    struct violation_message *message = &thread->message;
    __u32 site_flags = AT(sites, thread->site).flags;

    record_stack(thread, false);
    __u64 site_sp = thread->cursor;
    message->key =
        (struct repeat_key){.site = AT(message->frames, message->site_frame), .check = check_index};
    if (message->buffer.region) {
        message->key.buffer_origin = message->buffer.origin;
        message->key.buffer_id = message->buffer.id;
    }

    if (message->buffer.region && site_flags & SITE_IN_LIBC) {
        bool interrupts = check->responses & INTERRUPTING_RESPONSES && may_change(thread);

        if (is_forwarded(thread, site_sp, interrupts))
            return DISPOSAL_DUPLICATE;
        if (site_sp == thread->sp && !thread->at_return) {
            thread->reported.sp = site_sp;
            thread->reported.return_address = message->key.site + 1;
            thread->reported.site = thread->site;
            thread->reported.pointer = message->buffer.pointer;
            thread->reported.need = message->buffer.need;
            thread->reported.forwards = site_flags & SITE_FORWARDS;
        }
    }

    const struct segment *segment = find_segment(thread, message->key.site);
    if (check->is_suppressed ||
        (segment && find_row(thread, CACHE_RARE, segment->first_table + TABLE_SUPPRESSED,
                             tagged_key(check->subject, message->key.site - segment->bias))))
        return DISPOSAL_SUPPRESSED;
    return DISPOSAL_VIOLATION;
}

VERIFIED_ALONE int show_text(struct thread *thread, __u32 index, __u32 from_register)
{
    if (!thread)
        return 0;
    struct shown_text *text = &AT(thread->message.texts, index);
    struct value pointer = AT(thread->message.registers, from_register);

    measure_text(thread, value_is_integer(pointer) ? pointer.bits : 0, TEXT_SIZE, 1);
    text->length = thread->count;
    if (!read_user(text->bytes, at_most(text->length, TEXT_SIZE), pointer.bits))
        text->length = UNREADABLE;
    return 0;
}

INLINE void complete_violation(struct thread *thread, const struct kernel_check *check)
{
    struct violation_message *message = &thread->message;

    message->shows_texts = target.show_data;
    message->time = bpf_ktime_get_ns();
    bpf_get_current_comm(message->comm, sizeof(message->comm));
    record_stack(thread, true);
    for (__u32 i = 0; i < MAX_SHOWN_TEXTS; i++)
        if (target.show_data && i < check->text_count)
            show_text(thread, i, check->texts[i]);
}

INLINE bool send_violation(struct thread *thread, const struct kernel_check *check)
{
    __u64 size = offsetof(struct violation_message, registers) +
                 at_most(check->registers, REGISTER_COUNT) * sizeof(struct value);

    return bpf_ringbuf_output(&messages, &thread->message, size, 0) == 0;
}

/* Returns whether user space was told. A kill needs nothing of it, unless a core comes first. */
VERIFIED_ALONE int respond(struct thread *thread, __u32 responses, __u32 flags)
{
    if (!uses_halts || !thread)
        return false;
    if (!may_change(thread))
        return send_halt(thread, flags, 0);
    __u64 ticket =
        (responses & (RESPONSE_KILL | RESPONSE_CORE)) == RESPONSE_KILL ? 0 : take_ticket();

    if (!ticket && responses & RESPONSE_KILL && bpf_send_signal(SIGKILL) == 0)
        flags |= HALT_KILLED;
    bool is_sent = send_halt(thread, flags, ticket);

    if (ticket && !await_halt(thread, ticket, is_sent) && responses & RESPONSE_KILL)
        bpf_send_signal(SIGKILL);
    return is_sent;
}

/* So that a site is the same in every process, wherever that has its module. */
VERIFIED_ALONE int make_key_relative(struct thread *thread)
{
    if (!thread)
        return 0;
    struct repeat_key *key = &thread->message.key;
    const struct segment *segment = find_segment(thread, key->site);

    if (segment) {
        key->site -= segment->bias;
        key->module = segment->first_table;
    }
    if ((segment = find_segment(thread, key->buffer_origin)))
        key->buffer_origin -= segment->bias;
    return 0;
}

VERIFIED_ALONE int report_violation(struct thread *thread, __u32 check_index)
{
    if (!thread)
        return 0;
    const struct kernel_check *check = &AT(checks, check_index);
    struct violation_message *message = &thread->message;
    make_key_relative(thread);

    struct repeat_key key = message->key;
    struct repeat_counts none = {}, *counts = bpf_map_lookup_elem(&repeats, &key);

    if (!counts) {
        bpf_map_update_elem(&repeats, &key, &none, BPF_NOEXIST);
        counts = bpf_map_lookup_elem(&repeats, &key);
    }
    /* With the table full, every violation is sent. */
    if (!counts)
        counts = &none;
    message->count = __sync_fetch_and_add(&counts->count, 1) + 1;

    __u64 reported = counts->reported;
    __u32 responses = uses_halts ? check->responses & ~RESPONSE_LOG : 0;
    bool is_due = message->count >= reported * 10 &&
                  __sync_bool_compare_and_swap(&counts->reported, reported, message->count);

    if (!is_due && !(responses & (may_change(thread) ? ~0U : RESPONSE_INVOKE)))
        return 0;
    complete_violation(thread, check);
    if (!(responses ? respond(thread, responses, is_due ? HALT_IS_DUE : 0)
                    : send_violation(thread, check))) {
        counts->reported = reported;
        count_loss(LOSS_RING_FULL);
    }
    return 0;
}
