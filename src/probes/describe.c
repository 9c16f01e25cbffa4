/* Gives one process the probes and tables that its modules call for. */
#include <errno.h>

#include "probes/follower.h"

static int attach(struct follower *follower, const struct tracee *tracee,
                  const struct site_set *sites)
{
    install_plan(&follower->installer);
    return holder_attach(&follower->attachments, tracee->holder ?: follower->everyone, sites);
}

/* Has it wait for us once it is linked. */
static int await_linking(struct follower *follower, struct tracee *tracee)
{
    struct process_state *state = state_of(follower, tracee->slot);
    struct site_set waits = {0};

    plan_waits(follower->plan, tracee->process, &waits);
    tracee->was_seen_loading = true;
    state->loader_state = tracee->process->loader_state;
    g_atomic_int_set(&state->loading_serial, tracee->serial);
    return attach(follower, tracee, &waits);
}

static void publish(struct follower *follower, struct tracee *tracee, const struct image *image,
                    uint32_t unloads)
{
    struct process_state *state = state_of(follower, tracee->slot);
    struct process_tables tables = tables_of_process(&follower->tables, tracee->process, image);
    int error = tables_upload(&follower->tables, bpf_map__fd(follower->bpf->maps.chunks));

    if (error) {
        note_blind_spot(follower->plan,
                        "cannot describe a library to the kernel (%s), so its buffers are unknown",
                        strerror(-error));
        install_plan(&follower->installer);
    }
    tables_hold(&follower->tables, tables, 1);
    tables_hold(&follower->tables, tracee->tables, -1);
    tracee->tables = tables;
    state->is_tracked = image->heap == HEAP_TRACK && (state->is_tracked || !tracee->image);
    state->has_glibc_heap = image->has_glibc_heap;
    state->loader_state = tracee->process->loader_state;
    g_atomic_int_set(&state->segment_table, tables.segments);
    g_atomic_int_set(&state->callee_table, tables.callees);
    g_atomic_int_set(&state->unloads_seen, unloads);
    g_atomic_int_set(&state->site_set, image->site_set);
    g_atomic_int_set(&state->ready_serial, tracee->serial);
    tracee->image = image;
}

static int describe_linked(struct follower *follower, struct tracee *tracee, bool is_held,
                           uint32_t unloads)
{
    struct process *process = tracee->process;

    if (!tracee->image && tracee->was_seen_loading && is_held)
        process_fix_modules(process);
    tracee->risk = tracee->risk ?: process_risk(follower->plan, process);

    const struct image *image = plan_image(follower->plan, process, tracee->risk);
    if (!image)
        return -ESRCH;
    if (tracee->holder)
        holder_drop_stale(&follower->attachments, tracee->holder, &image->sites);

    int added = attach(follower, tracee, &image->sites);
    if (added < 0)
        return added;
    if (added && !is_held)
        count_loss(follower, tracee->image ? LOSS_LIBRARY : LOSS_EXEC);
    if (image->has_gaps && (!tracee->image || !tracee->image->has_gaps))
        __sync_fetch_and_add(&follower->bpf->bss->losses[LOSS_UNPLANNED], 1);
    publish(follower, tracee, image, unloads);
    return watch_variables(follower, tracee, image);
}

int describe(struct follower *follower, struct tracee *tracee, bool is_held)
{
    const struct process_state *state = state_of(follower, tracee->slot);
    struct process *process = tracee->process;
    uint32_t unloads = g_atomic_int_get(&state->unloads) & ~1U;

    if (!process_refresh(process))
        return -ESRCH;
    if (!process->is_linked && !tracee->image) {
        int error = await_linking(follower, tracee);

        /* It may have gone past that place meanwhile. */
        if (error < 0 || is_held || !process_refresh(process))
            return MIN(error, 0);
    }
    if (!process->is_linked || (uint32_t)g_atomic_int_get(&state->serial) != tracee->serial)
        return 0;
    return describe_linked(
        follower, tracee,
        is_held || (state->asked != state->answered && !follower->bpf->bss->target.is_stalled),
        unloads);
}
