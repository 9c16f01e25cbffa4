/* A live run, from attaching to the summary. */
#include <poll.h>
#include <string.h>

#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "cli/reporter.h"
#include "cli/supervisor.h"
#include "output/recorder.h"
#include "probes/features.h"

#define PANEL_INTERVAL_NS NS_PER_SECOND /* on a terminal, unless --every gives another */

#define MOST_DESCRIPTORS (1 << 20)
#define BACKLOG_GRACE_NS 3000000000 /* after a signal, for the rows that are still queued */

struct run {
    const struct options *options;
    struct sink *sink;
    struct reporter reporter;
    struct sink *recording; /* NULL without --record */
    struct job job;
    struct targets targets;
    struct plan plan;
    struct tracer *tracer;
    struct feed *feed;
    struct steerer *steerer; /* NULL if there are no responses */
    int core_folder;
    struct supervisor supervisor;
};

static void write_violation(const struct violation *violation, void *context)
{
    struct run *run = context;

    report_violation(&run->reporter, violation);
    if (run->recording)
        json_records.violation(run->recording, violation);
}

static void write_row(const struct row *row, void *context)
{
    struct run *run = context;

    report_row(&run->reporter, row);
    if (run->recording)
        record_row(run->recording, &run->job.network, row);
}

static void write_reading(const struct reading *reading, void *context)
{
    struct run *run = context;

    run->reporter.writer->reading(run->sink, reading);
}

static void pass_on_violation(const struct violation_message *message, struct responded responded,
                              void *context)
{
    tracer_pass_on(((struct run *)context)->tracer, message, responded);
}

static void write_action(const struct action_report *report, void *context)
{
    struct run *run = context;

    run->reporter.writer->action(run->sink, report);
}

static struct responded respond(const struct run *run, const struct flag_report *report)
{
    const struct flag *flag = report->flag;
    struct demand demand = {
        flag->measure->statistic,
        responses_to(&run->reporter, flag),
        report->pid,
        flag->row ? flag->row->tid : 0,
        flag->row ? flag->row->serial : 0,
        flag->time,
        flag->arguments,
        flag->is_incomplete ? "the flag is incomplete: a row that was lost might have cleared it"
                            : NULL};

    return demand.responses ? steerer_respond(run->steerer, &demand) : (struct responded){0};
}

static bool take_flag(const struct flag *flag, void *context)
{
    struct run *run = context;
    struct follower *follower = tracer_follower(run->tracer);
    /* Among several processes, a timer's flag is about none unless its key says so. */
    struct flag_report report = {flag,
                                 pid_of_flag(flag, follower->roster.ever == 1 ? run->plan.root : 0),
                                 run->options->show_data};
    uint32_t serial = flag->row ? flag->row->serial : 0;
    struct code_place site;

    if (flag->caller.kind) {
        site = tracer_site(run->tracer, serial, (uint64_t)flag->caller.integer);
        report.site = &site;
        if (run->recording)
            record_site(run->recording, (uint64_t)flag->caller.integer, &site);
    }
    if (reporter_suppresses(&run->reporter, flag, report.site))
        return false;
    report.responded = respond(run, &report);
    report_flag(&run->reporter, &report);
    return true;
}

static void write_belief(const struct belief_report *report, void *context)
{
    struct run *run = context;

    run->reporter.writer->belief(run->sink, report);
}

static void look_for_losses(void *context)
{
    feed_note_losses(((struct run *)context)->feed);
}

static void write_loss(const struct event *event, int64_t time, void *context)
{
    struct run *run = context;

    if (run->recording)
        record_loss(run->recording, time, event ? event->name : NULL);
}

static void flush_all(struct run *run)
{
    reporter_flush(&run->reporter);
    if (run->recording)
        sink_flush(run->recording);
}

static void write_progress(struct run *run)
{
    struct totals totals = *tracer_progress(run->tracer);

    if (run->steerer)
        totals.steering = steerer_totals(run->steerer);
    report_progress(&run->reporter, feed_snapshot(run->feed), &totals);
}

