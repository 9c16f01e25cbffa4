#include "output/json.h"

#include <jansson.h>
#include <math.h>
#include <string.h>

static int append_chunk(const char *chunk, size_t size, void *record)
{
    g_string_append_len(record, chunk, (gssize)size);
    return 0;
}

static bool needs_escapes(const char *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (!g_ascii_isprint(bytes[i]) || bytes[i] == '"' || bytes[i] == '\\')
            return true;
    return false;
}

static void append_string(GString *record, const char *bytes, size_t length)
{
    g_autofree char *valid = g_utf8_make_valid(bytes, (gssize)length);
    json_t *string = json_string_nocheck(valid);

    json_dump_callback(string, append_chunk, record, JSON_ENCODE_ANY);
    json_decref(string);
}

const char *json_escape(const char *text)
{
    if (!needs_escapes(text, strlen(text)))
        return text;

    g_autoptr(GString) quoted = g_string_new(NULL);

    append_string(quoted, text, strlen(text));
    return g_intern_string(g_string_truncate(quoted, quoted->len - 1)->str + 1);
}

static GString *begin_field(struct sink *sink, const char *key)
{
    GString *record = sink->record;
    int last = record->len ? record->str[record->len - 1] : '\n';

    if (last != '{' && last != '[' && last != '\n')
        g_string_append_c(record, ',');
    if (key) {
        g_string_append_c(record, '"');
        append_bytes(record, key, strlen(key));
        append_bytes(record, "\":", 2);
    }
    return record;
}

void json_put_escaped(struct sink *sink, const char *key, const char *text)
{
    GString *record = begin_field(sink, key);

    g_string_append_c(record, '"');
    append_bytes(record, text, strlen(text));
    g_string_append_c(record, '"');
}

void json_open(struct sink *sink, const char *key, char bracket)
{
    g_string_append_c(begin_field(sink, key), bracket);
}

void json_close(struct sink *sink, char bracket)
{
    g_string_append_c(sink->record, bracket);
}

void json_begin_record(struct sink *sink, const char *type)
{
    json_open(sink, NULL, '{');
    json_put_escaped(sink, "type", type);
}

void json_end_record(struct sink *sink)
{
    g_string_append(sink->record, "}\n");
    sink_flush(sink);
}

void json_end_batched_record(struct sink *sink)
{
    g_string_append_c(sink->record, '}');
    g_string_append_c(sink->record, '\n');
    sink_flush_when_full(sink);
}

void json_put_bytes(struct sink *sink, const char *key, const char *bytes, size_t length)
{
    append_string(begin_field(sink, key), bytes, length);
    if (!key || g_utf8_validate_len(bytes, length, NULL))
        return;

    g_autofree char *twin = g_strconcat(key, "_hex", NULL);
    g_string_append_c(begin_field(sink, twin), '"');
    for (size_t i = 0; i < length; i++)
        g_string_append_printf(sink->record, "%02x", (unsigned char)bytes[i]);
    g_string_append_c(sink->record, '"');
}

void json_put_text(struct sink *sink, const char *key, const char *text)
{
    if (text && !needs_escapes(text, strlen(text)))
        json_put_escaped(sink, key, text);
    else if (text)
        json_put_bytes(sink, key, text, strlen(text));
}

void json_put_count(struct sink *sink, const char *key, uint64_t count)
{
    append_number(begin_field(sink, key), datum_integer(count));
}

void json_put_datum(struct sink *sink, const char *key, struct datum datum)
{
    if (datum.kind == DATUM_TEXT) {
        g_autofree char *twin = datum.is_cut ? g_strconcat(key, "_cut", NULL) : NULL;

        json_put_text(sink, key, datum.text);
        if (twin)
            json_put_flag(sink, twin, true);
    } else if (datum.kind == DATUM_ADDRESS) {
        json_put_address(sink, key, (uint64_t)datum.integer);
    } else if (datum.kind) {
        append_number(begin_field(sink, key), datum);
    } else {
        g_string_append(begin_field(sink, key), "null");
    }
}

void json_put_real(struct sink *sink, const char *key, double real)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE];

    g_string_append(begin_field(sink, key),
                    isfinite(real) ? g_ascii_formatd(text, sizeof(text), "%.14g", real) : "null");
}

void json_put_value(struct sink *sink, const char *key, struct value value)
{
    json_put_datum(sink, key, datum_from_value(value, DATUM_INTEGER));
}

void json_put_address(struct sink *sink, const char *key, uint64_t address)
{
    GString *record = begin_field(sink, key);

    g_string_append_c(record, '"');
    append_number(record, (struct datum){.kind = DATUM_ADDRESS, .integer = address});
    g_string_append_c(record, '"');
}

void json_put_flag(struct sink *sink, const char *key, bool flag)
{
    json_put_datum(sink, key, datum_truth(flag));
}

/* Writes a million and the microseconds, and turns the leading 1 into the point. */
static void append_fraction(GString *record, int64_t microseconds)
{
    append_number(record, datum_integer(G_USEC_PER_SEC + microseconds % G_USEC_PER_SEC));
    record->str[record->len - strlen("1000000")] = '.';
}

void json_put_seconds(struct sink *sink, const char *key, int64_t nanoseconds)
{
    append_number(begin_field(sink, key), datum_integer(MAX(nanoseconds, 0) / NS_PER_SECOND));
    append_fraction(sink->record, MAX(nanoseconds, 0) / 1000);
}

void json_put_time(struct sink *sink, int64_t time_ns)
{
    json_put_text(sink, "host", sink->host);
    json_put_seconds(sink, "t", time_ns - sink->start_ns);
    if (sink->start_wall_us == NO_CLOCK)
        return;

    int64_t wall_us = sink->start_wall_us + (time_ns - sink->start_ns) / 1000;
    time_t second = wall_us / G_USEC_PER_SEC;
    struct tm parts;

    if (second != sink->formatted_second)
        strftime(sink->second_text, sizeof(sink->second_text), "\"%Y-%m-%dT%H:%M:%S",
                 gmtime_r(&second, &parts));
    sink->formatted_second = second;
    append_fraction(g_string_append(begin_field(sink, "time"), sink->second_text), wall_us);
    g_string_append_c(sink->record, 'Z');
    g_string_append_c(sink->record, '"');
}

void json_put_host(struct sink *sink, const char *host)
{
    if (sink->has_many_hosts)
        json_put_text(sink, "host", host);
}
