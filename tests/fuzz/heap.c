/* The probe's own code for heap metadata, run in user space over an image of a target's memory. */
#include <linux/bpf.h>
#include <string.h>

#include <bpf/bpf_helpers.h>

#include "fuzz.h"

#define BASE (1ULL << 40)
#define IMAGE_BYTES (1 << 16)

static uint8_t image[IMAGE_BYTES];

/* The image repeats all through user space, so that wild pointers lead somewhere. */
static long read_image(void *into, __u32 size, const void *from)
{
    bool is_mapped = (uintptr_t)from % IMAGE_BYTES + size <= IMAGE_BYTES && (intptr_t)from >= 0;

    if (is_mapped)
        memcpy(into, image + (uintptr_t)from % IMAGE_BYTES, size);
    else
        memset(into, 0, size);
    return is_mapped ? 0 : -1;
}

/* Each step has its own type of context. */
[[clang::no_sanitize("function")]]
static long loop(__u32 turns, void *step, void *context, __u64 flags)
{
    for (__u32 turn = 0; turn < turns; turn++)
        if (((long (*)(__u32, void *))step)(turn, context))
            return turn + 1;
    return turns;
}

static void *look_up(const void *key);

#define bpf_probe_read_user read_image
#define bpf_probe_read_kernel read_image
#define bpf_copy_from_user read_image
#define bpf_loop loop
#define bpf_map_lookup_elem(map, key) look_up(key)
#define bpf_ktime_get_ns() 1000000000
/* The kernel's types need no relocation here, and one has the name of one of libc's. */
#define preserve_access_index annotate("")
#define sigset_t kernel_sigset_t

#include "heap_inspect.h"
#include "heap_jemalloc.h"
#include "heap_musl.h"

static void *look_up(const void *key)
{
    static struct chunk landmarks = {2, 1, 0, ~0ULL};
    __u64 musl = tagged_key(MUSL_TAG, 0), jemalloc = tagged_key(JEMALLOC_TAG, 0);

    memset(landmarks.rows, 0xff, sizeof(landmarks.rows));
    landmarks.rows[0] = (struct range_row){musl, musl + 1, .musl_secret = 0};
    landmarks.rows[1] = (struct range_row){jemalloc, jemalloc + 1, .jemalloc = {BASE, BASE}};
    return ((const struct chunk_key *)key)->index ? NULL : &landmarks;
}

static struct thread *new_thread()
{
    static struct thread thread;

    thread = (struct thread){.mapping = {BASE, BASE + IMAGE_BYTES}};
    process_of(&thread)->heap_is_damaged = false;
    process_of(&thread)->callee_table = 1;
    memset(image, 0, sizeof(image));
    return &thread;
}

static int find_main_heap(struct thread *thread)
{
    thread->walk = (struct chunk_walk){BASE, BASE + IMAGE_BYTES, .seeks_first_chunk = true};
    return true;
}

enum place { MAIN_HEAP, THREAD_HEAP, MAPPED_CHUNKS, JEMALLOC, MUSL, PLACES };

static const struct buffer *bound(struct thread *thread, enum place place, __u64 pointer,
                                  __u64 need)
{
    thread->found = (struct buffer){.pointer = pointer, .need = need};
    if (place == JEMALLOC)
        find_in_jemalloc(thread);
    else if (place == MUSL)
        find_in_musl(thread);
    else if (place == MAIN_HEAP     ? find_main_heap(thread)
             : place == THREAD_HEAP ? find_thread_heap(thread)
                                    : find_mapped_chunks(thread))
        inspect_arena(thread);
    return &thread->found;
}

/* The input is a write, and then the memory. Whatever that holds, a bound is around the pointer. */
void fuzz_heap(const uint8_t *data, size_t size)
{
    struct thread *thread = new_thread();
    struct {
        uint16_t offset, need;
        uint8_t at_return, padding[3];
    } write;

    if (size < sizeof(write))
        return;
    memcpy(&write, data, sizeof(write));
    memcpy(image, data + sizeof(write), smaller(size - sizeof(write), IMAGE_BYTES));
    thread->at_return = write.at_return % 2;
    for (int turn = 0; turn < 2 * PLACES; turn++) {
        const struct buffer *found = bound(thread, turn / 2, BASE + write.offset, write.need);

        require(!found->region || found->start <= found->pointer);
        if (found->region && turn / 2 < JEMALLOC)
            require(found->room <= thread->walk.end + 8 - found->pointer);
    }
}

#define THREAD_CACHE_CHUNK 0x290

/* Gives where the next chunk starts. */
static size_t add_chunk(size_t at, size_t size)
{
    memcpy(image + at + 8, &(uint64_t){size | PREVIOUS_IN_USE}, 8);
    return at + size;
}

/*
 * The input is the blocks of an undamaged glibc heap: a byte for the size, and then the contents.
 * However those pose as headers, a write to the end of its block is no overflow.
 */
void fuzz_sound_heap(const uint8_t *data, size_t size)
{
    struct thread *thread = new_thread();
    size_t starts[64], count = 0, at = add_chunk(0, THREAD_CACHE_CHUNK);

    while (size && count + 1 < sizeof(starts) / sizeof(*starts)) {
        size_t chunk = SMALLEST_CHUNK + *data % 32 * 16ULL, filled = smaller(chunk - 8, size - 1);

        memcpy(image + at + 16, data + 1, filled);
        starts[count++] = at;
        at = add_chunk(at, chunk);
        data += filled + 1;
        size -= filled + 1;
    }
    starts[count] = at;
    add_chunk(at, IMAGE_BYTES - at);
    for (size_t i = 0; i < count; i++) {
        for (size_t from = starts[i] + 16, end = starts[i + 1] + 8; from < end; from += 24) {
            thread->at_return = !thread->at_return;

            const struct buffer *found = bound(thread, MAIN_HEAP, BASE + from, end - from);
            require(found->region && found->need <= found->room);
        }
    }
}
