#include "probes/tracer.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "probes/budget.h"
#include "probes/features.h"
#include "probes/snapshot.h"
#include "probes/suppress.h"
#include "probes/tables.h"
#include "probes/totals.h"

#define IDLE_REVIEW_NS 250000000
#define TRACKED_BLOCKS (1 << 20)
#define TRACKED_BLOCK_GROUPS (1 << 19)
#define MESSAGES_A_TURN 256 /* so that a flood cannot keep signals waiting */

struct tracer {
    struct tracer_settings settings;
    struct tracer_bpf *bpf;
    int load_error;
    bool has_multi_links;

    const struct plan *plan;
    struct table_store tables;
    struct symbolizer symbolizer;
    struct ring_buffer *ring;
    struct attachments attachments;
    struct budget *budget;
    struct feed *feed;
    int messages_left;
};

G_GNUC_PRINTF(2, 0)
static int print_libbpf(enum libbpf_print_level level, const char *format, va_list values)
{
    return level == LIBBPF_DEBUG ? 0 : vfprintf(stderr, format, values);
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
    tracer->has_multi_links = kernel_has_uprobe_multi();
    if (tracer->has_multi_links)
        bpf_program__set_expected_attach_type(bpf->progs.on_probe, ATTACH_UPROBE_MULTI);
    if (tracer->plan->heap == HEAP_TRACK) {
        bpf_map__set_max_entries(bpf->maps.blocks, TRACKED_BLOCKS);
        bpf_map__set_max_entries(bpf->maps.block_starts, TRACKED_BLOCK_GROUPS);
    }
    size_statistic_maps(bpf, program->network, tracer->settings.feed.limits.capacity);
    size_row_ring(bpf, program->network);
    bpf->rodata->uses_fits = program->uses_fits;
    bpf->rodata->uses_events = program->network->streams->len > 0;
    bpf->rodata->measures_cost = tracer->settings.budget > 0;
    tracer->load_error = -tracer_bpf__load(bpf);
    return NULL;
}

struct tracer *tracer_new(const struct tracer_settings *settings, const struct plan *plan)
{
    struct tracer *tracer = KEEP_NEW(struct tracer);

    libbpf_set_print(settings->verbose ? print_libbpf : NULL);
    tracer->settings = *settings;
    tracer->plan = plan;
    tracer->symbolizer = symbolizer_new(plan->process);
    table_store_init(&tracer->tables, plan, settings->suppressions);
    return tracer;
}

static uint32_t install_code(struct op *code, uint32_t *used, const GArray *ops)
{
    uint32_t first = *used;

    FOR_EACH (struct op, op, ops)
        code[(*used)++] = *op;
    code[(*used)++] = (struct op){.code = OP_END};
    return first;
}

static void install_program(struct tracer *tracer)
{
    const struct plan *plan = tracer->plan;
    struct tracer_bpf__bss *kernel = tracer->bpf->bss;
    uint32_t used = 0;

    FOR_EACH_POINTER (struct binding, binding, plan->bindings) {
        struct kernel_binding *installed = &kernel->bindings[binding->index];

        installed->entry = install_code(kernel->code, &used, binding->routine.entry);
        installed->exit = install_code(kernel->code, &used, binding->routine.exit);
        installed->flags = binding->routine.flags;
    }
    for (guint i = 0; i < plan->program.checks->len; i++) {
        struct compiled_check *check = ELEMENT(struct compiled_check, plan->program.checks, i);

        if ((check->contract->responses.strongest ?: tracer->settings.default_response) ==
            RESPONSE_KILL)
            check->kernel.flags |= CHECK_KILLS;
        if (is_suppressed(tracer->settings.suppressions, check->contract->name, check->function,
                          NULL))
            check->kernel.flags |= CHECK_SUPPRESSED;
        kernel->checks[i] = check->kernel;
    }
    for (guint i = 0; i < plan->program.literals->len; i++)
        g_strlcpy(kernel->literals[i], plan->program.literals->pdata[i], TEXT_SIZE);
    for (guint i = 0; i < plan->probes->len; i++)
        kernel->sites[i] = ELEMENT(struct probe, plan->probes, i)->site;
}

static void describe_target(struct tracer *tracer)
{
    const struct plan *plan = tracer->plan;
    struct stat namespace = {0};

    stat("/proc/self/ns/pid", &namespace);
    tracer->bpf->bss->target = (struct target_state){
        .pid = plan->process->pid,
        .pid_namespace = namespace.st_ino,
        .glibc_heap = plan->has_glibc_heap,
        .tracking = plan->heap == HEAP_TRACK,
        .show_data = tracer->settings.show_data,
        .dry_run = tracer->settings.dry_run,
        .needs_main_thread = !tracer->has_multi_links,
        .loader_state = plan->process->loader_state,
    };
}

static int publish_tables(struct tracer *tracer)
{
    struct target_state *target = &tracer->bpf->bss->target;
    int error = tables_upload(&tracer->tables, bpf_map__fd(tracer->bpf->maps.chunks));

    if (!error) {
        g_atomic_int_set(&target->segment_table, tracer->tables.segment_table);
        g_atomic_int_set(&target->callee_table, tracer->tables.callee_table);
    }
    return error;
}

