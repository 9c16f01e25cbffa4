/* The uprobes that each process has. They come in sets, which the budget can shed. */
#pragma once

#include "probes/kernel.h"
#include "probes/plan.h"

struct probe_set {
    const char *name; /* NULL if it cannot be shed */
    bool serves_allocator, is_shed, was_shed;
    int closing; /* how many of its batches are being closed */
    GArray *sites;
};

/* A process or, with a pid of 0, all of them. */
struct holder {
    pid_t pid;
    bool is_brief; /* it may soon be gone, so its sets share links until one is shed */
    struct site_set wanted, attached;
    GPtrArray *batches;
};

struct attachments {
    struct tracer_bpf *bpf;
    const struct plan *plan;
    bool has_multi_links;
    bool by_function; /* each function has a set of its own */
    GPtrArray *sets, *set_of_site;
    struct probe_set merged;
    GHashTable *holders;
    GThreadPool *closers;
    GArray *other_links; /* to close with the last of these */
};

void attachments_init(struct attachments *attachments, struct tracer_bpf *bpf,
                      const struct plan *plan, bool has_multi_links, bool by_function);

struct holder *holder_new(struct attachments *attachments, pid_t pid, bool is_brief);
/* Returns at once: the breakpoints go within moments, but the kernel then waits much longer. */
void holder_free(struct attachments *attachments, struct holder *holder);
/* How many functions' probes were new to it, or a negative errno. */
int holder_attach(struct attachments *attachments, struct holder *holder,
                  const struct site_set *sites);
/* Takes out the return probes that it no longer wants, which could break a new program; or all
 * probes. */
void holder_drop_stale(struct attachments *attachments, struct holder *holder,
                       const struct site_set *sites);

void shed_set(struct attachments *attachments, struct probe_set *set);
/* False while it is still being closed. */
bool restore_set(struct attachments *attachments, struct probe_set *set);

/* Begins to close everything. */
void detach_all(struct attachments *attachments);
/* Any thread can wait for that. */
void await_detaching(struct attachments *attachments);
