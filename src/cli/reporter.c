#include "cli/reporter.h"

#include "probes/suppress.h"

struct named_log {
    const char *path;
    struct sink sink;
};

static struct sink *log_of(const struct reporter *reporter, const struct responses *responses)
{
    FOR_EACH_POINTER (struct named_log, log, reporter->logs)
        if (g_strcmp0(log->path, responses->log_path) == 0)
            return &log->sink;
    return NULL;
}

static bool open_log(struct reporter *reporter, const struct responses *responses)
{
    if (!responses->log_path || log_of(reporter, responses))
        return true;

    struct named_log *log = KEEP_NEW(struct named_log);
    log->path = responses->log_path;
    if (!is_free_for_output(reporter->options, log->path, NULL) ||
        !sink_open(&log->sink, log->path, FORMAT_JSON))
        return false;
    sink_append(&log->sink);
    g_ptr_array_add(reporter->logs, log);
    return true;
}

bool reporter_open(struct reporter *reporter, const struct options *options, const struct job *job,
                   struct sink *sink)
{
    bool is_open = true;

    *reporter = (struct reporter){options, job, sink, sink->is_json ? &json_records : &text_records,
                                  .logs = keep_list()};
    FOR_EACH_POINTER (const struct contract, contract, job->specification.contracts)
        is_open = is_open && open_log(reporter, &contract->responses);
    FOR_EACH_POINTER (const struct statistic, statistic, job->specification.statistics)
        is_open = is_open && open_log(reporter, &statistic->responses);
    return is_open && (reporter->exports = exports_open(options, job, sink));
}

void reporter_begin(struct reporter *reporter)
{

    FOR_EACH (struct stream, stream, reporter->job->network.streams)
        reporter->emitted |= (uint64_t)stream->is_emitted << stream->event->index;
    FOR_EACH_POINTER (struct named_log, log, reporter->logs)
        sink_share_clock(&log->sink, reporter->sink);
    exports_begin(reporter->exports);
}

void reporter_flush(struct reporter *reporter)
{

    sink_flush(reporter->sink);
    FOR_EACH_POINTER (struct named_log, log, reporter->logs)
        sink_flush(&log->sink);
}

bool reporter_close(struct reporter *reporter)
{
    bool is_whole = true;

    FOR_EACH_POINTER (struct named_log, log, reporter->logs) {
        sink_flush(&log->sink);
        sink_close(&log->sink);
        is_whole &= !log->sink.has_failed;
    }
    return is_whole;
}

void report_row(struct reporter *reporter, const struct row *row)
{
    for (uint64_t rest = row->labels & reporter->emitted; rest; rest &= rest - 1) {
        int index = __builtin_ctzll(rest);

        /* Only now are the columns of a function that was loaded later sure to be known. */
        if (!reporter->event_names[index].event)
            reporter->event_names[index] =
                event_names_of(stream_at(&reporter->job->network, index));
        reporter->writer->event(reporter->sink, stream_at(&reporter->job->network, index),
                                &reporter->event_names[index], row);
    }
}

void report_violation(struct reporter *reporter, const struct violation *violation)
{
    struct sink *log = log_of(reporter, &violation->check->contract->responses);

    reporter->writer->violation(reporter->sink, violation);
    export_violation(reporter->exports, violation);
    if (log)
        json_records.violation(log, violation);
}

bool reporter_suppresses(struct reporter *reporter, const struct flag *flag,
                         const struct code_place *site)
{
    const struct contract *contract = flag->measure->statistic->contract;
    bool is_known =
        flag->measure->statistic->kind != DECLARED_EVENT &&
        is_suppressed(reporter->options->suppressions, contract_name(flag->measure->statistic),
                      contract ? contract->point.label : NULL, site);

    reporter->suppressed += is_known && !flag->is_provisional;
    return is_known;
}

uint32_t pid_of_flag(const struct flag *flag, uint32_t otherwise)
{
    int key = key_index(flag->measure->keys, "pid");

    if (flag->row)
        return flag->row->pid;
    if (key < 0)
        return otherwise;

    const struct expression *named = ELEMENT(struct field, flag->measure->keys, key)->expression;
    return named->kind == EXPRESSION_NAME || is_named(named->operands[0], "row")
               ? datum_to_value(flag->key->values[key]).bits
               : otherwise;
}

