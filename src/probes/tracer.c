#include "probes/tracer.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "probes/budget.h"
#include "probes/features.h"
#include "probes/kernel_links.h"
#include "probes/snapshot.h"
#include "probes/totals.h"

#define IDLE_REVIEW_NS 100000000
#define TRACKED_BLOCKS (1 << 20)
#define TRACKED_BLOCK_GROUPS (1 << 19)
#define MESSAGES_A_TURN 256 /* so that a flood cannot keep rows waiting */
#define HALT_RING_BYTES (4 << 20)
#define FIRST_PID_NAMESPACE 0xeffffffcU

struct tracer {
    struct tracer_settings settings;
    struct tracer_bpf *bpf;
    int load_error;
    bool has_multi_links;
    uint32_t pid_namespace;

    struct plan *plan;
    struct follower follower;
    struct kernel_links kernel_links;
    uint64_t misses; /* that the kernel's programs had when last we looked */
    struct symbolizer symbolizer;
    struct ring_buffer *ring;
    struct budget *budget;
    struct feed *feed;
    int messages_left;
    struct totals progress;
};

G_GNUC_PRINTF(2, 0)
static int print_libbpf(enum libbpf_print_level level, const char *format, va_list values)
{
    return level == LIBBPF_DEBUG ? 0 : vfprintf(stderr, format, values);
}

static void choose_programs(struct tracer *tracer)
{
    struct tracer_bpf *bpf = tracer->bpf;
    bpf_program__set_autoload(bpf->progs.on_probe, tracer->plan->has_uprobes);
    tracer->has_multi_links = kernel_has_uprobe_multi();
    if (tracer->has_multi_links)
        bpf_program__set_expected_attach_type(bpf->progs.on_probe, ATTACH_UPROBE_MULTI);
}

static void *load_programs(void *context)
{
    struct tracer *tracer = context;
    const struct program *program = &tracer->plan->program;
    struct tracer_bpf *bpf = tracer->bpf = tracer_bpf__open();

    if (!bpf) {
        tracer->load_error = errno;
        return NULL;
    }
    choose_programs(tracer);
    if (tracer->plan->wanted_heap == HEAP_TRACK && program->uses_fits) {
        bpf_map__set_max_entries(bpf->maps.blocks, TRACKED_BLOCKS);
        bpf_map__set_max_entries(bpf->maps.block_starts, TRACKED_BLOCK_GROUPS);
    }
    size_statistic_maps(bpf, program->network, tracer->settings.feed.limits.capacity);
    size_row_ring(bpf, program->network);
    bpf->rodata->uses_fits = program->uses_fits;
    bpf->rodata->uses_actions = tracer->plan->specification->actions->len > 0;
    bpf->rodata->uses_events = program->network->streams->len > 0 || bpf->rodata->uses_actions;
    if ((bpf->rodata->uses_halts = plan_responds(tracer->plan))) {
        bpf_map__set_max_entries(bpf->maps.halts, HALT_RING_BYTES);
        bpf_map__set_max_entries(bpf->maps.invocations,
                                 MAX_PROCESSES * tracer->plan->specification->actions->len + 1);
    }
    bpf->rodata->measures_cost = tracer->settings.budget > 0;
    bpf->rodata->sees_kernels_pids = tracer->pid_namespace == FIRST_PID_NAMESPACE;
    tracer->load_error = -tracer_bpf__load(bpf);
    return NULL;
}

struct tracer *tracer_new(const struct tracer_settings *settings, struct plan *plan,
                          struct targets *targets)
{
    struct tracer *tracer = KEEP_NEW(struct tracer);
    struct stat namespace = {0};

    libbpf_set_print(settings->verbose ? print_libbpf : NULL);
    stat("/proc/self/ns/pid", &namespace);
    tracer->pid_namespace = namespace.st_ino;
    tracer->settings = *settings;
    tracer->progress = totals_new();
    tracer->plan = tracer->follower.plan = plan;
    tracer->follower.targets = targets;
    tracer->symbolizer = symbolizer_new(&tracer->follower.roster);
    table_store_init(&tracer->follower.tables, plan, settings->suppressions);
    /* A program that we start can wait, and is then checked in full from its first call. */
    tracer->follower.tables.late.lock = targets->is_launched ? NULL : &tracer->follower.lock;
    return tracer;
}

