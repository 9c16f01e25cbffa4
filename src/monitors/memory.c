#include "monitors/memory.h"

#include <math.h>

#include "monitors/evaluate.h"

void memory_init(struct memory *memory, const struct measure *measure)
{
    *memory = (struct memory){0};
    if (storage_of(measure->settings.aggregate) == STORAGE_TALLY)
        memory->tally = tally_new();
    else if (measure->settings.aggregate == AGGREGATE_LIMIT_MODE)
        memory->letters = g_new0(struct datum, 2);
    else if (measure->settings.aggregate == AGGREGATE_FOLD)
        memory->value = datum_copy(measure->parameter);
}

void memory_free(struct memory *memory, const struct measure *measure)
{
    enum storage storage = storage_of(measure->settings.aggregate);

    if (storage == STORAGE_ACCUMULATOR) {
        g_free(memory->reals);
    } else if (storage == STORAGE_TALLY) {
        tally_free(memory->tally);
    } else if (storage == STORAGE_VALUE) {
        datum_free(&memory->value);
    } else if (memory->letters) {
        datum_free(&memory->letters[0]);
        datum_free(&memory->letters[1]);
        g_free(memory->letters);
    }
}

static enum addition add_to_accumulator(struct memory *memory, const struct measure *measure,
                                        struct datum value)
{
    struct value integer = datum_to_value(value);

    if (value.kind == DATUM_TEXT)
        return UNUSABLE;
    if (!value_is_integer(integer) && !memory->reals)
        memory->reals = real_moments_from(&memory->accumulator);
    if (memory->reals)
        real_moments_add(memory->reals, datum_to_real(value));
    else
        accumulate(&memory->accumulator, &measure->settings, integer);
    return ADDED;
}

/* Whatever orders or buckets integers takes a real number's whole part. */
static struct value whole_part(struct datum value)
{
    return datum_to_value(value.kind == DATUM_REAL && fabs(value.real) < 0x1p100
                              ? datum_integer((wide_integer)value.real)
                              : value);
}

static struct value letter_identity(struct datum letter)
{
    __u64 digest = 0;

    if (letter.kind == DATUM_REAL)
        return (struct value){(__u64)letter.integer, VALUE_INTERNED};
    if (letter.kind != DATUM_TEXT)
        return datum_to_value(letter);
    for (const char *at = letter.text; *at; at++)
        digest = digest_word(digest, (unsigned char)*at);
    return (struct value){digest, VALUE_TEXT};
}

static enum addition add_to_monitor(struct memory *memory, const struct measure *measure,
                                    struct datum value)
{
    if (measure->settings.aggregate == AGGREGATE_LIMIT_MODE) {
        int slot = step_mode(&memory->monitor, letter_identity(value));

        if (slot >= 0)
            datum_assign(&memory->letters[slot], value);
    } else if (measure->settings.aggregate == AGGREGATE_LIMIT_FREQUENCY) {
        step_formula(&memory->monitor, &measure->settings, (__u64)value.integer);
    } else if (value_is_integer(whole_part(value))) {
        step_median(&memory->monitor, &measure->settings, whole_part(value));
    } else {
        return UNUSABLE;
    }
    return ADDED;
}

enum addition memory_add(struct memory *memory, const struct measure *measure, struct datum value,
                         bool may_grow)
{
    enum aggregate aggregate = measure->settings.aggregate;

    if (aggregate == AGGREGATE_HISTOGRAM && value_is_integer(whole_part(value)))
        value = datum_from_value(histogram_bucket(whole_part(value)), DATUM_INTEGER);
    else if (aggregate == AGGREGATE_HISTOGRAM || (!value.kind && aggregate != AGGREGATE_DERIVED))
        return UNUSABLE;
    switch (storage_of(aggregate)) {
    case STORAGE_ACCUMULATOR:
        return add_to_accumulator(memory, measure, value);
    case STORAGE_MONITOR:
        return add_to_monitor(memory, measure, value);
    case STORAGE_TALLY:
        if (!tally_add(memory->tally, value, 1, may_grow))
            return ADDED;
        return may_grow ? ADDED_LETTER : NO_ROOM;
    default:
        datum_assign(&memory->value, value);
        return ADDED;
    }
}

/* How far the atom's weighted sum is above its threshold, times the number of rows. */
static wide_integer atom_excess(const struct atom *atom, const struct accumulator *counts)
{
    wide_integer excess = -(wide_integer)atom->threshold * counts->finished;

    for (int i = 0; i < MAX_FORMULA_EVENTS; i++)
        excess += (wide_integer)atom->weights[i] * counts->matches[i];
    return excess;
}

