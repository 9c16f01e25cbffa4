/* `contrace replay`: prints what the monitors find in a log or a recording. */
#include "cli/playback.h"
#include "cli/recall.h"
#include "monitors/hosts.h"
#include "output/text.h"
#include "probes/totals.h"

struct replay {
    struct job job;
    struct reporter reporter;
    struct playback playback;
    struct recall recall;
    int64_t report_ns; /* when --every is next due, in the log's time */
};

static void on_reading(const struct reading *reading, void *context)
{
    struct replay *replay = context;

    replay->reporter.writer->reading(replay->reporter.sink, reading);
}

static void on_belief(const struct belief_report *report, void *context)
{
    struct replay *replay = context;

    replay->reporter.writer->belief(replay->reporter.sink, report);
}

/* A replay changes nothing, so it is a dry run of them. */
static void report_invocations(struct replay *replay, const struct flag *flag, uint32_t pid)
{
    const struct statistic *statistic = flag->measure->statistic;
    guint next = 0;

    FOR_EACH (struct order, order, statistic->responses.orders) {
        struct action_report report = {order->action, contract_name(statistic), pid, 0, flag->time,
                                       flag->time,    OUTCOME_DRY_RUN};

        if (order->releases)
            continue;
        for (int i = 0; i < order->call->operand_count; i++)
            report.arguments[i] = flag->arguments[next++];
        replay->playback.totals.steering.actions[report.outcome]++;
        replay->reporter.writer->action(replay->reporter.sink, &report);
    }
}

static bool on_flag(const struct flag *flag, void *context)
{
    struct replay *replay = context;
    const struct code_place *site = recall_site(&replay->recall, flag);
    const char *host = host_of_key(flag->measure, flag->key);
    bool is_recording = replay->playback.is_recording;
    uint32_t pid = is_recording ? pid_of_flag(flag, replay->playback.pid) : 0;
    struct flag doubted;

    /* A statistic's timer can go on after its host's rows have ended. */
    if (replay->playback.is_merged && host && !flag->row &&
        !playback_covers(&replay->playback, host, flag->time))
        return false;
    if (!host && playback_has_gap(&replay->playback, flag->time)) {
        doubted = *flag;
        doubted.is_incomplete = true;
        flag = &doubted;
    }
    if (reporter_suppresses(&replay->reporter, flag, site))
        return false;
    report_flag(
        &replay->reporter,
        &(struct flag_report){flag, pid, .site = site,
                              .shows_data = !is_recording || replay->reporter.options->show_data});
    if (responses_to(&replay->reporter, flag) & RESPONSE_INVOKE)
        report_invocations(replay, flag, pid);
    return true;
}

static void on_start(int64_t start, int64_t wall_us, void *context)
{
    struct replay *replay = context;
    int64_t every = replay->reporter.options->every_ns;

    playback_set_clock(&replay->playback, replay->reporter.sink, start, wall_us);
    reporter_begin(&replay->reporter);
    replay->report_ns = every ? time_after(start, every) : NEVER;
}

static void on_row(const struct row *row, void *context)
{
    struct replay *replay = context;
    struct engine *engine = replay->playback.engine;

    if (row->time >= replay->report_ns) {
        int64_t every = replay->reporter.options->every_ns;

        engine_step(engine, &(struct row){.time = replay->report_ns});
        if (!replay->reporter.sink->is_json) {
            text_put_time(replay->reporter.sink, replay->report_ns);
            text_end_line(replay->reporter.sink);
        }
        report_statistics(&replay->reporter, engine, false);
        replay->report_ns = time_after(row->time, every - (row->time - replay->report_ns) % every);
    }
    engine_step(engine, row);
    if (row->labels & replay->reporter.emitted)
        report_row(&replay->reporter, row);
}

static void on_record(const struct entry *entry, void *context)
{
    struct replay *replay = context;

    recall_record(&replay->recall, entry);
    sink_flush_when_full(replay->reporter.sink);
}

static void on_pause(void *context)
{
    struct replay *replay = context;

    if (replay->reporter.sink->record->len)
        reporter_flush(&replay->reporter);
    if (replay->playback.engine && exports_are_due(replay->reporter.exports))
        report_progress(&replay->reporter, replay->playback.engine, &replay->playback.totals);
}

int command_replay(const struct options *options, struct sink *sink)
{
    struct replay replay = {.playback = {options,
                                         &replay.job,
                                         sink,
                                         {on_reading, &replay, on_flag,
                                          .on_belief = options->every_row ? on_belief : NULL},
                                         .on_start = on_start,
                                         on_row,
                                         on_record,
                                         on_pause,
                                         .totals = totals_new()}};
    struct playback *playback = &replay.playback;
    int status = EXIT_FAILED;

    if (!read_log_job(options, &replay.job, ROWS_REPLAYED) ||
        !take_models(options, &replay.job, false) ||
        !reporter_open(&replay.reporter, options, &replay.job, sink))
        return EXIT_FAILED;
    playback->totals.is_replay = true;
    replay.recall = recall_new(&replay.reporter, &playback->totals);
    if (play(playback, options->words)) {
        report_statistics(&replay.reporter, playback->engine, false);
        status = report_summary(&replay.reporter, playback->engine, &playback->totals);
    }
    if (playback->engine)
        engine_free(playback->engine);
    return exports_close(replay.reporter.exports,
                         reporter_close(&replay.reporter) ? status : EXIT_FAILED);
}
