#include "base/clock.h"
#include "probes/follower.h"

#define ENDINGS_A_SWEEP 64
#define SWEEP_INTERVAL_NS (5LL * NS_PER_SECOND)

/* Each of these maps has a key of this size that starts with a serial. */
static_assert(sizeof(struct heap_key) == sizeof(struct call_key), "one sweep serves both");

static void sweep_map(const struct bpf_map *map, GHashTable *live, uint32_t newest)
{
    g_autoptr(GArray) dead = NEW_ARRAY(struct heap_key);
    struct heap_key key;
    size_t left = bpf_map__max_entries(map); /* a key that goes makes the walk start again */

    for (const void *last = NULL; left-- && bpf_map_get_next_key(bpf_map__fd(map), last, &key) == 0;
         last = &key)
        if (key.heap && key.heap <= newest &&
            !g_hash_table_contains(live, GUINT_TO_POINTER(key.heap)))
            g_array_append_val(dead, key);
    FOR_EACH (struct heap_key, gone, dead)
        bpf_map_delete_elem(bpf_map__fd(map), gone);
}

static void *sweep(void *context)
{
    struct follower *follower = context;
    g_autoptr(GHashTable) live = g_hash_table_new(NULL, NULL);
    uint32_t newest = g_atomic_int_get(&follower->bpf->bss->target.last_serial);

    /* Twice, since a fork may hand a heap down to a slot that has been passed. */
    for (uint32_t turn = 0; turn < 2 * MAX_PROCESSES; turn++) {
        const volatile struct process_state *state = state_of(follower, turn % MAX_PROCESSES);

        if (!state->serial || state->has_exited)
            continue;
        g_hash_table_add(live, GUINT_TO_POINTER(state->serial));
        for (int i = 0; i < HEAP_GENERATIONS; i++)
            g_hash_table_add(live, GUINT_TO_POINTER(state->heaps[i].id));
    }
    sweep_map(follower->bpf->maps.blocks, live, newest);
    sweep_map(follower->bpf->maps.block_starts, live, newest);
    sweep_map(follower->bpf->maps.open_calls, live, newest);
    g_atomic_int_set(&follower->is_sweeping, false);
    return NULL;
}

void sweep_when_due(struct follower *follower)
{
    if (!follower->unswept || g_atomic_int_get(&follower->is_sweeping) ||
        (follower->unswept < ENDINGS_A_SWEEP &&
         monotonic_ns() < follower->swept_ns + SWEEP_INTERVAL_NS))
        return;
    if (follower->sweeper)
        g_thread_join(follower->sweeper);
    follower->unswept = 0;
    follower->swept_ns = monotonic_ns();
    follower->is_sweeping = true;
    follower->sweeper = g_thread_new("sweep", sweep, follower);
}
