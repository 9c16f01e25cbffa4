#include "cli/playback.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "language/parser.h"

bool read_log_job(const struct options *options, struct job *job, enum row_source source)
{
    if (has_target(options) || !options->words->len)
        return fail("this takes the logs to read, or - for stdin, and no running target");
    FOR_EACH_POINTER (const char, path, options->words)
        if (strcmp(path, "-") != 0 && access(path, R_OK) != 0)
            return fail("cannot read %s: %s", path, g_strerror(errno));
    job->specification = specification_new();
    FOR_EACH_POINTER (const struct source, text, options->sources)
        if (!parse_source(text, &job->specification))
            return false;
    return network_build(&job->network, &job->specification, source);
}

static void begin(struct playback *playback, int64_t start, int64_t wall_us)
{
    if (playback->on_start)
        playback->on_start(start, wall_us, playback->listener.context);
    playback->engine =
        engine_new(&playback->job->network, playback->options->limits, start, playback->listener);
}

static void pause_playing(const struct playback *playback)
{
    if (playback->on_pause)
        playback->on_pause(playback->listener.context);
}

static bool needs_time(const struct options *options, const struct network *network)
{
    FOR_EACH_POINTER (const struct measure, measure, network->measures)
        if (measure->reads_time || measure->timers->len || measure->statistic->duration)
            return true;
    return options->every_ns != 0;
}

static void expect_keys(struct engine *engine, const struct line_reader *reader,
                        const struct log_line *line)
{
    FOR_EACH (struct cell_keys, keys, reader->keyed) {
        struct key key;

        if (engine_has_many_keys(engine, keys->measure))
            engine_expect_key(engine, keys->measure,
                              line_reader_key(reader, keys, line->cells, &key) ? &key : NULL);
    }
}

static void play_batch(struct playback *playback, struct line_reader *reader,
                       const struct log_batch *batch, struct row *row)
{
    const struct log_line *end = batch->lines + batch->count;

    for (const struct log_line *line = batch->lines; line < end; line++) {
        if (reader->keyed->len && line + KEYS_AHEAD < end)
            expect_keys(playback->engine, reader, line + KEYS_AHEAD);
        row->number++;
        row->time = line->time;
        line_reader_fill(reader, line->cells, row, false);
        for (; reader->unreadable; reader->unreadable &= reader->unreadable - 1)
            engine_doubt_event(
                playback->engine,
                stream_at(&playback->job->network, __builtin_ctzll(reader->unreadable))->event);
        playback->on_row(row, playback->listener.context);
    }
}

static bool play_lines(struct playback *playback, struct line_reader *reader, struct log *log)
{
    struct row row = {0};
    struct log_batch batch;
    enum log_result result = LOG_END;

    while (!playback->sink->is_closed && (result = log_read(log, &batch)) == LOG_LINES) {
        if (!playback->engine)
            begin(playback, batch.lines->time,
                  batch.has_clock ? batch.lines->time / 1000 : NO_CLOCK);
        play_batch(playback, reader, &batch, &row);
        pause_playing(playback);
    }
    if (!playback->engine)
        begin(playback, 0, NO_CLOCK);
    FOR_EACH (struct line_event, event, reader->events) {
        struct omissions_total total = {
            stream_at(&playback->job->network, event->index)->event->name,
            {.unknown = event->undecided}};

        g_array_append_val(playback->totals.events, total);
    }
    playback->totals.rows = row.number;
    playback->totals.end_ns = row.time;
    playback->is_final = true;
    return result != LOG_FAILED;
}

