#include <sys/wait.h>

#include "output/json.h"
#include "output/records.h"

#define SCHEMA 1

void json_put_function(struct sink *sink, const struct function *function,
                       const struct binding *binding)
{
    static const char *const return_methods[] = {NULL, "return probe", "ret instructions"};
    const struct placement *placement = &function->placement;

    json_put_text(sink, "function", binding ? binding->definition.name : function->name);
    json_open(sink, "contracts", '[');
    for (guint i = 0; binding && i < binding->contracts->len; i++)
        json_put_text(sink, NULL, ((const struct contract *)binding->contracts->pdata[i])->name);
    json_close(sink, ']');
    json_put_text(sink, "module", function->module ? function->module->path : "kernel");
    if (!function->module || !is_probed(function->kind))
        return;
    json_put_address(sink, "entry", placement->entry);
    json_put_address(sink, "offset", placement->address);
    json_put_text(sink, "instruction", placement->mnemonic);
    json_put_flag(sink, "emulated", placement->is_emulated);
    json_put_text(sink, "returns", return_methods[function->return_method]);
}

static void write_ready(struct sink *sink, const struct plan *plan)
{
    json_begin_record(sink, "ready");
    json_put_count(sink, "schema", SCHEMA);
    json_put_time(sink, sink->start_ns);
    if (plan->root) {
        json_put_count(sink, "pid", plan->root);
        json_put_text(sink, "program", plan->first_executable->path);
    }
    json_put_text(sink, "heap",
                  heap_mode_name(plan->first_image ? plan->first_image->heap : HEAP_INSPECT));
    json_open(sink, "probes", '[');
    FOR_EACH_POINTER (struct function, function, plan->functions) {
        FOR_EACH_POINTER (struct binding, binding, function->bindings) {
            json_open(sink, NULL, '{');
            json_put_function(sink, function, binding);
            json_close(sink, '}');
        }
    }
    json_close(sink, ']');
    json_end_record(sink);
}

void json_put_ids(struct sink *sink, uint32_t pid, uint32_t tid, uint32_t inner_pid)
{
    json_put_count(sink, "pid", pid);
    json_put_count(sink, "tid", tid);
    if (inner_pid && inner_pid != pid)
        json_put_count(sink, "ns_pid", inner_pid);
}

void json_put_place(struct sink *sink, const char *key, const struct code_place *place)
{
    json_open(sink, key, '{');
    json_put_text(sink, "function", place->function);
    json_put_text(sink, "file", place->file);
    if (place->file)
        json_put_count(sink, "line", place->line);
    json_put_text(sink, "module", place->module);
    json_put_address(sink, "offset", place->offset);
    json_close(sink, '}');
}

static void put_check(struct sink *sink, const struct compiled_check *check)
{
    json_put_text(sink, "contract", check->contract->name);
    json_put_text(sink, "check", check->check->name);
    json_put_text(sink, "function", check->function);
    json_put_text(sink, "at", check->moment == MOMENT_ENTRY ? "entry" : "return");
}

static void put_value(struct sink *sink, const struct found_value *found)
{
    const char *label = json_escape(found->term->label);

    if (found->text)
        json_put_bytes(sink, label, found->text, found->text_length);
    else if (found->term->format == TERM_ADDRESS && value_is_integer(found->value))
        json_put_address(sink, label, found->value.bits);
    else
        json_put_value(sink, label, found->value);
    if (found->is_cut) {
        g_autofree char *key = g_strconcat(label, "_cut", NULL);

        json_put_flag(sink, key, true);
    }
}

static void put_buffer(struct sink *sink, const struct found_buffer *buffer)
{
    json_open(sink, "buffer", '{');
    json_put_count(sink, "need", buffer->need);
    json_put_count(sink, "room", buffer->room);
    json_put_text(sink, "region", region_names[buffer->region]);
    json_put_text(sink, "bound", buffer->is_exact ? "exact" : "upper");
    json_put_address(sink, "address", buffer->address);
    if (buffer->size)
        json_put_count(sink, "size", buffer->size);
    json_put_text(sink, "name", buffer->name);
    if (buffer->origin.module)
        json_put_place(sink, buffer->is_allocation ? "allocated" : "declared", &buffer->origin);
    json_close(sink, '}');
}

static void write_violation(struct sink *sink, const struct violation *violation)
{
    json_begin_record(sink, "violation");
    json_put_time(sink, (int64_t)violation->time_ns);
    put_check(sink, violation->check);
    json_put_text(sink, "condition", violation->check->condition);
    json_put_ids(sink, violation->pid, violation->tid, violation->inner_pid);
    json_put_text(sink, "comm", violation->comm);
    json_put_count(sink, "count", violation->count);
    json_open(sink, "values", '{');
    FOR_EACH (struct found_value, value, violation->values)
        put_value(sink, value);
    json_close(sink, '}');
    if (violation->buffer.region)
        put_buffer(sink, &violation->buffer);
    json_put_place(sink, "site", ELEMENT(struct code_place, violation->stack, violation->site));
    json_open(sink, "stack", '[');
    FOR_EACH (struct code_place, place, violation->stack)
        json_put_place(sink, NULL, place);
    json_close(sink, ']');
    json_put_responses(sink, &violation->responded);
    json_put_flag(sink, "prevented", violation->responded.is_prevented);
    json_end_record(sink);
}