static struct datum frequency_value(const struct accumulator *counts, const struct measure *measure)
{
    struct frame frame = {0};

    if (!counts->finished)
        return datum_undefined();
    if (!measure->value)
        return datum_real((double)((long double)atom_excess(&measure->settings.atoms[0], counts) /
                                   (long double)(measure->parameter.integer * counts->finished)));
    for (int i = 0; i < measure->settings.atom_count; i++)
        frame.atoms |= (uint64_t)(atom_excess(&measure->settings.atoms[i], counts) > 0) << i;
    return evaluate(measure->value, &frame);
}

struct datum memory_middle(const struct memory *memory, bool upper)
{
    return tally_at_rank(memory->tally, (tally_total(memory->tally) + 1 + upper) / 2);
}

static struct datum median_of(const struct memory *memory)
{
    struct datum low = memory_middle(memory, false), high = memory_middle(memory, true);

    return datum_compare(&low, &high) == 0 ? low : datum_undefined();
}

/* The nearest rank. Q counts to nine decimals, so that 0.07 of 100 is 7 and not 8. */
static struct datum quantile_of(struct tally *tally, double share)
{
    const wide_integer scale = 1000000000;
    wide_integer rank =
        ((wide_integer)llround(share * (double)scale) * tally_total(tally) + scale - 1) / scale;

    return tally_at_rank(tally, MAX((uint64_t)rank, 1));
}

struct datum memory_value(const struct memory *memory, const struct measure *measure)
{
    enum aggregate aggregate = measure->settings.aggregate;

    switch (aggregate) {
    case AGGREGATE_FREQUENCY:
        return frequency_value(&memory->accumulator, measure);
    case AGGREGATE_HISTOGRAM:
    case AGGREGATE_TOP:
        return datum_undefined();
    case AGGREGATE_MODE:
        return tally_mode(memory->tally);
    case AGGREGATE_MEDIAN:
        return median_of(memory);
    case AGGREGATE_QUANTILE:
        return quantile_of(memory->tally, datum_to_real(measure->parameter));
    case AGGREGATE_BALANCED:
        return tally_total(memory->tally) ? datum_truth((double)tally_spread(memory->tally) <
                                                        datum_to_real(measure->parameter))
                                          : datum_undefined();
    case AGGREGATE_LIMIT_MODE:
        return memory->letters[memory->monitor.answer_slot & 1];
    case AGGREGATE_LIMIT_MEDIAN:
        return datum_from_value(memory->monitor.answer, DATUM_INTEGER);
    case AGGREGATE_LIMIT_FREQUENCY:
        return memory->monitor.chunks
                   ? evaluate(measure->value, &(struct frame){.atoms = memory->monitor.answer.bits})
                   : datum_undefined();
    case AGGREGATE_FOLD:
    case AGGREGATE_DERIVED:
        return memory->value;
    default:
        return memory->reals ? real_moments_result(memory->reals, aggregate)
                             : accumulator_result(&memory->accumulator, aggregate);
    }
}

static int commonest_first(const void *a, const void *b)
{
    return COMPARE(((const struct tally_entry *)b)->count, ((const struct tally_entry *)a)->count);
}

static struct table_row bucket_row(const struct tally_entry *entry)
{
    int bucket = (int)entry->letter.integer;
    wide_integer far = ((wide_integer)1 << abs(bucket)) - 1, near = (far + 1) / 2;

    return (struct table_row){datum_integer(bucket < 0 ? -far : near),
                              datum_integer(bucket < 0 ? -near : far), entry->count};
}

GArray *memory_table(const struct memory *memory, const struct measure *measure)
{
    g_autoptr(GArray) entries = tally_entries(memory->tally);
    GArray *table = NEW_ARRAY(struct table_row);
    bool is_top = measure->settings.aggregate == AGGREGATE_TOP;

    if (is_top) {
        g_array_sort(entries, commonest_first);
        g_array_set_size(entries, MIN(entries->len, measure->parameter.integer));
    }
    FOR_EACH (struct tally_entry, entry, entries) {
        struct table_row row = is_top
                                   ? (struct table_row){entry->letter, entry->letter, entry->count}
                                   : bucket_row(entry);

        g_array_append_val(table, row);
    }
    return table;
}
