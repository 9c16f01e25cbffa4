#include "probes/totals.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <string.h>

/* For structs that are nothing but 64-bit counters. */
static void add_counters(void *sum, const void *part, size_t size)
{
    for (size_t i = 0; i < size / sizeof(__u64); i++)
        ((__u64 *)sum)[i] += ((const __u64 *)part)[i];
}

void sum_over_cpus(int map, uint32_t index, void *sum, size_t size)
{
    int cpus = libbpf_num_possible_cpus();
    g_autofree char *values = g_malloc0_n(cpus, size);

    bpf_map_lookup_elem(map, &index, values);
    for (int cpu = 0; cpu < cpus; cpu++)
        add_counters(sum, values + cpu * size, size);
}

void add_calls(GArray *calls, const char *function, uint64_t count)
{
    struct call_total total = {function, count};

    FOR_EACH (struct call_total, known, calls) {
        if (strcmp(known->function, function) == 0) {
            known->count += count;
            return;
        }
    }
    g_array_append_val(calls, total);
}

/* One check may have been compiled for several copies of its function. */
static void add_check(GArray *checks, struct check_totals total)
{
    FOR_EACH (struct check_totals, known, checks) {
        if (known->check->check == total.check->check &&
            known->check->moment == total.check->moment &&
            strcmp(known->check->function, total.check->function) == 0) {
            add_counters(&known->counts, &total.counts, sizeof(total.counts));
            return;
        }
    }
    g_array_append_val(checks, total);
}

static int most_first(const void *left, const void *right)
{
    return COMPARE(((const struct site_total *)right)->count,
                   ((const struct site_total *)left)->count);
}

static void count_sites(struct totals *totals, const struct plan *plan,
                        struct symbolizer *symbolizer, int map)
{
    struct repeat_key key;
    struct repeat_counts counts;

    for (const void *last = NULL; bpf_map_get_next_key(map, last, &key) == 0; last = &key) {
        if (bpf_map_lookup_elem(map, &key, &counts) != 0)
            continue;
        struct site_total total = {
            ELEMENT(struct compiled_check, plan->program.checks, key.check),
            symbolize_offset(symbolizer, key.module ? module_with_tables(key.module) : NULL,
                             key.site),
            counts.count};
        g_array_append_val(totals->sites, total);
    }
    g_array_sort(totals->sites, most_first);
}

struct totals totals_new()
{
    return (struct totals){.models = keep_array(sizeof(struct monitor_total)),
                           .monitors = keep_array(sizeof(struct monitor_total)),
                           .calls = keep_array(sizeof(struct call_total)),
                           .checks = keep_array(sizeof(struct check_totals)),
                           .sites = keep_array(sizeof(struct site_total)),
                           .incomplete = keep_array(sizeof(struct omissions_total)),
                           .events = keep_array(sizeof(struct omissions_total)),
                           .shed = keep_array(sizeof(struct shed_total))};
}

void count_checks(struct totals *totals, const struct plan *plan, int call_map, int verdict_map)
{
    g_array_set_size(totals->calls, 0);
    g_array_set_size(totals->checks, 0);
    totals->unreturned = 0;
    totals->verdicts = (struct verdict_counts){0};
    FOR_EACH_POINTER (struct binding, binding, plan->bindings) {
        struct call_counts counts = {0};

        sum_over_cpus(call_map, binding->index, &counts, sizeof(counts));
        totals->unreturned += counts.awaited - counts.returns;
        FOR_EACH_POINTER (const char, name, binding->names)
            if (!only_steers(binding))
                add_calls(totals->calls, name, counts.entries);
    }
    for (guint i = 0; i < plan->program.checks->len; i++) {
        struct check_totals check = {.check =
                                         ELEMENT(struct compiled_check, plan->program.checks, i)};

        sum_over_cpus(verdict_map, i, &check.counts, sizeof(check.counts));
        add_counters(&totals->verdicts, &check.counts, sizeof(check.counts));
        add_check(totals->checks, check);
    }
}

struct totals count_totals(const struct plan *plan, struct symbolizer *symbolizer, int call_map,
                           int verdict_map, int repeat_map)
{
    struct totals totals = totals_new();

    count_checks(&totals, plan, call_map, verdict_map);
    count_sites(&totals, plan, symbolizer, repeat_map);
    return totals;
}
