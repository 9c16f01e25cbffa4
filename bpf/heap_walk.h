/*
 * glibc's chunks, and the walk that finds for certain which one a pointer is in.
 *
 * A chunk starts at a multiple of 16, has its size word 8 bytes in, and its data after that, up to
 * the next chunk's size word.
 */
#pragma once

#include "state.h"

enum { PREVIOUS_IN_USE = 1, IS_MAPPED = 2, CHUNK_FLAGS = 7, SMALLEST_CHUNK = 32 };

#define WINDOW_BYTES (WINDOW_WORDS * 8ULL)
#define USUAL_MAPPING_THRESHOLD (128 << 10)
#define THREAD_HEAP_SIZE (64ULL << 20) /* and alignment, of the heaps of secondary arenas */
#define ARENA_STATE_BYTES 2200         /* struct malloc_state, since glibc 2.27 */
#define FIRST_CHUNK_REACH 8192         /* places at which an arena's first chunk is sought */

/*
 * A walk reads one window at a step. Beyond the free steps it spends credit, which a thread earns
 * with time, so that walks take a few percent of that at most.
 */
#define FREE_STEPS 32
#define MOST_CREDIT (1 << 18)
#define CREDIT_INTERVAL_NS 4000

/* The size of the chunk at `chunk` if `word` could be its size word, else 0. */
INLINE __u64 plausible_size(const struct chunk_walk *walk, __u64 chunk, __u64 word)
{
    __u64 size = word & ~(__u64)CHUNK_FLAGS;

    if (size < SMALLEST_CHUNK || size > walk->end - chunk)
        return 0;
    if (walk->mapped)
        return word % PAGE_BYTES == IS_MAPPED ? size : 0;
    return word & (8 | IS_MAPPED) ? 0 : size;
}

/* Does not fault pages in: one that was never touched holds no header. */
INLINE __u64 peek(__u64 address)
{
    __u64 word;

    bpf_probe_read_user(&word, sizeof(word), (const void *)address);
    return word;
}

/* Moves the cursor back by a window, within its page and the limit. Gives the words in that. */
INLINE __u64 peek_window_before(struct thread *thread)
{
    __u64 size =
        at_most(smaller((thread->cursor - 1) % PAGE_BYTES + 1, thread->cursor - thread->limit),
                WINDOW_BYTES);

    thread->cursor -= size;
    bpf_probe_read_user(thread->window, size, (const void *)thread->cursor);
    return size / 8;
}

/* Is there a chunk in use here, as far as the next one's header shows? */
VERIFIED_ALONE int looks_in_use(struct chunk_walk *walk, __u64 chunk, __u64 size)
{
    if (!walk)
        return false;
    __u64 next = peek(chunk + size + 8);

    return next & PREVIOUS_IN_USE && plausible_size(walk, chunk + size, next);
}

/* A secondary arena's state ends with the memory that it has, and the most that it has had. */
INLINE bool is_arena_state(__u64 start)
{
    __u64 held = peek(start + ARENA_STATE_BYTES - 16), most = peek(start + ARENA_STATE_BYTES - 8);

    return start % THREAD_HEAP_SIZE - 32 <= 16 && held && held <= most &&
           !((held | most) % PAGE_BYTES);
}

/* The main arena begins with a thread cache, which was 64 bytes smaller before glibc 2.30. */
static long seek_first_chunk(__u32 turn, struct thread **context)
{
    __u64 word = peek((*context)->arena.first_chunk + 8) | 4;

    if (word == 0x295 || word == 0x255)
        return LOOP_END;
    (*context)->arena.first_chunk += 16;
    return LOOP_ON;
}

/* Other data comes first: a static program's thread-local storage, or the arena's own state. */
INLINE bool find_first_chunk(struct thread *thread, __u64 start)
{
    if (thread->arena.start == start)
        return true;
    bool has_state = is_arena_state(start);
    thread->arena.first_chunk = has_state ? (start + ARENA_STATE_BYTES + 15) & ~15ULL : start;
    bool is_found =
        has_state || bpf_loop(FIRST_CHUNK_REACH, seek_first_chunk, &thread, 0) < FIRST_CHUNK_REACH;
    thread->arena.start = is_found ? start : 0;
    return is_found;
}

INLINE __u64 chunk_end(const struct chunk_walk *walk, __u64 chunk, __u64 size)
{
    return chunk + size + (walk->mapped ? 0 : 8);
}

