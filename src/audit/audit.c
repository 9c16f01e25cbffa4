#include <math.h>

#include "audit/data.h"
#include "audit/diagram.h"

#define LONGEST_RECORDED_ROW 2000

bool audit_init(struct audit *audit, struct moment_in_log focus)
{
    audit->drawings = keep_with(g_hash_table_new(NULL, NULL), (GDestroyNotify)g_hash_table_unref);
    FOR_EACH_POINTER (const struct measure, measure, audit->network->measures) {
        if (!measure->chart || g_hash_table_contains(audit->drawings, measure->chart->syntax))
            continue;
        const char *svg = draw_chart(measure->chart->syntax);

        if (!svg)
            return false;
        g_hash_table_insert(audit->drawings, (void *)measure->chart->syntax, (void *)svg);
    }
    history_init(&audit->history, audit->network, focus);
    audit->scratch = (struct sink){IN_MEMORY, .is_json = true, .record = g_string_new(NULL)};
    audit->statistics = keep(g_new0(struct series, audit->network->measures->len));
    audit->sites = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return true;
}

void audit_clear(struct audit *audit)
{
    history_clear(&audit->history);
    g_string_free(audit->scratch.record, true);
    g_hash_table_unref(audit->sites);
}

struct sink *begin_scratch(struct audit *audit)
{
    g_string_truncate(audit->scratch.record, 0);
    return &audit->scratch;
}

static void add_number(struct series *series, struct moment_in_log moment, struct datum value)
{
    if (value.kind != DATUM_ADDRESS && isfinite(datum_to_real(value)))
        series_add(series, moment, datum_to_real(value));
}

void sample_statistics(struct audit *audit, struct moment_in_log moment)
{
    FOR_EACH_POINTER (const struct measure, measure, audit->network->measures) {
        if (is_monitor(measure) || measure->keys->len || is_interval(measure) || is_table(measure))
            continue;
        g_autoptr(GPtrArray) keys = engine_keys(audit->engine, measure);
        g_autoptr(GArray) readings = engine_read(audit->engine, measure, keys);

        add_number(&audit->statistics[measure->index], moment,
                   ELEMENT(struct reading, readings, 0)->value);
    }
}

/* Those that the user named in `emit` or `per` print in records too. */
static bool is_named_by_user(const struct audit *audit, const struct stream *stream,
                             unsigned column)
{
    FOR_EACH (unsigned, printed, stream->printed)
        if (*printed == column)
            return true;
    FOR_EACH_POINTER (const struct measure, measure, audit->network->measures)
        for (guint i = 0; measure->key_columns[stream->event->index] && i < measure->keys->len; i++)
            if (measure->key_columns[stream->event->index][i] == column)
                return true;
    return false;
}

/* The values of the events that it is or, if it is none, of those whose probe it hit. */
static const char *describe_recorded(struct audit *audit, const struct row *row)
{
    GString *text = begin_scratch(audit)->record;

    for (uint64_t rest = row->labels ?: row->present; rest; rest &= rest - 1) {
        const struct stream *stream = stream_at(audit->network, __builtin_ctzll(rest));

        for (guint i = 0; i < stream->columns->len && text->len < LONGEST_RECORDED_ROW; i++) {
            const char *label = ELEMENT(struct column, stream->columns, i)->label;
            struct datum value = row->columns[stream->event->index][i];

            g_string_append(g_string_append(g_string_append(text, text->len ? ", " : ""), label),
                            " = ");
            append_value(text, value,
                         value.kind == DATUM_TEXT && hides_text_of(audit, label) &&
                             !is_named_by_user(audit, stream, i));
        }
    }
    return text->len < LONGEST_RECORDED_ROW ? text->str : g_string_append(text, " (cut)")->str;
}

void audit_row(struct audit *audit, const struct row *row, const char *whole_row)
{
    struct moment_in_log moment = {row->time - audit->scratch.start_ns, row->number};

    if (!series_reach(&audit->rows, moment)->count && row->number > 1)
        sample_statistics(audit, audit->history.now);
    series_add(&audit->rows, moment, 1);
    history_add_row(&audit->history, row, moment.time, whole_row ?: describe_recorded(audit, row));
}

void audit_reading(struct audit *audit, const struct reading *reading)
{
    if (reading->occasion == OCCASION_CLOSED)
        add_number(
            &audit->statistics[reading->measure->index],
            (struct moment_in_log){reading->time - audit->scratch.start_ns, audit->history.now.row},
            reading->value);
}

void audit_flag(struct audit *audit, const struct flag_report *report)
{
    struct flag flag = *report->flag;
    struct flag_report brief = *report;

    /* The page has the steps before it, and a trace can have a thousand rows. */
    flag.trace = &(GQueue)G_QUEUE_INIT;
    brief.flag = &flag;
    json_write_flag(begin_scratch(audit), &brief);
    history_add_flag(&audit->history, audit->scratch.record->str);
    if (report->site && flag.measure->temporal && !flag.is_provisional)
        note_flag_site(audit, report, audit->scratch.record->str);
}
