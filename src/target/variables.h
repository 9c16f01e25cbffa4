/* The variables that DWARF places in each function's stack frame. */
#pragma once

#include "target/scopes.h"

struct variable {
    uint64_t start, end; /* from the frame base, as slot_key() orders offsets */
    Dwarf_Die die, scope;
    bool is_array;
};

enum frame_base { BASE_UNKNOWN, BASE_CFA, BASE_BP, BASE_SP };

struct function_frame {
    GArray *code; /* ranges */
    enum frame_base base;
    GArray *variables;
    GArray
        *unplaced_sizes; /* of aggregates that may be in the frame, but DWARF does not say where */
    const GArray
        *returned_sizes; /* of the structs that the unit's functions return, as temporaries */
    bool may_share_slots;
    bool has_temporaries; /* unnamed objects are everywhere, as in C++ */
};

/* Calls `visit` for each function that has variables in its frame. */
void visit_function_frames(struct module *module, void (*visit)(struct function_frame *, void *),
                           void *context);
