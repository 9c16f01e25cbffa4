#include "probes/roster.h"

#include "base/clock.h"

#define RETIRED_KEPT 8192

void roster_init(struct roster *roster)
{
    roster->by_serial = g_hash_table_new(NULL, NULL);
}

static void forget(struct roster *roster, GQueue *queue)
{
    struct tracee *tracee = g_queue_pop_tail_link(queue)->data;

    g_hash_table_remove(roster->by_serial, GUINT_TO_POINTER(tracee->serial));
    process_close(tracee->process);
    g_free(tracee);
}

void roster_free(struct roster *roster)
{
    while (roster->live.length || roster->retired.length)
        forget(roster, roster->live.length ? &roster->live : &roster->retired);
    g_hash_table_unref(roster->by_serial);
}

struct tracee *roster_add(struct roster *roster, struct process *process, uint32_t slot,
                          uint32_t serial)
{
    struct tracee *tracee = roster->by_slot[slot] = g_new(struct tracee, 1);

    *tracee = (struct tracee){process, slot, serial, serial, .link.data = tracee};
    g_hash_table_insert(roster->by_serial, GUINT_TO_POINTER(serial), tracee);
    g_queue_push_head_link(&roster->live, &tracee->link);
    return tracee;
}

void roster_retire(struct roster *roster, struct tracee *tracee)
{
    roster->by_slot[tracee->slot] = NULL;
    process_let_go(tracee->process);
    g_queue_unlink(&roster->live, &tracee->link);
    g_queue_push_head_link(&roster->retired, &tracee->link);
    if (roster->retired.length > RETIRED_KEPT)
        forget(roster, &roster->retired);
}

const struct mapped *roster_mapped_at(const struct roster *roster, uint32_t serial,
                                      uint64_t address)
{
    const struct tracee *known = g_hash_table_lookup(roster->by_serial, GUINT_TO_POINTER(serial));
    const GQueue *const queues[] = {&roster->live, &roster->retired};
    const struct mapped *found = NULL;

    if (serial)
        return known ? process_mapped_at(known->process, address) : NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(queues); i++) {
        FOR_EACH_TRACEE (tracee, queues[i]) {
            const struct mapped *mapped = process_mapped_at(tracee->process, address);

            if (mapped && found && (mapped->module != found->module || mapped->bias != found->bias))
                return NULL;
            found = found ?: mapped;
        }
    }
    return found;
}

int64_t roster_cpu_ns(struct roster *roster)
{
    int64_t total = 0;
    clockid_t clock;

    FOR_EACH_TRACEE (tracee, &roster->live) {
        int64_t now = clock_getcpuclockid(tracee->process->pid, &clock) == 0 ? clock_ns(clock) : 0;

        total += tracee->cpu_ns ? MAX(now - tracee->cpu_ns, 0) : 0;
        tracee->cpu_ns = now;
    }
    return total;
}