static void describe_target(struct tracer *tracer)
{
    const struct targets *targets = tracer->follower.targets;

    tracer->bpf->bss->target = (struct target_state){
        .scope = targets->scope,
        .own_pid = getpid(),
        .pid_namespace = tracer->pid_namespace,
        .cgroup = targets->cgroup_id,
        .tracking = true,
        .show_data = tracer->settings.show_data,
        .dry_run = tracer->settings.dry_run,
        .has_uprobes = tracer->plan->has_uprobes,
        .needs_layouts = plan_needs_layouts(tracer->plan) || targets->may_signal,
        .needs_main_thread =
            !tracer->has_multi_links && tracer->plan->has_uprobes && targets->scope < SCOPE_CGROUP,
    };
}

void tracer_pass_on(struct tracer *tracer, const struct violation_message *message,
                    struct responded responded)
{
    g_mutex_lock(&tracer->follower.lock);
    struct violation violation = symbolize_violation(
        &tracer->symbolizer,
        ELEMENT(struct compiled_check, tracer->plan->program.checks, message->key.check), message);
    g_mutex_unlock(&tracer->follower.lock);
    violation.responded = responded;
    tracer->settings.on_violation(&violation, tracer->settings.feed.listener.context);
    violation_free(&violation);
}

static int pass_on_violation(void *context, void *message, size_t size)
{
    struct tracer *tracer = context;

    tracer_pass_on(tracer, message, (struct responded){0});
    return --tracer->messages_left > 0 ? 0 : -EAGAIN;
}

bool tracer_attach(struct tracer *tracer)
{
    struct follower *follower = &tracer->follower;

    if (tracer->plan->has_uprobes && !kernel_has_uprobes())
        return false;

    GThread *loading = g_thread_new("load", load_programs, tracer);
    FOR_EACH_POINTER (const struct process, process, follower->targets->processes)
        if (plan_needs_layouts(tracer->plan))
            tables_of_modules(&follower->tables, process);
    g_thread_join(loading);
    if (tracer->load_error)
        return fail("the kernel refused contrace's BPF programs (%s); -v shows why",
                    strerror(tracer->load_error));
    describe_target(tracer);

    int error = tracer_bpf__attach(follower->bpf = tracer->bpf);
    if (!error && !(tracer->ring = ring_buffer__new(bpf_map__fd(tracer->bpf->maps.messages),
                                                    pass_on_violation, tracer, NULL)))
        error = -errno;
    if (error)
        return fail("cannot set up the kernel's side: %s; -v shows more", strerror(-error));
    follower->installer =
        (struct installer){tracer->bpf->bss, tracer->plan, tracer->settings.suppressions};
    attachments_init(&follower->attachments, tracer->bpf, tracer->plan, tracer->has_multi_links,
                     tracer->settings.budget > 0);
    if (tracer->settings.budget > 0 && tracer->plan->has_uprobes &&
        !(tracer->budget = budget_new(&follower->attachments, tracer->settings.budget)))
        return false;

    bool is_attached = kernel_links_attach(&tracer->kernel_links, tracer->bpf, tracer->plan);
    g_array_append_vals(follower->attachments.other_links, tracer->kernel_links.links->data,
                        tracer->kernel_links.links->len);
    follower->watch_program =
        tracer->kernel_links.writes ? bpf_program__fd(tracer->kernel_links.writes) : -1;
    return is_attached && follower_attach(follower);
}

struct feed *tracer_activate(struct tracer *tracer, int64_t start)
{
    if (!(tracer->feed = feed_new(tracer->bpf, tracer->plan, &tracer->settings.feed, start)))
        return NULL;
    follower_start(&tracer->follower);
    tracer->misses = kernel_links_misses(&tracer->kernel_links);
    g_atomic_int_set(&tracer->bpf->bss->target.active, true);
    return tracer->feed;
}

int tracer_descriptor(const struct tracer *tracer)
{
    return ring_buffer__epoll_fd(tracer->ring);
}

void tracer_consume(struct tracer *tracer)
{
    tracer->messages_left = MESSAGES_A_TURN;
    ring_buffer__consume(tracer->ring);
}

const char *tracer_name_address(uint64_t address, void *context)
{
    struct tracer *tracer = context;
    g_mutex_lock(&tracer->follower.lock);
    const char *name = symbolize_return_address(&tracer->symbolizer, address);
    g_mutex_unlock(&tracer->follower.lock);
    return name;
}

