#include <stdio.h>
#include <string.h>

#include "output/records.h"
#include "output/text.h"
#include "target/debug_file.h"

#define MOST_NAMED_CONTRACTS 6
#define CONTEXT_LINES 1
#define LONGEST_SHOWN_LINE 160

static const char *file_name(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}

static bool is_in_plan(const struct plan *plan, const struct contract *contract)
{
    FOR_EACH_POINTER (struct binding, binding, plan->bindings)
        if (g_ptr_array_find(binding->contracts, contract, NULL))
            return true;
    return false;
}

static void write_ready(struct sink *sink, const struct plan *plan)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();

    FOR_EACH_POINTER (struct contract, contract, plan->specification->contracts)
        if ((!contract->is_built_in || is_in_plan(plan, contract)) &&
            !g_ptr_array_find_with_equal_func(names, contract->name, g_str_equal, NULL))
            g_ptr_array_add(names, (void *)contract->name);
    if (plan->root)
        text_put(sink, FAINT, "Watching %s (pid %d): ", plan->first_executable->name, plan->root);
    else
        text_put(sink, FAINT, "Watching: ");
    for (guint i = 0; i < MIN(names->len, MOST_NAMED_CONTRACTS); i++)
        text_put(sink, FAINT, "%s%s", i ? ", " : "", (const char *)names->pdata[i]);
    if (names->len > MOST_NAMED_CONTRACTS)
        text_put(sink, FAINT, " and %u more", names->len - MOST_NAMED_CONTRACTS);
    text_put(sink, FAINT, ". Ctrl-C stops.");
    text_end_line(sink);
    sink_flush(sink);
}

static void put_place(struct sink *sink, const struct code_place *place)
{
    if (place->function)
        text_put(sink, PLAIN, "%s ", place->function);
    if (place->file)
        text_put(sink, PLACE, "%s:%d", short_path(place->file), place->line);
    else
        text_put(sink, FAINT, "%s%s0x%lx", file_name(place->module ?: ""), place->module ? "+" : "",
                 place->offset);
}

static void put_source(struct sink *sink, const struct code_place *place)
{
    g_autofree char *path = g_strconcat(place->root, place->file, NULL);
    FILE *file = fdopen(open_regular_file(path), "r");
    g_autofree char *line = NULL;
    size_t size = 0;

    for (int number = 1;
         file && number <= place->line + CONTEXT_LINES && getline(&line, &size, file) > 0;
         number++) {
        if (number < place->line - CONTEXT_LINES)
            continue;
        g_autoptr(GString) code = g_string_new(g_strchomp(line));
        g_string_replace(code, "\t", "    ", 0);
        text_put(sink, number == place->line ? ALARM : FAINT, "  %s %5d | ",
                 number == place->line ? ">" : " ", number);
        text_put(sink, number == place->line ? STRONG : FAINT, "%.*s", LONGEST_SHOWN_LINE,
                 code->str);
        text_end_line(sink);
    }
    if (file)
        fclose(file);
}

static void put_label(struct sink *sink, const char *label)
{
    text_put(sink, FAINT, "  %-9s", label);
}

static void put_headline(struct sink *sink, const struct violation *violation)
{
    const struct found_buffer *buffer = &violation->buffer;
    const struct compiled_check *check = violation->check;
    uint64_t excess = buffer->need - buffer->room;

    if (!buffer->region) {
        text_put(sink, ALARM, "violation: ");
        text_put(sink, STRONG, "%s breaks '%s' at its %s", check->function, check->check->name,
                 check->moment == MOMENT_ENTRY ? "entry" : "return");
        return;
    }
    text_put(sink, ALARM, "overflow: ");
    text_put(sink, STRONG, "%s %s %lu byte%s where %s%lu fit: %s%lu too many",
             check->contract->name, check->moment == MOMENT_ENTRY ? "needs" : "wrote", buffer->need,
             plural(buffer->need), buffer->is_exact ? "" : "at most ", buffer->room,
             buffer->is_exact ? "" : "at least ", excess);
}

