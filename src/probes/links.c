#include "probes/links.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "probes/features.h"

#define MAX_CLOSING_THREADS 128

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
                 .cookies = batch->cookies,
                 .count = batch->count,
                 .on_return = batch->on_return,
                 .pid = batch->pid};
    int link = (int)syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof(request));

    return link < 0 ? -errno : link;
}

static int link_perf_event(int program, const struct uprobe_batch *batch, uint32_t index)
{
    g_autofree char *type = NULL;

    if (!g_file_get_contents(UPROBE_TYPE_FILE, &type, NULL, NULL))
        return -EOPNOTSUPP;
    struct perf_event_attr attributes = {.size = sizeof(attributes),
                                         .type = strtoul(type, NULL, 10),
                                         .config = batch->on_return,
                                         .uprobe_path = (uint64_t)batch->path,
                                         .probe_offset = batch->offsets[index]};
    int event =
        (int)syscall(SYS_perf_event_open, &attributes, batch->pid, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (event < 0)
        return -errno;

    LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = batch->cookies[index]);
    int link = bpf_link_create(program, event, BPF_PERF_EVENT, &options);
    close(event);
    return link;
}

int attach_uprobes(int program, const struct uprobe_batch *batch, bool multi, GArray *links)
{
    for (uint32_t i = 0; i < (multi ? MIN(batch->count, 1) : batch->count); i++) {
        int link = multi ? link_uprobes(program, batch) : link_perf_event(program, batch, i);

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

/* Each close waits for RCU grace periods, and threads can wait for the same ones. */
void close_links(GArray *links)
{
    GThreadPool *pool = g_thread_pool_new(close_link, NULL, MAX_CLOSING_THREADS, false, NULL);

    FOR_EACH (int, link, links)
        g_thread_pool_push(pool, link, NULL);
    g_thread_pool_free(pool, false, true);
    g_array_set_size(links, 0);
}
