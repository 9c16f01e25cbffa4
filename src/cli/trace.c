/* A live run, from attaching to the summary. */
#include <poll.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "cli/commands.h"
#include "output/records.h"
#include "probes/features.h"
#include "probes/tracer.h"

#define GRACE_NS 2000000000 /* for a started program to end after a signal, before it is killed */

struct run {
    const struct options *options;
    struct sink *sink;
    const struct record_writer *writer;
    struct process *process;
    struct tracer *tracer;
    int signals;
    int64_t deadline_ns; /* 0 for none */
    bool is_stopping, ended_the_target;
};

static void write_violation(const struct violation *violation, void *context)
{
    struct run *run = context;

    run->writer->violation(run->sink, violation);
}

/* Returns whether to go on tracing, which we do while a started program ends. */
static bool begin_stopping(struct run *run, int signal_number)
{
    if (!run->options->command)
        return false;
    if (signal_number)
        pidfd_send_signal(run->process->pidfd, signal_number, NULL, 0);
    if (!run->is_stopping || signal_number == SIGKILL)
        run->deadline_ns = signal_number == SIGKILL ? 0 : monotonic_ns() + GRACE_NS;
    run->is_stopping = true;
    return true;
}

static bool handle_signal(struct run *run)
{
    struct signalfd_siginfo signal_info;

    if (read(run->signals, &signal_info, sizeof(signal_info)) != sizeof(signal_info))
        return true;
    /* The terminal sends its signals to the started program too. */
    return begin_stopping(run, signal_info.ssi_code == SI_KERNEL ? 0 : (int)signal_info.ssi_signo);
}

static bool end_early(struct run *run)
{
    run->ended_the_target = true;
    return begin_stopping(run, run->is_stopping ? SIGKILL : SIGTERM);
}

static void trace_until_done(struct run *run)
{
    enum { MESSAGES, TARGET, SIGNALS, READER, WATCHED };
    struct pollfd watched[WATCHED] = {[MESSAGES] = {tracer_descriptor(run->tracer), POLLIN, 0},
                                      [TARGET] = {run->process->pidfd, POLLIN, 0},
                                      [SIGNALS] = {run->signals, POLLIN, 0},
                                      [READER] = {run->sink->fd, 0, 0}};

    for (bool goes_on = true; goes_on;) {
        int64_t left_ms = (run->deadline_ns - monotonic_ns() + 999999) / 1000000;

        if (poll(watched, WATCHED, run->deadline_ns ? (int)CLAMP(left_ms, 0, INT_MAX) : -1) < 0)
            continue;
        if (watched[MESSAGES].revents)
            tracer_consume(run->tracer);
        if (watched[TARGET].revents) {
            goes_on = false;
        } else if (watched[SIGNALS].revents) {
            goes_on = handle_signal(run);
        } else if (watched[READER].fd >= 0 && (watched[READER].revents || run->sink->is_closed)) {
            watched[READER].fd = -1;
            goes_on = run->is_stopping || end_early(run);
        } else if (run->deadline_ns && monotonic_ns() >= run->deadline_ns) {
            goes_on = end_early(run);
        }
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
            if (!g_ptr_array_find_with_equal_func(names, contract->name, g_str_equal, NULL) &&
                !calls_under_contract(plan, totals, contract->name))
                g_ptr_array_add(names, (void *)contract->name);
    if (!names->len)
        return;
    g_ptr_array_add(names, NULL);
    g_autofree char *list = g_strjoinv(", ", (char **)names->pdata);
    warn("never called: %s (a compiler may inline a call or replace it with another)", list);
}

static int finish(struct run *run, const struct plan *plan)
{
    struct totals totals = tracer_finish(run->tracer);

    if (run->options->command)
        totals.has_exited = waitpid(run->process->pid, &totals.wait_status, 0) > 0;
    warn_of_unused(plan, &totals);
    run->writer->summary(run->sink, &totals);
    if (totals.verdicts.by_truth[TRUTH_FALSE])
        return EXIT_FOUND;
    if (totals.lost)
        return EXIT_LOST;
    /* Dying of our own signal is no status of the program's. */
    if (!run->options->command || (run->ended_the_target && WIFSIGNALED(totals.wait_status)))
        return EXIT_CLEAN;
    return shell_status(totals.wait_status);
}

static int trace(struct run *run, const struct specification *specification)
{
    const struct options *options = run->options;
    struct plan plan;

    if (!plan_for(options, run->process, specification, &plan) ||
        !tracer_attach(run->tracer, &plan)) {
        if (options->command)
            launch_abandon(run->process->pid);
        return EXIT_FAILED;
    }
    FOR_EACH_POINTER (const char, blind_spot, plan.blind_spots)
        warn("%s", blind_spot);
    sink_start_clock(run->sink);
    tracer_activate(run->tracer);
    run->writer->ready(run->sink, &plan);
    if (options->command && run->sink->has_failed) {
        launch_abandon(run->process->pid);
        return EXIT_FAILED;
    }
    if (options->command)
        launch_release(run->process);
    if (options->duration_ns)
        run->deadline_ns = run->sink->start_ns + options->duration_ns;
    trace_until_done(run);
    return finish(run, &plan);
}

/* Each module takes a descriptor, and on older kernels each probe does. */
static void raise_descriptor_limit(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

int command_trace(const struct options *options, struct sink *sink)
{
    struct run run = {
        .options = options, .sink = sink, .writer = sink->is_json ? &json_records : &text_records};
    struct launch_options launch = {.stdout_to_stderr = sink->is_json && sink->fd == STDOUT_FILENO};
    struct specification specification;
    sigset_t stopping;

    if (!read_specification(options, &specification) || !kernel_is_usable())
        return EXIT_FAILED;
    sigemptyset(&stopping);
    sigaddset(&stopping, SIGINT);
    sigaddset(&stopping, SIGTERM);
    sigprocmask(SIG_BLOCK, &stopping, &launch.signal_mask);
    launch.ignores_sigpipe = signal(SIGPIPE, SIG_IGN) == SIG_IGN;
    if (!(run.process = open_target(options, launch)))
        return EXIT_FAILED;
    raise_descriptor_limit();

    run.signals = signalfd(-1, &stopping, SFD_CLOEXEC);
    run.tracer = tracer_start(&(struct tracer_settings){.heap = options->heap,
                                                        .default_response = options->response,
                                                        .suppressions = options->suppressions,
                                                        .show_data = options->show_data,
                                                        .dry_run = options->dry_run,
                                                        .follows_children = !options->no_follow,
                                                        .verbose = options->verbose,
                                                        .on_violation = write_violation,
                                                        .context = &run});
    int status = trace(&run, &specification);
    tracer_free(run.tracer);
    process_close(run.process);
    close(run.signals);
    return status;
}