static bool play_logs(struct playback *playback, const GPtrArray *paths)
{
    const struct options *options = playback->options;
    struct job *job = playback->job;
    struct line_reader reader;

    if (!options->sources->len)
        return fail("there is nothing to look for in the log; give -f FILE or -e TEXT");
    if (job->specification.contracts->len) {
        span_error(((const struct contract *)job->specification.contracts->pdata[0])->point.span,
                   "this is a probe, and %s is no file made by --record; for a log, write 'event "
                   "NAME = row when ...' or 'mon'",
                   (const char *)paths->pdata[0]);
        return false;
    }
    if (!line_reader_build(&reader, &job->specification, &job->network, NULL, NULL))
        return false;
    if (playback->wants_whole_rows)
        g_array_append_vals(reader.requests, &(struct cell_request){WHOLE_ROW, CELL_AS_TEXT}, 1);

    struct log *log = log_open(&(struct log_options){
        .paths = paths,
        .cells = reader.requests,
        .time_columns = options->time_columns,
        .time_format = options->time_format,
        .decimal_mark = options->decimal_mark,
        .sorts = options->sorts,
        .reverses = options->reverses,
        .lets_time_go_back = playback->lets_time_go_back,
        .needs_time = needs_time(options, &job->network),
        .shows_progress = isatty(STDERR_FILENO) && !playback->sink->is_terminal});
    playback->lines = &reader;
    bool is_whole = play_lines(playback, &reader, log);
    playback->lines = NULL;
    log_close(log);
    return is_whole;
}

const char *playback_whole_row(const struct playback *playback)
{
    const struct line_reader *lines = playback->lines;

    return lines ? lines->frame.cells[lines->requests->len - 1].text : NULL;
}

static void note_recorded_loss(struct playback *playback, const json_t *record)
{
    const char *name = json_string_value(json_object_get(record, "event"));

    if (!name)
        engine_note_loss(playback->engine, false);
    FOR_EACH (struct stream, stream, playback->job->network.streams)
        if (g_strcmp0(stream->event->name, name) == 0)
            engine_doubt_event(playback->engine, stream->event);
}

static bool play_entries(struct playback *playback, struct recording *recording)
{
    struct totals *totals = &playback->totals;
    bool has_end = false;

    for (struct entry entry;
         (entry = recording_next(recording)).kind != ENTRY_NONE && !playback->sink->is_closed;) {
        if (entry.kind == ENTRY_FAILED) {
            pause_playing(playback);
            return false;
        }
        if (entry.kind == ENTRY_ROW) {
            playback->on_row(entry.row, playback->listener.context);
            totals->rows++;
            totals->end_ns = MAX(totals->end_ns, entry.row->time);
        } else if (entry.kind == ENTRY_LOSS) {
            engine_advance(playback->engine,
                           (int64_t)json_number_value(json_object_get(entry.record, "ns")));
            note_recorded_loss(playback, entry.record);
        } else if (entry.kind == ENTRY_END) {
            has_end = true;
            playback->is_final = entry.is_final;
            totals->end_ns = MAX(totals->end_ns, entry.time);
        } else if (playback->on_record) {
            playback->on_record(&entry, playback->listener.context);
        }
    }
    if (!has_end) {
        warn("the recording was cut short, so its last rows are missing");
        totals->losses[LOSS_CUT_RECORDING]++;
        engine_note_loss(playback->engine, false);
    }
    return true;
}

static bool play_recording(struct playback *playback, const GPtrArray *paths)
{
    if (paths->len > 1)
        return fail("a recording has its own start and end, so replay it by itself");

    struct recording *recording = recording_open(paths->pdata[0]);
    if (!recording)
        return false;

    bool is_whole =
        recording_bind(recording, &playback->job->specification, &playback->job->network);
    if (is_whole) {
        struct recording_header header = recording_header(recording);

        playback->pid = header.pid;
        playback->is_recording = true;
        playback->listener.is_attached = header.was_attached;
        begin(playback, 0, header.start_us);
        is_whole = play_entries(playback, recording);
    }
    recording_close(recording);
    return is_whole;
}

bool play(struct playback *playback, const GPtrArray *paths)
{
    if (!(is_recording(paths->pdata[0]) ? play_recording : play_logs)(playback, paths))
        return false;
    engine_advance(playback->engine, playback->totals.end_ns);
    engine_finish(playback->engine, playback->is_final);
    return true;
}
