/* Sets of addresses, as arrays of half-open ranges. */
#pragma once

#include "base/memory.h"

/* A record that starts with these two members can be sorted and searched by the same functions. */
struct range {
    uint64_t start, end;
};

void ranges_add(GArray *ranges, uint64_t start, uint64_t end);
void ranges_sort(GArray *ranges);
/* Sorts plain ranges, and joins the ones that touch. */
void ranges_merge(GArray *ranges);
/* Both must be merged. The result replaces `ranges`. */
void ranges_intersect(GArray *ranges, const GArray *others);

/* In a sorted array, the index of the first record that starts after `address`. */
guint ranges_after(const GArray *ranges, uint64_t address);
/* In a sorted array of disjoint records, the one that holds `address`, or NULL. */
const void *ranges_find(const GArray *ranges, uint64_t address);
