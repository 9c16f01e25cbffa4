#include "monitors/moments.h"

#include <math.h>

#define WIDE_WORDS 4

typedef unsigned __int128 two_words;

static void add_words(__u64 *into, const __u64 *words, int count)
{
    two_words carry = 0;

    for (int i = 0; i < count; i++, carry >>= 64)
        into[i] = (__u64)(carry += (two_words)into[i] + words[i]);
}

/* Adds a x b, modulo 2^256. */
static void add_product(__u64 *into, const __u64 *a, int a_count, const __u64 *b, int b_count)
{
    for (int i = 0; i < a_count; i++) {
        for (int j = 0; j < b_count && i + j < WIDE_WORDS; j++) {
            two_words product = (two_words)a[i] * b[j];

            add_words(into + i + j, (__u64[WIDE_WORDS]){(__u64)product, (__u64)(product >> 64)},
                      WIDE_WORDS - i - j);
        }
    }
}

void accumulator_merge(struct accumulator *into, const struct accumulator *part,
                       enum aggregate aggregate)
{
    into->finished += part->finished;
    if (aggregate == AGGREGATE_FREQUENCY) {
        for (int i = 0; i < MAX_FORMULA_EVENTS; i++)
            into->matches[i] += part->matches[i];
    } else if (aggregate >= AGGREGATE_MIN) {
        for (int sign = 0; sign < 2; sign++) {
            into->extremes[sign] = MAX(into->extremes[sign], part->extremes[sign]);
            into->seen[sign] |= part->seen[sign];
        }
    } else {
        add_words(into->sums[0], part->sums[0], 2);
        add_words(into->sums[1], part->sums[1], 2);
        add_words(into->squares, part->squares, 3);
    }
}

static wide_integer sum_of(const struct accumulator *accumulator)
{
    const __u64(*sums)[2] = accumulator->sums;

    return (wide_integer)(((two_words)sums[0][1] << 64 | sums[0][0]) -
                          ((two_words)sums[1][1] << 64 | sums[1][0]));
}

/* (n x the sum of squares - the square of the sum) / n, subtracted in integers so that nothing
 * cancels. */
static long double squared_deviations(const struct accumulator *accumulator)
{
    two_words magnitude = sum_of(accumulator) < 0 ? -sum_of(accumulator) : sum_of(accumulator);
    const __u64 sum[] = {(__u64)magnitude, (__u64)(magnitude >> 64)};
    __u64 wide[WIDE_WORDS] = {0};
    long double difference = 0;

    add_product(wide, sum, 2, sum, 2);
    for (int i = 0; i < WIDE_WORDS; i++)
        wide[i] = ~wide[i];
    add_words(wide, (__u64[WIDE_WORDS]){1}, WIDE_WORDS);
    add_product(wide, &accumulator->finished, 1, accumulator->squares, 3);
    for (int i = WIDE_WORDS; i-- > 0;)
        difference = difference * 0x1p64L + wide[i];
    return accumulator->finished ? difference / accumulator->finished : 0;
}

static struct datum extreme_of(const struct accumulator *accumulator, enum aggregate aggregate)
{
    bool is_negative = aggregate == AGGREGATE_MIN ? accumulator->seen[1] : !accumulator->seen[0];
    __u64 bits = aggregate == AGGREGATE_MIN ? ~accumulator->extremes[is_negative]
                                            : accumulator->extremes[is_negative];

    if (!accumulator->finished)
        return datum_undefined();
    return datum_from_value(is_negative ? value_signed((int64_t)bits) : value_unsigned(bits),
                            DATUM_INTEGER);
}

static struct real_moments to_real_moments(const struct accumulator *integers)
{
    return (struct real_moments){integers->finished, (long double)sum_of(integers),
                                 squared_deviations(integers),
                                 datum_to_real(extreme_of(integers, AGGREGATE_MIN)),
                                 datum_to_real(extreme_of(integers, AGGREGATE_MAX))};
}

struct datum accumulator_result(const struct accumulator *accumulator, enum aggregate aggregate)
{
    if (aggregate == AGGREGATE_COUNT || aggregate == AGGREGATE_SUM)
        return datum_integer(aggregate == AGGREGATE_SUM ? sum_of(accumulator)
                                                        : accumulator->finished);
    if (aggregate >= AGGREGATE_MIN)
        return extreme_of(accumulator, aggregate);

    struct real_moments moments = to_real_moments(accumulator);
    return real_moments_result(&moments, aggregate);
}

struct real_moments *real_moments_from(const struct accumulator *integers)
{
    struct real_moments moments = to_real_moments(integers);

    return g_memdup2(&moments, sizeof(moments));
}

void real_moments_add(struct real_moments *moments, double value)
{
    long double from_old_mean = moments->count ? value - moments->sum / moments->count : 0;

    moments->sum += value;
    moments->count++;
    moments->squared_deviations += from_old_mean * (value - moments->sum / moments->count);
    moments->least = fmin(moments->least, value);
    moments->greatest = fmax(moments->greatest, value);
}

struct datum real_moments_result(const struct real_moments *moments, enum aggregate aggregate)
{
    long double variance = moments->squared_deviations / moments->count;

    switch (aggregate) {
    case AGGREGATE_SUM:
        return datum_real((double)moments->sum);
    case AGGREGATE_MEAN:
        return datum_real((double)(moments->sum / moments->count));
    case AGGREGATE_VARIANCE:
        return datum_real((double)variance);
    case AGGREGATE_STDDEV:
        return datum_real((double)sqrtl(variance));
    default:
        return datum_real(aggregate == AGGREGATE_MIN ? moments->least : moments->greatest);
    }
}
