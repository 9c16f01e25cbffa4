#include "probes/snapshot.h"

#include <errno.h>
#include <string.h>

#include "probes/packed.h"
#include "probes/totals.h"

#define BATCH_ENTRIES 4096
#define MAX_READ_ATTEMPTS 1000

static bool interns_key(const struct measure *measure)
{
    return measure->keys->len > 1 || (measure->keys->len && measure->key_kinds[0] == DATUM_TEXT);
}

static bool has_cells(const struct measure *measure)
{
    return is_in_kernel(measure) && measure->owner == measure;
}

/* The kinds are not known yet for a function that is loaded later. */
static bool may_have_text(const struct measure *measure, bool has_letters)
{
    return interns_key(measure) || (measure->keys->len && !measure->key_kinds[0]) ||
           (has_letters && (measure->settings.has_text || !measure->letter_kind));
}

void size_statistic_maps(struct tracer_bpf *bpf, const struct network *network, size_t capacity)
{
    size_t cells[STORAGE_VALUE] = {0}, pieces = 0, rates = 0;

    FOR_EACH_POINTER (const struct measure, measure, network->measures) {
        enum aggregate aggregate = measure->settings.aggregate;
        bool has_letters =
            storage_of(aggregate) == STORAGE_TALLY && aggregate != AGGREGATE_HISTOGRAM;

        if (!has_cells(measure))
            continue;
        size_t own_cells =
            has_letters || measure->keys->len ? capacity : storage_of(aggregate) == STORAGE_MONITOR;
        size_t own_pieces = may_have_text(measure, has_letters) ? 2 * capacity : 0;

        bpf->bss->cell_quotas[measure->index] = (__s64)own_cells;
        bpf->bss->piece_quotas[measure->index] = (__s64)own_pieces;
        cells[storage_of(aggregate)] += own_cells;
        pieces += own_pieces;
    }
    FOR_EACH (struct stream, stream, network->streams)
        if (stream->sample_rate)
            rates += stream->sample_keys->keys->len ? capacity : 1;

    const struct {
        struct bpf_map *map;
        size_t entries;
    } sizes[] = {{bpf->maps.unkeyed, network->measures->len},
                 {bpf->maps.unkeyed_buckets, network->measures->len},
                 {bpf->maps.accumulators, cells[STORAGE_ACCUMULATOR]},
                 {bpf->maps.tallies, cells[STORAGE_TALLY]},
                 {bpf->maps.monitors, cells[STORAGE_MONITOR]},
                 {bpf->maps.pieces, pieces},
                 {bpf->maps.sample_rates, rates}};
    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++)
        bpf_map__set_max_entries(sizes[i].map, CLAMP(sizes[i].entries, 1, 1U << 27));
}

struct map_copy {
    GArray *keys, *values;
};

static struct map_copy copy_map(const struct bpf_map *map)
{
    size_t key_size = bpf_map__key_size(map), value_size = bpf_map__value_size(map);
    struct map_copy copy = {g_array_new(false, false, key_size),
                            g_array_new(false, false, value_size)};
    __u64 position = 0;

    for (int error = 0, batch = 0; !error; batch++) {
        guint used = copy.keys->len;
        __u32 count = BATCH_ENTRIES;

        g_array_set_size(copy.keys, used + count);
        g_array_set_size(copy.values, used + count);
        error = bpf_map_lookup_batch(bpf_map__fd(map), batch ? &position : NULL, &position,
                                     copy.keys->data + used * key_size,
                                     copy.values->data + used * value_size, &count, NULL);
        count = error && error != -ENOENT ? 0 : count;
        g_array_set_size(copy.keys, used + count);
        g_array_set_size(copy.values, used + count);
    }
    return copy;
}

static void free_copy(struct map_copy *copy)
{
    g_array_unref(copy->keys);
    g_array_unref(copy->values);
}

struct snapshot {
    struct tracer_bpf *bpf;
    const struct network *network;
    struct engine *engine;
    GHashTable *pieces; /* by id */
};

/* Returns the end of the words. */
static __u64 *join_pieces(const struct snapshot *snapshot, __u64 id, __u64 *words)
{
    const struct piece *piece = g_hash_table_lookup(snapshot->pieces, GSIZE_TO_POINTER(id));

    return piece ? mempcpy(join_pieces(snapshot, piece->previous, words), piece->words,
                           sizeof(piece->words))
                 : words;
}

