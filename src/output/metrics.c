#include "output/metrics.h"

static const struct family
    info = {"contrace_info", "gauge", "Always 1, with the version as a label."},
    running = {"contrace_running", "gauge", "1 until the run has ended with its summary."},
    updated = {"contrace_updated_timestamp_seconds", "gauge", "When these were written."},
    calls = {"contrace_calls_total", "counter", "Calls of each probed function."},
    rows = {"contrace_rows_total", "counter", "Rows that left the kernel, or were read."},
    checks = {"contrace_checks_total", "counter", "Verdicts of each check."},
    violations = {"contrace_violations_total", "counter", "Violations that are not suppressed."},
    suppressed = {"contrace_suppressed_total", "counter", "Violations that are suppressed."},
    flags = {"contrace_flags_total", "counter", "Flags of each rule, alarm or safety property."},
    prevented = {"contrace_prevented_total", "counter",
                 "Violations whose call was kept from running."},
    responses = {"contrace_responses_total", "counter", "Outcomes of each response."},
    actions = {"contrace_actions_total", "counter", "Outcomes of invocations."},
    lost = {"contrace_lost_total", "counter", "What was lost, by cause."};

struct metrics *metrics_new(const GPtrArray *statistics, const struct network *network,
                            const struct sink *sink, const char *path, size_t most_keys)
{
    char *watch = keep(g_path_get_basename(path));
    struct metrics metrics = {statistics, network,
                              sink,       watch,
                              most_keys,  keep(g_new0(GHashTable *, network->measures->len))};

    if (g_str_has_suffix(watch, ".prom"))
        *strrchr(watch, '.') = '\0';
    return KEEP_COPY(metrics);
}

static void add_count(struct exposition *exposition, const struct family *family,
                      const char *labels, const char *name, const char *value, uint64_t count)
{
    g_autofree char *all = with_label(labels, name, value);

    exposition_add(exposition, family, "", all, datum_integer(count));
}

static void add_check(struct exposition *exposition, const char *contract, const char *check,
                      const char *function, const struct verdict_counts *counts)
{
    g_autofree char *one = with_label("", "contract", contract);
    g_autofree char *two = with_label(one, "check", check);
    g_autofree char *labels = with_label(two, "function", function);

    add_count(exposition, &checks, labels, "verdict", "held", counts->by_truth[TRUTH_TRUE]);
    add_count(exposition, &checks, labels, "verdict", "within_bound",
              counts->by_truth[TRUTH_BOUNDED]);
    add_count(exposition, &checks, labels, "verdict", "violated",
              counts->by_truth[TRUTH_FALSE] + counts->suppressed);
    add_count(exposition, &checks, labels, "verdict", "unknown", counts->by_truth[TRUTH_UNKNOWN]);
}

static void add_monitor(struct exposition *exposition, const struct monitor_total *monitor)
{
    const struct statistic *statistic = monitor->measure->statistic;
    struct verdict_counts counts = {0};

    memcpy(counts.by_truth, monitor->counts.verdicts, sizeof(counts.by_truth));
    if (monitor->measure->temporal)
        add_check(exposition, contract_name(statistic), statistic->check_name ?: statistic->name,
                  statistic->contract ? statistic->contract->point.label : "", &counts);
    else
        add_count(exposition, &flags, "", "rule", statistic->name, counts.by_truth[TRUTH_FALSE]);
}

static void add_steering(struct exposition *exposition, const struct steering_totals *totals)
{
    exposition_add(exposition, &prevented, "", "", datum_integer(totals->prevented));
    for (enum outcome outcome = 0; outcome < OUTCOMES; outcome++) {
        g_autofree char *labels = with_label("", "outcome", outcome_names[outcome]);

        exposition_add(exposition, &actions, "", labels, datum_integer(totals->actions[outcome]));
        for (int kind = 0; kind < RESPONSE_KINDS; kind++)
            if (1 << kind & PROCESS_RESPONSES && outcome != OUTCOME_SUPERSEDED &&
                outcome != OUTCOME_EXPIRED)
                add_count(exposition, &responses, labels, "response", response_name(1 << kind),
                          totals->responses[kind][outcome]);
    }
}

/* A counter is there from the start, at 0, since a rise is seen only between two samples. */
static void add_totals(struct exposition *exposition, const struct totals *totals)
{
    exposition_add(exposition, &violations, "", "",
                   datum_integer(totals->verdicts.by_truth[TRUTH_FALSE]));
    exposition_add(exposition, &suppressed, "", "", datum_integer(totals->verdicts.suppressed));
    exposition_add(exposition, &rows, "", "", datum_integer(totals->rows));
    for (int cause = 0; cause < LOSS_CAUSES; cause++)
        add_count(exposition, &lost, "", "cause", loss_descriptions[cause].key,
                  totals->losses[cause]);
    FOR_EACH (struct call_total, total, totals->calls)
        add_count(exposition, &calls, "", "function", total->function, total->count);
    FOR_EACH (struct check_totals, total, totals->checks)
        add_check(exposition, total->check->contract->name, total->check->check->name,
                  total->check->function, &total->counts);
    FOR_EACH (struct monitor_total, monitor, totals->monitors)
        add_monitor(exposition, monitor);
}

char *metrics_text(struct metrics *metrics, struct engine *engine, const struct totals *totals,
                   bool is_running)
{
    const char *host = metrics->sink->host;
    g_autofree char *first = host ? with_label("", "host", host) : NULL;
    g_autofree char *common = with_label(first ?: "", "watch", metrics->watch);
    struct exposition *exposition = exposition_new(common);

    add_count(exposition, &info, "", "version", CONTRACE_VERSION, 1);
    exposition_add(exposition, &running, "", "", datum_integer(is_running));
    exposition_add(exposition, &updated, "", "", datum_integer(g_get_real_time() / G_USEC_PER_SEC));
    add_totals(exposition, totals);
    add_steering(exposition, &totals->steering);
    FOR_EACH_POINTER (const struct statistic, statistic, metrics->statistics) {
        const struct measure *measure = measure_of_statistic(metrics->network, statistic);

        if (!is_monitor(measure))
            add_statistic_series(metrics, exposition, engine, measure);
    }
    return exposition_finish(exposition);
}
