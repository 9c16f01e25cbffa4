/* Events, tables and histograms for a person. */
#include <math.h>
#include <string.h>
#include <sys/ioctl.h>

#include "output/records.h"
#include "output/text.h"

#define BAR_WIDTH 40
#define MOST_ROWS_ON_TERMINAL 30
#define WIDEST_LABEL 48

static char *datum_to_text(const struct sink *sink, struct datum datum)
{
    const char *symbol = datum.kind == DATUM_ADDRESS && sink->name_address
                             ? sink->name_address((uint64_t)datum.integer, sink->naming_context)
                             : NULL;

    if (datum.kind == DATUM_TEXT)
        return g_strdup_printf("\"%s\"%s", datum.text, datum.is_cut ? " (cut)" : "");
    if (datum.kind == DATUM_REAL)
        return g_strdup_printf("%.7g", datum.real);
    GString *text = g_string_new(symbol ?: datum.kind ? "" : "-");
    if (datum.kind && !symbol)
        append_number(text, datum);
    return g_string_free(text, false);
}

void text_put_datum(struct sink *sink, struct datum datum)
{
    g_autofree char *text = datum_to_text(sink, datum);

    text_put(sink, STRONG, "%s", text);
}

void text_put_time(struct sink *sink, int64_t time)
{
    int64_t microseconds = (MAX(time - sink->start_ns, 0) + 500) / 1000;

    text_put(sink, FAINT, "%4ld.%06ld  ", microseconds / G_USEC_PER_SEC,
             microseconds % G_USEC_PER_SEC);
}

void text_write_event(struct sink *sink, const struct stream *stream,
                      const struct event_names *names, const struct row *row)
{
    text_put_time(sink, row->time);
    text_put_host(sink, row->host);
    text_put(sink, FAINT, "%-7lu ", row->tid ?: row->number);
    text_put(sink, PLACE, "%s", stream->event->name);
    FOR_EACH (unsigned, column, stream->printed) {
        append_bytes(sink->record, " ", 1);
        text_put(sink, PLAIN, "%s", ELEMENT(struct column, stream->columns, *column)->label);
        append_bytes(sink->record, "=", 1);
        text_put_datum(sink, row->columns[stream->event->index][*column]);
    }
    text_end_line(sink);
    sink_flush_when_full(sink);
}

char *key_to_text(const struct sink *sink, const struct measure *measure, const struct key *key)
{
    GString *text = g_string_new(NULL);

    for (guint i = 0; i < measure->keys->len; i++) {
        g_autofree char *value = datum_to_text(sink, key->values[i]);

        g_string_append_printf(text, "%s%s=%s", i ? " " : "",
                               ELEMENT(struct field, measure->keys, i)->name, value);
    }
    return g_string_free(text, false);
}

static char *row_label(const struct sink *sink, const struct table_row *row)
{
    g_autofree char *low = datum_to_text(sink, row->low), *high = datum_to_text(sink, row->high);

    return strcmp(low, high) == 0 ? g_strdup(low) : g_strdup_printf("%s to %s", low, high);
}

static void put_table(struct sink *sink, const struct reading *reading)
{
    g_autoptr(GArray) table = memory_table(reading->memory, reading->measure);
    g_autoptr(GPtrArray) labels = g_ptr_array_new_with_free_func(g_free);
    uint64_t most = 1;
    int width = 0;

    FOR_EACH (struct table_row, row, table) {
        g_ptr_array_add(labels, row_label(sink, row));
        width = MAX(width, (int)MIN(strlen(labels->pdata[labels->len - 1]), WIDEST_LABEL));
        most = MAX(most, row->count);
    }
    for (guint i = 0; i < table->len; i++) {
        uint64_t count = ELEMENT(struct table_row, table, i)->count;
        g_autoptr(GString) bar = g_string_new(NULL);

        for (long left = lround((double)count / (double)most * BAR_WIDTH); left > 0; left--)
            g_string_append(bar, "█");
        text_put(sink, PLAIN, "    %*s %10lu ", width, (const char *)labels->pdata[i], count);
        text_put(sink, PLACE, "%s", bar->len ? bar->str : "▏");
        text_end_line(sink);
    }
}

