/* The processes that are traced, and the latest that were, which queued records may still name. */
#pragma once

#include "probes/attachments.h"
#include "probes/tables.h"

/* A process, for as long as it runs one program. */
struct tracee {
    struct process *process;
    uint32_t slot, serial;
    uint32_t first_serial;     /* before any exec */
    const struct image *image; /* NULL until it is linked */
    enum risk risk;
    struct process_tables tables;
    struct holder *holder; /* NULL with --cgroup and --all */
    int64_t cpu_ns;
    bool was_seen_loading, is_root, awaits_write;
    GArray *watchpoints[MAX_WATCHES]; /* a descriptor for each thread */
    GList link;
};

struct roster {
    struct tracee *by_slot[MAX_PROCESSES];
    GHashTable *by_serial;
    GQueue live, retired; /* the newest first */
    uint64_t ever;        /* processes, however often each has called exec */
};

/* NOLINTBEGIN(bugprone-macro-parentheses): `item` is declared. */
#define FOR_EACH_TRACEE(item, queue)                                                               \
    for (struct tracee *item = g_queue_peek_head((GQueue *)(queue)), *item##_next;                 \
         item && (item##_next = item->link.next ? item->link.next->data : NULL, true);             \
         item = item##_next)
/* NOLINTEND(bugprone-macro-parentheses) */

void roster_init(struct roster *roster);
void roster_free(struct roster *roster);
/* Takes over the process. */
struct tracee *roster_add(struct roster *roster, struct process *process, uint32_t slot,
                          uint32_t serial);
void roster_retire(struct roster *roster, struct tracee *tracee);
/* In the process with that serial. With 0, in whichever has a module there, unless they disagree.
 */
const struct mapped *roster_mapped_at(const struct roster *roster, uint32_t serial,
                                      uint64_t address);
/* The processor time that the live ones have had since the last call. */
int64_t roster_cpu_ns(struct roster *roster);
