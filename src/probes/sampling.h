/* Works out the rates of `sample` clauses from the statistics, and tells the kernel. */
#pragma once

#include "monitors/engine.h"

struct sampler {
    const struct network *network;
    int rate_map;
    bool is_needed;
    int64_t due;
    uint64_t busy_ticks, all_ticks;
    double load;
};

struct sampler sampler_new(const struct network *network, int rate_map);
bool sampler_is_due(const struct sampler *sampler);
void sampler_update(struct sampler *sampler, struct engine *engine);
/* Large tables take long to read, and are then read less often. */
void sampler_rest(struct sampler *sampler, int64_t time_taken);
