/* Linear probing, at most half full. */
#include "monitors/key_set.h"

#include "base/pool.h"

#define FIRST_SIZE 64
#define BYTES_FETCHED 256 /* a key, and the state that was allocated after it */

static uint64_t hash_key(const struct key *key)
{
    uint64_t hash = 0;

    for (unsigned i = 0; i < key->count; i++)
        hash = (hash + datum_hash(&key->values[i])) * 0x9e3779b97f4a7c15ULL;
    return hash;
}

int compare_keys(const struct key *a, const struct key *b)
{
    int order = 0;

    for (unsigned i = 0; i < a->count && !order; i++)
        order = datum_compare(&a->values[i], &b->values[i]);
    return order;
}

/* By the top bits, so that growing fills the new slots in order. */
static size_t home_of(const struct key_set *set, uint64_t hash)
{
    return hash >> (64 - __builtin_ctzll(set->size));
}

static size_t next_of(const struct key_set *set, size_t place)
{
    return (place + 1) & (set->size - 1);
}

struct key *key_set_find(const struct key_set *set, const struct key *key)
{
    uint64_t hash = hash_key(key);

    if (!set->count)
        return NULL;
    for (size_t at = home_of(set, hash);; at = next_of(set, at)) {
        const struct key_slot *slot = &set->slots[at];

        if (!slot->key || (slot->hash == hash && compare_keys(slot->key, key) == 0))
            return slot->key;
    }
}

static void place(struct key_set *set, struct key_slot slot)
{
    size_t at = home_of(set, slot.hash);

    while (set->slots[at].key)
        at = next_of(set, at);
    set->slots[at] = slot;
}

static void grow(struct key_set *set)
{
    struct key_slot *old = set->slots;
    size_t old_size = set->size;

    set->size = MAX(2 * old_size, FIRST_SIZE);
    set->slots = allocate_pages(set->size * sizeof(*set->slots));
    memset(set->slots, 0, set->size * sizeof(*set->slots));
    for (size_t at = 0; at < old_size; at++)
        if (old[at].key)
            place(set, old[at]);
    g_aligned_free(old);
}

void key_set_add(struct key_set *set, struct key *key)
{
    if (2 * ++set->count > set->size)
        grow(set);
    place(set, (struct key_slot){hash_key(key), key});
}

void key_set_remove(struct key_set *set, const struct key *key)
{
    size_t gap = home_of(set, hash_key(key)), mask = set->size - 1;

    while (set->slots[gap].key != key)
        gap = next_of(set, gap);
    /* Those that had to pass the gap move back into it. */
    for (size_t at = next_of(set, gap); set->slots[at].key; at = next_of(set, at)) {
        if (((at - home_of(set, set->slots[at].hash)) & mask) >= ((at - gap) & mask)) {
            set->slots[gap] = set->slots[at];
            gap = at;
        }
    }
    set->slots[gap].key = NULL;
    set->count--;
}

/* Fetches this key's slot, and what the slot of an earlier one, which has arrived, points to. */
void key_set_expect(struct key_set *set, const struct key *key)
{
    uint64_t *hash = &set->expected[set->expectations++ % G_N_ELEMENTS(set->expected)];
    if (*hash) {
        size_t at = home_of(set, *hash);

        while (set->slots[at].key && set->slots[at].hash != *hash)
            at = next_of(set, at);
        for (size_t offset = 0; set->slots[at].key && offset < BYTES_FETCHED; offset += 64)
            __builtin_prefetch((const char *)set->slots[at].key + offset);
    }
    *hash = key ? hash_key(key) : 0;
    __builtin_prefetch(&set->slots[home_of(set, *hash)]);
}

void key_set_clear(struct key_set *set)
{
    g_aligned_free(set->slots);
    *set = (struct key_set){0};
}
