#include "cli/playback.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "language/parser.h"
#include "logs/merge.h"
#include "monitors/hosts.h"

#define ROWS_BETWEEN_PAUSES 4096
#define LONGEST_PAUSE_US 200000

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

void playback_set_clock(const struct playback *playback, struct sink *sink, int64_t start,
                        int64_t wall_us)
{
    sink->start_ns = start;
    sink->start_wall_us = wall_us;
    sink->host = playback->host;
    sink->has_many_hosts = playback->has_many_hosts;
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
        playback->totals.rows = row.number;
        do
            pause_playing(playback);
        while (playback->options->metrics && !log_await(log, LONGEST_PAUSE_US));
    }
    if (!playback->engine)
        begin(playback, 0, NO_CLOCK);
    FOR_EACH (struct line_event, event, reader->events) {
        struct omissions_total total = {
            stream_at(&playback->job->network, event->index)->event->name,
            {.unknown = event->undecided}};

        g_array_append_val(playback->totals.events, total);
    }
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
    if (first_probe(&job->specification)) {
        span_error(first_probe(&job->specification)->point.span,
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

bool playback_covers(const struct playback *playback, const char *host, int64_t time)
{
    FOR_EACH_POINTER (const struct recording, recording, playback->unended)
        if (g_strcmp0(recording->host, host) == 0 && recording->delay_ns <= time)
            return true;
    return false;
}

bool playback_has_gap(const struct playback *playback, int64_t time)
{
    FOR_EACH_POINTER (const struct recording, recording, playback->unended)
        if (recording->was_attached && recording->delay_ns > time)
            return true;
    return playback->is_merged && !playback->is_final && playback->unended->len;
}

static void end_recording(struct playback *playback, const struct entry *end)
{
    const struct recording *source = end->source;
    bool has_others = false;

    if (end->is_cut) {
        warn("the recording in %s was cut short, so its last rows are missing", source->path);
        playback->totals.losses[LOSS_CUT_RECORDING]++;
        engine_note_loss(playback->engine, false);
    }
    FOR_EACH_POINTER (const struct recording, other, playback->unended)
        has_others |=
            other != source && other->host == source->host && other->delay_ns <= end->time;
    engine_advance(playback->engine, end->time);
    if (playback->is_merged && source->host && !has_others)
        engine_finish_host(playback->engine, source->host, end->is_final);
    playback->is_final &= end->is_final;
    g_ptr_array_remove(playback->unended, (void *)source);
}

static bool play_entries(struct playback *playback, struct merge *merge)
{
    struct totals *totals = &playback->totals;

    for (const struct entry *entry;
         (entry = merge_next(merge))->kind != ENTRY_NONE && !playback->sink->is_closed;) {
        if (entry->kind == ENTRY_FAILED) {
            pause_playing(playback);
            return false;
        }
        if (entry->kind == ENTRY_ROW) {
            playback->on_row(entry->row, playback->listener.context);
            if (++totals->rows % ROWS_BETWEEN_PAUSES == 0)
                pause_playing(playback);
        } else if (entry->kind == ENTRY_LOSS) {
            engine_advance(playback->engine, entry->time);
            note_recorded_loss(playback, entry->record);
        } else if (entry->kind == ENTRY_END) {
            end_recording(playback, entry);
        } else if (playback->on_record) {
            playback->on_record(entry, playback->listener.context);
        }
        if (entry->kind == ENTRY_ROW || entry->kind == ENTRY_END)
            totals->end_ns = MAX(totals->end_ns, entry->time);
    }
    return true;
}

static void warn_of_mixed_hosts(const struct specification *specification)
{
    FOR_EACH_POINTER (const struct statistic, statistic, specification->statistics)
        if ((key_index(statistic->keys, "pid") >= 0 || key_index(statistic->keys, "tid") >= 0) &&
            key_index(statistic->keys, "host") < 0)
            warn("'%s' mixes the processes of different hosts that have the same id; add 'host' "
                 "to its keys",
                 statistic->name);
}

static void describe_recordings(struct playback *playback, const GPtrArray *recordings)
{
    const struct recording *first = recordings->pdata[0];

    playback->is_recording = playback->is_final = true;
    playback->is_merged = recordings->len > 1;
    playback->pid = playback->is_merged ? 0 : first->pid;
    playback->listener.is_attached = false;
    FOR_EACH_POINTER (struct recording, recording, recordings) {
        g_ptr_array_add(playback->unended, recording);
        playback->listener.is_attached |= recording->was_attached;
        playback->has_many_hosts |= recording->host != first->host;
    }
    playback->host = playback->has_many_hosts ? NULL : first->host;
    if (playback->has_many_hosts)
        warn_of_mixed_hosts(&playback->job->specification);
}

static bool play_recordings(struct playback *playback, const GPtrArray *paths)
{
    struct merge merge;
    bool is_whole =
        merge_open(&merge, paths, playback->options->host) &&
        (merge.recordings->len == 1 || !playback->listener.on_sighting ||
         fail("%s holds several recordings; to learn from them, give each as a file of its own",
              (const char *)paths->pdata[0])) &&
        merge_bind(&merge, &playback->job->specification, &playback->job->network);

    if (is_whole) {
        describe_recordings(playback, merge.recordings);
        begin(playback, 0, ((const struct recording *)merge.recordings->pdata[0])->start_us);
        is_whole = play_entries(playback, &merge);
    }
    merge_close(&merge);
    return is_whole;
}

/* What a pipe holds cannot be looked at first, but probes have no use for any other log. */
static bool has_recordings(const struct playback *playback, const char *path)
{
    return is_recording(path) || (first_probe(&playback->job->specification) &&
                                  !g_file_test(path, G_FILE_TEST_IS_REGULAR));
}

bool play(struct playback *playback, const GPtrArray *paths)
{
    playback->host = playback->options->host;
    playback->unended = keep_list();
    if (!(has_recordings(playback, paths->pdata[0]) ? play_recordings : play_logs)(playback, paths))
        return false;
    engine_advance(playback->engine, playback->totals.end_ns);
    engine_finish(playback->engine, playback->is_final);
    return true;
}
