/* Attaches the plan's kernel functions, system calls and tracepoints. */
#pragma once

#include "probes/kernel.h"
#include "probes/plan.h"

struct kernel_links {
    struct tracer_bpf *original; /* whose maps they use */
    GPtrArray *objects;
    struct bpf_program *kprobes, *tracepoints, *writes; /* each NULL until it is needed */
    GArray *links;
};

bool kernel_links_attach(struct kernel_links *links, struct tracer_bpf *original,
                         const struct plan *plan);
/* How often the kernel skipped a program, where it counts that. */
uint64_t kernel_links_misses(const struct kernel_links *links);
