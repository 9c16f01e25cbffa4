/* The page's data, but for its monitors: the log, its rows and the statistics. */
#include "audit/data.h"

#include "logs/whole_row.h"

#define MOST_READINGS 30 /* of one statistic */
#define MOST_TABLES 6

void put_printable(struct sink *sink, const char *key, const char *text)
{
    const char *at = text;

    while (at && g_ascii_isprint(*at))
        at++;
    if (!at || !*at) {
        json_put_text(sink, key, text);
        return;
    }

    g_autoptr(GString) printable = g_string_new(NULL);
    append_printable(printable, text, strlen(text));
    json_put_text(sink, key, printable->str);
}

void append_value(GString *out, struct datum value, bool hides_text)
{
    if (value.kind == DATUM_TEXT && hides_text)
        g_string_append_printf(out, "(%s%zu bytes)", value.is_cut ? "over " : "",
                               strlen(value.text));
    else if (value.kind == DATUM_TEXT)
        g_string_append_printf(out, "\"%s\"%s", value.text, value.is_cut ? " (cut)" : "");
    else if (value.kind)
        append_number(out, value);
    else
        g_string_append(out, value.is_failure ? "unknown" : "undefined");
}

bool hides_text_of(const struct audit *audit, const char *label)
{
    return audit->hides_text && !is_context_label(label);
}

static void append_clause(GString *text, const char *keyword, const struct clause *clause)
{
    if (clause->trigger)
        g_string_append_printf(text, " %s %s", keyword, span_label(clause->trigger->span));
    if (clause->guard)
        g_string_append_printf(text, " when %s", span_label(clause->guard->span));
}

void put_declaration(struct sink *sink, const struct measure *measure)
{
    const struct statistic *statistic = measure->statistic;
    g_autoptr(GString) text = g_string_new(statistic->is_limit ? "limit " : "");

    g_string_append(text, measure->temporal ? measure->temporal->text
                                            : span_label(statistic->body->span));
    for (guint i = 0; measure->chart && i < measure->chart->syntax->head.formals->len; i++) {
        const GArray *formals = measure->chart->syntax->head.formals;

        g_string_append_printf(text, "%s%s: %s%s", i ? ", " : "(",
                               ELEMENT(struct formal, formals, i)->name,
                               argument_text(measure->chart, i), i + 1 == formals->len ? ")" : "");
    }
    if (!is_monitor(measure)) {
        append_clause(text, "on", &statistic->update);
        append_clause(text, "from", &statistic->opening);
        append_clause(text, "until", &statistic->closing);
    }
    if (statistic->duration)
        g_string_append_printf(text, " for %gs", (double)statistic->duration / NS_PER_SECOND);
    for (guint i = 0; i < measure->keys->len; i++)
        g_string_append_printf(text, "%s%s", i ? ", " : " per ",
                               ELEMENT(struct field, measure->keys, i)->name);
    json_put_text(sink, "name", measure->name);
    put_printable(sink, "text", text->str);
}

static void put_texts(struct sink *sink, const char *key, char *const *texts)
{
    json_open(sink, key, '[');
    for (; *texts; texts++)
        put_printable(sink, NULL, *texts);
    json_close(sink, ']');
}

static void put_cells(struct sink *sink, const char *text, GHashTable *origins)
{
    struct row_parts parts = whole_row_parts(text);

    g_hash_table_add(origins, GUINT_TO_POINTER(parts.origin));
    json_put_count(sink, "origin", parts.origin);
    json_put_count(sink, "line", parts.line);
    if (parts.is_cut)
        json_put_flag(sink, "is_cut", true);
    put_texts(sink, "cells", parts.cells);
    g_strfreev(parts.cells);
}

static void put_origin(void *origin, void *unused, void *sink)
{
    g_auto(GStrv) names = whole_row_origin(GPOINTER_TO_UINT(origin));

    json_open(sink, NULL, '{');
    json_put_count(sink, "id", GPOINTER_TO_UINT(origin));
    json_put_text(sink, "file", names[0]);
    put_texts(sink, "columns", names + 1);
    json_close(sink, '}');
}

static void put_rows(struct sink *sink, const struct audit *audit, const GPtrArray *rows)
{
    g_autoptr(GHashTable) origins = g_hash_table_new(NULL, NULL);

    json_open(sink, "rows", '[');
    FOR_EACH_POINTER (const struct kept_row, row, rows) {
        json_open(sink, NULL, '{');
        json_put_count(sink, "number", row->number);
        json_put_count(sink, "time", row->time);
        put_bits(sink, "labels", row->labels);
        if (audit->is_recording) {
            g_autofree char *pid = g_strdup_printf("%u", row->pid),
                            *tid = g_strdup_printf("%u", row->tid);

            put_texts(sink, "cells", (char *[]){pid, tid, (char *)row->text, NULL});
        } else {
            put_cells(sink, row->text, origins);
        }
        json_close(sink, '}');
    }
    json_close(sink, ']');
    json_open(sink, "origins", '[');
    g_hash_table_foreach(origins, put_origin, sink);
    json_close(sink, ']');
}

