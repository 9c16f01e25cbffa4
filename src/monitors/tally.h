/* One counter for each distinct value, in order: what the exact order statistics need. */
#pragma once

#include "base/datum.h"

struct tally_entry {
    struct datum letter;
    uint64_t count;
};

struct tally;

struct tally *tally_new();
void tally_free(struct tally *tally);

/* Returns whether the letter is new. Unless `may_grow`, a new one is left out. */
bool tally_add(struct tally *tally, struct datum letter, uint64_t count, bool may_grow);

size_t tally_letters(const struct tally *tally);
uint64_t tally_total(const struct tally *tally);
/* Undefined for a tie. */
struct datum tally_mode(const struct tally *tally);
/* The letter at that place, from 1, in the sorted word. Quick if it is near the last one asked for.
 */
struct datum tally_at_rank(struct tally *tally, uint64_t rank);
/* The count of the commonest letter over that of the rarest. */
long double tally_spread(struct tally *tally);
/* By letter. The caller frees the array, which borrows the letters. */
GArray *tally_entries(const struct tally *tally);
