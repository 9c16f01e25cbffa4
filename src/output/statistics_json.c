/* The `event` and `stat` records. */
#include "output/json.h"
#include "output/records.h"

struct event_names event_names_of(const struct stream *stream)
{
    struct event_names names = {stream->event->name,
                                keep(g_new0(const char *, stream->columns->len))};

    for (guint i = 0; i < stream->columns->len; i++)
        names.columns[i] = json_escape(ELEMENT(struct column, stream->columns, i)->label);
    return names;
}

void json_write_event(struct sink *sink, const struct stream *stream,
                      const struct event_names *names, const struct row *row)
{
    json_begin_record(sink, "event");
    json_put_time(sink, row->time);
    json_put_host(sink, row->host);
    json_put_escaped(sink, "name", names->event);
    if (row->pid) {
        json_put_ids(sink, row->pid, row->tid, row->inner_pid);
    } else {
        json_put_count(sink, "row", row->number);
    }
    json_open(sink, "values", '{');
    FOR_EACH (unsigned, column, stream->printed)
        json_put_datum(sink, names->columns[*column], row->columns[stream->event->index][*column]);
    json_close(sink, '}');
    json_end_batched_record(sink);
}

static void put_table(struct sink *sink, const struct reading *reading)
{
    g_autoptr(GArray) table = memory_table(reading->memory, reading->measure);
    bool is_top = reading->measure->settings.aggregate == AGGREGATE_TOP;

    json_open(sink, "value", '[');
    FOR_EACH (struct table_row, row, table) {
        json_open(sink, NULL, '{');
        json_put_datum(sink, is_top ? "value" : "low", row->low);
        if (!is_top)
            json_put_datum(sink, "high", row->high);
        json_put_count(sink, "count", row->count);
        json_close(sink, '}');
    }
    json_close(sink, ']');
}

static void put_omissions(struct sink *sink, const struct omissions *omissions)
{
    if (omissions->unknown)
        json_put_count(sink, "unknown", omissions->unknown);
    if (omissions->refused)
        json_put_count(sink, "refused", omissions->refused);
    if (omissions->skipped)
        json_put_count(sink, "skipped", omissions->skipped);
}

void json_write_reading(struct sink *sink, const struct reading *reading)
{
    static const char *const occasions[] = {"report", "open", "closed", "update"};
    const struct measure *measure = reading->measure;

    json_begin_record(sink, "stat");
    json_put_time(sink, reading->time);
    json_put_escaped(sink, "name", measure->name);
    json_put_key(sink, measure, reading->key);
    if (is_table(measure))
        put_table(sink, reading);
    else
        json_put_datum(sink, "value", reading->value);
    if (measure->settings.aggregate == AGGREGATE_MEDIAN) {
        json_put_datum(sink, "low", memory_middle(reading->memory, false));
        json_put_datum(sink, "high", memory_middle(reading->memory, true));
    }
    json_put_flag(sink, "estimate", measure->is_estimate);
    json_put_flag(sink, "incomplete", reading->is_incomplete);
    json_put_escaped(sink, "occasion", occasions[reading->occasion]);
    if (is_interval(measure))
        json_put_seconds(sink, "opened", reading->opened - sink->start_ns);
    put_omissions(sink, &reading->omissions);
    json_end_batched_record(sink);
}

void json_write_statistic(struct sink *sink, const struct measure *measure, const GArray *readings)
{
    FOR_EACH (struct reading, reading, readings)
        json_write_reading(sink, reading);
}