static void write_until_detached(struct run *run)
{
    enum { MESSAGES, ROWS, NEWS, DETACHED, WATCHED };
    struct pollfd watched[WATCHED] = {
        [MESSAGES] = {tracer_descriptor(run->tracer), POLLIN, 0},
        [ROWS] = {-1, POLLIN, 0},
        [NEWS] = {run->steerer ? steerer_news(run->steerer) : -1, POLLIN, 0},
        [DETACHED] = {run->supervisor.detached, POLLIN, 0}};
    bool has_panel = !run->sink->is_json && run->sink->is_terminal;
    int64_t interval = run->options->every_ns ?: (has_panel ? PANEL_INTERVAL_NS : 0);
    int64_t report_ns =
        interval && run->job.network.measures->len ? run->sink->start_ns + interval : 0;

    while (!watched[DETACHED].revents) {
        int64_t pump_ns = feed_due(run->feed);

        watched[ROWS].fd = feed_descriptor(run->feed);
        poll_until(watched, WATCHED,
                   earlier_deadline(earlier_deadline(pump_ns, report_ns),
                                    exports_due_ns(run->reporter.exports)));
        if (watched[MESSAGES].revents)
            tracer_consume(run->tracer);
        if (pump_ns)
            feed_pump(run->feed, supervisor_end(&run->supervisor));
        if (watched[NEWS].revents)
            steerer_deliver(run->steerer);
        if (report_ns && monotonic_ns() >= report_ns && !supervisor_end(&run->supervisor)) {
            report_statistics(&run->reporter, feed_snapshot(run->feed), has_panel);
            report_ns += ((monotonic_ns() - report_ns) / interval + 1) * interval;
        }
        flush_all(run);
        if (exports_are_due(run->reporter.exports))
            write_progress(run);
        if (run->sink->is_closed || (run->recording && run->recording->is_closed))
            supervisor_request_stop(&run->supervisor);
    }
}

static uint64_t calls_under_contract(const struct plan *plan, const struct totals *totals,
                                     const char *name)
{
    uint64_t count = 0;

    FOR_EACH_POINTER (struct binding, binding, plan->bindings)
        FOR_EACH_POINTER (struct contract, contract, binding->contracts)
            FOR_EACH (struct call_total, calls, totals->calls)
                if (strcmp(contract->name, name) == 0 &&
                    strcmp(calls->function, binding->definition.name) == 0)
                    count += calls->count;
    return count;
}

static void warn_of_unused(const struct plan *plan, const struct totals *totals)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();

    FOR_EACH_POINTER (struct binding, binding, plan->bindings)
        FOR_EACH_POINTER (struct contract, contract, binding->contracts)
            if (!contract->action &&
                !g_ptr_array_find_with_equal_func(names, contract->name, g_str_equal, NULL) &&
                !calls_under_contract(plan, totals, contract->name))
                g_ptr_array_add(names, (void *)contract->name);
    if (!names->len)
        return;
    g_ptr_array_add(names, NULL);
    g_autofree char *list = g_strjoinv(", ", (char **)names->pdata);
    warn("never called: %s%s", list,
         plan->has_uprobes ? " (a compiler may inline a call or replace it with another)" : "");
}

static int finish(struct run *run)
{
    int64_t end = supervisor_end(&run->supervisor);

    while (feed_pump(run->feed, end))
        if (g_atomic_int_get(&run->supervisor.was_signalled) &&
            monotonic_ns() > end + BACKLOG_GRACE_NS)
            feed_discard_backlog(run->feed);
    struct totals totals = tracer_finish(run->tracer);

    struct engine *engine = feed_snapshot(run->feed);
    bool is_final = !run->plan.is_wide && !tracer_follower(run->tracer)->roster.live.length &&
                    !run->supervisor.ended_the_target;
    engine_finish(engine, is_final);
    if (run->steerer)
        steerer_finish(run->steerer, &totals);
    report_statistics(&run->reporter, engine, false);
    feed_add_totals(run->feed, &totals);
    warn_of_unused(&run->plan, &totals);
    totals.end_ns = monotonic_ns();
    if (run->recording) {
        record_end(run->recording, end, is_final);
        json_records.summary(run->recording, &totals);
    }

    enum exit_status status = report_summary(&run->reporter, engine, &totals);
    if (!plan_has_found_all(&run->plan, NULL))
        return EXIT_FAILED;
    if (status != EXIT_CLEAN)
        return status;
    /* Dying of our own signal is no status of the program's. */
    if (!run->options->command ||
        (run->supervisor.ended_the_target && WIFSIGNALED(totals.wait_status)))
        return EXIT_CLEAN;
    return shell_status(totals.wait_status);
}

static unsigned all_responses(const struct run *run)
{
    return run->options->dry_run
               ? 0
               : (named_responses(&run->job.specification) | run->options->responses) &
                     ~RESPONSE_LOG;
}

static bool start_steerer(struct run *run)
{
    const struct options *options = run->options;
    struct steerer_settings settings = {options->dry_run,
                                        run->core_folder,
                                        keep(g_canonicalize_filename(options->core_folder, NULL)),
                                        options->max_cores,
                                        pass_on_violation,
                                        write_action,
                                        run};

    return !plan_responds(&run->plan) ||
           (run->steerer = steerer_new(tracer_follower(run->tracer), &settings));
}

/* A function that is missing is an error, unless the target can still load it. */
static bool has_enough(const struct run *run)
{
    const struct process *first = run->targets.roots->len ? run->targets.processes->pdata[0] : NULL;
    bool may_come = !first;

    FOR_EACH_POINTER (const struct process, process, run->targets.processes)
        may_come = may_come || (process->executable && may_change(process, false));
    return (may_come ? plan_awaits_missing : plan_has_found_all)(&run->plan, first);
}