static void put_buffer(struct sink *sink, const struct found_buffer *buffer)
{
    static const char *const homes[] = {
        [REGION_STACK] = "on the stack", [REGION_HEAP] = "on the heap", [REGION_GLOBAL] = "global"};

    put_label(sink, "buffer");
    if (buffer->name)
        text_put(sink, STRONG, "%s, ", buffer->name);
    if (buffer->size)
        text_put(sink, PLAIN, "%s%lu byte%s, ", buffer->is_exact ? "" : "at most ", buffer->size,
                 plural(buffer->size));
    text_put(sink, PLAIN, "%s", homes[buffer->region]);
    if (buffer->origin.module) {
        text_put(sink, PLAIN, ", %s ",
                 buffer->is_allocation     ? "allocated by"
                 : buffer->origin.function ? "in"
                                           : "at");
        put_place(sink, &buffer->origin);
    }
    if (buffer->size > buffer->room)
        text_put(sink, PLAIN, "; the write starts at byte %lu", buffer->size - buffer->room);
    text_end_line(sink);
}

static void put_value(struct sink *sink, const struct found_value *found)
{
    put_label(sink, "");
    text_put(sink, PLAIN, "%s = ", found->term->label);
    if (found->text)
        text_put(sink, STRONG, "\"%.*s\"%s", (int)found->text_length, found->text,
                 found->is_cut ? " (cut)" : "");
    else if (!value_is_integer(found->value))
        text_put(sink, CAUTION, "unknown");
    else if (found->term->format == TERM_ADDRESS)
        text_put(sink, STRONG, "0x%llx", found->value.bits);
    else
        text_put(sink, STRONG, "%s%llu", found->value.state == VALUE_NEGATIVE ? "-" : "",
                 value_magnitude(found->value));
    text_end_line(sink);
}

static void put_outcome(struct sink *sink, const struct violation *violation)
{
    put_label(sink, "outcome");
    if (violation->responded.is_prevented)
        text_put(sink, GOOD, "prevented");
    else if (violation->check->moment == MOMENT_RETURN)
        text_put(sink, CAUTION, "known only at the return, so the call had run");
    else
        text_put(sink, CAUTION,
                 violation->responded.applied & RESPONSE_SKIP ? "its first instruction had written"
                                                              : "the call went ahead");
    text_put_responses(sink, &violation->responded);
    text_end_line(sink);
}

static void write_violation(struct sink *sink, const struct violation *violation)
{
    const struct code_place *site = ELEMENT(struct code_place, violation->stack, violation->site);

    if (violation->count > 1) {
        text_put(sink, CAUTION, "again, %lu times so far: ", violation->count);
        text_put(sink, PLAIN, "%s in ", violation->check->contract->name);
        put_place(sink, site);
        text_put_responses(sink, &violation->responded);
        text_end_line(sink);
        sink_flush(sink);
        return;
    }
    text_end_line(sink);
    put_headline(sink, violation);
    text_end_line(sink);
    text_put(sink, PLAIN, "  in ");
    put_place(sink, site);
    text_put(sink, FAINT, "  (%s, thread %u, after %.3f s)", violation->comm, violation->tid,
             (double)((int64_t)violation->time_ns - sink->start_ns) / 1e9);
    text_end_line(sink);
    if (site->file)
        put_source(sink, site);
    if (violation->buffer.region)
        put_buffer(sink, &violation->buffer);
    put_label(sink, "check");
    text_put(sink, PLAIN, "%s: %s", violation->check->check->name, violation->check->condition);
    text_end_line(sink);
    FOR_EACH (struct found_value, value, violation->values)
        put_value(sink, value);
    for (guint i = 0; i < violation->stack->len; i++) {
        put_label(sink, i ? "" : "stack");
        put_place(sink, ELEMENT(struct code_place, violation->stack, i));
        text_end_line(sink);
    }
    put_outcome(sink, violation);
    sink_flush(sink);
}

static void put_check_table(struct sink *sink, const struct totals *totals)
{
    int width = 0;

    FOR_EACH (struct check_totals, row, totals->checks)
        if (verdict_total(&row->counts))
            width = MAX(width,
                        (int)(strlen(row->check->function) + strlen(row->check->check->name) + 10));
    if (!width)
        return;
    text_put(sink, FAINT, "  %-*s %10s %13s %10s %10s", width, "check", "held", "within bound",
             "violated", "unknown");
    text_end_line(sink);
    FOR_EACH (struct check_totals, row, totals->checks) {
        const __u64 *counts = row->counts.by_truth;
        g_autofree char *name =
            g_strconcat(row->check->function, ": ", row->check->check->name,
                        row->check->moment == MOMENT_RETURN ? ", return" : "", NULL);

        if (!verdict_total(&row->counts))
            continue;
        text_put(sink, PLAIN, "  %-*s %10llu %13llu", width, name, counts[TRUTH_TRUE],
                 counts[TRUTH_BOUNDED]);
        text_put(sink, counts[TRUTH_FALSE] ? ALARM : PLAIN, " %10llu",
                 counts[TRUTH_FALSE] + row->counts.suppressed);
        text_put(sink, counts[TRUTH_UNKNOWN] ? CAUTION : PLAIN, " %10llu", counts[TRUTH_UNKNOWN]);
        text_end_line(sink);
    }
}

