/* What responses and actions did, as JSON and as text. */
#include "output/json.h"
#include "output/records.h"
#include "output/text.h"

void json_put_responses(struct sink *sink, const struct responded *responded)
{
    if (!responded->asked)
        return;
    json_open(sink, "responses", '{');
    for (unsigned rest = responded->asked; rest; rest &= rest - 1)
        json_put_text(sink, response_name(rest & -rest),
                      outcome_names[outcome_of(responded, rest & -rest)]);
    json_close(sink, '}');
    json_put_text(sink, "core", responded->core);
    json_put_text(sink, "problem", responded->problem);
}

void text_put_responses(struct sink *sink, const struct responded *responded)
{
    static const char *const deeds[RESPONSE_KINDS] = {NULL,
                                                      "core in ",
                                                      "the call was skipped",
                                                      "the process was stopped",
                                                      "the process was sent SIGTERM",
                                                      "the process was killed"};

    for (unsigned rest = responded->asked; rest; rest &= rest - 1) {
        unsigned response = rest & -rest;

        if (responded->applied & response)
            text_put(sink, PLAIN, "; %s%s", deeds[__builtin_ctz(response)],
                     response == RESPONSE_CORE ? short_path(responded->core) : "");
        else
            text_put(sink, CAUTION, "; %s %s", response_name(response),
                     responded->is_dry ? "was left out of this dry run" : "failed");
    }
    if (responded->problem)
        text_put(sink, CAUTION, " (%s)", responded->problem);
}

void json_write_action(struct sink *sink, const struct action_report *report)
{
    const GArray *parameters = report->action->parameters;

    json_begin_record(sink, "action");
    json_put_time(sink, report->time_ns);
    json_put_text(sink, "name", report->action->name);
    json_put_text(sink, "cause", report->cause);
    if (report->pid)
        json_put_count(sink, "pid", report->pid);
    if (report->tid)
        json_put_count(sink, "tid", report->tid);
    json_open(sink, "arguments", '{');
    for (guint i = 0; i < parameters->len; i++)
        json_put_datum(sink, ELEMENT(struct parameter, parameters, i)->name, report->arguments[i]);
    json_close(sink, '}');
    json_put_text(sink, "outcome", outcome_names[report->outcome]);
    json_put_seconds(sink, "delay", report->time_ns - report->invoked_ns);
    json_put_text(sink, "statement", report->statement);
    json_put_text(sink, "problem", report->problem);
    json_end_batched_record(sink);
}

void text_write_action(struct sink *sink, const struct action_report *report)
{
    text_put_time(sink, report->time_ns);
    text_put(sink, report->outcome == OUTCOME_APPLIED ? GOOD : CAUTION,
             "%s: ", outcome_names[report->outcome]);
    text_put(sink, STRONG, "%s(", report->action->name);
    for (guint i = 0; i < report->action->parameters->len; i++) {
        text_put(sink, PLAIN, "%s", i ? ", " : "");
        text_put_datum(sink, report->arguments[i]);
    }
    text_put(sink, STRONG, ")");
    if (report->pid)
        text_put(sink, PLAIN, " in process %u", report->pid);
    text_put(sink, PLAIN, ", %.3f ms after %s",
             (double)(report->time_ns - report->invoked_ns) / 1e6, report->cause);
    if (report->statement)
        text_put(sink, CAUTION, ", at '%s'", report->statement);
    if (report->problem)
        text_put(sink, CAUTION, ": %s", report->problem);
    text_end_line(sink);
    sink_flush_when_full(sink);
}

static bool has_any(const uint64_t *by_outcome)
{
    for (int outcome = 0; outcome < OUTCOMES; outcome++)
        if (by_outcome[outcome])
            return true;
    return false;
}

static void json_put_outcomes(struct sink *sink, const char *key, const uint64_t *by_outcome)
{
    json_open(sink, key, '{');
    for (int outcome = 0; outcome < OUTCOMES; outcome++)
        if (by_outcome[outcome])
            json_put_count(sink, outcome_names[outcome], by_outcome[outcome]);
    json_close(sink, '}');
}

void json_put_steering(struct sink *sink, const struct steering_totals *totals)
{
    json_put_count(sink, "prevented", totals->prevented);
    json_open(sink, "responses", '{');
    for (int kind = 0; kind < RESPONSE_KINDS; kind++)
        if (has_any(totals->responses[kind]))
            json_put_outcomes(sink, response_name(1 << kind), totals->responses[kind]);
    json_close(sink, '}');
    json_put_outcomes(sink, "actions", totals->actions);
}

static void text_put_outcomes(struct sink *sink, const char *label, const uint64_t *by_outcome)
{
    const char *separator = ":";

    if (!has_any(by_outcome))
        return;
    text_put(sink, PLAIN, "  %s", label);
    for (int outcome = 0; outcome < OUTCOMES; outcome++) {
        if (!by_outcome[outcome])
            continue;
        text_put(sink, outcome == OUTCOME_FAILED ? CAUTION : PLAIN, "%s %lu %s", separator,
                 by_outcome[outcome], outcome_names[outcome]);
        separator = ",";
    }
    text_end_line(sink);
}

void text_put_steering(struct sink *sink, const struct steering_totals *totals)
{
    for (int kind = 0; kind < RESPONSE_KINDS; kind++)
        text_put_outcomes(sink, response_name(1 << kind), totals->responses[kind]);
    text_put_outcomes(sink, "actions", totals->actions);
}
