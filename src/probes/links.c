#include "probes/links.h"

#include <bpf/bpf.h>
#include <errno.h>

#include <sys/syscall.h>
#include <unistd.h>

#include "probes/features.h"

/* libbpf has a wrapper from 1.3 on. */
int link_uprobes(int program, const struct uprobe_batch *batch)
{
    struct {
        uint32_t program, target, attach_type, link_flags;
        const void *path, *offsets, *semaphores, *cookies;
        uint32_t count, on_return, pid, unused;
    } request = {.program = program,
                 .attach_type = ATTACH_UPROBE_MULTI,
                 .path = batch->path,
                 .offsets = batch->offsets,
                 .semaphores = batch->semaphores,
                 .cookies = batch->cookies,
                 .count = batch->count,
                 .on_return = batch->on_return,
                 .pid = batch->pid};
    int link = (int)syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof(request));

    return link < 0 ? -errno : link;
}

int open_perf_event(struct perf_event_attr attributes, pid_t pid)
{
    attributes.size = sizeof(attributes);
    attributes.disabled = true;

    int event = (int)syscall(SYS_perf_event_open, &attributes, pid ?: -1, pid ? -1 : 0, -1,
                             PERF_FLAG_FD_CLOEXEC);
    return event < 0 ? -errno : event;
}

int link_perf_event(int program, int event, uint64_t cookie)
{
    LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = cookie);
    int link = event < 0 ? event : bpf_link_create(program, event, BPF_PERF_EVENT, &options);

    close(event);
    return link;
}

int attach_uprobes(int program, const struct uprobe_batch *batch, bool multi, GArray *links)
{
    for (uint32_t i = 0; i < (multi ? MIN(batch->count, 1) : batch->count); i++) {
        int link = multi ? link_uprobes(program, batch) : open_uprobe_event(program, batch, i);

        if (link < 0)
            return link;
        g_array_append_val(links, link);
    }
    return 0;
}

static void close_link(void *link, void *unused)
{
    close(*(int *)link);
}

void close_links(GArray *links)
{
    if (!links->len)
        return;
    GThreadPool *pool = g_thread_pool_new(close_link, NULL, MAX_CLOSING_THREADS, false, NULL);

    FOR_EACH (int, link, links)
        g_thread_pool_push(pool, link, NULL);
    g_thread_pool_free(pool, false, true);
    g_array_set_size(links, 0);
}
