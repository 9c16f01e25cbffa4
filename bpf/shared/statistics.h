/* The statistics that need no order of events, as both the kernel and user space update them. */
#pragma once

#include "value.h"

#define MAX_EVENTS 64
#define MAX_STATISTICS 256
#define MAX_FORMULA_EVENTS 8
#define MAX_ATOMS 8
#define MAX_SWAP_ATTEMPTS 16

/* Grouped by the memory that they need. */
enum aggregate {
    AGGREGATE_COUNT,
    AGGREGATE_SUM,
    AGGREGATE_MEAN,
    AGGREGATE_VARIANCE,
    AGGREGATE_STDDEV,
    AGGREGATE_MIN,
    AGGREGATE_MAX,
    AGGREGATE_FREQUENCY,

    AGGREGATE_HISTOGRAM,
    AGGREGATE_MODE,
    AGGREGATE_MEDIAN,
    AGGREGATE_QUANTILE,
    AGGREGATE_TOP,
    AGGREGATE_BALANCED,

    AGGREGATE_LIMIT_MODE,
    AGGREGATE_LIMIT_MEDIAN,
    AGGREGATE_LIMIT_FREQUENCY,

    AGGREGATE_FOLD,
    AGGREGATE_DERIVED,
};

enum storage { STORAGE_ACCUMULATOR, STORAGE_TALLY, STORAGE_MONITOR, STORAGE_VALUE };

SHARED_INLINE enum storage storage_of(enum aggregate aggregate)
{
    if (aggregate < AGGREGATE_HISTOGRAM)
        return STORAGE_ACCUMULATOR;
    if (aggregate < AGGREGATE_LIMIT_MODE)
        return STORAGE_TALLY;
    return aggregate < AGGREGATE_FOLD ? STORAGE_MONITOR : STORAGE_VALUE;
}

/* True when the sum of weight x share, over the formula's events, exceeds the threshold. */
struct atom {
    __s32 weights[MAX_FORMULA_EVENTS];
    __s32 threshold;
};

struct statistic_settings {
    __u8 aggregate;
    __u8 is_keyed, has_text;
    __u8 steps_by_one; /* the plain limit median, not the adaptive one */
    __u8 atom_count, event_count;
    __u8 events[MAX_FORMULA_EVENTS];
    struct atom atoms[MAX_ATOMS];
    struct value low, high; /* a limit median's range */
};

/* Numbers wider than a word start with their lowest one. */
struct accumulator {
    __u64 finished;
    union {
        struct {
            __u64 sums[2]
                      [2]; /* of the natural values, and of the magnitudes of the negative ones */
            __u64 squares[3];
        };
        struct {
            __u64 extremes[2], seen[2]; /* likewise; inverted for a minimum */
        };
        __u64 matches[MAX_FORMULA_EVENTS];
    };
    __u64 started;
    __u64 digest; /* of the counts and sums, since the kernel may copy the words in any order */
};

enum { SUMS_WEIGHT = 0, SQUARES_WEIGHT = 2 };

SHARED_INLINE __u64 digest_term(__u64 amount, __u64 position)
{
    return amount * (2 * position + 3) * 0x9e3779b97f4a7c15ULL;
}

/* Returns the carry. */
SHARED_INLINE __u64 add_to_word(__u64 *word, __u64 amount)
{
    return amount && __sync_fetch_and_add(word, amount) + amount < amount;
}

/* Returns what that adds to the digest. */
SHARED_INLINE __u64 add_square(__u64 *squares, __u64 x)
{
    __u64 low = x & 0xffffffff, high = x >> 32, cross = low * high, bottom = x * x;
    __u64 top = high * high + (cross >> 31) + (bottom < low * low);

    __u64 middle = top + add_to_word(&squares[0], bottom), carry = add_to_word(&squares[1], middle);

    add_to_word(&squares[2], carry);
    return digest_term(bottom, SQUARES_WEIGHT) + digest_term(middle, SQUARES_WEIGHT + 1) +
           digest_term(carry, SQUARES_WEIGHT + 2);
}

