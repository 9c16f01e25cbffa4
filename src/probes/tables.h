/* Builds the range tables of the target's modules, and hands them to the kernel. */
#pragma once

#include "probes/plan.h"

struct table_store {
    const struct plan *plan;
    const GArray *suppressions;
    GArray *waiting;
    GArray *retired; /* tables of the process that newer ones have replaced */
    uint32_t last_id;
    uint32_t segment_table, callee_table;
};

void table_store_init(struct table_store *store, const struct plan *plan,
                      const GArray *suppressions);

/* Makes the tables of modules that have none yet, and new ones for the process. Needs no kernel. */
void tables_build(struct table_store *store);
/* 0 or a negative errno. */
int tables_upload(struct table_store *store, int chunk_map);
