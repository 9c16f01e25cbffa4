/* Look-ups in the range tables, through a cache in each thread. */
#pragma once

#include "state.h"

MAP(chunks, HASH, BPF_F_NO_PREALLOC, MAX_CHUNKS, struct chunk_key, struct chunk);

INLINE __u64 spread(__u32 table, __u64 key)
{
    return (key + ((__u64)table << 20)) * 0x9e3779b97f4a7c15ULL;
}

/* Which chunk answered for similar keys last time. A wrong hint only costs the search. */
__u32 chunk_hints[8192] = {};

struct chunk_search {
    __u32 *best; /* in map memory, so that the verifier does not follow its values */
    __u64 key;
    __u32 table, bit_count;
};

static long try_chunk_bit(__u32 turn, struct chunk_search *search)
{
    struct chunk_key at = {search->table,
                           *search->best | 1U << ((search->bit_count - 1 - turn) & 31)};
    struct chunk *chunk = bpf_map_lookup_elem(&chunks, &at);

    if (chunk && chunk->start <= search->key)
        *search->best = at.index;
    return LOOP_ON;
}

/* `scratch` is a word to work in. */
INLINE struct chunk *find_chunk(__u32 table, __u64 key, __u32 *scratch)
{
    __u32 *hint = &AT(chunk_hints, spread(table, key >> 6) >> 51);
    struct chunk_key at = {table, *hint};
    struct chunk *chunk = bpf_map_lookup_elem(&chunks, &at);

    if (chunk && key >= chunk->start && key < chunk->end)
        return chunk;
    at.index = *scratch = 0;
    if (!chunk && !(chunk = bpf_map_lookup_elem(&chunks, &at)))
        return NULL;

    struct chunk_search search = {scratch, key, table, highest_bit(chunk->chunk_count) + 1};
    bpf_loop(search.bit_count, try_chunk_bit, &search, 0);
    at.index = *hint = *scratch;
    return bpf_map_lookup_elem(&chunks, &at);
}

/* All ones if a <= b, without a branch for the verifier to follow. */
INLINE __u64 ones_if_at_most(__u64 a, __u64 b)
{
    __u64 borrow = ((~b & a) | (~(a ^ b) & (b - a))) >> 63;

    barrier_var(borrow);
    return borrow - 1;
}

/* Fills `cached` with the row that holds `key`, or with the gap around it. */
VERIFIED_ALONE int load_row(struct cached_row *cached, __u32 table, __u64 key)
{
    if (!cached)
        return 0;
    struct chunk *chunk = find_chunk(table, key, &cached->found);

    /* A table that is missing may yet come, so that answer is not kept. */
    *cached = (struct cached_row){.table = table};
    if (!chunk)
        return 0;

    /* User space pads a chunk with rows that start at the highest key. */
    __u64 index = 0;
    for (__u64 bit = CHUNK_ROWS / 2; bit; bit /= 2)
        index |= bit & ones_if_at_most(AT(chunk->rows, index | bit).start, key);

    const struct range_row *row = &AT(chunk->rows, index);
    if (key < row->start) {
        cached->row.end = row->start;
    } else if (key < row->end) {
        cached->row = *row;
        cached->found = 1;
    } else {
        cached->row.start = row->end;
        cached->row.end =
            index + 1 < chunk->row_count ? AT(chunk->rows, index + 1).start : chunk->end;
    }
    return 0;
}

/* Each kind of table has cache lines of its own, so that one check's rows never evict each other.
 */
enum cache_part {
    CACHE_SEGMENTS,
    CACHE_GLOBALS,
    CACHE_FUNCTIONS,
    CACHE_SLOTS,
    CACHE_SCOPES,
    CACHE_RARE,
    CACHE_FRAMES, /* takes the remaining lines */
};

/* The row lasts until the next call. */
INLINE const struct range_row *find_row(struct thread *thread, enum cache_part part, __u32 table,
                                        __u64 key)
{
    int grain = part == CACHE_SEGMENTS ? 12 : 4, bits = part == CACHE_FRAMES ? 4 : 3;
    struct cached_row *cached =
        &AT(thread->rows, (__u64)part * 8 + (spread(table, key >> grain) >> (64 - bits)));

    if (cached->table != table || key - cached->row.start >= cached->row.end - cached->row.start)
        load_row(cached, table, key);
    return cached->found ? &cached->row : NULL;
}

INLINE const struct range_row *find_landmark(struct thread *thread, __u16 tag, __u64 key)
{
    return find_row(thread, CACHE_RARE, process_of(thread)->callee_table, tagged_key(tag, key));
}

INLINE bool may_be_unloaded(const struct process_state *process, const struct segment *segment)
{
    return segment->flags & SEGMENT_REMOVABLE && process->unloads != process->unloads_seen;
}

/* The module that is mapped at `address`. */
INLINE const struct segment *find_segment(struct thread *thread, __u64 address)
{
    const struct process_state *process = process_of(thread);
    const struct range_row *row = find_row(thread, CACHE_SEGMENTS, process->segment_table, address);

    return row && !may_be_unloaded(process, &row->segment) ? &row->segment : NULL;
}
