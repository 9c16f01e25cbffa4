#include "logs/recording.h"

#include <math.h>

#define LATEST_NS (INT64_MAX / 4)

static const json_t *columns_of(const struct recording *recording, const struct event *event)
{
    return json_object_get(json_object_get(recording->header, "events"), event->name);
}

static int column_number(const struct recording *recording, const struct event *event,
                         const char *label)
{
    const json_t *columns = columns_of(recording, event);

    for (size_t i = 0; i < json_array_size(columns); i++)
        if (g_strcmp0(json_string_value(json_object_get(json_array_get(columns, i), "label")),
                      label) == 0)
            return (int)i;
    return -1;
}

bool recording_has_column(const struct recording *recording, const struct event *event,
                          const char *label)
{
    return column_number(recording, event, label) >= 0 || strcmp(label, "row.host") == 0;
}

void print_recorded_fields(const struct recording *recording, struct stream *stream)
{
    const json_t *columns = columns_of(recording, stream->event);

    for (size_t i = 0; i < json_array_size(columns); i++) {
        const json_t *column = json_array_get(columns, i);
        const char *label = json_string_value(json_object_get(column, "label"));

        if (label && json_is_true(json_object_get(column, "field"))) {
            label = keep(g_strdup(label));
            unsigned index =
                stream_column(stream, label, name_expression(label, stream->event->span));
            g_array_append_val(stream->printed, index);
        }
    }
    stream->emits_all_fields = false;
}

const char *recorded_name(const struct contract *contract, const struct check *check)
{
    return keep(g_strdup_printf("%s %s: %s", contract->name, check->name,
                                span_label(check->condition->span)));
}

static bool has_check(const struct recording *recording, const struct contract *contract,
                      const struct check *check)
{
    const json_t *checks = json_object_get(recording->header, "checks");
    const char *name = recorded_name(contract, check);

    for (size_t i = 0; i < json_array_size(checks); i++)
        if (g_strcmp0(json_string_value(json_array_get(checks, i)), name) == 0)
            return true;
    span_error(check->condition->span,
               "%s was recorded without this check, which only a live run can judge",
               recording->path);
    return false;
}

bool recording_suits(const struct recording *recording, const struct specification *specification,
                     const struct network *network)
{
    FOR_EACH_POINTER (const struct contract, contract, specification->contracts)
        FOR_EACH (struct check, check, contract->checks)
            if (!has_check(recording, contract, check))
                return false;
    FOR_EACH (struct stream, stream, network->streams) {
        if (stream->sends_rows && !columns_of(recording, stream->event)) {
            span_error(stream->event->span, "%s was recorded without this event", recording->path);
            return false;
        }
    }
    return true;
}

bool recording_find_cells(struct recording *recording, const struct network *network,
                          const GArray *requests)
{
    recording->rows = row_decoder_new(network, recording->pid, recording->host);
    FOR_EACH (struct cell_request, request, requests) {
        const struct event *event = ((const struct cell_origin *)request->context)->event;
        int number = column_number(recording, event, request->name);
        bool names_host =
            strcmp(request->name, "host") == 0 || strcmp(request->name, "row.host") == 0;

        if (number < 0 && !(names_host && recording->host)) {
            request->report_missing(request, recording->path,
                                    names_host ? "; say where it was recorded with --host"
                                               : "; only what the live run read was recorded");
            return false;
        }
        row_decoder_add_cell(recording->rows, event, number,
                             json_is_true(json_object_get(
                                 json_array_get(columns_of(recording, event), number), "address")));
    }
    return true;
}

/* False at the end, which a line that was cut short is too. */
static bool read_line(struct recording *recording, size_t *length)
{
    do {
        ssize_t got = getline(&recording->line, &recording->line_size, recording->file);

        recording->line_number++;
        if (got <= 0 || (recording->bytes_left -= got) < 0 || recording->line[got - 1] != '\n')
            return false;
        *length = got;
    } while (strspn(recording->line, " \t\r\n") == *length);
    return true;
}

static int64_t time_after_start(const struct recording *recording, double nanoseconds)
{
    return recording->delay_ns + (int64_t)CLAMP(nanoseconds, 0, (double)LATEST_NS);
}

static int64_t move_on(struct recording *recording, int64_t nanoseconds)
{
    return recording->time =
               MAX(recording->time, recording->delay_ns + CLAMP(nanoseconds, 0, LATEST_NS));
}

static void report_damage(const struct recording *recording, const char *problem)
{
    report_error("%s:%zu: this recording is damaged: %s", recording->path, recording->line_number,
                 problem);
}

static struct entry read_row(struct recording *recording, size_t length)
{
    g_autofree char *problem = row_decoder_take(recording->rows, recording->line, length);

    if (problem)
        report_damage(recording, problem);
    return (struct entry){problem ? ENTRY_FAILED : ENTRY_ROW, recording,
                          problem ? recording->time
                                  : move_on(recording, row_decoder_time(recording->rows))};
}

static void classify(struct recording *recording, struct entry *entry)
{
    const char *type = json_string_value(json_object_get(entry->record, "type")) ?: "";

    entry->kind = strcmp(type, "row") == 0    ? ENTRY_ROW
                  : strcmp(type, "loss") == 0 ? ENTRY_LOSS
                  : strcmp(type, "end") == 0  ? ENTRY_END
                                              : ENTRY_RECORD;
    if (entry->kind == ENTRY_RECORD)
        entry->line = g_strchomp(g_strdup(recording->line));
    else
        entry->time = move_on(recording, json_integer_value(json_object_get(entry->record, "ns")));
    if (strcmp(type, "violation") == 0)
        entry->time = time_after_start(
            recording, round(json_number_value(json_object_get(entry->record, "t")) * 1e6) * 1e3);
    if (entry->kind == ENTRY_END) {
        recording->has_ended = true;
        entry->is_final = json_is_true(json_object_get(entry->record, "final"));
    }
}

struct entry recording_read(struct recording *recording)
{
    struct entry entry = {ENTRY_FAILED, recording, recording->time};
    json_error_t error;
    size_t length;

    if (!read_line(recording, &length)) {
        entry.is_cut = !recording->has_ended;
        entry.kind = entry.is_cut ? ENTRY_END : ENTRY_NONE;
        recording->has_ended = true;
        return entry;
    }
    if (g_str_has_prefix(recording->line, "{\"type\":\"row\""))
        return read_row(recording, length);
    /* A violation's values may exceed jansson's integers, and only its names are needed here. */
    bool is_ours = g_str_has_prefix(recording->line, "{\"type\":\"loss\"") ||
                   g_str_has_prefix(recording->line, "{\"type\":\"end\"");

    if ((entry.record =
             json_loadb(recording->line, length, is_ours ? 0 : JSON_DECODE_INT_AS_REAL, &error)))
        classify(recording, &entry);
    else
        report_damage(recording, error.text);
    if (entry.kind != ENTRY_ROW)
        return entry;
    entry_clear(&entry);
    return read_row(recording, length);
}

void entry_clear(struct entry *entry)
{
    g_free(entry->line);
    json_decref(entry->record);
    *entry = (struct entry){ENTRY_NONE};
}