/* Text points into `words`. */
static void decode(const struct snapshot *snapshot, const struct measure *measure,
                   struct value value, const enum datum_kind *kinds, struct key *decoded,
                   __u64 *words)
{
    const __u64 *next = words;

    words[0] = value.bits;
    words[1] = value.state;
    if (value.state == VALUE_INTERNED)
        join_pieces(snapshot, value.bits, words);
    for (unsigned i = 0; i < decoded->count; i++) {
        decoded->values[i] = unpack_datum(&next, kinds[i]);
        if (decoded->values[i].is_cut)
            engine_doubt(snapshot->engine, measure);
    }
}

static const struct measure *measure_of(const struct snapshot *snapshot,
                                        const struct cell_key *cell)
{
    return snapshot->network->measures->pdata[cell->statistic];
}

static struct memory *memory_of(const struct snapshot *snapshot, const struct cell_key *cell)
{
    const struct measure *measure = measure_of(snapshot, cell);
    __u64 words[ROW_WORDS + PIECE_WORDS];
    struct key key = {.count = measure->keys->len};

    decode(snapshot, measure, (struct value){cell->group, cell->group_state}, measure->key_kinds,
           &key, words);
    return engine_memory(snapshot->engine, measure, &key);
}

static __u64 digest_of(const struct accumulator *accumulator, enum aggregate aggregate)
{
    __u64 digest = accumulator->finished;

    if (aggregate == AGGREGATE_FREQUENCY) {
        for (int i = 0; i < MAX_FORMULA_EVENTS; i++)
            digest += digest_term(accumulator->matches[i], i);
    } else if (aggregate < AGGREGATE_MIN) {
        for (int i = 0; i < 2; i++)
            digest +=
                digest_term(accumulator->sums[0][i] + accumulator->sums[1][i], SUMS_WEIGHT + i);
        for (int i = 0; i < 3; i++)
            digest += digest_term(accumulator->squares[i], SQUARES_WEIGHT + i);
    }
    return digest;
}

/* Whether the copy was made between two updates. */
static bool is_whole(const struct accumulator *accumulator, const struct measure *measure)
{
    return measure->settings.aggregate == AGGREGATE_COUNT ||
           (accumulator->started == accumulator->finished &&
            accumulator->digest == digest_of(accumulator, measure->settings.aggregate));
}

/* A copy that stays torn could give any value, so its updates count as unknown in this reading. */
static void take_if_whole(const struct snapshot *snapshot, const struct measure *measure,
                          const struct accumulator *copy, struct memory *memory)
{
    if (is_whole(copy, measure))
        accumulator_merge(&memory->accumulator, copy, measure->settings.aggregate);
    else
        engine_omissions(snapshot->engine, measure)->unknown += MAX(copy->started, 1);
}

static void read_accumulators(const struct snapshot *snapshot, const struct map_copy *copy)
{
    for (guint i = 0; i < copy->keys->len; i++) {
        const struct cell_key *cell = ELEMENT(struct cell_key, copy->keys, i);
        struct accumulator *accumulator = ELEMENT(struct accumulator, copy->values, i);

        for (int attempt = 0;
             attempt < MAX_READ_ATTEMPTS && !is_whole(accumulator, measure_of(snapshot, cell));
             attempt++)
            bpf_map_lookup_elem(bpf_map__fd(snapshot->bpf->maps.accumulators), cell, accumulator);
        take_if_whole(snapshot, measure_of(snapshot, cell), accumulator, memory_of(snapshot, cell));
    }
}

static void read_tallies(const struct snapshot *snapshot, const struct map_copy *copy)
{
    for (guint i = 0; i < copy->keys->len; i++) {
        const struct cell_key *cell = ELEMENT(struct cell_key, copy->keys, i);
        const struct measure *measure = measure_of(snapshot, cell);
        __u64 words[ROW_WORDS + PIECE_WORDS], count = *ELEMENT(__u64, copy->values, i);
        struct key letter = {.count = 1};

        decode(snapshot, measure, (struct value){cell->letter, cell->letter_state},
               &measure->letter_kind, &letter, words);
        if (count)
            tally_add(memory_of(snapshot, cell)->tally, letter.values[0], count, true);
    }
}

