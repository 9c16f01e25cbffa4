#include "probes/attachments.h"

#include <errno.h>

#include "probes/links.h"

/* One holder's probes of one set in one module. */
struct batch {
    struct probe_set *set;
    const struct module *module;
    GArray *sites, *links;
};

static const struct probe *probe_at(const struct attachments *attachments, guint site)
{
    return ELEMENT(struct probe, attachments->plan->probes, site);
}

static bool has_action(const struct function *function)
{
    FOR_EACH_POINTER (const struct binding, binding, function->bindings)
        FOR_EACH_POINTER (const struct contract, contract, binding->contracts)
            if (contract->action)
                return true;
    return false;
}

static struct probe_set *set_for(struct attachments *attachments, const struct function *function)
{
    /* Tracking needs all of the allocator's probes or none. */
    struct probe_set fresh = {.serves_allocator =
                                  function && function->allocator && attachments->by_function};

    /* The places where processes wait have the first set, so that nothing else is closed with them.
     */
    if (!function || has_action(function))
        return attachments->sets->pdata[0];
    if (attachments->by_function)
        fresh.name = fresh.serves_allocator ? "the allocator" : function->name;
    for (guint i = 1; i < attachments->sets->len; i++)
        if (g_strcmp0(((struct probe_set *)attachments->sets->pdata[i])->name, fresh.name) == 0)
            return attachments->sets->pdata[i];
    fresh.sites = keep_array(sizeof(guint));
    g_ptr_array_add(attachments->sets, KEEP_COPY(fresh));
    return attachments->sets->pdata[attachments->sets->len - 1];
}

static void sort_new_sites(struct attachments *attachments)
{
    for (guint site = attachments->set_of_site->len; site < attachments->plan->probes->len;
         site++) {
        const struct probe *probe = probe_at(attachments, site);
        struct probe_set *set = set_for(attachments, probe->module ? probe->function : NULL);

        g_ptr_array_add(attachments->set_of_site, set);
        g_array_append_val(set->sites, site);
    }
}

static void close_batch(void *pointer, void *unused)
{
    struct batch *batch = pointer;

    close_links(batch->links);
    g_atomic_int_add(&batch->set->closing, -1);
    g_array_unref(batch->sites);
    g_array_unref(batch->links);
    g_free(batch);
}

void attachments_init(struct attachments *attachments, struct tracer_bpf *bpf,
                      const struct plan *plan, bool has_multi_links, bool by_function)
{
    struct probe_set waits = {.sites = keep_array(sizeof(guint))};

    *attachments = (struct attachments){
        bpf,
        plan,
        has_multi_links,
        by_function,
        keep_list(),
        keep_list(),
        {0},
        keep_with(g_hash_table_new(NULL, NULL), (GDestroyNotify)g_hash_table_unref),
        g_thread_pool_new(close_batch, NULL, MAX_CLOSING_THREADS, false, NULL),
        keep_array(sizeof(int))};
    g_ptr_array_add(attachments->sets, KEEP_COPY(waits));
}

struct holder *holder_new(struct attachments *attachments, pid_t pid, bool is_brief)
{
    struct holder *holder = g_new0(struct holder, 1);

    holder->pid = pid;
    holder->is_brief = is_brief;
    holder->batches = g_ptr_array_new();
    g_hash_table_add(attachments->holders, holder);
    return holder;
}

static struct batch *take_batch(struct holder *holder, guint index)
{
    struct batch *batch = g_ptr_array_steal_index_fast(holder->batches, index);

    FOR_EACH (guint, site, batch->sites)
        holder->attached.words[*site / 64] &= ~(1ULL << *site % 64);
    g_atomic_int_inc(&batch->set->closing);
    return batch;
}

/* Those of the set, or with NULL all. */
static void close_later(struct attachments *attachments, struct holder *holder,
                        const struct probe_set *set)
{
    for (guint i = holder->batches->len; i-- > 0;)
        if (!set || ((struct batch *)holder->batches->pdata[i])->set == set)
            g_thread_pool_push(attachments->closers, take_batch(holder, i), NULL);
}

void holder_free(struct attachments *attachments, struct holder *holder)
{
    close_later(attachments, holder, NULL);
    g_hash_table_remove(attachments->holders, holder);
    g_ptr_array_unref(holder->batches);
    g_free(holder);
}

void holder_drop_stale(struct attachments *attachments, struct holder *holder,
                       const struct site_set *sites)
{
    g_autoptr(GArray) links = NEW_ARRAY(int);

    for (guint i = holder->batches->len; i-- > 0;) {
        struct batch *batch = holder->batches->pdata[i];
        bool is_stale = !sites;

        FOR_EACH (guint, site, batch->sites)
            is_stale = is_stale || (probe_at(attachments, *site)->site.flags & SITE_RETURN_PROBE &&
                                    !has_site(sites, *site));
        if (!is_stale)
            continue;
        g_array_append_vals(links, batch->links->data, batch->links->len);
        g_array_set_size(batch->links, 0);
        close_batch(take_batch(holder, i), NULL);
    }
    close_links(links);
    holder->wanted = (struct site_set){0};
}

