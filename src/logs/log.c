/*
 * Turns the reader's sheets into timed lines, in order. This runs on the caller's thread, because
 * parsing alone keeps the reader's busy, and so the lines are still in the cache when they are
 * used.
 */
#include "logs/log.h"

#include "base/clock.h"
#include "base/diagnostics.h"
#include "logs/progress.h"
#include "logs/reader.h"
#include "logs/spool.h"
#include "logs/times.h"

#include <errno.h>

#define BATCH_LINES 1024

struct log {
    struct log_options options;
    struct columns columns;
    struct reader *reader;
    struct spool spool;
    struct progress progress;
    struct times times;
    struct number_style *styles; /* for each slot */

    const struct sheet *sheet;
    const char *file;
    size_t row;
    int64_t last_time, earliest, latest;
    bool has_advanced; /* some row was later than the one before it */
    char *problem;

    struct log_line lines[BATCH_LINES];
    struct datum *cells;

    GArray *sorted; /* every line, for --sort */
    GPtrArray *sorted_cells;
    GStringChunk *sorted_text;
};

struct log *log_open(const struct log_options *options)
{
    struct log *log = g_new0(struct log, 1);

    log->options = *options;
    columns_init(&log->columns, options);
    times_init(&log->times, options, &log->columns);
    log->styles = g_new0(struct number_style, log->columns.names->len);
    log->cells = g_new0(struct datum, (size_t)BATCH_LINES * options->cells->len + 1);
    log->last_time = log->latest = INT64_MIN;
    log->earliest = NEVER;
    if (options->shows_progress)
        progress_start(&log->progress, options->paths);
    log->reader = reader_start(&log->options, &log->columns);
    return log;
}

static const struct sheet *read_sheet(struct log *log)
{
    const struct sheet *sheet = reader_next(log->reader);

    progress_update(&log->progress, reader_bytes_read(log->reader));
    return sheet;
}

static bool fill_spool(struct log *log)
{
    if (!spool_open(&log->spool, log->columns.names->len))
        return false;
    for (const struct sheet *sheet; (sheet = read_sheet(log));)
        if (!spool_push(&log->spool, sheet))
            return false;
    return true;
}

static const struct sheet *read_sheet_backwards(struct log *log)
{
    if (log->spool.file || fill_spool(log)) {
        /* The oldest rows of a log that breaks off are unknown, so none can be delivered. */
        if (!log->spool.length || reader_has_failed(log->reader))
            return NULL;
        if (spool_pop(&log->spool))
            return log->spool.popped;
    }
    log->problem = g_strdup_printf("cannot keep the log in %s for --reverse: %s; set TMPDIR",
                                   g_get_tmp_dir(), g_strerror(errno));
    return NULL;
}

static bool turn_sheet(struct log *log)
{
    log->sheet = log->options.reverses ? read_sheet_backwards(log) : read_sheet(log);
    log->row = 0;
    if (!log->sheet)
        return false;
    for (guint i = 0; log->sheet->file != log->file && i < log->columns.names->len; i++)
        log->styles[i] = (struct number_style){log->options.decimal_mark};
    log->file = log->sheet->file;
    times_begin_sheet(&log->times, log->sheet);
    return true;
}

static char *describe_disorder(struct log *log, size_t row)
{
    const char *text = times_text(&log->times, log->sheet, row);

    if (log->options.reverses)
        return g_strdup_printf("the time '%.60s' is earlier than the next row's, so the log is not "
                               "newest first; use --sort instead of --reverse",
                               text);
    return g_strdup_printf("time goes backwards at '%.60s'; use %s", text,
                           log->has_advanced ? "--sort to put the rows in order"
                                             : "--reverse if the newest row is first, or --sort");
}

static char *convert_time(struct log *log, size_t row, int64_t *time)
{
    char *problem = times_read(&log->times, log->sheet, row, time);

    if (problem)
        return problem;
    if (*time < log->last_time && !log->options.sorts && !log->options.lets_time_go_back)
        return describe_disorder(log, row);
    log->earliest = MIN(log->earliest, *time);
    log->latest = MAX(log->latest, *time);
    if (*time == NEVER || (uint64_t)log->latest - log->earliest > INT64_MAX)
        return g_strdup_printf("the time '%.60s' is out of range: a log can span 292 years, and "
                               "ends before April 2262",
                               times_text(&log->times, log->sheet, row));
    log->has_advanced |= *time > log->last_time && log->last_time != INT64_MIN;
    log->last_time = *time;
    return NULL;
}

/*
 * False if the cell is ambiguous. The common kinds are stored member by member: a datum built on
 * the stack and then copied stalls the processor for longer than the rest of this takes.
 */
static bool convert_cell(struct log *log, size_t row, int slot, enum cell_use use,
                         struct datum *cell)
{
    const char *text = sheet_cell(log->sheet, row, slot);
    struct decimal plain, number; /* the first stays in registers */

