/* Keeps statistics in maps, so that no row has to leave the kernel. */
#pragma once

#include "rows.h"

struct statistic_settings statistics[MAX_STATISTICS] = {};

/* User space sizes these. Without a key, each CPU counts for itself. */
MAP(unkeyed, PERCPU_ARRAY, 0, 1, __u32, struct accumulator);
MAP(unkeyed_buckets, PERCPU_ARRAY, 0, 1, __u32, struct histogram_buckets);
MAP(accumulators, HASH, BPF_F_NO_PREALLOC, 1, struct cell_key, struct accumulator);
MAP(tallies, HASH, BPF_F_NO_PREALLOC, 1, struct cell_key, __u64);
MAP(monitors, HASH, BPF_F_NO_PREALLOC, 1, struct cell_key, struct monitor_cell);

/* Zeros for any new cell. */
struct monitor_cell empty_cell = {};

INLINE struct omissions *omissions_of(__u32 statistic)
{
    return &AT(omissions, OMISSIONS_OF_STATISTIC(statistic));
}

INLINE struct cell_key cell_of(const struct thread *thread, __u32 statistic)
{
    return (struct cell_key){
        .statistic = statistic, .group_state = thread->b.state, .group = thread->b.bits};
}

VERIFIED_ALONE int add_to_accumulator(struct accumulator *into, struct thread *thread, __u32 index)
{
    return into && thread && accumulate(into, &AT(statistics, index), thread->a);
}

VERIFIED_ALONE int add_to_tally(struct thread *thread, __u32 index)
{
    if (!thread)
        return false;
    struct value letter = AT(statistics, index).aggregate == AGGREGATE_HISTOGRAM
                              ? histogram_bucket(thread->a)
                              : thread->a;
    struct cell_key key = cell_of(thread, index);

    key.letter = letter.bits;
    key.letter_state = letter.state;
    __u64 *count = find_or_insert(&tallies, &key, &empty_cell, &AT(cell_quotas, index));
    if (count)
        count_one(count);
    return count != NULL;
}

VERIFIED_ALONE int step_monitor(struct monitor_cell *cell, struct thread *thread, __u32 index)
{
    if (!cell || !thread)
        return 0;
    const struct statistic_settings *settings = &AT(statistics, index);

    if (settings->aggregate == AGGREGATE_LIMIT_MEDIAN) {
        step_median(&cell->monitor, settings, thread->a);
    } else if (settings->aggregate == AGGREGATE_LIMIT_FREQUENCY) {
        step_formula(&cell->monitor, settings, thread->a.bits);
    } else {
        int slot = step_mode(&cell->monitor, thread->a);

        if (slot >= 0 && settings->has_text)
            bpf_probe_read_kernel(AT(cell->texts, slot), sizeof(cell->texts[0]),
                                  thread->message.row.words);
    }
    return 0;
}

/* A probe cannot wait for a lock. Skipping the letter is sound, as that does not depend on it. */
INLINE bool add_to_monitor(struct thread *thread, __u32 index)
{
    struct cell_key key = cell_of(thread, index);
    struct monitor_cell *cell =
        find_or_insert(&monitors, &key, &empty_cell, &AT(cell_quotas, index));

    if (!cell)
        return false;
    if (!__sync_bool_compare_and_swap(&cell->is_busy, false, true)) {
        count_one(&omissions_of(index)->skipped);
        return true;
    }
    step_monitor(cell, thread, index);
    __sync_lock_test_and_set(&cell->is_busy, false);
    return true;
}

INLINE bool add_to_storage(struct thread *thread, __u32 index)
{
    const struct statistic_settings *settings = &AT(statistics, index);
    struct cell_key key = cell_of(thread, index);

    if (storage_of(settings->aggregate) == STORAGE_TALLY)
        return add_to_tally(thread, index);
    if (storage_of(settings->aggregate) == STORAGE_MONITOR)
        return add_to_monitor(thread, index);
    return add_to_accumulator(settings->is_keyed ? find_or_insert(&accumulators, &key, &empty_cell,
                                                                  &AT(cell_quotas, index))
                                                 : bpf_map_lookup_elem(&unkeyed, &index),
                              thread, index);
}

/* Adds thread->a to the statistic, under the key thread->b. */
VERIFIED_ALONE int record_any(struct thread *thread, __u32 index)
{
    if (!thread)
        return 0;
    if (thread->a.state == VALUE_UNKNOWN || thread->a.state == VALUE_BOUNDED ||
        thread->b.state == VALUE_UNKNOWN || thread->b.state == VALUE_BOUNDED) {
        count_one(&omissions_of(index)->unknown);
    } else if (thread->a.state == VALUE_REFUSED || thread->b.state == VALUE_REFUSED ||
               !add_to_storage(thread, index)) {
        count_one(&omissions_of(index)->refused);
        count_loss(LOSS_TABLE_FULL);
    }
    return 0;
}

/* The plainest counts and histograms make no call. */
INLINE void record(struct thread *thread, __u32 index)
{
    const struct statistic_settings *settings = &AT(statistics, index);
    __u64 *count = NULL;

    if (!settings->is_keyed && settings->aggregate == AGGREGATE_COUNT) {
        count = bpf_map_lookup_elem(&unkeyed, &index);
    } else if (!settings->is_keyed && settings->aggregate == AGGREGATE_HISTOGRAM &&
               value_is_integer(thread->a)) {
        struct histogram_buckets *buckets = bpf_map_lookup_elem(&unkeyed_buckets, &index);

        if (buckets)
            count = &AT(buckets->counts, HISTOGRAM_REACH + histogram_bucket(thread->a).bits);
    }
    if (count)
        count_one(count);
    else
        record_any(thread, index);
}
