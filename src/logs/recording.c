#include "logs/recording.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#define MAGIC "{\"type\":\"recording\""

/* Where a requested cell is in a recorded row. */
struct cell_place {
    const struct event *event;
    char key[16];
    bool is_address;
};

struct recording {
    const char *path;
    FILE *file;
    char *line;
    size_t line_size, line_number;
    json_t *header, *record;
    const struct network *network;
    struct line_reader reader;
    GArray *places;
    GPtrArray *decoded; /* text that came as hex */
    struct datum *cells;
    struct row row;
};

bool is_recording(const char *path)
{
    char start[sizeof(MAGIC)] = "";
    struct stat status;
    FILE *file = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "re") : NULL;
    bool matches = file && fgets(start, sizeof(start), file) && strcmp(start, MAGIC) == 0;

    if (file)
        fclose(file);
    return matches;
}

/* NULL at the end, which a line that was cut short is too. */
static json_t *read_record(struct recording *recording, bool *failed)
{
    ssize_t length = getline(&recording->line, &recording->line_size, recording->file);
    json_error_t error;

    recording->line_number++;
    if (length <= 0 || recording->line[length - 1] != '\n')
        return NULL;
    /* A violation's values may exceed jansson's integers, and only its names are needed here. */
    bool is_ours = g_str_has_prefix(recording->line, "{\"type\":\"row\"") ||
                   g_str_has_prefix(recording->line, "{\"type\":\"end\"");
    json_t *record =
        json_loadb(recording->line, length, is_ours ? 0 : JSON_DECODE_INT_AS_REAL, &error);
    if (!record)
        *failed = !fail("%s:%zu: this recording is damaged: %s", recording->path,
                        recording->line_number, error.text);
    return record;
}

struct recording *recording_open(const char *path)
{
    struct recording *recording = KEEP_NEW(struct recording);
    bool failed = false;

    *recording = (struct recording){.path = path,
                                    .file = fopen(path, "re"),
                                    .places = keep_array(sizeof(struct cell_place)),
                                    .decoded = g_ptr_array_new_with_free_func(g_free)};
    if (recording->file)
        recording->header = read_record(recording, &failed);

    double version = json_number_value(json_object_get(recording->header, "version"));
    if (version == RECORDING_VERSION)
        return recording;
    if (version > RECORDING_VERSION)
        report_error("%s has format version %g, and this contrace reads up to %d; use a newer one",
                     path, version, RECORDING_VERSION);
    else if (!failed)
        report_error("%s has no whole header, so nothing was recorded in it", path);
    recording_close(recording);
    return NULL;
}

void recording_close(struct recording *recording)
{
    if (recording->file)
        fclose(recording->file);
    free(recording->line);
    json_decref(recording->header);
    json_decref(recording->record);
    g_ptr_array_unref(recording->decoded);
}

struct recording_header recording_header(const struct recording *recording)
{
    return (struct recording_header){
        (int64_t)json_number_value(json_object_get(recording->header, "start_us")),
        (uint32_t)json_number_value(json_object_get(recording->header, "pid")),
        json_is_true(json_object_get(recording->header, "attached"))};
}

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

static bool has_column(const struct event *event, const char *label, const void *recording)
{
    return column_number(recording, event, label) >= 0;
}

static void print_recorded_fields(const struct recording *recording, struct stream *stream)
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

bool recording_bind(struct recording *recording, struct specification *specification,
                    struct network *network)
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
        if (stream->emits_all_fields)
            print_recorded_fields(recording, stream);
    }
    if (!line_reader_build(&recording->reader, specification, network, has_column, recording))
        return false;
    FOR_EACH (struct cell_request, request, recording->reader.requests) {
        struct cell_place place = {((const struct cell_origin *)request->context)->event};
        int number = column_number(recording, place.event, request->name);

        if (number < 0) {
            request->report_missing(request, recording->path,
                                    "; only what the live run read was recorded");
            return false;
        }
        snprintf(place.key, sizeof(place.key), "%d", number);
        place.is_address = json_is_true(
            json_object_get(json_array_get(columns_of(recording, place.event), number), "address"));
        g_array_append_val(recording->places, place);
    }
    recording->network = network;
    recording->cells = keep(g_new0(struct datum, recording->places->len));

    return true;
}

static const json_t *twin_of(const json_t *values, const char *key, const char *suffix)
{
    char name[32];

    snprintf(name, sizeof(name), "%s_%s", key, suffix);
    return json_object_get(values, name);
}

static struct datum read_cell(struct recording *recording, const json_t *values,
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

static struct row *read_row(struct recording *recording)
{
    const json_t *events = json_object_get(recording->record, "events");
    struct row *row = &recording->row;

    row->number++;
    row->time = MAX(row->time, json_integer_value(json_object_get(recording->record, "ns")));
    row->tid = (uint32_t)json_integer_value(json_object_get(recording->record, "tid"));
    row->pid = (uint32_t)json_number_value(json_object_get(recording->record, "pid")
                                               ?: json_object_get(recording->header, "pid"));
    row->inner_pid = (uint32_t)json_integer_value(json_object_get(recording->record, "ns_pid"));
    row->labels = row->present = 0;
    FOR_EACH (struct stream, stream, recording->network->streams) {
        const json_t *values =
            stream->sends_rows ? json_object_get(events, stream->event->name) : NULL;

        row->present |= (uint64_t)(values != NULL) << stream->event->index;
        row->labels |= (uint64_t)json_is_true(json_object_get(values, "is"))
                       << stream->event->index;
    }
    g_ptr_array_set_size(recording->decoded, 0);
    for (guint i = 0; i < recording->places->len; i++) {
        const struct cell_place *place = ELEMENT(struct cell_place, recording->places, i);

        recording->cells[i] =
            read_cell(recording, json_object_get(events, place->event->name), place);
    }
    line_reader_fill(&recording->reader, recording->cells, row, true);
    return row;
}

struct entry recording_next(struct recording *recording)
{
    bool failed = false;

    json_decref(recording->record);
    recording->record = read_record(recording, &failed);

    const char *type = json_string_value(json_object_get(recording->record, "type")) ?: "";
    if (!recording->record)
        return (struct entry){failed ? ENTRY_FAILED : ENTRY_NONE};
    if (strcmp(type, "row") == 0)
        return (struct entry){ENTRY_ROW, read_row(recording)};
    if (strcmp(type, "end") == 0)
        return (struct entry){
            ENTRY_END, .time = json_integer_value(json_object_get(recording->record, "ns")),
            .is_final = json_is_true(json_object_get(recording->record, "final"))};
    return (struct entry){strcmp(type, "loss") == 0 ? ENTRY_LOSS : ENTRY_RECORD,
                          .line = recording->line, .record = recording->record};
}
