/* From the command line to a specification, a target and a plan. */
#include "cli/commands.h"
#include "language/library.h"
#include "language/parser.h"

static bool names_contracts(const struct options *options)
{
    return options->words->len || options->sources->len;
}

bool read_specification(const struct options *options, struct specification *specification)
{
    *specification = (struct specification){.contracts = keep_list()};
    if (!names_contracts(options))
        return library_select(NULL, specification);
    FOR_EACH_POINTER (const char, name, options->words)
        if (!library_select(name, specification))
            return false;
    FOR_EACH_POINTER (const struct source, source, options->sources)
        if (!parse_source(source, specification))
            return false;
    return specification->contracts->len ||
           fail("%s declares no contract, so there is nothing to check",
                ((const struct source *)options->sources->pdata[0])->name);
}

bool plan_for(const struct options *options, struct process *process,
              const struct specification *specification, struct plan *plan)
{
    return plan_make(plan, process, specification, options->heap, names_contracts(options));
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
