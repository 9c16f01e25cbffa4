/* The plan's probes, in sets that are attached and detached as one. */
#pragma once

#include "probes/kernel.h"
#include "probes/plan.h"

struct probe_set {
    const char *name; /* NULL if it cannot be shed */
    bool serves_allocator;
    GArray *sites, *links;
    GThread *closer; /* while its links are being closed */
};

struct attachments {
    struct tracer_bpf *bpf;
    const struct plan *plan;
    bool has_multi_links;
    GArray *sets;
};

/* With `by_function`, each function has a set of its own, so that it can be shed. */
struct attachments attachments_new(struct tracer_bpf *bpf, const struct plan *plan,
                                   bool has_multi_links, bool by_function);

bool attach_all(struct attachments *attachments);
void detach_all(struct attachments *attachments);

/* 0 or a negative errno. */
int attach_set(struct attachments *attachments, struct probe_set *set);
/* Returns at once: the breakpoints go within moments, but the kernel then waits much longer. */
void detach_set(struct attachments *attachments, struct probe_set *set);
