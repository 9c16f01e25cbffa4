/* A run's counts, statistics and losses, for Prometheus. docs/fleet.md lists the metrics. */
#pragma once

#include "output/exposition.h"
#include "output/records.h"

struct metrics {
    const GPtrArray *statistics; /* those that were declared */
    const struct network *network;
    const struct sink *sink; /* names the host, and addresses */
    const char *watch;
    size_t most_keys;
    GHashTable **admitted; /* for each measure, the labels of the keys that have a series */
};

struct metrics *metrics_new(const GPtrArray *statistics, const struct network *network,
                            const struct sink *sink, const char *path, size_t most_keys);
/* The caller frees it. */
char *metrics_text(struct metrics *metrics, struct engine *engine, const struct totals *totals,
                   bool is_running);

/* metrics_statistics.c */
void add_statistic_series(struct metrics *metrics, struct exposition *exposition,
                          struct engine *engine, const struct measure *measure);
