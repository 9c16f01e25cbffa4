#include "probes/attachments.h"

#include <errno.h>
#include <string.h>

#include "probes/links.h"

static const struct probe *probe_at(const struct attachments *attachments, guint site)
{
    return ELEMENT(struct probe, attachments->plan->probes, site);
}

/* Exits and side entrances belong with the function that they lead to. */
static const struct function *function_of(const struct attachments *attachments, guint site)
{
    const struct site *facts = &probe_at(attachments, site)->site;

    if (facts->flags & (SITE_EXIT | SITE_SIDE_ENTRANCE))
        site = facts->leads_to;
    FOR_EACH_POINTER (const struct function, function, attachments->plan->functions)
        if (function->site == site)
            return function;
    return NULL;
}

static struct probe_set *set_for(struct attachments *attachments, const struct function *function)
{
    /* Tracking needs all of the allocator's probes or none. */
    bool serves_allocator = function && function->allocator;
    struct probe_set fresh = {serves_allocator ? "the allocator"
                              : function       ? function->name
                                               : NULL,
                              serves_allocator};

    FOR_EACH (struct probe_set, set, attachments->sets)
        if (set->name == fresh.name)
            return set;
    fresh.sites = keep_array(sizeof(guint));
    fresh.links = keep_array(sizeof(int));
    g_array_append_val(attachments->sets, fresh);
    return ELEMENT(struct probe_set, attachments->sets, attachments->sets->len - 1);
}

struct attachments attachments_new(struct tracer_bpf *bpf, const struct plan *plan,
                                   bool has_multi_links, bool by_function)
{
    struct attachments attachments = {bpf, plan, has_multi_links,
                                      keep_array(sizeof(struct probe_set))};

    for (guint site = 0; site < plan->probes->len; site++)
        g_array_append_val(
            set_for(&attachments, by_function ? function_of(&attachments, site) : NULL)->sites,
            site);
    return attachments;
}

static int attach_in_module(struct attachments *attachments, struct probe_set *set,
                            const struct module *module, bool on_return)
{
    g_autoptr(GArray) offsets = NEW_ARRAY(uint64_t);
    g_autoptr(GArray) cookies = NEW_ARRAY(uint64_t);
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", module->fd);

    FOR_EACH (guint, site, set->sites) {
        const struct probe *probe = probe_at(attachments, *site);

        if (probe->module != module || (on_return && !(probe->site.flags & SITE_RETURN_PROBE)))
            continue;
        const GElf_Phdr *load = module_load_at(module, probe->address);
        uint64_t offset = probe->address - load->p_vaddr + load->p_offset;
        uint64_t cookie = *site | (on_return ? COOKIE_RETURN : 0);
        g_array_append_val(offsets, offset);
        g_array_append_val(cookies, cookie);
    }

    struct uprobe_batch batch = {
        path,         (void *)offsets->data,           (void *)cookies->data,
        offsets->len, attachments->plan->process->pid, on_return};
    return attach_uprobes(bpf_program__fd(attachments->bpf->progs.on_probe), &batch,
                          attachments->has_multi_links, set->links);
}

static void await_closing(struct probe_set *set)
{
    if (set->closer)
        g_thread_join(g_steal_pointer(&set->closer));
}

int attach_set(struct attachments *attachments, struct probe_set *set)
{
    g_autoptr(GHashTable) modules = g_hash_table_new(NULL, NULL);
    int error = 0;

    await_closing(set);
    FOR_EACH (guint, site, set->sites) {
        const struct module *module = probe_at(attachments, *site)->module;

        /* Returns first: an entry that is seen must have its return seen too. */
        if (!error && g_hash_table_add(modules, (void *)module))
            error = attach_in_module(attachments, set, module, true)
                        ?: attach_in_module(attachments, set, module, false);
    }
    return error;
}

bool attach_all(struct attachments *attachments)
{
    int error = 0;

    FOR_EACH (struct probe_set, set, attachments->sets)
        error = error ?: attach_set(attachments, set);
    if (error == -ESRCH)
        return fail("process %d exited while contrace was attaching to it",
                    attachments->plan->process->pid);
    return !error ||
           fail("cannot place probes in %s: %s%s", attachments->plan->process->executable->name,
                strerror(-error),
                error == -EACCES || error == -EPERM ? "; this kernel wants CAP_SYS_ADMIN for that"
                                                    : "");
}

static void *close_set(void *links)
{
    close_links(links);
    return NULL;
}

void detach_set(struct attachments *attachments, struct probe_set *set)
{
    if (!set->closer && set->links->len)
        set->closer = g_thread_new("detach", close_set, set->links);
}

void detach_all(struct attachments *attachments)
{
    FOR_EACH (struct probe_set, set, attachments->sets)
        detach_set(attachments, set);
    FOR_EACH (struct probe_set, set, attachments->sets)
        await_closing(set);
}