INLINE int step_chunk(struct thread *thread, __u64 previous_size, __u64 word)
{
    struct chunk_walk *walk = &thread->walk;

    /* After a free chunk, the first word repeats its size. */
    if (walk->chunk + 16 > thread->found.pointer ||
        (walk->mapped ? previous_size : !(word & PREVIOUS_IN_USE) && previous_size != walk->size))
        return LOOP_END;
    walk->size = plausible_size(walk, walk->chunk, word);
    walk->arrived = walk->size && thread->found.pointer < chunk_end(walk, walk->chunk, walk->size);
    if (!walk->size || walk->arrived)
        return LOOP_END;
    walk->chunk += walk->size;
    return LOOP_ON;
}

/* The chunk's header must be in the window, which starts at the cursor. */
VERIFIED_ALONE int step_in_window(struct thread *thread)
{
    if (!thread)
        return LOOP_END;
    __u64 word = (thread->walk.chunk - thread->cursor) / 8;

    return step_chunk(thread, AT(thread->window, word), AT(thread->window, word + 1));
}

static long step_window(__u32 turn, struct thread **context)
{
    struct thread *thread = *context;
    __u64 size = at_most(PAGE_BYTES - thread->walk.chunk % PAGE_BYTES, WINDOW_BYTES);

    thread->cursor = thread->walk.chunk;
    thread->limit = thread->cursor + size;
    if (!read_user(thread->window, size, thread->cursor))
        return LOOP_END;
    for (int i = 0; i < (int)(WINDOW_BYTES / SMALLEST_CHUNK); i++) {
        if (step_in_window(thread) != LOOP_ON)
            return LOOP_END;
        if (thread->walk.chunk >= thread->limit)
            break;
    }
    return LOOP_ON;
}

/* Walks from `first` towards the pointer's chunk. Returns the steps that it took. */
VERIFIED_ALONE int walk_chunks(struct thread *thread, __u64 first, __u32 most_steps)
{
    if (!thread)
        return 0;
    thread->walk.chunk = first;
    thread->walk.size = thread->walk.arrived = 0;
    return (int)bpf_loop(most_steps, step_window, &thread, 0);
}

INLINE __u64 affordable_steps(struct thread *thread, __u64 distance)
{
    __u64 now = bpf_ktime_get_ns(), earned = (now - thread->credit_time) / CREDIT_INTERVAL_NS;

    thread->credit_time += earned * CREDIT_INTERVAL_NS;
    thread->credit = smaller(thread->credit + earned, MOST_CREDIT);
    /* A walk that may not arrive would only burn what has been saved up. */
    return FREE_STEPS +
           (thread->credit < smaller(distance / WINDOW_BYTES, MOST_CREDIT) ? 0 : thread->credit);
}

INLINE void bound_by_chunk(struct thread *thread, __u64 chunk, __u64 size)
{
    thread->found.region = REGION_HEAP;
    thread->found.start = chunk + 16;
    thread->found.room = chunk_end(&thread->walk, chunk, size) - thread->found.pointer;
}

/*
 * Where the program calls sbrk itself, its own data follows the arena at a page boundary. And a
 * mapping may start with the program's own data, or with the header that memalign left behind.
 */
VERIFIED_ALONE int is_surely_a_chunk(struct thread *thread, __u64 first)
{
    if (!thread)
        return false;
    struct chunk_walk *walk = &thread->walk;
    __u64 next = walk->chunk + walk->size;

    if (!walk->mapped)
        return walk->chunk % PAGE_BYTES || walk->chunk == first ||
               looks_in_use(walk, walk->chunk, walk->size);
    return next == walk->end || (!peek(next) && plausible_size(walk, next, peek(next + 8))) ||
           (thread->found.pointer == walk->chunk + 16 && walk->size > USUAL_MAPPING_THRESHOLD);
}

/* Whether the write is certain to stay in its chunk. */
INLINE bool bound_by_walk(struct thread *thread, __u64 first)
{
    struct chunk_walk *walk = &thread->walk;
    __u64 steps =
        (__u32)walk_chunks(thread, first, affordable_steps(thread, thread->found.pointer - first));
    __u64 chunk = walk->chunk, size = walk->size;

    thread->credit -= smaller(steps - smaller(steps, FREE_STEPS), thread->credit);
    if (!walk->arrived)
        return false;
    bound_by_chunk(thread, chunk, size);
    if (thread->found.need <= thread->found.room)
        return true;
    /*
     * Other threads change the heap under the walk, so an alarm takes two that agree.
     */
    walk_chunks(thread, first, 2 * steps);
    if (!walk->arrived || walk->chunk != chunk || walk->size != size ||
        !is_surely_a_chunk(thread, first))
        thread->found.region = REGION_NONE;
    return false;
}
