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
    return job->specification.contracts->len ||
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

bool plan_for(const struct options *options, struct process *process, const struct job *job,
              struct plan *plan)
{
    return plan_make(plan, process, &job->specification, &job->network, options->heap,
                     names_contracts(options));
}

struct process *open_target(const struct options *options, struct launch_options launch)
{
    launch.command = options->command;
    return options->command ? launch_held(&launch) : process_open(options->pid, true);
}

void abandon_target(const struct options *options, struct process *process)
{
    if (options->command)
        launch_abandon(process->pid);
    process_close(process);
}
