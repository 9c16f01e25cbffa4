/*
 * Heap bounds from glibc's own chunk headers, with no probe on the allocator.
 *
 * Data can look like a header, so what lies near the write may pass it or cast suspicion on it,
 * but only a walk from the start of the arena ever fails it.
 */
#pragma once

#include "heap_walk.h"

#define LOOK_BACK_WORDS 32

/* Looking back doubles a check's cost and finds only repeats, so a busy thread samples it. */
#define EAGER_LOOKS_BACK 4096
#define LOOK_BACK_INTERVAL 61

/* Could a chunk end at this size word? Its successor must fit too, unless it is the last. */
VERIFIED_ALONE int looks_like_header(struct chunk_walk *walk, __u64 address, __u64 word)
{
    if (!walk)
        return false;
    __u64 size = plausible_size(walk, address - 8, word), next = address - 8 + size;

    return size && (next % PAGE_BYTES == 0 || plausible_size(walk, next, peek(next + 8)));
}

/* Fills the window from the cursor, at most to the limit or the end of the page. */
INLINE __u64 peek_window(struct thread *thread)
{
    __u64 at = thread->cursor;
    __u64 size =
        at_most(smaller(PAGE_BYTES - at % PAGE_BYTES, ((thread->limit - at - 1) & ~15ULL) + 8),
                WINDOW_BYTES);

    bpf_probe_read_user(thread->window, size, (const void *)at);
    thread->cursor = at + ((size + 15) & ~15ULL);
    return size / 8;
}

/* Text, pointers and zeros all fail this one test. */
INLINE bool is_in_size_range(const struct thread *thread, __u64 word)
{
    return word - SMALLEST_CHUNK < thread->walk.end - thread->walk.start;
}

/* The header after a chunk in use says so. The ends of strings mostly fail here. */
INLINE bool may_end_chunk(const struct thread *thread, __u64 word)
{
    return is_in_size_range(thread, word) &&
           (word & (8 | IS_MAPPED | PREVIOUS_IN_USE)) == PREVIOUS_IN_USE;
}

/* Leaves in `suspect` the first size word in the window that may be a header. */
VERIFIED_ALONE int scan_window(struct thread *thread, __u64 at, __u64 words)
{
    if (!thread)
        return LOOP_END;
    for (__u64 i = 0; i < WINDOW_WORDS && i < words; i += 2) {
        if (may_end_chunk(thread, thread->window[i]) &&
            looks_like_header(&thread->walk, at + i * 8, thread->window[i])) {
            thread->suspect = at + i * 8;
            return LOOP_END;
        }
    }
    return thread->cursor < thread->limit ? LOOP_ON : LOOP_END;
}

static long scan_next_window(__u32 turn, struct thread **context)
{
    __u64 at = (*context)->cursor, words = peek_window(*context);

    return loop_verdict(scan_window(*context, at, words));
}

/* Takes `word` for the header of the pointer's chunk. True if that passes the write. */
VERIFIED_ALONE int try_own_header(struct thread *thread, __u64 chunk, __u64 word)
{
    if (!thread)
        return false;
    __u64 size = plausible_size(&thread->walk, chunk, word), end = chunk + size + 8;

    if (!size || end <= thread->found.pointer)
        return false;
    if (end < thread->found.pointer + thread->found.need) {
        thread->suspect = end;
        return false;
    }
    if (!looks_in_use(&thread->walk, chunk, size))
        return false;
    thread->suspect = 0;
    return true;
}

/* An overflow, this one or an earlier one, destroys the header that it crosses. Its own remains. */
VERIFIED_ALONE int look_back(struct thread *thread, __u64 last_word)
{
    if (!thread)
        return false;
    __u64 size = at_most(last_word - thread->walk.start, (LOOK_BACK_WORDS - 1) * 8ULL);
    __u64 at = last_word + 8 - size;

    bpf_probe_read_user(thread->window, size, (const void *)at);
    for (__u64 i = 0; i < LOOK_BACK_WORDS && i * 8 < size; i += 2)
        if (is_in_size_range(thread, thread->window[i]) &&
            try_own_header(thread, at + i * 8 - 8, thread->window[i]))
            return true;
    return false;
}

/* Bounds the write by a walk, unless the last one cleared the same suspect in the same chunk. */
VERIFIED_ALONE int settle_by_walk(struct thread *thread)
{
    if (!thread)
        return 0;
    struct buffer *found = &thread->found;
    struct chunk_walk *walk = &thread->walk;
    __u64 chunk = thread->last_walk.chunk, size = thread->last_walk.size;

    if (!walk->mapped && thread->suspect == thread->last_walk.suspect &&
        found->pointer >= chunk + 16 && found->pointer + found->need <= chunk + size + 8 &&
        (peek(chunk + 8) & ~(__u64)CHUNK_FLAGS) == size && looks_in_use(walk, chunk, size)) {
        bound_by_chunk(thread, chunk, size);
        return 0;
    }
    if (walk->seeks_first_chunk && !find_first_chunk(thread, walk->start))
        return 0;
    if (!bound_by_walk(thread, walk->seeks_first_chunk ? thread->arena.first_chunk : walk->start)) {
        if (found->region)
            process_of(thread)->heap_is_damaged = true;
    } else if (!walk->mapped) {
        thread->last_walk.chunk = walk->chunk;
        thread->last_walk.size = walk->size;
        thread->last_walk.suspect = thread->suspect;
    }
    return 0;
}