struct code_place tracer_site(struct tracer *tracer, uint32_t serial, uint64_t return_address)
{
    g_mutex_lock(&tracer->follower.lock);
    struct code_place place = symbolize_site(&tracer->symbolizer, serial, return_address);
    g_mutex_unlock(&tracer->follower.lock);
    return place;
}

struct follower *tracer_follower(struct tracer *tracer)
{
    return &tracer->follower;
}

static void count_misses(struct tracer *tracer)
{
    uint64_t misses = kernel_links_misses(&tracer->kernel_links);

    __sync_fetch_and_add(&tracer->bpf->bss->losses[LOSS_MISSED], misses - tracer->misses);
    tracer->misses = misses;
}

int64_t tracer_review(struct tracer *tracer)
{
    follower_review(&tracer->follower);
    count_misses(tracer);
    if (tracer->budget)
        budget_review(tracer->budget, roster_cpu_ns(&tracer->follower.roster));
    return monotonic_ns() + (tracer->budget ? BUDGET_INTERVAL_NS : IDLE_REVIEW_NS);
}

void tracer_begin_detaching(struct tracer *tracer)
{
    if (g_atomic_int_exchange(&tracer->bpf->bss->target.active, false))
        count_misses(tracer);
    follower_stop(&tracer->follower);
}

void tracer_await_detaching(struct tracer *tracer)
{
    await_detaching(&tracer->follower.attachments);
}

static void count_missed_returns(const struct tracer *tracer, struct totals *totals)
{
    FOR_EACH_POINTER (const struct binding, binding, tracer->plan->bindings) {
        struct call_counts counts = {0};

        if (binding->definition.kind == POINT_KERNEL)
            sum_over_cpus(bpf_map__fd(tracer->bpf->maps.call_counts), binding->index, &counts,
                          sizeof(counts));
        totals->losses[LOSS_MISSED] += counts.awaited - counts.returns;
        totals->unreturned -= counts.awaited - counts.returns;
        __sync_fetch_and_add(&tracer->bpf->bss->losses[LOSS_MISSED],
                             counts.awaited - counts.returns);
    }
}

const struct totals *tracer_progress(struct tracer *tracer)
{
    struct tracer_bpf *bpf = tracer->bpf;
    struct totals *totals = &tracer->progress;

    g_mutex_lock(&tracer->follower.lock);
    count_checks(totals, tracer->plan, bpf_map__fd(bpf->maps.call_counts),
                 bpf_map__fd(bpf->maps.verdict_counts));
    g_mutex_unlock(&tracer->follower.lock);
    memcpy(totals->losses, bpf->bss->losses, sizeof(totals->losses));
    g_array_set_size(totals->events, 0);
    feed_add_totals(tracer->feed, totals);
    return totals;
}

struct totals tracer_finish(struct tracer *tracer)
{
    struct tracer_bpf *bpf = tracer->bpf;

    do
        tracer_consume(tracer);
    while (tracer->messages_left <= 0);

    struct totals totals =
        count_totals(tracer->plan, &tracer->symbolizer, bpf_map__fd(bpf->maps.call_counts),
                     bpf_map__fd(bpf->maps.verdict_counts), bpf_map__fd(bpf->maps.repeats));
    memcpy(totals.losses, bpf->bss->losses, sizeof(totals.losses));
    /* Nothing is under way in a process that is gone, so a kretprobe must have missed those. */
    if (tracer->kernel_links.kprobes && !tracer->follower.everyone &&
        !tracer->follower.roster.live.length)
        count_missed_returns(tracer, &totals);
    if (tracer->budget)
        budget_add_totals(tracer->budget, &totals);
    totals.has_exited = tracer->follower.root_has_exited;
    totals.wait_status = tracer->follower.root_status;
    return totals;
}

void tracer_free(struct tracer *tracer)
{
    if (tracer->follower.attachments.closers) {
        tracer_begin_detaching(tracer);
        tracer_await_detaching(tracer);
    }
    if (tracer->feed)
        feed_free(tracer->feed);
    stop_late_tables(&tracer->follower.tables.late);
    follower_free(&tracer->follower);
    symbolizer_free(&tracer->symbolizer);
    ring_buffer__free(tracer->ring);
    tracer_bpf__destroy(tracer->bpf);
}
