/* The maps in which the kernel keeps statistics: their sizes, and copying them into the engine. */
#pragma once

#include "monitors/engine.h"
#include "probes/kernel.h"

/* Before loading. */
void size_statistic_maps(struct tracer_bpf *bpf, const struct network *network, size_t capacity);

void take_snapshot(struct tracer_bpf *bpf, const struct network *network, struct engine *engine);
