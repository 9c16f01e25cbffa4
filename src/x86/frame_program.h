/*
 * Runs an entry's program once, from row to row. libdw runs it from the start for each address,
 * which takes seconds on a large binary.
 */
#pragma once

#include "shared/tables.h"
#include "target/frame_entries.h"
#include "x86/abi.h"

#define MOST_REMEMBERED 8

struct frame_state {
    uint64_t cfa_register, cfa_offset;
    enum { CFA_FROM_REGISTER, CFA_FROM_MEMORY, CFA_OTHER } cfa_kind;
    struct saved_register {
        enum bp_rule where; /* in the terms that serve for bp */
        int32_t offset;
    } registers[DWARF_RETURN_ADDRESS + 1];
};

struct frame_walk {
    const struct frame_entry *entry;
    struct cursor program;
    uint64_t start, end; /* of the row that `now` describes */
    struct frame_state now, initial, remembered[MOST_REMEMBERED];
    int depth;
};

void begin_frame_walk(struct frame_walk *walk, const struct frame_entry *entry);
/* False after the last one, or where the program is damaged. */
bool next_frame_row(struct frame_walk *walk);
