/*
 * Heap bounds from the allocator of musl 1.2, with no probe on it.
 *
 * The word before a block leads to its group of equal slots, and that to the group's description,
 * on a page that starts with the process's secret. So no data can pass for a header.
 */
#pragma once

#include "heap_walk.h"
#include "ranges.h"

#define SLOT_UNIT 16
#define SLOT_HEADER 4
#define HEADER_WINDOWS 8 /* 4 KiB back from the pointer */

/* The end of struct meta. */
struct group_description {
    __u64 group, masks;
    __u64 last_slot : 5, is_freeable : 1, slot_class : 6, pages : 52;
};

static const __u16 slot_units[64] = {
    1,   2,   3,   4,    5,    6,    7,    8,    9,    10,   12,   15,   18,   20,   25,   31,
    36,  42,  50,  63,   72,   84,   102,  127,  146,  170,  204,  255,  292,  340,  409,  511,
    584, 682, 818, 1023, 1169, 1364, 1637, 2047, 2340, 2730, 3276, 4095, 4680, 5460, 6552, 8191};

/* Groups nest in the slots of larger ones. Any that holds the pointer gives a safe bound. */
VERIFIED_ALONE int bound_by_group(struct thread *thread, __u64 group)
{
    if (!thread)
        return false;
    struct group_description described;
    __u64 address = peek(group);

    if (!address ||
        bpf_probe_read_user(&described, sizeof(described), (void *)(address + 16)) != 0 ||
        described.group != group || peek(address & -PAGE_BYTES) != thread->count)
        return false;

    __u64 offset = thread->found.pointer - group - SLOT_UNIT;
    __u64 stride = !described.last_slot && described.pages
                       ? described.pages * PAGE_BYTES - SLOT_UNIT
                       : (__u64)AT(slot_units, described.slot_class) * SLOT_UNIT;
    if (!stride || offset / stride > described.last_slot || offset % stride >= stride - SLOT_HEADER)
        return false;
    thread->found.region = REGION_HEAP;
    thread->found.room = stride - SLOT_HEADER - offset % stride;
    return true;
}

/* A header has a zero in its fifth byte, and the distance to the group in its last two. */
VERIFIED_ALONE int try_headers(struct thread *thread, __u64 words)
{
    if (!thread)
        return LOOP_END;
    for (__u64 i = 1; i < WINDOW_WORDS && i < words; i += 2) {
        __u64 header = AT(thread->window, words - i), units = header >> 48;

        if (!(__u8)(header >> 32) && (units || AT(thread->window, words - i - 1) > PAGE_BYTES) &&
            bound_by_group(thread, thread->cursor + (words - i - 1) * 8 - units * SLOT_UNIT))
            return LOOP_END;
    }
    return LOOP_ON;
}

static long seek_earlier_header(__u32 turn, struct thread **context)
{
    return loop_verdict(try_headers(*context, peek_window_before(*context)));
}

VERIFIED_ALONE int find_in_musl(struct thread *thread)
{
    if (!thread)
        return false;
    const struct range_row *row = find_landmark(thread, MUSL_TAG, 0);

    if (!row)
        return false;
    thread->count = row->musl_secret;
    thread->cursor = thread->found.pointer & -SLOT_UNIT;
    thread->limit = 0;
    bpf_loop(HEADER_WINDOWS, seek_earlier_header, &thread, 0);
    return thread->found.region;
}
