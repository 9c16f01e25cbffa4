/* The flags of rules and alarms, and the violations of temporal monitors, as JSON and as text. */
#include <string.h>

#include "language/monitors.h"
#include "monitors/hosts.h"
#include "output/json.h"
#include "output/records.h"
#include "output/text.h"

bool is_context_label(const char *label)
{
    return g_str_has_prefix(label, "env.") || strcmp(label, "comm") == 0;
}

/* A target's string is shown only on request, and its length otherwise. */
static bool is_hidden(const struct flag_report *report, const struct shown *shown,
                      struct datum value)
{
    return value.kind == DATUM_TEXT && !report->shows_data && !is_context_label(shown->label);
}

static const char *shown_label(const struct flag_report *report, const struct shown *shown,
                               struct datum *value)
{
    if (!is_hidden(report, shown, *value))
        return shown->label;

    g_autofree char *label = g_strdup_printf("strlen(%s)", shown->label);
    *value = value->is_cut ? datum_undefined() : datum_integer((wide_integer)strlen(value->text));
    return g_intern_string(label);
}

static void json_put_shown(struct sink *sink, const struct flag_report *report,
                           const struct traced_row *traced)
{
    json_open(sink, "values", '{');
    for (size_t i = 0; traced && i < traced->count; i++) {
        struct datum value = traced->values[i];
        const char *label = shown_label(
            report, ELEMENT(struct shown, report->flag->measure->temporal->shown, i), &value);

        json_put_datum(sink, json_escape(label), value);
    }
    json_close(sink, '}');
}

static void json_put_violation(struct sink *sink, const struct flag_report *report)
{
    const struct flag *flag = report->flag;
    const struct statistic *statistic = flag->measure->statistic;

    json_put_text(sink, "contract", contract_name(statistic));
    json_put_text(sink, "check", statistic->check_name ?: statistic->name);
    json_put_text(sink, "function", statistic->contract ? statistic->contract->point.label : NULL);
    json_put_text(sink, "condition", flag->measure->temporal->text);
    json_put_text(sink, "at", flag->row ? "row" : "end");
    if (flag->comm.kind)
        json_put_datum(sink, "comm", flag->comm);
    json_put_shown(sink, report, flag->shown);
    if (report->site) {
        json_put_place(sink, "site", report->site);
        json_open(sink, "stack", '[');
        json_put_place(sink, NULL, report->site);
        json_close(sink, ']');
    }
    json_open(sink, "trace", '[');
    for (const GList *link = flag->trace->head; link; link = link->next) {
        const struct traced_row *traced = link->data;

        json_open(sink, NULL, '{');
        json_put_seconds(sink, "t", traced->time - sink->start_ns);
        json_put_count(sink, "row", traced->number);
        json_put_shown(sink, report, traced);
        json_close(sink, '}');
    }
    json_close(sink, ']');
    json_put_flag(sink, "provisional", flag->is_provisional);
    json_put_flag(sink, "prevented", false);
}

void json_put_key(struct sink *sink, const struct measure *measure, const struct key *key)
{
    if (!measure->keys->len)
        return;
    json_open(sink, "key", '{');
    for (guint i = 0; i < measure->keys->len; i++)
        json_put_datum(sink, json_escape(ELEMENT(struct field, measure->keys, i)->name),
                       key->values[i]);
    json_close(sink, '}');
}

void json_write_flag(struct sink *sink, const struct flag_report *report)
{
    const struct flag *flag = report->flag;
    bool is_event = flag->measure->statistic->kind == DECLARED_EVENT;

    json_begin_record(sink, is_event ? "event" : flag->measure->temporal ? "violation" : "flag");
    json_put_time(sink, flag->time);
    json_put_host(sink, host_of_flag(flag));
    if (flag->measure->temporal)
        json_put_violation(sink, report);
    else
        json_put_escaped(sink, is_event ? "name" : "rule", flag->measure->name);
    json_put_key(sink, flag->measure, flag->key);
    if (flag->row)
        json_put_count(sink, "row", flag->row->number);
    if (flag->row && flag->row->pid)
        json_put_ids(sink, flag->row->pid, flag->row->tid, flag->row->inner_pid);
    else if (report->pid)
        json_put_count(sink, "pid", report->pid);
    json_put_flag(sink, "incomplete", flag->is_incomplete);
    if (flag->probability) {
        json_put_probability(sink, "probability", flag->probability);
        json_put_flag(sink, "undecided", flag->is_provisional);
        json_put_flag(sink, "cumulative", flag->is_cumulative);
    }
    if (flag->is_partial)
        json_put_flag(sink, "partial", true);
    json_put_responses(sink, &report->responded);
    json_end_batched_record(sink);
}

static void text_put_shown(struct sink *sink, const struct flag_report *report,
                           const struct traced_row *traced)
{
    for (size_t i = 0; traced && i < traced->count; i++) {
        struct datum value = traced->values[i];

        text_put(sink, PLAIN, " %s=",
                 shown_label(report,
                             ELEMENT(struct shown, report->flag->measure->temporal->shown, i),
                             &value));
        text_put_datum(sink, value);
    }
}

void text_write_flag(struct sink *sink, const struct flag_report *report)
{
    const struct flag *flag = report->flag;
    g_autofree char *key = key_to_text(sink, flag->measure, flag->key);

    text_put_time(sink, flag->time);
    text_put_host(sink, host_of_flag(flag));
    if (flag->measure->statistic->kind != DECLARED_EVENT)
        text_put(sink, flag->is_provisional ? CAUTION : ALARM, "%s: ",
                 flag->is_provisional      ? (flag->probability ? "undecided" : "still owed")
                 : flag->measure->temporal ? "violation"
                                           : "flag");
    text_put(sink, STRONG, "%s%s%s", flag->measure->name, *key ? " " : "", key);
    if (flag->row)
        text_put(sink, PLAIN, " at row %lu", flag->row->number);
    else
        text_put(sink, PLAIN, flag->measure->temporal ? " at the end" : " when its time ran out");
    if (flag->measure->temporal && !flag->row)
        text_put(sink, PLAIN, ": %s", flag->measure->temporal->text);
    if (report->site && report->site->file)
        text_put(sink, PLACE, " %s:%d", short_path(report->site->file), report->site->line);
    if (flag->measure->temporal)
        text_put_shown(sink, report, flag->shown);
    if (flag->probability) {
        text_put(sink, PLAIN,
                 flag->is_cumulative ? " or before, with probability" : ", with probability");
        text_put_probability(sink, flag->probability);
    }
    text_put(sink, CAUTION, "%s%s", flag->is_incomplete ? " (incomplete)" : "",
             flag->is_partial ? " (partial window)" : "");
    text_put_responses(sink, &report->responded);
    text_end_line(sink);
    for (const GList *link = flag->measure->temporal ? flag->trace->head : NULL; link;
         link = link->next) {
        text_put(sink, FAINT, "%16s row %lu:", "", ((const struct traced_row *)link->data)->number);
        text_put_shown(sink, report, link->data);
        text_end_line(sink);
    }
    sink_flush_when_full(sink);
}
