/* `contrace replay`: the monitors over a log or a recording. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "cli/recall.h"
#include "language/parser.h"
#include "logs/recording.h"
#include "output/text.h"
#include "probes/totals.h"

struct replay {
    struct job job;
    struct reporter reporter;
    struct engine *engine;
    struct totals totals;
    struct recall recall;
    uint32_t pid;
    int64_t report_ns; /* when --every is next due, in the log's time */
};

static void on_reading(const struct reading *reading, void *context)
{
    struct replay *replay = context;

    replay->reporter.writer->reading(replay->reporter.sink, reading);
}

static void on_flag(const struct flag *flag, void *context)
{
    struct replay *replay = context;
    const struct code_place *site = recall_site(&replay->recall, flag->caller);

    if (!reporter_suppresses(&replay->reporter, flag, site))
        report_flag(&replay->reporter,
                    &(struct flag_report){flag, .pid = replay->pid, .site = site,
                                          .shows_data =
                                              !replay->pid || replay->reporter.options->show_data});
}

static void begin(struct replay *replay, int64_t start, int64_t wall_us, bool was_attached)
{
    const struct options *options = replay->reporter.options;

    replay->reporter.sink->start_ns = start;
    replay->reporter.sink->start_wall_us = wall_us;
    reporter_begin(&replay->reporter);
    replay->engine = engine_new(
        &replay->job.network, options->table_size, start,
        (struct engine_listener){on_reading, replay, on_flag, .is_attached = was_attached});
    replay->report_ns = options->every_ns ? start + options->every_ns : INT64_MAX;
}

static void take_row(struct replay *replay, const struct row *row)
{
    int64_t every = replay->reporter.options->every_ns;

    if (row->time >= replay->report_ns) {
        engine_step(replay->engine, &(struct row){.time = replay->report_ns});
        if (!replay->reporter.sink->is_json) {
            text_put_time(replay->reporter.sink, replay->report_ns);
            text_end_line(replay->reporter.sink);
        }
        report_statistics(&replay->reporter, replay->engine, false);
        replay->report_ns += ((row->time - replay->report_ns) / every + 1) * every;
    }
    engine_step(replay->engine, row);
    if (row->labels & replay->reporter.emitted)
        report_row(&replay->reporter, row);
    replay->totals.rows++;
}

static int finish(struct replay *replay, int64_t end, bool is_final)
{
    engine_advance(replay->engine, end);
    engine_finish(replay->engine, is_final);
    report_statistics(&replay->reporter, replay->engine, false);
    replay->totals.end_ns = end;
    return report_summary(&replay->reporter, replay->engine, &replay->totals);
}

static bool needs_time(const struct options *options, const struct network *network)
{
    FOR_EACH_POINTER (const struct measure, measure, network->measures)
        if (measure->reads_time ||

            measure->timers->len || measure->statistic->duration)
            return true;
    return options->every_ns != 0;
}

static void expect_keys(struct engine *engine, const struct line_reader *reader,
                        const struct log_line *line)
{
    FOR_EACH (struct cell_keys, keys, reader->keyed) {
        struct key key;

        if (!engine_has_many_keys(engine, keys->measure))
            continue;
        for (key.count = 0; key.count < keys->measure->keys->len; key.count++)
            key.values[key.count] = line->cells[keys->cells[key.count]];
        engine_expect_key(engine, keys->measure, &key);
    }
}

static int read_lines(struct replay *replay, struct line_reader *reader, struct log *log)
{
    struct row row = {0};
    struct log_batch batch;
    enum log_result result;

    while (!replay->reporter.sink->is_closed && (result = log_read(log, &batch)) == LOG_LINES) {
        if (!replay->engine && batch.count)
            begin(replay, batch.lines->time, batch.has_clock ? batch.lines->time / 1000 : NO_CLOCK,
                  false);
        for (const struct log_line *line = batch.lines; line < batch.lines + batch.count; line++) {
            if (reader->keyed->len && line + KEYS_AHEAD < batch.lines + batch.count)
                expect_keys(replay->engine, reader, line + KEYS_AHEAD);
            row.number++;
            row.time = line->time;
            line_reader_fill(reader, line->cells, &row, false);
            for (; reader->unreadable; reader->unreadable &= reader->unreadable - 1)
                engine_doubt_event(
                    replay->engine,
                    stream_at(&replay->job.network, __builtin_ctzll(reader->unreadable))->event);
            take_row(replay, &row);
        }
        if (replay->engine && replay->reporter.sink->record->len)
            reporter_flush(&replay->reporter);
    }
    if (!replay->reporter.sink->is_closed && result == LOG_FAILED)
        return EXIT_FAILED;
    if (!replay->engine)
        begin(replay, 0, NO_CLOCK, false);
    FOR_EACH (struct line_event, event, reader->events) {
        struct omissions_total total = {stream_at(&replay->job.network, event->index)->event->name,
                                        {.unknown = event->undecided}};

        g_array_append_val(replay->totals.events, total);
    }
    return finish(replay, row.time, true);
}

