/* `contrace report`: replays logs or a recording, and makes a page of what the monitors did. */
#include "audit/audit.h"
#include "cli/playback.h"
#include "cli/recall.h"
#include "probes/totals.h"

struct report {
    struct job job;
    struct playback playback;
    struct audit audit;
    struct reporter reporter; /* for suppressions and the totals; it runs no response */
    struct recall recall;
};

static void on_reading(const struct reading *reading, void *context)
{
    audit_reading(&((struct report *)context)->audit, reading);
}

static bool on_flag(const struct flag *flag, void *context)
{
    struct report *report = context;
    const struct code_place *site = recall_site(&report->recall, flag);

    if (!has_history(flag->measure))
        return true;
    if (reporter_suppresses(&report->reporter, flag, site)) {
        history_add_flag(&report->audit.history, NULL);
        return false;
    }
    audit_flag(&report->audit,
               &(struct flag_report){
                   flag,
                   .pid = report->audit.is_recording ? pid_of_flag(flag, report->playback.pid) : 0,
                   .site = site, .shows_data = !report->audit.hides_text});
    return true;
}

static void on_step(const struct step_report *step, void *context)
{
    history_add_step(&((struct report *)context)->audit.history, step);
}

static void on_start(int64_t start, int64_t wall_us, void *context)
{
    struct report *report = context;

    playback_set_clock(&report->playback, &report->audit.scratch, start, wall_us);
    report->audit.is_recording = report->playback.is_recording;
    report->audit.hides_text =
        report->playback.is_recording && !report->playback.options->show_data;
}

static void on_row(const struct row *row, void *context)
{
    struct report *report = context;

    report->audit.history.engine = report->audit.engine = report->playback.engine;
    audit_row(&report->audit, row, playback_whole_row(&report->playback));
    engine_step(report->playback.engine, row);
    history_end_row(&report->audit.history);
}

static void on_record(const struct entry *entry, void *context)
{
    struct report *report = context;
    const char *type = json_string_value(json_object_get(entry->record, "type"));
    const json_t *sites = json_object_get(entry->record, "by_site");

    recall_record(&report->recall, entry);
    if (g_strcmp0(type, "violation") == 0 && !recall_is_known(&report->recall, entry->record))
        audit_violation(&report->audit, entry->record, entry->line);
    for (size_t i = 0; i < json_array_size(sites); i++)
        if (!recall_is_known(&report->recall, json_array_get(sites, i)))
            audit_site_total(&report->audit, json_array_get(sites, i));
    g_string_truncate(report->audit.scratch.record, 0);
}

static bool has_focus_inside(const struct report *report)
{
    const struct options *options = report->playback.options;
    const struct totals *totals = &report->playback.totals;
    int64_t duration = totals->end_ns - report->audit.scratch.start_ns;

    return (options->focus_row <= totals->rows && options->focus_ns <= duration) ||
           fail("--focus lies past the end: there are %lu rows, over %.6fs", totals->rows,
                (double)duration / NS_PER_SECOND);
}

static int write_page(struct report *report, struct sink *sink)
{
    struct playback *playback = &report->playback;
    int status = report_summary(&report->reporter, playback->engine, &playback->totals);

    report->audit.engine = playback->engine;

    g_autofree char *page = audit_page(&report->audit, &playback->totals);
    if (!replace_file(playback->options->output, page))
        return EXIT_FAILED;
    sink_share_clock(sink, &report->audit.scratch);
    (sink->is_json ? &json_records : &text_records)->summary(sink, &playback->totals);
    return status;
}

int command_report(const struct options *options, struct sink *sink)
{
    struct report report = {
        .playback = {options,
                     &report.job,
                     sink,
                     {on_reading, &report, on_flag, .on_step = on_step},
                     .wants_whole_rows = true,
                     .on_start = on_start,
                     on_row,
                     on_record,
                     .totals = totals_new()},
        .audit = {&report.job.specification, &report.job.network, options->words}};
    struct playback *playback = &report.playback;
    int status = EXIT_FAILED;

    if (!options->output || strcmp(options->output, "-") == 0) {
        report_error("say which file the page goes to, as in -o audit.html");
        return EXIT_FAILED;
    }
    if (!read_log_job(options, &report.job, ROWS_REPLAYED) ||
        !take_models(options, &report.job, false) ||
        !audit_init(&report.audit, (struct moment_in_log){options->focus_ns, options->focus_row}))
        return EXIT_FAILED;
    report.reporter = (struct reporter){options, &report.job, &report.audit.scratch, &json_records,
                                        .logs = keep_list()};
    playback->totals.is_replay = true;
    report.recall = recall_new(&report.reporter, &playback->totals);
    if (play(playback, options->words) && has_focus_inside(&report))
        status = write_page(&report, sink);
    audit_clear(&report.audit);
    if (playback->engine)
        engine_free(playback->engine);
    return status;
}
