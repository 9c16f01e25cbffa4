/* A set of keys. Unlike a GHashTable, it can fetch a key into the cache before its row comes. */
#pragma once

#include "monitors/row.h"

#define KEYS_AHEAD 32

struct key_slot {
    uint64_t hash;
    struct key *key; /* NULL if the slot is free */
};

struct key_set {
    struct key_slot *slots;
    size_t count, size;
    uint64_t expected[KEYS_AHEAD / 2]; /* hashes, in a ring */
    unsigned expectations;
};

/* NOLINTBEGIN(bugprone-macro-parentheses): `item` is declared. */
#define FOR_EACH_KEY(item, set)                                                                    \
    for (size_t item##_at = 0; item##_at < (set)->size; item##_at++)                               \
        for (struct key *item = (set)->slots[item##_at].key; item; item = NULL)
/* NOLINTEND(bugprone-macro-parentheses) */

int compare_keys(const struct key *a, const struct key *b);
struct key *key_set_find(const struct key_set *set, const struct key *key);
/* The set borrows the key, which must be new to it. */
void key_set_add(struct key_set *set, struct key *key);
void key_set_remove(struct key_set *set, const struct key *key);
/* Says that the key, unless it is NULL, will be looked for KEYS_AHEAD calls from now. */
void key_set_expect(struct key_set *set, const struct key *key);
void key_set_clear(struct key_set *set);