static void put_marks(struct sink *sink, const struct reading *reading)
{
    if (reading->measure->is_estimate)
        text_put(sink, FAINT, "  (estimate)");
    if (reading->is_incomplete)
        text_put(sink, CAUTION, "  (incomplete)");
}

/* Ends the line. */
static void put_value(struct sink *sink, const struct reading *reading, bool with_marks)
{
    if (reading->measure->settings.aggregate == AGGREGATE_MEDIAN && !reading->value.kind &&
        tally_total(reading->memory->tally)) {
        text_put(sink, PLAIN, "between ");
        text_put_datum(sink, memory_middle(reading->memory, false));
        text_put(sink, PLAIN, " and ");
        text_put_datum(sink, memory_middle(reading->memory, true));
    } else if (!is_table(reading->measure)) {
        text_put_datum(sink, reading->value);
    }
    if (reading->occasion == OCCASION_OPEN || reading->occasion == OCCASION_CLOSED)
        text_put(sink, FAINT, "  (%s %.3f s)",
                 reading->occasion == OCCASION_OPEN ? "open for" : "closed after",
                 (double)(reading->time - reading->opened) / 1e9);
    if (with_marks)
        put_marks(sink, reading);
    text_end_line(sink);
    if (is_table(reading->measure))
        put_table(sink, reading);
}

void text_write_reading(struct sink *sink, const struct reading *reading)
{
    g_autofree char *key = key_to_text(sink, reading->measure, reading->key);

    text_put_time(sink, reading->time);
    text_put(sink, PLACE, "%s", reading->measure->name);
    text_put(sink, PLAIN, " %s%s ", key, *key ? ":" : "");
    put_value(sink, reading, true);
    sink_flush_when_full(sink);
}

int largest_reading_first(const void *a, const void *b)
{
    return datum_compare(&((const struct reading *)b)->value, &((const struct reading *)a)->value);
}

void text_write_statistic(struct sink *sink, const struct measure *measure, const GArray *readings)
{
    g_autoptr(GArray) sorted = g_array_copy((GArray *)readings);
    g_autoptr(GPtrArray) keys = g_ptr_array_new_with_free_func(g_free);
    int width = 0;

    text_put(sink, PLACE, "%-12s ", measure->name);
    if (!measure->keys->len && !is_interval(measure)) {
        put_value(sink, ELEMENT(struct reading, readings, 0), true);
        return;
    }
    if (readings->len)
        put_marks(sink, ELEMENT(struct reading, readings, 0));
    else
        text_put(sink, FAINT, "%s", is_interval(measure) ? "none open" : "nothing yet");
    text_end_line(sink);

    g_array_sort(sorted, largest_reading_first);
    g_array_set_size(sorted,
                     sink->is_terminal ? MIN(sorted->len, MOST_ROWS_ON_TERMINAL) : sorted->len);
    FOR_EACH (struct reading, reading, sorted) {
        g_ptr_array_add(keys, key_to_text(sink, reading->measure, reading->key));
        width = MAX(width, (int)MIN(strlen(keys->pdata[keys->len - 1]), WIDEST_LABEL));
    }
    for (guint i = 0; i < sorted->len; i++) {
        text_put(sink, PLAIN, "  %-*s  ", width, (const char *)keys->pdata[i]);
        put_value(sink, ELEMENT(struct reading, sorted, i), false);
    }
    if (sorted->len < readings->len) {
        text_put(sink, FAINT, "  and %u more, which --json or -o shows",
                 readings->len - sorted->len);
        text_end_line(sink);
    }
}

void text_show_panel(struct sink *sink)
{
    struct winsize size = {0};
    int lines = 0,
        most = ioctl(sink->fd, TIOCGWINSZ, &size) == 0 && size.ws_row > 2 ? size.ws_row - 1 : 23;
    const char *end = sink->record->str;

    for (; lines < most && strchr(end, '\n'); lines++)
        end = strchr(end, '\n') + 1;
    g_string_truncate(sink->record, end - sink->record->str);
    /* With wrapping off, each line takes one row, so that all of them can be found again. */
    g_string_prepend(sink->record, "\033[?7l");
    g_string_append(sink->record, "\033[?7h");
    sink_flush(sink);
    sink->panel_lines = lines;
}