static uint64_t file_offset(const struct module *module, uint64_t address)
{
    const GElf_Phdr *load = module_load_at(module, address);

    return address - load->p_vaddr + load->p_offset;
}

static int link_batch(struct attachments *attachments, struct batch *batch, pid_t pid,
                      bool on_return)
{
    g_autofree uint64_t *offsets = g_new(uint64_t, 3 * (size_t)batch->sites->len);
    uint64_t *cookies = offsets + batch->sites->len, *semaphores = cookies + batch->sites->len;
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", batch->module->fd);
    struct uprobe_batch request = {path, offsets, cookies, 0, pid, on_return, semaphores};

    FOR_EACH (guint, site, batch->sites) {
        const struct probe *probe = probe_at(attachments, *site);

        if (on_return && !(probe->site.flags & SITE_RETURN_PROBE))
            continue;
        offsets[request.count] = file_offset(batch->module, probe->address);
        semaphores[request.count] =
            probe->semaphore ? file_offset(batch->module, probe->semaphore) : 0;
        cookies[request.count++] = *site | (on_return ? COOKIE_RETURN : 0);
    }
    return attach_uprobes(bpf_program__fd(attachments->bpf->progs.on_probe), &request,
                          attachments->has_multi_links, batch->links);
}

/* Among the holder's batches from `first` on. */
static struct batch *batch_for(struct holder *holder, guint first, struct probe_set *set,
                               const struct module *module)
{
    for (guint i = first; i < holder->batches->len; i++) {
        struct batch *batch = holder->batches->pdata[i];

        if (batch->set == set && batch->module == module)
            return batch;
    }

    struct batch batch = {set, module, NEW_ARRAY(guint), NEW_ARRAY(int)};
    g_ptr_array_add(holder->batches, g_memdup2(&batch, sizeof(batch)));
    return holder->batches->pdata[holder->batches->len - 1];
}

int holder_attach(struct attachments *attachments, struct holder *holder,
                  const struct site_set *sites)
{
    guint first = holder->batches->len;
    int count = 0, error = 0;

    sort_new_sites(attachments);
    for (guint site = 0; site < attachments->set_of_site->len; site++) {
        struct probe_set *set = attachments->set_of_site->pdata[site];

        if (has_site(sites, site))
            add_site(&holder->wanted, site);
        if (!has_site(sites, site) || has_site(&holder->attached, site) || set->is_shed ||
            probe_at(attachments, site)->site.flags & SITE_UNPROBED)
            continue;
        add_site(&holder->attached, site);
        if (holder->is_brief && set->name && !set->was_shed && !set->serves_allocator)
            set = &attachments->merged;
        g_array_append_val(
            batch_for(holder, first, set, probe_at(attachments, site)->module)->sites, site);
        count += probe_at(attachments, site)->function != NULL;
    }
    /* Returns first: an entry that is seen must have its return seen too. */
    for (guint i = first; !error && i < holder->batches->len; i++)
        error = link_batch(attachments, holder->batches->pdata[i], holder->pid, true)
                    ?: link_batch(attachments, holder->batches->pdata[i], holder->pid, false);
    while (error && holder->batches->len > first)
        close_batch(take_batch(holder, first), NULL);
    return error ?: count;
}

static void attach_wanted(struct attachments *attachments, const GList *holders)
{
    for (; holders; holders = holders->next) {
        struct holder *holder = holders->data;
        int error = holder_attach(attachments, holder, &holder->wanted);

        if (error < 0 && error != -ESRCH)
            __sync_fetch_and_add(&attachments->bpf->bss->losses[LOSS_UNPLANNED], 1);
    }
}

void shed_set(struct attachments *attachments, struct probe_set *set)
{
    g_autoptr(GList) holders = g_hash_table_get_keys(attachments->holders);

    set->is_shed = true;
    for (GList *holder = holders; holder; holder = holder->next)
        close_later(attachments, holder->data, set);
    if (set->was_shed)
        return;
    set->was_shed = true;
    for (GList *holder = holders; holder; holder = holder->next)
        close_later(attachments, holder->data, &attachments->merged);
    /* Or a call would be seen twice. */
    while (g_atomic_int_get(&attachments->merged.closing))
        g_usleep(1000);
    attach_wanted(attachments, holders);
}

bool restore_set(struct attachments *attachments, struct probe_set *set)
{
    if (g_atomic_int_get(&set->closing))
        return false;

    g_autoptr(GList) holders = g_hash_table_get_keys(attachments->holders);
    FOR_EACH (guint, site, set->sites)
        g_atomic_int_inc(&attachments->bpf->bss->sites[*site].epoch);
    set->is_shed = false;
    attach_wanted(attachments, holders);
    return true;
}

void detach_all(struct attachments *attachments)
{
    g_autoptr(GList) holders = g_hash_table_get_keys(attachments->holders);

    for (GList *holder = holders; holder; holder = holder->next)
        holder_free(attachments, holder->data);
}

void await_detaching(struct attachments *attachments)
{
    close_links(attachments->other_links);
    g_thread_pool_free(g_steal_pointer(&attachments->closers), false, true);
    remove_uprobe_events();
}