unsigned responses_to(const struct reporter *reporter, const struct flag *flag)
{
    unsigned chosen = flag->measure->statistic->responses.chosen
                          ?: flag->measure->temporal ? reporter->options->responses
                                                     : 0;

    return flag->is_provisional || flag->is_cumulative ? 0 : chosen & ~RESPONSE_LOG;
}

void report_flag(struct reporter *reporter, const struct flag_report *report)
{
    struct sink *log = log_of(reporter, &report->flag->measure->statistic->responses);

    reporter->writer->flag(reporter->sink, report);
    export_flag(reporter->exports, report);
    if (log)
        json_records.flag(log, report);
}

void report_statistics(struct reporter *reporter, struct engine *engine, bool as_panel)
{
    struct sink *sink = reporter->sink;

    sink_flush(sink);
    FOR_EACH_POINTER (const struct statistic, statistic, reporter->job->specification.statistics) {
        const struct measure *measure = measure_of_statistic(&reporter->job->network, statistic);

        if (is_monitor(measure))
            continue;
        g_autoptr(GPtrArray) keys = engine_keys(engine, measure);
        g_autoptr(GArray) readings = engine_read(engine, measure, keys);
        if (!sink->is_json && !sink->record->len)
            g_string_append_c(sink->record, '\n');
        reporter->writer->statistic(sink, measure, readings);
    }
    if (as_panel && sink->record->len)
        text_show_panel(sink);
    sink_flush(sink);
}

void warn_of_full_table(const struct measure *measure, size_t capacity)
{
    enum aggregate aggregate = measure->settings.aggregate;
    const char *monitor = aggregate == AGGREGATE_MODE || aggregate == AGGREGATE_TOP ? "limit mode"
                          : aggregate == AGGREGATE_MEDIAN || aggregate == AGGREGATE_QUANTILE
                              ? "limit median"
                              : NULL;

    warn("the table of '%s' is full, so it is incomplete; raise --table-size from %zu%s%s%s",
         measure->name, capacity, monitor ? ", or estimate it in constant memory with '" : "",
         monitor ?: "", monitor ? "'" : "");
}

static void add_engine_counts(const struct reporter *reporter, struct engine *engine,
                              struct totals *totals)
{
    FOR_EACH_POINTER (const struct measure, measure, reporter->job->network.measures) {
        struct omissions_total total = {measure->name, *engine_omissions(engine, measure->owner)};
        struct monitor_total monitor = {measure, engine_counts(engine, measure)};

        totals->losses[LOSS_TABLE_FULL] += measure->is_streamed ? total.omissions.refused : 0;
        if (engine_is_incomplete(engine, measure))
            g_array_append_val(totals->incomplete, total);
        if (measure->observer)
            g_array_append_val(totals->models, monitor);
        if (!is_monitor(measure) || measure->observer || measure->statistic->kind == DECLARED_EVENT)
            continue;
        totals->losses[LOSS_PRUNED] += measure->hidden ? monitor.counts.verdicts[TRUTH_UNKNOWN] : 0;
        g_array_append_val(totals->monitors, monitor);
        for (int truth = 0; measure->temporal && truth < TRUTH_COUNT; truth++)
            totals->verdicts.by_truth[truth] += monitor.counts.verdicts[truth];
        totals->flags += measure->temporal ? 0 : monitor.counts.verdicts[TRUTH_FALSE];
    }
    totals->verdicts.suppressed += reporter->suppressed;
}

void report_progress(struct reporter *reporter, struct engine *engine, const struct totals *so_far)
{
    struct totals totals = *so_far;

    add_engine_counts(reporter, engine, &totals);
    export_progress(reporter->exports, engine, &totals);
    g_array_set_size(totals.incomplete, 0);
    g_array_set_size(totals.models, 0);
    g_array_set_size(totals.monitors, 0);
}

enum exit_status report_summary(struct reporter *reporter, struct engine *engine,
                                struct totals *totals)
{
    FOR_EACH_POINTER (const struct measure, measure, reporter->job->network.measures)
        if (totals->is_replay && measure->is_streamed &&
            engine_omissions(engine, measure->owner)->refused)
            warn_of_full_table(measure, reporter->options->limits.capacity);
    add_engine_counts(reporter, engine, totals);
    if (reporter->exports)
        export_summary(reporter->exports, engine, totals);
    reporter->writer->summary(reporter->sink, totals);
    if (totals->verdicts.by_truth[TRUTH_FALSE] || totals->flags)
        return EXIT_FOUND;
    return total_lost(totals) ? EXIT_LOST : EXIT_CLEAN;
}