static void put_verdicts(struct sink *sink, const struct verdict_counts *counts)
{
    json_put_count(sink, "held", counts->by_truth[TRUTH_TRUE]);
    json_put_count(sink, "within_bound", counts->by_truth[TRUTH_BOUNDED]);
    json_put_count(sink, "violated", counts->by_truth[TRUTH_FALSE] + counts->suppressed);
    json_put_count(sink, "unknown", counts->by_truth[TRUTH_UNKNOWN]);
}

static void put_details(struct sink *sink, const struct totals *totals)
{
    json_open(sink, "by_check", '[');
    FOR_EACH (struct check_totals, check, totals->checks) {
        if (!verdict_total(&check->counts))
            continue;
        json_open(sink, NULL, '{');
        put_check(sink, check->check);
        put_verdicts(sink, &check->counts);
        json_close(sink, '}');
    }
    json_close(sink, ']');
    json_open(sink, "by_site", '[');
    FOR_EACH (struct site_total, site, totals->sites) {
        json_open(sink, NULL, '{');
        put_check(sink, site->check);
        json_put_place(sink, "site", &site->site);
        json_put_count(sink, "count", site->count);
        json_close(sink, '}');
    }
    json_close(sink, ']');
}

static void put_monitors(struct sink *sink, const struct totals *totals)
{
    json_open(sink, "monitors", '{');
    FOR_EACH (struct monitor_total, monitor, totals->monitors) {
        json_open(sink, json_escape(monitor->measure->name), '{');
        json_put_count(sink, "raised", monitor->counts.verdicts[TRUTH_FALSE]);
        json_put_count(sink, "pending", monitor->counts.pending);
        if (monitor->measure->hidden)
            json_put_count(sink, "undecided", monitor->counts.verdicts[TRUTH_UNKNOWN]);
        json_close(sink, '}');
    }
    json_close(sink, '}');
    json_open(sink, "models", '{');
    FOR_EACH (struct monitor_total, model, totals->models) {
        json_open(sink, model->measure->name, '{');
        json_put_count(sink, "rows", model->counts.likelihood.rows);
        json_put_count(sink, "impossible", model->counts.likelihood.impossible);
        json_put_real(sink, "log_likelihood", likelihood_log(&model->counts.likelihood));
        json_close(sink, '}');
    }
    json_close(sink, '}');
}

static void put_events(struct sink *sink, const struct totals *totals)
{
    json_put_count(sink, "rows", totals->rows);
    json_put_count(sink, "late", totals->late_rows);
    json_open(sink, "events", '{');
    FOR_EACH (struct omissions_total, event, totals->events) {
        json_open(sink, json_escape(event->name), '{');
        json_put_count(sink, "unknown", event->omissions.unknown);
        json_put_count(sink, "sampled_out", event->omissions.skipped);
        json_close(sink, '}');
    }
    json_close(sink, '}');
    json_open(sink, "incomplete", '{');
    FOR_EACH (struct omissions_total, statistic, totals->incomplete) {
        json_open(sink, json_escape(statistic->name), '{');
        json_put_count(sink, "unknown", statistic->omissions.unknown);
        json_put_count(sink, "refused", statistic->omissions.refused);
        json_close(sink, '}');
    }
    json_close(sink, '}');
    json_open(sink, "shed", '{');
    FOR_EACH (struct shed_total, shed, totals->shed)
        json_put_seconds(sink, json_escape(shed->name), shed->nanoseconds);
    json_close(sink, '}');
}

static void write_summary(struct sink *sink, const struct totals *totals)
{
    uint64_t pending = 0;

    json_begin_record(sink, "summary");
    json_put_time(sink, totals->end_ns);
    json_open(sink, "calls", '{');
    FOR_EACH (struct call_total, calls, totals->calls)
        json_put_count(sink, json_escape(calls->function), calls->count);
    json_close(sink, '}');
    json_put_count(sink, "violations", totals->verdicts.by_truth[TRUTH_FALSE]);
    json_put_count(sink, "suppressed", totals->verdicts.suppressed);
    json_put_count(sink, "flags", totals->flags);
    json_open(sink, "checks", '{');
    put_verdicts(sink, &totals->verdicts);
    json_close(sink, '}');
    put_details(sink, totals);
    json_put_steering(sink, &totals->steering);
    put_monitors(sink, totals);
    put_events(sink, totals);
    json_put_count(sink, "lost", total_lost(totals));
    json_open(sink, "losses", '{');
    for (int cause = 0; cause < LOSS_CAUSES; cause++)
        if (totals->losses[cause])
            json_put_count(sink, loss_descriptions[cause].key, totals->losses[cause]);
    json_close(sink, '}');
    json_open(sink, "pending", '{');
    json_put_count(sink, "returns", totals->unreturned);
    FOR_EACH (struct monitor_total, monitor, totals->monitors)
        pending += monitor->counts.pending;
    json_put_count(sink, "obligations", pending);
    json_close(sink, '}');
    if (totals->has_exited)
        json_put_count(sink, "exit_status", shell_status(totals->wait_status));
    if (totals->has_exited && WIFSIGNALED(totals->wait_status))
        json_put_count(sink, "signal", WTERMSIG(totals->wait_status));
    json_end_record(sink);
}

const struct record_writer json_records = {
    json_write_event, json_write_reading, json_write_statistic, write_ready,      write_violation,
    write_summary,    json_write_flag,    json_write_belief,    json_write_action};
