/* Packs values into the thread's row: to send it, or to make one key of them. */
#pragma once

#include "strings.h"

/* User space sizes these. */
MAP(pieces, HASH, BPF_F_NO_PREALLOC, 1, struct piece, __u64);
MAP(sample_rates, HASH, BPF_F_NO_PREALLOC, 1, struct sample_key, __u64);

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, PAGE_BYTES);
} rows SEC(".maps");

__u64 last_piece = 0;
__s64 cell_quotas[MAX_STATISTICS] = {}, piece_quotas[MAX_STATISTICS] = {};

INLINE __u64 *packed_word(struct thread *thread, __u64 index)
{
    return &thread->message.row.words[masked(index, ROW_WORDS - 1)];
}

INLINE void pack_value(struct thread *thread, struct value value)
{
    *(struct value *)packed_word(thread, thread->packed) = value;
    thread->packed += 2;
    thread->packed_unknown |= value.state == VALUE_UNKNOWN;
}

VERIFIED_ALONE int pack_text(struct thread *thread, __u64 state, __u64 bits)
{
    if (!thread)
        return 0;
    __u64 *bytes = packed_word(thread, thread->packed) + 2, length = UNREADABLE;

    if (state == VALUE_NATURAL) {
        length = text_length(thread, bits, TEXT_SIZE, 1);
        if (length != UNREADABLE && !read_user(bytes, at_most(length, TEXT_SIZE), bits))
            length = UNREADABLE;
    } else if (state == VALUE_LITERAL || state == VALUE_COMM) {
        open_text(&thread->texts[0], state, bits);
        length = smaller(bpf_probe_read_kernel_str(bytes, TEXT_SIZE, thread->texts[0].bytes) - 1,
                         TEXT_SIZE - 1);
    }
    if (length == UNREADABLE) {
        pack_value(thread, value_unknown());
        return 0;
    }
    __u64 kept = at_most(length, TEXT_SIZE - 1);
    bytes[kept / 8] &= (1ULL << kept % 8 * 8) - 1;
    pack_value(thread, (struct value){kept, kept == length ? VALUE_TEXT : VALUE_CUT_TEXT});
    thread->packed += text_words(kept);
    return 0;
}

/* NO_PREALLOC maps refill their free lists from an interrupt, so a failure may not last. */
#define INSERT_ATTEMPTS 3

/* Statistics share maps, and a quota keeps one from taking the others' room. */
INLINE void *find_or_insert(void *map, const void *key, const void *initial, __s64 *quota)
{
    void *found = bpf_map_lookup_elem(map, key);

    for (int i = 0; i < INSERT_ATTEMPTS && !found && *quota > 0; i++) {
        if (bpf_map_update_elem(map, key, initial, BPF_NOEXIST) == 0)
            __sync_fetch_and_add(quota, -1);
        found = bpf_map_lookup_elem(map, key);
    }
    return found;
}

static long intern_piece(__u32 turn, struct thread **context)
{
    struct thread *thread = *context;
    struct piece piece = {.previous = thread->result.bits};
    const __u64 *words = packed_word(thread, thread->cursor);

    for (__u64 i = 0; i < PIECE_WORDS; i++)
        piece.words[i] = words[i] & (__u64)((__s64)(thread->cursor + i - thread->packed) >> 63);

    __u64 *id = bpf_map_lookup_elem(&pieces, &piece);
    if (!id) {
        __u64 fresh = __sync_fetch_and_add(&last_piece, 1) + 1;

        id = find_or_insert(&pieces, &piece, &fresh, &AT(piece_quotas, thread->count));
    }
    thread->result = id ? (struct value){*id, VALUE_INTERNED} : (struct value){0, VALUE_REFUSED};
    thread->cursor += PIECE_WORDS;
    return id && thread->cursor < thread->packed ? LOOP_ON : LOOP_END;
}

static long digest_next_word(__u32 index, struct thread **context)
{
    (*context)->result.bits = digest_word((*context)->result.bits, *packed_word(*context, index));
    return LOOP_ON;
}

/* OP_INTERN and OP_DIGEST. The packed words stay until the next value is packed. */
VERIFIED_ALONE int condense_packed(struct thread *thread, __u32 op_code, __u32 statistic)
{
    if (!thread)
        return 0;
    thread->cursor = 0;
    thread->count = statistic;
    thread->result = thread->packed_unknown ? value_unknown() : value_unsigned(0);
    if (!thread->packed_unknown && op_code == OP_INTERN)
        bpf_loop(ROW_WORDS, intern_piece, &thread, 0);
    else if (!thread->packed_unknown)
        bpf_loop(thread->packed, digest_next_word, &thread, 0);
    thread->packed = thread->packed_unknown = 0;
    return 0;
}

INLINE bool is_sampled(__u32 event, __u64 digest)
{
    struct sample_key key = {event, digest};
    __u64 *rate = bpf_map_lookup_elem(&sample_rates, &key);

    key.digest = 0;
    rate = rate ?: bpf_map_lookup_elem(&sample_rates, &key);
    if (!rate || bpf_get_prandom_u32() < *rate)
        return true;
    count_one(&AT(omissions, event).skipped);
    return false;
}

/* The reader comes by itself every few milliseconds, and asks to be woken only to respond sooner.
 */
INLINE void send_row(struct thread *thread, __u64 events, bool also_unlabelled)
{
    struct row_message *row = &thread->message.row;
    __u64 size = offsetof(struct row_message, words) + at_most(thread->packed, ROW_WORDS) * 8;

    thread->packed = thread->packed_unknown = 0;
    if (!also_unlabelled && !(thread->labels & events))
        return;
    row->time = bpf_ktime_get_ns();
    row->who = thread->message.who;
    row->labels = thread->labels;
    row->events = events;
    bool wakes =
        uses_halts && target.wants_waking && __sync_lock_test_and_set(&target.wants_waking, false);
    if (bpf_ringbuf_output(&rows, row, size, wakes ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP) != 0)
        count_loss(LOSS_ROW_RING_FULL);
}
