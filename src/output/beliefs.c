/* The probabilities of hidden states and of rules, as JSON and as text. */
#include "language/monitors.h"
#include "output/json.h"
#include "output/records.h"
#include "output/text.h"

static void json_put_bounds(struct sink *sink, const char *key, double low, double high)
{
    json_open(sink, key, '[');
    json_put_real(sink, NULL, low);
    json_put_real(sink, NULL, high);
    json_close(sink, ']');
}

void json_put_probability(struct sink *sink, const char *key, const struct probability *probability)
{
    json_open(sink, key, '{');
    json_put_real(sink, "now", probability->now);
    json_put_real(sink, "ever", probability->ever);
    if (probability->is_pruned) {
        json_put_bounds(sink, "now_bounds", probability->now, probability->now_at_most);
        json_put_bounds(sink, "ever_bounds", probability->ever, probability->ever_at_most);
    }
    json_close(sink, '}');
}

void text_put_probability(struct sink *sink, const struct probability *probability)
{
    if (probability->is_pruned)
        text_put(sink, PLAIN, " now %.3f to %.3f, ever %.3f to %.3f", probability->now,
                 probability->now_at_most, probability->ever, probability->ever_at_most);
    else
        text_put(sink, PLAIN, " now %.3f, ever %.3f", probability->now, probability->ever);
}

void json_write_belief(struct sink *sink, const struct belief_report *report)
{
    const GPtrArray *names = report->measure->observer->model->states;

    json_begin_record(sink, "belief");
    json_put_time(sink, report->row->time);
    json_put_host(sink, report->row->host);
    json_put_escaped(sink, "model", report->measure->name);
    json_put_key(sink, report->measure, report->key);
    json_put_count(sink, "row", report->row->number);
    json_open(sink, "states", '{');
    for (guint i = 0; i < names->len; i++)
        json_put_real(sink, json_escape(names->pdata[i]), report->states[i]);
    json_close(sink, '}');
    json_open(sink, "rules", '{');
    for (size_t i = 0; i < report->rule_count; i++)
        json_put_probability(sink, report->rules[i].measure->name, &report->rules[i].probability);
    json_close(sink, '}');
    json_end_batched_record(sink);
}

void text_write_belief(struct sink *sink, const struct belief_report *report)
{
    const GPtrArray *names = report->measure->observer->model->states;
    g_autofree char *key = key_to_text(sink, report->measure, report->key);

    text_put_time(sink, report->row->time);
    text_put(sink, STRONG, "%s%s%s", report->measure->name, *key ? " " : "", key);
    text_put(sink, PLAIN, " at row %lu:", report->row->number);
    for (guint i = 0; i < names->len; i++)
        text_put(sink, PLAIN, " %s=%.3f", (const char *)names->pdata[i], report->states[i]);
    for (size_t i = 0; i < report->rule_count; i++) {
        text_put(sink, PLAIN, "; %s", report->rules[i].measure->name);
        text_put_probability(sink, &report->rules[i].probability);
    }
    text_end_line(sink);
    sink_flush_when_full(sink);
}