SHARED_INLINE bool raise_word(__u64 *word, __u64 wanted)
{
    for (int i = 0; i < MAX_SWAP_ATTEMPTS; i++) {
        __u64 seen = *(volatile __u64 *)word;

        if (seen >= wanted || __sync_bool_compare_and_swap(word, seen, wanted))
            return true;
    }
    return false;
}

SHARED_INLINE __u64 has_label(__u64 labels, __u8 event)
{
    return labels >> (event & (MAX_EVENTS - 1)) & 1;
}

/* A frequency formula takes the row's labels as its value. False if other CPUs kept winning. */
SHARED_INLINE bool accumulate(struct accumulator *into, const struct statistic_settings *settings,
                              struct value value)
{
    enum aggregate aggregate = settings->aggregate;
    __u64 negative = value_high(value) & 1, digest = 1;
    bool is_done = true;

    if (aggregate != AGGREGATE_COUNT)
        __sync_fetch_and_add(&into->started, 1);
    if (aggregate == AGGREGATE_FREQUENCY) {
        for (int i = 0; i < MAX_FORMULA_EVENTS; i++) {
            __u64 matches = has_label(value.bits, settings->events[i]);

            __sync_fetch_and_add(&into->matches[i], matches);
            digest += digest_term(matches, i);
        }
    } else if (aggregate >= AGGREGATE_MIN) {
        is_done = raise_word(&into->extremes[negative],
                             aggregate == AGGREGATE_MIN ? ~value.bits : value.bits);
        into->seen[negative] = true;
    } else if (aggregate != AGGREGATE_COUNT) {
        __u64 magnitude = value_magnitude(value),
              carry = add_to_word(&into->sums[negative][0], magnitude);

        add_to_word(&into->sums[negative][1], carry);
        digest += digest_term(magnitude, SUMS_WEIGHT) + digest_term(carry, SUMS_WEIGHT + 1);
        if (aggregate >= AGGREGATE_VARIANCE)
            digest += add_square(into->squares, magnitude);
    }
    if (aggregate != AGGREGATE_COUNT)
        __sync_fetch_and_add(&into->digest, digest);
    __sync_fetch_and_add(&into->finished, 1);
    return is_done;
}

SHARED_INLINE __u32 bit_length(__u64 word)
{
    for (int shift = 1; shift < 64; shift *= 2)
        word |= word >> shift;
    return __builtin_popcountll(word);
}

/* Bucket b > 0 holds 2^(b-1) to 2^b - 1, and bucket -b their negatives. */
#define HISTOGRAM_REACH 64

SHARED_INLINE struct value histogram_bucket(struct value value)
{
    return value_from_magnitude(value.state == VALUE_NEGATIVE, bit_length(value_magnitude(value)));
}

/* Where the kernel keeps a statistic. A key or letter that is not one integer is an interned id. */
struct cell_key {
    __u16 statistic;
    __u8 group_state, letter_state;
    __u32 zero;
    __u64 group, letter;
};

#define PIECE_WORDS 7

/* Packed values are interned piece by piece, so that ids are exact and short values stay small. */
struct piece {
    __u64 previous; /* an id, or 0 */
    __u64 words[PIECE_WORDS];
};

/* What an event or a statistic passed over. */
struct omissions {
    __u64 unknown, refused, skipped;
};

#define OMISSIONS_OF_STATISTIC(index) (MAX_EVENTS + (index))

struct histogram_buckets {
    __u64 counts[256]; /* from bucket -HISTOGRAM_REACH */
};

/* An event's rate for one key, or with a digest of 0 for all others. */
struct sample_key {
    __u64 event, digest;
};

#define SAMPLE_ALWAYS (1ULL << 32)

SHARED_INLINE __u64 digest_word(__u64 digest, __u64 word)
{
    digest = (digest ^ word) * 0x9e3779b97f4a7c15ULL + 1;
    return digest ^ digest >> 32;
}
