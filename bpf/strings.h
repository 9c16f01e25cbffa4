/* Strings in the target: of any length, and on pages that need not be resident. */
#pragma once

#include "state.h"

#define UNREADABLE (~0ULL)

/* The byte offset of the window's first zero character, or the window's size. */
VERIFIED_ALONE int first_zero(struct thread *thread, __u64 lows, __u64 highs)
{
    if (!thread)
        return 0;
    for (int i = 0; i < WINDOW_WORDS; i++) {
        __u64 word = thread->window[i];
        __u64 zeros = (word - lows) & ~word & highs;

        if (zeros) {
            /* One bit for each byte below the lowest mark, summed by the multiplication. */
            __u64 below = (((zeros & -zeros) - 1) >> 7) & 0x0101010101010101ULL;

            return i * 8 + (int)((below * 0x0101010101010101ULL) >> 56);
        }
    }
    return sizeof(thread->window);
}

struct measuring {
    struct thread *thread;
    __u64 unit;
};

static long measure_window(__u32 turn, struct measuring *measuring)
{
    struct thread *thread = measuring->thread;
    __u64 unit = measuring->unit, at = thread->cursor;
    /* Never past the page, since the string may end before an unmapped one. */
    __u64 size = smaller(PAGE_BYTES - at % PAGE_BYTES + unit - 1, thread->limit - at) & -unit;

    size = at_most(size, sizeof(thread->window));
    if (!read_user(thread->window, size, at))
        return LOOP_END;

    __u64 zero = unit == 1 ? first_zero(thread, 0x0101010101010101ULL, 0x8080808080808080ULL)
                           : first_zero(thread, 0x0000000100000001ULL, 0x8000000080000000ULL);
    zero &= -unit;
    thread->cursor = at + smaller(zero, size);
    if (zero >= size && size)
        return LOOP_ON;
    thread->count = thread->cursor;
    return LOOP_END;
}

/* Leaves the length, in characters of `unit` bytes, or UNREADABLE in thread->count. */
VERIFIED_ALONE int measure_text(struct thread *thread, __u64 address, __u64 limit, __u64 unit)
{
    if (!thread)
        return 0;
    struct measuring measuring = {thread, unit};

    thread->cursor = address;
    thread->limit = address + smaller(limit, 1ULL << 48) * unit;
    thread->count = UNREADABLE;
    bpf_loop(LOOP_LIMIT, measure_window, &measuring, 0);
    if (thread->count != UNREADABLE)
        thread->count = (thread->count - address) / unit;
    return 0;
}

INLINE __u64 text_length(struct thread *thread, __u64 address, __u64 limit, __u64 unit)
{
    if (unit == 1 && (__s64)address > 0) {
        long size =
            bpf_probe_read_user_str(thread->window, sizeof(thread->window), (void *)address);

        /* Some kernels give 0 for an empty string; the slow way settles that too. */
        if (size > 0 && size < (long)sizeof(thread->window))
            return smaller(size - 1, limit);
    }
    measure_text(thread, address, limit, unit);
    return thread->count;
}

/* The byte at `index`, or -1. */
VERIFIED_ALONE int text_byte(struct text_cursor *text, __u64 index)
{
    if (!text)
        return -1;
    if (index - text->offset >= text->filled) {
        __u64 at = text->address + index;
        __u64 size = at_most(PAGE_BYTES - at % PAGE_BYTES, sizeof(text->bytes));

        if (!text->address || !read_user(text->bytes, size, at))
            return -1;
        text->offset = index;
        text->filled = size;
    }
    return AT(text->bytes, index - text->offset);
}

VERIFIED_ALONE int open_text(struct text_cursor *text, __u64 state, __u64 bits)
{
    if (!text)
        return 0;
    text->offset = 0;
    text->address = state == VALUE_NATURAL ? bits : 0;
    text->filled = state == VALUE_LITERAL || state == VALUE_COMM ? sizeof(text->bytes) : 0;
    if (state == VALUE_LITERAL)
        bpf_probe_read_kernel(text->bytes, sizeof(text->bytes), AT(literals, bits));
    else if (state == VALUE_COMM)
        bpf_get_current_comm(text->bytes, COMM_SIZE);
    return 0;
}

static long compare_byte(__u32 index, struct thread **context)
{
    struct thread *thread = *context;

    if (index >= thread->limit) {
        thread->result = value_unsigned(0);
        return LOOP_END;
    }
    int left = text_byte(&thread->texts[0], index), right = text_byte(&thread->texts[1], index);
    if (left < 0 || right < 0)
        return LOOP_END;
    if (left == right && left)
        return LOOP_ON;
    thread->result = value_signed((left > right) - (left < right));
    return LOOP_END;
}

/* `cursor` is where the candidate match starts, and `count` how much of it has matched. */
static long search_byte(__u32 turn, struct thread **context)
{
    struct thread *thread = *context;
    int wanted = text_byte(&thread->texts[1], thread->count);
    int seen = wanted > 0 ? text_byte(&thread->texts[0], thread->cursor + thread->count) : 0;

    if (wanted < 0 || seen < 0)
        return LOOP_END;
    if (!seen) {
        thread->result = value_unsigned(!wanted);
        return LOOP_END;
    }
    thread->cursor += seen != wanted;
    thread->count = seen == wanted ? thread->count + 1 : 0;
    return LOOP_ON;
}

/* OP_COMPARE and OP_CONTAINS, between thread->a and a register, into thread->result. */
VERIFIED_ALONE int match_texts(struct thread *thread, __u32 op_code, __u32 other_register)
{
    if (!thread)
        return 0;
    const struct value *other = &AT(thread->message.registers, other_register);

    open_text(&thread->texts[0], thread->a.state, thread->a.bits);
    open_text(&thread->texts[1], other->state, other->bits);
    thread->result = value_unknown();
    thread->cursor = thread->count = 0;
    thread->limit = thread->b.bits;
    if (op_code == OP_CONTAINS)
        bpf_loop(LOOP_LIMIT, search_byte, &thread, 0);
    else if (thread->b.state == VALUE_NATURAL)
        bpf_loop(LOOP_LIMIT, compare_byte, &thread, 0);
    return 0;
}
