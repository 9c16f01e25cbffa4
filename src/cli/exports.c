#include "cli/exports.h"

#include "output/metrics.h"
#include "output/sarif.h"

#define DEFAULT_METRICS_KEYS 100
#define METRICS_INTERVAL_NS (5LL * NS_PER_SECOND)
#define REST_FOR_WORK 10 /* rows wait while large tables are read, so that is done less often */

struct exports {
    const struct options *options;
    const struct sink *sink;
    struct metrics *metrics;
    int64_t due_ns, began_ns;
    struct sarif *sarif;
    struct sink scratch; /* for a record on its way to SARIF */
    bool has_begun, is_failing, has_failed;
};

static bool can_write(const struct options *options, const char *const *option, const char *flag)
{
    if (!*option)
        return true;
    if (!**option || strcmp(*option, "-") == 0)
        return fail("%s takes the name of a file", flag);
    return is_free_for_output(options, *option, option) && replace_file(*option, NULL);
}

static void free_string(void *string)
{
    g_string_free(string, true);
}

struct exports *exports_open(const struct options *options, const struct job *job,
                             const struct sink *sink)
{
    struct exports exports = {options, sink,
                              .scratch = {IN_MEMORY, .is_json = true,
                                          .record = keep_with(g_string_new(NULL), free_string)}};

    if (!can_write(options, &options->metrics, "--metrics") ||
        !can_write(options, &options->sarif, "--sarif"))
        return NULL;
    if (options->metrics)
        exports.metrics =
            metrics_new(job->specification.statistics, &job->network, sink, options->metrics,
                        options->metrics_keys ?: DEFAULT_METRICS_KEYS);
    if (options->sarif)
        exports.sarif = sarif_new();
    return KEEP_COPY(exports);
}

void exports_begin(struct exports *exports)
{
    exports->has_begun = true;
    exports->due_ns = exports->metrics ? monotonic_ns() : 0;
    sink_share_clock(&exports->scratch, exports->sink);
}

/* SARIF is made from the records, which are all that a recording has of a violation. */
static json_t *take_record(struct exports *exports)
{
    json_t *record = json_loads(exports->scratch.record->str, JSON_DECODE_INT_AS_REAL, NULL);

    g_string_truncate(exports->scratch.record, 0);
    return record;
}

void export_violation(struct exports *exports, const struct violation *violation)
{
    if (!exports->sarif)
        return;
    json_records.violation(&exports->scratch, violation);

    json_auto_t *record = take_record(exports);
    sarif_add_violation(exports->sarif, record);
}

void export_recorded_violation(struct exports *exports, const json_t *record)
{
    if (exports->sarif)
        sarif_add_violation(exports->sarif, record);
}

void export_flag(struct exports *exports, const struct flag_report *report)
{
    const struct statistic *statistic = report->flag->measure->statistic;

    if (!exports->sarif || statistic->kind == DECLARED_EVENT || report->flag->is_provisional)
        return;
    json_records.flag(&exports->scratch, report);

    json_auto_t *record = take_record(exports);
    sarif_add_flag(exports->sarif, record, statistic->span);
}

int64_t exports_due_ns(const struct exports *exports)
{
    return exports->due_ns;
}

bool exports_are_due(struct exports *exports)
{
    return exports->due_ns && (exports->began_ns = monotonic_ns()) >= exports->due_ns;
}

static char *write_metrics(struct exports *exports, struct engine *engine,
                           const struct totals *totals, bool is_running)
{
    g_autofree char *text = metrics_text(exports->metrics, engine, totals, is_running);

    return try_replacing(exports->options->metrics, text, FILE_PUBLIC);
}

void export_progress(struct exports *exports, struct engine *engine, const struct totals *totals)
{
    g_autofree char *problem = write_metrics(exports, engine, totals, true);
    int64_t now = monotonic_ns(), every = exports->options->every_ns ?: METRICS_INTERVAL_NS;

    if (problem && !exports->is_failing)
        warn("%s; the metrics are stale until it can be written", problem);
    exports->is_failing = problem != NULL;
    exports->due_ns =
        now + MAX(MIN(every, METRICS_INTERVAL_NS), REST_FOR_WORK * (now - exports->began_ns));
}

void export_summary(struct exports *exports, struct engine *engine, const struct totals *totals)
{
    g_autofree char *problem =
        exports->metrics ? write_metrics(exports, engine, totals, false) : NULL;

    if (problem)
        exports->has_failed = !fail("%s", problem);
    if (!exports->sarif)
        return;
    json_records.summary(&exports->scratch, totals);

    json_auto_t *record = take_record(exports);
    sarif_add_summary(exports->sarif, record);
}

int exports_close(struct exports *exports, int status)
{
    status = exports->has_failed ? EXIT_FAILED : status;
    if (!exports->sarif || !exports->has_begun)
        return status;

    g_autofree char *text = sarif_text(exports->sarif, status, status != EXIT_FAILED);
    return replace_file(exports->options->sarif, text) ? status : EXIT_FAILED;
}