static void read_monitors(const struct snapshot *snapshot, const struct map_copy *copy)
{
    for (guint i = 0; i < copy->keys->len; i++) {
        const struct cell_key *key = ELEMENT(struct cell_key, copy->keys, i);
        struct monitor_cell *cell = ELEMENT(struct monitor_cell, copy->values, i);
        const struct measure *measure = measure_of(snapshot, key);
        struct memory *memory = memory_of(snapshot, key);
        unsigned slot = cell->monitor.answer_slot & 1;
        const __u64 *answer =
            measure->settings.has_text ? cell->texts[slot] : &cell->monitor.answer.bits;

        memory->monitor = cell->monitor;
        if (measure->settings.aggregate == AGGREGATE_LIMIT_MODE)
            datum_assign(&memory->letters[slot], unpack_datum(&answer, measure->letter_kind));
    }
}

static void read_unkeyed_accumulator(const struct snapshot *snapshot, const struct measure *measure,
                                     struct memory *memory)
{
    int cpus = libbpf_num_possible_cpus();
    struct accumulator *shares = g_new0(struct accumulator, cpus);
    __u32 index = measure->index;

    /* Each CPU's share is read until it is caught between two updates. */
    for (int cpu = 0, attempt = 0; cpu < cpus; attempt++) {
        bpf_map_lookup_elem(bpf_map__fd(snapshot->bpf->maps.unkeyed), &index, shares);
        for (; cpu < cpus && (is_whole(&shares[cpu], measure) || attempt >= MAX_READ_ATTEMPTS);
             cpu++)
            take_if_whole(snapshot, measure, &shares[cpu], memory);
    }
    g_free(shares);
}

static void read_unkeyed_histogram(const struct snapshot *snapshot, const struct measure *measure,
                                   struct memory *memory)
{
    struct histogram_buckets buckets = {0};

    sum_over_cpus(bpf_map__fd(snapshot->bpf->maps.unkeyed_buckets), measure->index, &buckets,
                  sizeof(buckets));
    for (size_t i = 0; i < G_N_ELEMENTS(buckets.counts); i++)
        if (buckets.counts[i])
            tally_add(memory->tally, datum_integer((int)i - HISTOGRAM_REACH), buckets.counts[i],
                      true);
}

static void read_unkeyed(const struct snapshot *snapshot, const struct measure *measure)
{
    struct memory *memory = engine_memory(snapshot->engine, measure, &(struct key){0});

    if (storage_of(measure->settings.aggregate) == STORAGE_ACCUMULATOR)
        read_unkeyed_accumulator(snapshot, measure, memory);
    else if (measure->settings.aggregate == AGGREGATE_HISTOGRAM)
        read_unkeyed_histogram(snapshot, measure, memory);
}

void take_snapshot(struct tracer_bpf *bpf, const struct network *network, struct engine *engine)
{
    /* The pieces last, so that they cover every id in the others. */
    struct map_copy accumulators = copy_map(bpf->maps.accumulators);
    struct map_copy tallies = copy_map(bpf->maps.tallies);
    struct map_copy monitors = copy_map(bpf->maps.monitors);
    struct map_copy pieces = copy_map(bpf->maps.pieces);
    g_autoptr(GHashTable) pieces_by_id = g_hash_table_new(NULL, NULL);
    struct snapshot snapshot = {bpf, network, engine, pieces_by_id};

    for (guint i = 0; i < pieces.keys->len; i++)
        g_hash_table_insert(pieces_by_id, GSIZE_TO_POINTER(*ELEMENT(__u64, pieces.values, i)),
                            ELEMENT(struct piece, pieces.keys, i));
    FOR_EACH_POINTER (const struct measure, measure, network->measures) {
        if (!has_cells(measure))
            continue;
        engine_clear(engine, measure);
        *engine_omissions(engine, measure) =
            bpf->bss->omissions[OMISSIONS_OF_STATISTIC(measure->index)];
        if (!measure->keys->len)
            read_unkeyed(&snapshot, measure);
    }
    read_accumulators(&snapshot, &accumulators);
    read_tallies(&snapshot, &tallies);
    read_monitors(&snapshot, &monitors);
    free_copy(&accumulators);
    free_copy(&tallies);
    free_copy(&monitors);
    free_copy(&pieces);
}