static void follow_libraries(struct tracer *tracer)
{
    struct target_state *target = &tracer->bpf->bss->target;
    uint32_t unloads = g_atomic_int_get(&target->unloads) & ~1U;

    if (!process_refresh(tracer->plan->process))
        return;
    symbolizer_forget(&tracer->symbolizer);
    tables_build(&tracer->tables);

    int error = publish_tables(tracer);
    if (error)
        warn("cannot describe a new library to the kernel (%s), so its buffers are unknown",
             strerror(-error));
    else
        g_atomic_int_set(&target->unloads_seen, unloads);
}

static void pass_on_violation(struct tracer *tracer, const struct violation_message *message)
{
    const struct compiled_check *check =
        ELEMENT(struct compiled_check, tracer->plan->program.checks, message->key.check);
    struct violation violation = symbolize_violation(&tracer->symbolizer, check, message);

    tracer->settings.on_violation(&violation, tracer->settings.feed.listener.context);
    violation_free(&violation);
}

static int handle_message(void *context, void *data, size_t size)
{
    struct tracer *tracer = context;

    switch (*(const uint32_t *)data) {
    case MESSAGE_VIOLATION:
        pass_on_violation(tracer, data);
        break;
    case MESSAGE_LIBRARIES:
        g_atomic_int_set(&tracer->bpf->bss->target.libraries_changed, false);
        follow_libraries(tracer);
        break;
    case MESSAGE_FORK:
        if (tracer->settings.feed.follows_children)
            warn("the target has started a process, which is not traced; --no-follow accepts that");
        break;
    case MESSAGE_EXEC:
        warn("the target has replaced itself with another program, which is not traced; attach to "
             "that one");
        break;
    default:
        warn("the target's main thread has exited, and this kernel's probes stop with it");
    }
    return --tracer->messages_left > 0 ? 0 : -EAGAIN;
}

bool tracer_attach(struct tracer *tracer)
{
    const struct plan *plan = tracer->plan;
    GThread *loading = g_thread_new("load", load_programs, tracer);

    tables_build(&tracer->tables);
    g_thread_join(loading);
    if (tracer->load_error)
        return fail("the kernel refused contrace's BPF programs (%s); -v shows why",
                    strerror(tracer->load_error));
    install_program(tracer);
    describe_target(tracer);

    int error = publish_tables(tracer) ?: tracer_bpf__attach(tracer->bpf);
    if (!error && !(tracer->ring = ring_buffer__new(bpf_map__fd(tracer->bpf->maps.messages),
                                                    handle_message, tracer, NULL)))
        error = -errno;
    if (error)
        return fail("cannot set up the kernel's side: %s; -v shows more", strerror(-error));
    tracer->attachments =
        attachments_new(tracer->bpf, plan, tracer->has_multi_links, tracer->settings.budget > 0);
    if ((tracer->settings.budget > 0 &&
         !(tracer->budget = budget_new(&tracer->attachments, tracer->settings.budget))) ||
        !attach_all(&tracer->attachments))
        return false;

    /* From here on the kernel tells us of changes, so look for any since the plan was made. */
    if (!process_refresh(plan->process))
        return fail("process %d exited or called exec while contrace was attaching to it",
                    plan->process->pid);
    follow_libraries(tracer);
    return true;
}

struct feed *tracer_activate(struct tracer *tracer, int64_t start)
{
    tracer->feed = feed_new(tracer->bpf, tracer->plan, &tracer->settings.feed, start);
    g_atomic_int_set(&tracer->bpf->bss->target.active, tracer->feed != NULL);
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

const char *tracer_name_address(uint64_t address, void *tracer)
{
    return symbolize_return_address(&((struct tracer *)tracer)->symbolizer, address);
}

struct code_place tracer_site(struct tracer *tracer, uint64_t return_address)
{
    return symbolize_site(&tracer->symbolizer, return_address);
}

/* Detaching waits for the probes that are still running, so the counts are then final. */
void tracer_detach(struct tracer *tracer)
{
    g_atomic_int_set(&tracer->bpf->bss->target.active, false);
    detach_all(&tracer->attachments);
}

int64_t tracer_review(struct tracer *tracer)
{
    /* The kernel side has switched itself off after an exec. */
    if (!g_atomic_int_get(&tracer->bpf->bss->target.active)) {
        tracer_detach(tracer);
        return 0;
    }
    if (tracer->budget)
        budget_review(tracer->budget);
    return monotonic_ns() + (tracer->budget ? BUDGET_INTERVAL_NS : IDLE_REVIEW_NS);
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
    for (int cause = 0; cause < LOSS_CAUSES; cause++)
        if (cause != LOSS_DESCENDANT || tracer->settings.feed.follows_children)
            totals.losses[cause] = bpf->bss->losses[cause];
    if (tracer->budget)
        budget_add_totals(tracer->budget, &totals);
    totals.has_exited = bpf->bss->has_exited;
    totals.wait_status = (int)bpf->bss->exit_status;
    return totals;
}

void tracer_free(struct tracer *tracer)
{
    if (tracer->attachments.sets)
        detach_all(&tracer->attachments);
    if (tracer->feed)
        feed_free(tracer->feed);
    symbolizer_free(&tracer->symbolizer);
    ring_buffer__free(tracer->ring);
    tracer_bpf__destroy(tracer->bpf);
}