static void put_omissions(struct sink *sink, const struct totals *totals)
{
    FOR_EACH (struct omissions_total, event, totals->events) {
        if (!event->omissions.unknown && !event->omissions.skipped)
            continue;
        text_put(sink, CAUTION, "  %s: %llu undecided, %llu passed over by sampling", event->name,
                 event->omissions.unknown, event->omissions.skipped);
        text_end_line(sink);
    }
    FOR_EACH (struct omissions_total, statistic, totals->incomplete) {
        text_put(sink, CAUTION, "  %s is incomplete", statistic->name);
        if (statistic->omissions.unknown || statistic->omissions.refused)
            text_put(sink, CAUTION, ": %llu unusable, %llu refused", statistic->omissions.unknown,
                     statistic->omissions.refused);
        text_end_line(sink);
    }
    FOR_EACH (struct shed_total, shed, totals->shed) {
        text_put(sink, CAUTION, "  %s was not probed for %.1f s, to keep to the budget", shed->name,
                 (double)shed->nanoseconds / 1e9);
        text_end_line(sink);
    }
}

static void write_summary(struct sink *sink, const struct totals *totals)
{
    uint64_t violations = totals->verdicts.by_truth[TRUTH_FALSE], calls = 0;

    FOR_EACH (struct call_total, total, totals->calls)
        calls += total->count;
    text_end_line(sink);
    text_put(sink, violations ? ALARM : GOOD, "%lu violation%s", violations, plural(violations));
    if (totals->verdicts.suppressed)
        text_put(sink, PLAIN, " and %llu suppressed", totals->verdicts.suppressed);
    if (totals->monitors->len)
        text_put(sink, totals->flags ? ALARM : GOOD, " and %lu flag%s", totals->flags,
                 plural(totals->flags));
    calls = totals->is_replay ? totals->rows : calls;
    text_put(sink, PLAIN, " in %lu %s%s over %.1f s", calls, totals->is_replay ? "row" : "call",
             plural(calls), (double)(totals->end_ns - sink->start_ns) / 1e9);
    if (totals->has_exited && WIFSIGNALED(totals->wait_status))
        text_put(sink, PLAIN, "; the target died of signal %d (%s)", WTERMSIG(totals->wait_status),
                 strsignal(WTERMSIG(totals->wait_status)));
    else if (totals->has_exited)
        text_put(sink, PLAIN, "; the target exited with status %d",
                 WEXITSTATUS(totals->wait_status));
    text_end_line(sink);
    FOR_EACH (struct site_total, site, totals->sites) {
        text_put(sink, PLAIN, "  %lu x %s in ", site->count, site->check->contract->name);
        put_place(sink, &site->site);
        text_end_line(sink);
    }
    FOR_EACH (struct monitor_total, monitor, totals->monitors) {
        text_put(sink, PLAIN, "  %s: %lu raised, %lu pending", monitor->measure->name,
                 monitor->counts.verdicts[TRUTH_FALSE], monitor->counts.pending);
        text_end_line(sink);
    }
    FOR_EACH (struct monitor_total, model, totals->models) {
        const struct likelihood *likelihood = &model->counts.likelihood;

        text_put(sink, PLAIN,
                 "  %s: log-likelihood %.6g over %lu rows, of which %lu were impossible",
                 model->measure->name, likelihood_log(likelihood), likelihood->rows,
                 likelihood->impossible);
        text_end_line(sink);
    }
    text_put_steering(sink, &totals->steering);
    put_check_table(sink, totals);
    put_omissions(sink, totals);
    if (totals->unreturned) {
        text_put(sink, CAUTION, "  not checked at return, because they have not returned: %lu",
                 totals->unreturned);
        text_end_line(sink);
    }
    for (int cause = 0; cause < LOSS_CAUSES; cause++) {
        if (!totals->losses[cause])
            continue;
        text_put(sink, CAUTION, "  lost: %s: %lu", loss_descriptions[cause].text,
                 totals->losses[cause]);
        text_end_line(sink);
    }
    sink_flush(sink);
}

const struct record_writer text_records = {
    text_write_event, text_write_reading, text_write_statistic, write_ready,      write_violation,
    write_summary,    text_write_flag,    text_write_belief,    text_write_action};