    if (use == CELL_AS_TEXT ||
        !(may_be_number(text) || (*text | ' ') == 't' || (*text | ' ') == 'f')) {
        cell->kind = *text && use != CELL_AS_NUMBER ? DATUM_TEXT : DATUM_UNDEFINED;
        cell->integer = 0;
        if (cell->kind == DATUM_TEXT)
            cell->text = text;
        return true;
    }
    if (read_plain_number(text, &plain) && plain.is_whole && !plain.has_leading_zero) {
        cell->kind = DATUM_INTEGER;
        cell->integer = plain.digits;
        return true;
    }
    if (use == CELL_AS_KEY || !may_be_number(text)) {
        *cell = cell_from_text(text, use);
        return true;
    }
    enum number_result result = read_number(&log->styles[slot], log->sheet, row, slot, &number);
    *cell =
        result == NUMBER_READ ? datum_from_number(&number, text, use) : datum_from_word(text, use);
    return result != NUMBER_AMBIGUOUS;
}

static void warn_of_word(struct log *log, size_t row, int slot, const char *name)
{
    const char *text = sheet_cell(log->sheet, row, slot);

    if (log->styles[slot].has_warned)
        return;
    log->styles[slot].has_warned = true;
    progress_erase(&log->progress);
    warn("%s:%lu: '%.60s' in %s is not a number, so it and any others like it are unknown",
         log->file, sheet_line(log->sheet, row), text, name);
}

static char *convert_cells(struct log *log, size_t row, struct datum *cells)
{
    const int *slot = log->columns.request_slots;

    FOR_EACH (const struct cell_request, request, log->options.cells) {
        if (!convert_cell(log, row, *slot, request->use, cells))
            return g_strdup_printf("at '%.60s' in %s, " AMBIGUOUS_NUMBER,
                                   sheet_cell(log->sheet, row, *slot), request->name);
        cells->is_failure = !cells->kind && *sheet_cell(log->sheet, row, *slot);
        if (G_UNLIKELY(cells->is_failure))
            warn_of_word(log, row, *slot, request->name);
        cells++;
        slot++;
    }
    return NULL;
}

/* Fills `lines`, up to the end of a sheet or a broken row. 0 if no more will come. */
static size_t convert_rows(struct log *log)
{
    if (log->problem || ((!log->sheet || log->row == log->sheet->count) && !turn_sheet(log)))
        return 0;
    size_t first = log->row, count = MIN(BATCH_LINES, log->sheet->count - first);
    for (size_t i = 0; i < count; i++) {
        struct datum *cells = log->cells + i * log->options.cells->len;
        sheet_prefetch(log->sheet, first + i);
        char *problem = convert_time(log, first + i, &log->lines[i].time);

        if (problem || (problem = convert_cells(log, first + i, cells))) {
            log->problem = g_strdup_printf("%s:%lu: %s", log->file,
                                           sheet_line(log->sheet, first + i), problem);
            g_free(problem);
            return i;
        }
        log->lines[i].cells = cells;
    }
    log->row += count;
    return count;
}

static void keep_for_sorting(struct log *log, size_t count)
{
    size_t width = log->options.cells->len;
    struct datum *cells = g_memdup2(log->cells, (count * width + 1) * sizeof(*cells));

    for (size_t i = 0; i < count * width; i++)
        if (cells[i].kind == DATUM_TEXT)
            cells[i].text = g_string_chunk_insert(log->sorted_text, cells[i].text);
    for (size_t i = 0; i < count; i++)
        log->lines[i].cells = cells + i * width;
    g_ptr_array_add(log->sorted_cells, cells);
    g_array_append_vals(log->sorted, log->lines, count);
}

static int compare_times(const void *a, const void *b)
{
    return COMPARE(((const struct log_line *)a)->time, ((const struct log_line *)b)->time);
}

/* Every line at once, or none if the log is broken. */
static size_t sort_rows(struct log *log)
{
    if (log->sorted)
        return 0;
    log->sorted = NEW_ARRAY(struct log_line);
    log->sorted_cells = g_ptr_array_new_with_free_func(g_free);
    log->sorted_text = g_string_chunk_new(1 << 16);
    for (size_t count; (count = convert_rows(log));)
        keep_for_sorting(log, count);
    if (log->problem || reader_has_failed(log->reader))
        return 0;
    g_array_sort(log->sorted, compare_times); /* stable */
    return log->sorted->len;
}

enum log_result log_read(struct log *log, struct log_batch *batch)
{
    batch->count = log->options.sorts ? sort_rows(log) : convert_rows(log);
    batch->lines = log->sorted ? ELEMENT(struct log_line, log->sorted, 0) : log->lines;
    batch->has_clock = log->times.has_clock;
    if (batch->count)
        return LOG_LINES;
    progress_erase(&log->progress);
    if (log->problem)
        report_error("%s", log->problem);
    return !log->problem && reader_report(log->reader) ? LOG_END : LOG_FAILED;
}

bool log_await(struct log *log, uint64_t microseconds)
{
    return log->problem || (log->sheet && log->row < log->sheet->count) ||
           reader_await(log->reader, microseconds);
}

void log_close(struct log *log)
{
    progress_erase(&log->progress);
    reader_stop(log->reader);
    spool_close(&log->spool);
    times_clear(&log->times);
    columns_clear(&log->columns);
    if (log->sorted) {
        g_array_unref(log->sorted);
        g_ptr_array_unref(log->sorted_cells);
        g_string_chunk_free(log->sorted_text);
    }
    g_free(log->styles);
    g_free(log->cells);
    g_free(log->problem);
    g_free(log);
}