static bool get_ready(struct run *run)
{
    const struct options *options = run->options;
    struct tracer_settings settings = {

        .suppressions = options->suppressions,
        .budget = options->budget,
        .show_data = options->show_data,
        .dry_run = options->dry_run,
        .verbose = options->verbose,
        .on_violation = write_violation,
        .feed = {options->limits,

                 write_row,
                 warn_of_full_table,
                 {write_reading, run, take_flag, look_for_losses, write_loss, !options->command,
                  options->every_row ? write_belief : NULL}}};

    run->targets.may_signal = all_responses(run) != 0;
    if (!plan_for(options, &run->targets, &run->job, &run->plan) || !has_enough(run) ||
        !tracer_attach(run->tracer = tracer_new(&settings, &run->plan, &run->targets)) ||
        !start_steerer(run))
        return false;
    run->sink->name_address = tracer_name_address;
    run->sink->naming_context = run->tracer;
    sink_start_clock(run->sink);
    reporter_begin(&run->reporter);
    if (run->recording) {
        sink_share_clock(run->recording, run->sink);
        record_header(run->recording, run->job.specification.contracts, &run->job.network,
                      run->plan.root, !options->command);
    }
    if (!(run->feed = tracer_activate(run->tracer, run->sink->start_ns)))
        return false;
    run->supervisor = (struct supervisor){
        .options = options,

        .tracer = run->tracer,
        .steerer = run->steerer,
        .sink = run->sink,
        .deadline_ns = options->duration_ns ? run->sink->start_ns + options->duration_ns : 0};
    return true;
}

static int write_all(void *context)
{
    struct run *run = context;

    write_until_detached(run);
    if (!run->sink->has_failed)
        return finish(run);
    if (run->steerer)
        steerer_finish(run->steerer, &(struct totals){});
    return EXIT_FAILED;
}

static int trace(struct run *run, const sigset_t *stopping)
{
    if (get_ready(run))
        run->reporter.writer->ready(run->sink, &run->plan);
    if (!run->feed || run->sink->has_failed) {
        targets_abandon(&run->targets);
        return EXIT_FAILED;
    }
    if (run->options->command)
        follower_release(tracer_follower(run->tracer));
    run->supervisor.signals = signalfd(-1, stopping, SFD_CLOEXEC);

    int status = supervise(&run->supervisor, write_all, run);
    close(run->supervisor.signals);
    return status;
}

/* Each module and process takes descriptors, and on older kernels each probe in each process does.
 */
static void raise_descriptor_limit()
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        if (limit.rlim_max >= MOST_DESCRIPTORS ||
            setrlimit(RLIMIT_NOFILE, &(struct rlimit){MOST_DESCRIPTORS, MOST_DESCRIPTORS}) != 0)
            setrlimit(RLIMIT_NOFILE, &limit);
    }
}

int command_trace(const struct options *options, struct sink *sink)
{
    struct sink recording = {0};
    struct run run = {
        .options = options, .sink = sink, .recording = options->record ? &recording : NULL};
    struct launch_options launch = {.stdout_to_stderr = sink->is_json && sink->fd == STDOUT_FILENO};
    sigset_t stopping, blocked;

    if (!read_job(options, &run.job) || !take_models(options, &run.job, options->record != NULL) ||
        !kernel_is_usable() || !reporter_open(&run.reporter, options, &run.job, sink) ||
        (run.recording && !sink_open(&recording, options->record, FORMAT_JSON)))
        return EXIT_FAILED;
    if (options->traces_all && !options->allows_changes && all_responses(&run)) {
        report_error("with --all, a response could change or kill any process on the machine; add "
                     "--allow-changes if you mean that, or --dry-run");
        return EXIT_FAILED;
    }
    if (all_responses(&run) & RESPONSE_CORE &&
        (run.core_folder = open_folder(options->core_folder)) < 0)
        return EXIT_FAILED;
    sigemptyset(&stopping);
    sigaddset(&stopping, SIGINT);
    sigaddset(&stopping, SIGTERM);
    blocked = stopping;
    sigaddset(&blocked, SIGCHLD);
    sigprocmask(SIG_BLOCK, &blocked, &launch.signal_mask);
    launch.ignores_sigpipe = signal(SIGPIPE, SIG_IGN) == SIG_IGN;

    if (!open_targets(options, &run.targets, launch))
        return EXIT_FAILED;
    raise_descriptor_limit();

    int status = trace(&run, &stopping);
    if (run.steerer)
        steerer_free(run.steerer);
    if (run.tracer)
        tracer_free(run.tracer);

    if (run.recording)
        sink_close(&recording);
    return exports_close(run.reporter.exports,
                         reporter_close(&run.reporter) && !recording.has_failed ? status
                                                                                : EXIT_FAILED);
}
