#include "output/recorder.h"

#include <stdio.h>

#include "logs/recording.h"
#include "output/json.h"

static void put_checks(struct sink *sink, const GPtrArray *contracts)
{
    json_open(sink, "checks", '[');
    FOR_EACH_POINTER (const struct contract, contract, contracts)
        FOR_EACH (struct check, check, contract->checks)
            json_put_text(sink, NULL, recorded_name(contract, check));
    json_close(sink, ']');
}

void record_header(struct sink *sink, const GPtrArray *contracts, const struct network *network,
                   uint32_t pid, bool is_attached)
{
    json_begin_record(sink, "recording");
    json_put_count(sink, "version", RECORDING_VERSION);
    json_put_count(sink, "start_us", sink->start_wall_us);
    json_put_text(sink, "host", sink->host);
    json_put_count(sink, "pid", pid);
    json_put_flag(sink, "attached", is_attached);
    put_checks(sink, contracts);
    json_open(sink, "events", '{');
    FOR_EACH (struct stream, stream, network->streams) {
        json_open(sink, json_escape(stream->event->name), '[');
        FOR_EACH (struct column, column, stream->columns) {
            json_open(sink, NULL, '{');
            json_put_text(sink, "label", column->label);
            json_put_flag(sink, "address", column->kind == DATUM_ADDRESS);
            json_put_flag(sink, "field", column->is_field);
            json_close(sink, '}');
        }
        json_close(sink, ']');
    }
    json_close(sink, '}');
    json_end_record(sink);
}

static void put_value(struct sink *sink, guint number, struct datum value)
{
    char key[16], digits[24];

    snprintf(key, sizeof(key), "%u", number);
    if (value.kind != DATUM_INTEGER || value.integer <= INT64_MAX) {
        if (value.kind || value.is_failure)
            json_put_datum(sink, key, value);
        return;
    }
    /* Many JSON readers hold no such integer. */
    snprintf(digits, sizeof(digits), "%lu", (uint64_t)value.integer);
    json_open(sink, key, '[');
    json_put_escaped(sink, NULL, digits);
    json_close(sink, ']');
}

void record_row(struct sink *sink, const struct network *network, const struct row *row)
{
    json_begin_record(sink, "row");
    json_put_count(sink, "ns", row->time - sink->start_ns);
    json_put_ids(sink, row->pid, row->tid, row->inner_pid);
    json_open(sink, "events", '{');
    FOR_EACH (struct stream, stream, network->streams) {
        if (!has_label(row->present, stream->event->index))
            continue;
        json_open(sink, json_escape(stream->event->name), '{');
        json_put_flag(sink, "is", has_label(row->labels, stream->event->index));
        for (guint i = 0; i < stream->columns->len; i++)
            put_value(sink, i, row->columns[stream->event->index][i]);
        json_close(sink, '}');
    }
    json_close(sink, '}');
    json_end_batched_record(sink);
}

void record_site(struct sink *sink, uint64_t caller, const struct code_place *site)
{
    json_begin_record(sink, "site");
    json_put_address(sink, "caller", caller);
    json_put_place(sink, "site", site);
    json_end_batched_record(sink);
}

void record_loss(struct sink *sink, int64_t time, const char *event)
{
    json_begin_record(sink, "loss");
    json_put_count(sink, "ns", MAX(time - sink->start_ns - 1, 0));
    json_put_text(sink, "event", event);
    json_end_batched_record(sink);
}

void record_end(struct sink *sink, int64_t time, bool is_final)
{
    json_begin_record(sink, "end");
    json_put_count(sink, "ns", time - sink->start_ns);
    json_put_flag(sink, "final", is_final);
    json_end_record(sink);
}