static int replay_logs(struct replay *replay, const struct options *options)
{
    struct specification *specification = &replay->job.specification;
    struct line_reader reader;

    if (!options->sources->len) {
        report_error("there is nothing to look for in the log; give -f FILE or -e TEXT");
        return EXIT_FAILED;
    }
    if (specification->contracts->len) {
        span_error(((const struct contract *)specification->contracts->pdata[0])->point.span,
                   "this is a probe, and %s is no file made by --record; for a log, write 'event "
                   "NAME = row "
                   "when ...' or 'mon'",
                   (const char *)options->words->pdata[0]);
        return EXIT_FAILED;
    }
    if (!line_reader_build(&reader, specification, &replay->job.network, NULL, NULL))
        return EXIT_FAILED;

    struct log *log = log_open(&(struct log_options){
        .paths = options->words,
        .cells = reader.requests,
        .time_columns = options->time_columns,
        .time_format = options->time_format,
        .decimal_mark = options->decimal_mark,
        .sorts = options->sorts,
        .reverses = options->reverses,
        .needs_time = needs_time(options, &replay->job.network),
        .shows_progress = isatty(STDERR_FILENO) && !replay->reporter.sink->is_terminal});
    if (!log)
        return EXIT_FAILED;
    int status = read_lines(replay, &reader, log);
    log_close(log);
    return status;
}

static void note_recorded_loss(struct replay *replay, const json_t *record)
{
    const char *name = json_string_value(json_object_get(record, "event"));

    if (!name)
        engine_note_loss(replay->engine, false);
    FOR_EACH (struct stream, stream, replay->job.network.streams)
        if (g_strcmp0(stream->event->name, name) == 0)
            engine_doubt_event(replay->engine, stream->event);
}

static int read_entries(struct replay *replay, struct recording *recording)
{
    struct entry end = {ENTRY_NONE};
    int64_t last_ns = 0;

    for (struct entry entry; (entry = recording_next(recording)).kind != ENTRY_NONE &&
                             !replay->reporter.sink->is_closed;) {
        if (entry.kind == ENTRY_FAILED) {
            reporter_flush(&replay->reporter);
            return EXIT_FAILED;
        }
        if (entry.kind == ENTRY_ROW) {
            take_row(replay, entry.row);
            last_ns = entry.row->time;
        } else if (entry.kind == ENTRY_LOSS) {
            engine_advance(replay->engine,
                           (int64_t)json_number_value(json_object_get(entry.record, "ns")));
            note_recorded_loss(replay, entry.record);
        } else if (entry.kind == ENTRY_END) {
            end = entry;
        } else {
            recall_record(&replay->recall, &entry);
        }
        sink_flush_when_full(replay->reporter.sink);
    }
    if (end.kind != ENTRY_END) {
        warn("the recording was cut short, so its last rows are missing");
        replay->totals.losses[LOSS_CUT_RECORDING]++;
        engine_note_loss(replay->engine, false);
    }
    return finish(replay, MAX(end.time, last_ns), end.is_final);
}

static int replay_recording(struct replay *replay, const struct options *options)
{
    struct recording *recording =
        options->words->len == 1 ? recording_open(options->words->pdata[0]) : NULL;
    int status = EXIT_FAILED;

    if (options->words->len > 1)
        report_error("a recording has its own start and end, so replay it by itself");
    if (!recording)
        return EXIT_FAILED;
    if (recording_bind(recording, &replay->job.specification, &replay->job.network)) {
        struct recording_header header = recording_header(recording);

        replay->pid = header.pid;
        begin(replay, 0, header.start_us, header.was_attached);
        status = read_entries(replay, recording);
    }
    recording_close(recording);
    return status;
}

int command_replay(const struct options *options, struct sink *sink)
{
    struct replay replay = {.job.specification = specification_new(), .totals = totals_new()};

    if (has_target(options) || !options->words->len) {
        report_error("replay takes the logs to read, or - for stdin, and no running target");
        return EXIT_FAILED;
    }
    FOR_EACH_POINTER (const char, path, options->words) {
        if (strcmp(path, "-") != 0 && access(path, R_OK) != 0) {
            report_error("cannot read %s: %s", path, g_strerror(errno));
            return EXIT_FAILED;
        }
    }
    FOR_EACH_POINTER (const struct source, source, options->sources)
        if (!parse_source(source, &replay.job.specification))
            return EXIT_FAILED;
    if (!network_build(&replay.job.network, &replay.job.specification, ROWS_REPLAYED) ||
        !reporter_open(&replay.reporter, options, &replay.job, sink))
        return EXIT_FAILED;
    replay.totals.is_replay = true;
    replay.recall = recall_new(&replay.reporter, &replay.totals);

    int status = is_recording(options->words->pdata[0]) ? replay_recording(&replay, options)
                                                        : replay_logs(&replay, options);
    if (replay.engine)
        engine_free(replay.engine);
    return reporter_close(&replay.reporter) ? status : EXIT_FAILED;
}
