/* Builds the range tables of modules and of processes, and hands them to the kernel. */
#pragma once

#include "probes/late_tables.h"
#include "probes/plan.h"

struct table_store {
    const struct plan *plan;
    const GArray *suppressions;
    GArray *waiting;
    GHashTable
        *holders; /* of each process's table, by its id: a forked child shares its parent's */
    GArray *retired;
    uint32_t last_id;
    struct late_tables late; /* without a lock, nothing is postponed */
};

struct process_tables {
    uint32_t segments, callees;
};

void table_store_init(struct table_store *store, const struct plan *plan,
                      const GArray *suppressions);

/* For those that have none yet. These two need no kernel. */
void tables_of_modules(struct table_store *store, const struct process *process);
struct process_tables tables_of_process(struct table_store *store, const struct process *process,
                                        const struct image *image);
void tables_hold(struct table_store *store, struct process_tables tables, int change);
/* Each gives 0 or a negative errno. */
int tables_upload(struct table_store *store, int chunk_map);
int upload_table(int chunk_map, uint32_t id, const GArray *rows);
