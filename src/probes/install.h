/* Copies what is new in a plan to the kernel. Nothing that is there already ever changes. */
#pragma once

#include "probes/kernel.h"
#include "probes/plan.h"

struct installer {
    struct tracer_bpf__bss *kernel;
    struct plan *plan;

    const GArray *suppressions;
    guint ops, bindings, checks, literals, sites, site_sets, blind_spots; /* so far */
};

/* It also warns of new blind spots. */
void install_plan(struct installer *installer);
