/* From the command line to a specification, a target and a plan. */
#include "cli/commands.h"
#include "language/library.h"
#include "language/parser.h"

static bool read_specification(const struct options *options, struct specification *specification)
{
    if (!names_contracts(options))
        return library_select(NULL, specification);
    FOR_EACH_POINTER (const char, name, options->words)
        if (!library_select(name, specification))
            return false;
    FOR_EACH_POINTER (const struct source, source, options->sources)
        if (!parse_source(source, specification))
            return false;
    return true;
}

bool read_job(const struct options *options, struct job *job)
{
    job->specification = specification_new();
    if (!read_specification(options, &job->specification) ||
        !network_build(&job->network, &job->specification,
                       !options->record       ? ROWS_LIVE
                       : options->models->len ? ROWS_LIVE_AND_RECORDED
                                              : ROWS_RECORDED_TO_LEARN))
        return false;
    return first_probe(&job->specification) ||
           fail("%s declares no contract or probe event, so there is nothing to trace; 'contrace "
                "replay' reads logs",
                ((const struct source *)options->sources->pdata[0])->name);
}

bool take_models(const struct options *options, struct job *job, bool may_lack_them)
{
    if (!declares_models(&job->specification))
        return !(options->models->len || options->every_row) ||
               fail("--model and --every-row need a declaration, as in 'model NAME { observe "
                    "COLUMN }'");
    if (options->models->len || !may_lack_them)
        return network_take_models(&job->network, options->models);
    if (options->record)
        warn("with no --model, what the models observe is recorded for 'contrace learn', and what "
             "reads them stays idle");
    return true;
}

bool open_targets(const struct options *options, struct targets *targets,
                  struct launch_options launch)
{
    *targets = (struct targets){
        options->traces_all  ? SCOPE_ALL
        : options->cgroup    ? SCOPE_CGROUP
        : options->no_follow ? SCOPE_PROCESSES
                             : SCOPE_TREES,
        keep_with(g_array_copy(options->pids), (GDestroyNotify)g_array_unref), options->cgroup};
    launch.command = options->command;
    return targets_open(targets, &launch);
}

static const struct image *plan_after_exec(struct plan *plan, struct process *process)
{
    const struct image *image = NULL;

    while (!image && process_is_stale(process)) {
        if (!process_settle(process, true)) {
            report_error("process %d exited while contrace was attaching to it", process->pid);
            return NULL;
        }
        if (process->pid == plan->root)
            plan->first_executable = process->executable;
        image = plan_image(plan, process, process_risk(plan, process));
    }
    return image;
}

bool plan_for(const struct options *options, struct targets *targets, const struct job *job,
              struct plan *plan)
{
    const struct process first =
        targets->roots->len ? *(struct process *)targets->processes->pdata[0] : (struct process){0};

    *plan = (struct plan){&job->specification,
                          options->heap,
                          names_contracts(options),
                          true,
                          is_wide(options),
                          targets->scope == SCOPE_TREES,
                          first.pid,
                          first.executable,
                          options->responses};
    if (!plan_begin(plan, &job->network))
        return false;
    if (plan_needs_layouts(plan) || !is_wide(options))
        targets_widen(targets);
    for (guint i = 0; i < targets->processes->len; i++) {
        struct process *process = targets->processes->pdata[i];

        plan->is_strict = i < targets->roots->len;
        if (!process->is_linked && !plan->is_strict)
            continue;

        const struct image *image = plan_image(plan, process, process_risk(plan, process));
        if (!image && !process_is_stale(process))
            return false;
        if (!image && plan->is_strict && !(image = plan_after_exec(plan, process)))
            return false;
        plan->first_image = plan->first_image ?: image;
    }
    plan->is_strict = false;
    return true;
}