/* Scans the size words from `first` to the end of the write. */
VERIFIED_ALONE int scan_write(struct thread *thread, __u64 first)
{
    if (!thread)
        return 0;
    thread->cursor = first;
    thread->limit = thread->found.pointer + thread->found.need;
    bpf_loop(LOOP_LIMIT, scan_next_window, &thread, 0);
    return 0;
}

enum first_look { LOOK_DECIDED, LOOK_COVERED, LOOK_CLEAR, LOOK_UNSURE };

/*
 * One read serves the whole range of a short write, and the word before a pointer that may start a
 * block. COVERED: that word could be a header that covers the write. CLEAR: no word could be one.
 */
INLINE enum first_look take_first_look(struct thread *thread, __u64 word_before, __u64 stop)
{
    bool may_start_block = thread->found.pointer % 16 == 0;
    __u64 first = may_start_block ? word_before : word_before + 16;
    __u64 words[SHORT_READ_WORDS] = {}, span = ((stop - first - 1) & ~15ULL) + 8;
    bool is_clear = span <= sizeof(words);

    if ((!is_clear && !may_start_block) ||
        !read_user(words, at_most(is_clear ? span : 8, sizeof(words)), first))
        return LOOK_UNSURE;
    for (int i = 2; i < SHORT_READ_WORDS; i += 2)
        is_clear &= !may_end_chunk(thread, words[i]);
    if (!may_start_block)
        return is_clear && !may_end_chunk(thread, words[0]) ? LOOK_CLEAR : LOOK_UNSURE;

    __u64 size = thread->walk.size = plausible_size(&thread->walk, word_before - 8, words[0]);
    if (!size)
        return is_clear ? LOOK_CLEAR : LOOK_UNSURE;
    if (stop <= word_before + size)
        return is_clear ? LOOK_DECIDED : LOOK_COVERED;
    thread->suspect = word_before + size;
    return LOOK_DECIDED;
}

INLINE bool should_look_back(struct thread *thread)
{
    return thread->at_return || process_of(thread)->heap_is_damaged ||
           ++thread->unsure_writes < EAGER_LOOKS_BACK ||
           thread->unsure_writes % LOOK_BACK_INTERVAL == 0;
}

/* Sets `suspect` if the write, in the arena that thread->walk describes, may cross a size word. */
INLINE void examine_write(struct thread *thread)
{
    __u64 pointer = thread->found.pointer, stop = pointer + thread->found.need;
    __u64 word_before = ((pointer - 9) & ~15ULL) + 8;

    thread->suspect = thread->found.need > thread->walk.end - pointer ? thread->walk.end : 0;
    if (thread->suspect || stop <= word_before + 16)
        return;
    enum first_look look = take_first_look(thread, word_before, stop);
    if (look == LOOK_DECIDED)
        return;
    if (look == LOOK_COVERED && looks_in_use(&thread->walk, word_before - 8, thread->walk.size))
        return;
    if (look != LOOK_CLEAR)
        scan_write(thread, word_before + 16);
    if (!thread->suspect && should_look_back(thread) && !look_back(thread, word_before) &&
        thread->at_return)
        thread->suspect = thread->suspect ?: word_before;
}

INLINE void inspect_arena(struct thread *thread)
{
    if (thread->found.pointer < thread->walk.start + 16)
        return;
    if (!thread->walk.mapped)
        examine_write(thread);
    barrier();
    if (thread->walk.mapped || thread->suspect) {
        settle_by_walk(thread);
    } else {
        thread->found.region = REGION_HEAP;
        thread->found.room = thread->found.need;
    }
}

/* The start of glibc's heap_info, which heads each heap of a secondary arena. */
struct heap_info {
    __u64 arena, previous, size, mapped_size;
};

/* Fills in thread->walk if the pointer is in such a heap. */
VERIFIED_ALONE int find_thread_heap(struct thread *thread)
{
    if (!thread)
        return false;
    __u64 base = thread->found.pointer & -THREAD_HEAP_SIZE;
    struct heap_info heap;

    if (bpf_probe_read_user(&heap, sizeof(heap), (const void *)base) != 0)
        return false;
    /* An arena's state follows the header of its first heap, which gives the header's size. */
    __u64 header_size = heap.arena % THREAD_HEAP_SIZE;
    bool is_first = heap.arena - header_size == base;
    if ((header_size != 32 && header_size != 48) || is_first == (heap.previous != 0) ||
        heap.previous % THREAD_HEAP_SIZE || (heap.size | heap.mapped_size) % PAGE_BYTES ||
        heap.mapped_size > THREAD_HEAP_SIZE || thread->found.pointer - base >= heap.size)
        return false;
    thread->walk = (struct chunk_walk){
        .start = base + header_size, .end = base + heap.size, .seeks_first_chunk = is_first};
    return true;
}

/* Chunks with a mapping of their own, several of which the kernel may have merged into one. */
INLINE bool find_mapped_chunks(struct thread *thread)
{
    thread->walk = (struct chunk_walk){
        .start = thread->mapping.start, .end = thread->mapping.end, .mapped = true};
    return peek(thread->mapping.start + 8) % PAGE_BYTES == IS_MAPPED;
}