static void put_events(struct sink *sink, const struct network *network)
{
    json_open(sink, "events", '[');
    FOR_EACH (struct stream, stream, network->streams) {
        const struct event *event = stream->event;

        json_open(sink, NULL, '{');
        put_printable(sink, "name", event->name);
        put_printable(sink, "probe", event->probe ? event->probe->point.label : NULL);
        put_printable(sink, "condition",
                      event->condition ? span_label(event->condition->span) : NULL);
        json_close(sink, '}');
    }
    json_close(sink, ']');
}

static void put_statistic(struct sink *sink, struct audit *audit, const struct measure *measure,
                          struct moment_in_log end)
{
    g_autoptr(GPtrArray) keys = engine_keys(audit->engine, measure);
    g_autoptr(GArray) readings = engine_read(audit->engine, measure, keys);

    json_open(sink, NULL, '{');
    put_declaration(sink, measure);
    json_put_flag(sink, "is_interval", is_interval(measure));
    json_put_flag(sink, "is_incomplete", engine_is_incomplete(audit->engine, measure));
    json_put_count(sink, "readings", readings->len);
    g_array_sort(readings, largest_reading_first);
    json_open(sink, "records", '[');
    for (guint i = 0; i < MIN(readings->len, is_table(measure) ? MOST_TABLES : MOST_READINGS);
         i++) {
        json_write_reading(begin_scratch(audit), ELEMENT(struct reading, readings, i));
        json_put_text(sink, NULL, audit->scratch.record->str);
    }
    json_close(sink, ']');
    json_put_series(sink, "series", &audit->statistics[measure->index], end);
    json_close(sink, '}');
}

static void put_log(struct sink *sink, struct audit *audit, const struct totals *totals,
                    struct moment_in_log end)
{
    const GPtrArray *stretch = audit->history.stretch.rows;

    json_put_text(sink, "version", CONTRACE_VERSION);
    json_open(sink, "logs", '[');
    FOR_EACH_POINTER (const char, path, audit->paths)
        put_printable(sink, NULL, strcmp(path, "-") != 0 ? path : "stdin");
    json_close(sink, ']');
    if (audit->scratch.start_wall_us != NO_CLOCK)
        json_put_datum(sink, "start_us", datum_integer(audit->scratch.start_wall_us));
    json_put_count(sink, "duration", end.time);
    json_put_flag(sink, "is_recording", audit->is_recording);
    json_put_flag(sink, "hides_text", audit->hides_text);
    json_put_count(sink, "focus_row", audit->history.focus.row);
    json_put_count(sink, "focus_time", audit->history.focus.time);
    json_open(sink, "stretch", '[');
    if (stretch->len) {
        const struct kept_row *first = stretch->pdata[0], *last = stretch->pdata[stretch->len - 1];

        json_put_count(sink, NULL, first->number);
        json_put_count(sink, NULL, last->number);
    }
    json_close(sink, ']');
    json_put_series(sink, "row_series", &audit->rows, end);
    json_records.summary(begin_scratch(audit), totals);
    json_put_text(sink, "summary", audit->scratch.record->str);
    json_open(sink, "loss_texts", '{');
    for (int cause = 0; cause < LOSS_CAUSES; cause++)
        json_put_text(sink, loss_descriptions[cause].key, loss_descriptions[cause].text);
    json_close(sink, '}');
}

void put_data(struct sink *sink, struct audit *audit, const struct totals *totals)
{
    struct moment_in_log end = {MAX(totals->end_ns - audit->scratch.start_ns, 0), totals->rows};
    g_autoptr(GPtrArray) rows = NULL;
    g_autoptr(GPtrArray) steps = NULL;

    sample_statistics(audit, end);
    history_gather(&audit->history, &rows, &steps);
    json_open(sink, NULL, '{');
    put_log(sink, audit, totals, end);
    put_events(sink, audit->network);
    put_rows(sink, audit, rows);
    put_sites(sink, audit);
    json_open(sink, "monitors", '[');
    FOR_EACH_POINTER (const struct statistic, statistic, audit->specification->statistics)
        if (has_history(measure_of_statistic(audit->network, statistic)))
            put_monitor(sink, audit, measure_of_statistic(audit->network, statistic), steps, end);
    json_close(sink, ']');
    json_open(sink, "statistics", '[');
    FOR_EACH_POINTER (const struct statistic, statistic, audit->specification->statistics)
        if (statistic->kind == DECLARED_STATISTIC)
            put_statistic(sink, audit, measure_of_statistic(audit->network, statistic), end);
    json_close(sink, ']');
    json_close(sink, '}');
}
