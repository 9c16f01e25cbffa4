#include "output/json.h"

#include <jansson.h>
#include <string.h>

static int append_chunk(const char *chunk, size_t size, void *record)
{
    g_string_append_len(record, chunk, (gssize)size);
    return 0;
}

static void append_string(GString *record, const char *bytes, size_t length)
{
    g_autofree char *valid = g_utf8_make_valid(bytes, (gssize)length);
    json_t *string = json_string_nocheck(valid);

    json_dump_callback(string, append_chunk, record, JSON_ENCODE_ANY);
    json_decref(string);
}

static GString *begin_field(struct sink *sink, const char *key)
{
    GString *record = sink->record;

    if (record->len && !strchr("{[", record->str[record->len - 1]))
        g_string_append_c(record, ',');
    if (key) {
        append_string(record, key, strlen(key));
        g_string_append_c(record, ':');
    }
    return record;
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
    json_put_text(sink, "type", type);
}

void json_end_record(struct sink *sink)
{
    g_string_append(sink->record, "}\n");
    sink_flush(sink);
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
    if (text)
        json_put_bytes(sink, key, text, strlen(text));
}

void json_put_count(struct sink *sink, const char *key, uint64_t count)
{
    json_put_value(sink, key, value_unsigned(count));
}

void json_put_value(struct sink *sink, const char *key, struct value value)
{
    GString *record = begin_field(sink, key);

    if (value_is_integer(value))
        g_string_append_printf(record, "%s%llu", value.state == VALUE_NEGATIVE ? "-" : "",
                               value_magnitude(value));
    else
        g_string_append(record, "null");
}

void json_put_address(struct sink *sink, const char *key, uint64_t address)
{
    g_string_append_printf(begin_field(sink, key), "\"0x%lx\"", address);
}

void json_put_flag(struct sink *sink, const char *key, bool flag)
{
    g_string_append(begin_field(sink, key), flag ? "true" : "false");
}

void json_put_time(struct sink *sink, int64_t time_ns)
{
    g_autoptr(GDateTime) time = sink_wall_time(sink, time_ns);
    g_autofree char *text = g_date_time_format(time, "%Y-%m-%dT%H:%M:%S.%fZ");

    g_string_append_printf(begin_field(sink, "t"), "%.6f",
                           (double)(time_ns - sink->start_ns) / 1e9);
    json_put_text(sink, "time", text);
}
