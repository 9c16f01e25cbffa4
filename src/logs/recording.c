#include "logs/recording.h"

#include <math.h>

#define LATEST_NS (INT64_MAX / 4)

/* Where a requested cell is in a recorded row. */
struct cell_place {
    const struct event *event;
    char key[16];
    bool is_address, is_host;
};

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

bool recording_find_cells(struct recording *recording, const GArray *requests)
{
    recording->places = keep_array(sizeof(struct cell_place));
    FOR_EACH (struct cell_request, request, requests) {
        struct cell_place place = {((const struct cell_origin *)request->context)->event};
        int number = column_number(recording, place.event, request->name);
        bool names_host =
            strcmp(request->name, "host") == 0 || strcmp(request->name, "row.host") == 0;

        place.is_host = number < 0 && names_host && recording->host;
        if (number < 0 && !place.is_host) {
            request->report_missing(request, recording->path,
                                    names_host ? "; say where it was recorded with --host"
                                               : "; only what the live run read was recorded");
            return false;
        }
        snprintf(place.key, sizeof(place.key), "%d", number);
        place.is_address = json_is_true(
            json_object_get(json_array_get(columns_of(recording, place.event), number), "address"));
        g_array_append_val(recording->places, place);
    }
    return true;
}

static const json_t *twin_of(const json_t *values, const char *key, const char *suffix)
{
    char name[32];

    snprintf(name, sizeof(name), "%s_%s", key, suffix);
    return json_object_get(values, name);
}

static struct datum read_cell(const struct recording *recording, const json_t *values,
                              const struct cell_place *place)
{
    const json_t *value = json_object_get(values, place->key);
    const char *text = json_string_value(value),
               *hex = text ? json_string_value(twin_of(values, place->key, "hex")) : NULL;

    if (json_is_integer(value) || json_is_boolean(value))
        return json_is_integer(value) ? datum_integer(json_integer_value(value))
                                      : datum_truth(json_is_true(value));
    if (json_is_real(value))
        return datum_real(json_real_value(value));
    if (json_is_array(value))
        return datum_integer(
            g_ascii_strtoull(json_string_value(json_array_get(value, 0)) ?: "", NULL, 10));
    if (!text)
        return value ? datum_failure() : datum_undefined();
    if (place->is_address)
        return (struct datum){.kind = DATUM_ADDRESS, .integer = g_ascii_strtoull(text, NULL, 16)};
    if (hex) {
        char *bytes = g_malloc0(strlen(hex) / 2 + 1);

        for (size_t i = 0; hex[2 * i] && hex[2 * i + 1]; i++)
            bytes[i] = (char)(g_ascii_xdigit_value(hex[2 * i]) * 16 +
                              g_ascii_xdigit_value(hex[2 * i + 1]));
        g_ptr_array_add(recording->decoded, bytes);
        text = bytes;
    }
    return (struct datum){
        .kind = DATUM_TEXT, .is_cut = twin_of(values, place->key, "cut") != NULL, .text = text};
}

void recording_fill(const struct entry *entry, const struct network *network, struct row *row,
                    struct datum *cells)
{
    const struct recording *recording = entry->source;
    const json_t *events = json_object_get(entry->record, "events");

    row->time = entry->time;
    row->host = recording->host;
    row->tid = (uint32_t)json_integer_value(json_object_get(entry->record, "tid"));
    row->pid = (uint32_t)json_number_value(json_object_get(entry->record, "pid")
                                               ?: json_object_get(recording->header, "pid"));
    row->inner_pid = (uint32_t)json_integer_value(json_object_get(entry->record, "ns_pid"));
    row->labels = row->present = 0;
    FOR_EACH (struct stream, stream, network->streams) {
        const json_t *values =
            stream->sends_rows ? json_object_get(events, stream->event->name) : NULL;

        row->present |= (uint64_t)(values != NULL) << stream->event->index;
        row->labels |= (uint64_t)json_is_true(json_object_get(values, "is"))
                       << stream->event->index;
    }
    g_ptr_array_set_size(recording->decoded, 0);
    FOR_EACH (struct cell_place, place, recording->places)
        *cells++ = place->is_host
                       ? datum_text(recording->host)
                       : read_cell(recording, json_object_get(events, place->event->name), place);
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

static void classify(struct recording *recording, struct entry *entry)
{
    const char *type = json_string_value(json_object_get(entry->record, "type")) ?: "";
    const json_t *ns = json_object_get(entry->record, "ns");

    entry->kind = strcmp(type, "row") == 0    ? ENTRY_ROW
                  : strcmp(type, "loss") == 0 ? ENTRY_LOSS
                  : strcmp(type, "end") == 0  ? ENTRY_END
                                              : ENTRY_RECORD;
    if (entry->kind != ENTRY_RECORD)
        entry->time = recording->time =
            MAX(recording->time, recording->delay_ns + CLAMP(json_integer_value(ns), 0, LATEST_NS));
    else
        entry->line = g_strchomp(g_strdup(recording->line));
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
    /* A violation's values may exceed jansson's integers, and only its names are needed here. */
    bool is_ours = g_str_has_prefix(recording->line, "{\"type\":\"row\"") ||
                   g_str_has_prefix(recording->line, "{\"type\":\"loss\"") ||
                   g_str_has_prefix(recording->line, "{\"type\":\"end\"");
    entry.record =
        json_loadb(recording->line, length, is_ours ? 0 : JSON_DECODE_INT_AS_REAL, &error);
    if (entry.record)
        classify(recording, &entry);
    else
        report_error("%s:%zu: this recording is damaged: %s", recording->path,
                     recording->line_number, error.text);
    return entry;
}

void entry_clear(struct entry *entry)
{
    g_free(entry->line);
    json_decref(entry->record);
    *entry = (struct entry){ENTRY_NONE};
}
