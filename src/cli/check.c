/* `contrace check`: syntax and types; with a target, its names as well. */
#include <string.h>

#include "cli/commands.h"
#include "language/parser.h"
#include "output/json.h"
#include "output/text.h"

static const char *function_of(const struct contract *contract)
{
    return contract->point.kind == POINT_KERNEL ? span_text(contract->point.span)
                                                : contract->point.label;
}

/* Compiles what is on one function, as a plan would, so that the same limits hold. */
static bool check_function(struct program *program, const GPtrArray *contracts,
                           const char *function)
{
    g_autoptr(GPtrArray) on_function = g_ptr_array_new();
    struct routine routine = routine_new();

    FOR_EACH_POINTER (struct contract, contract, contracts) {
        if (strcmp(function_of(contract), function) != 0)
            continue;
        g_ptr_array_add(on_function, contract);
        if (!compile_contract(program, &routine, contract, function, NULL))
            return false;
    }
    return compile_events(program, &routine, on_function, function, NULL) &&
           compile_actions(program, &routine, on_function, function, NULL);
}

static bool check_alone(const struct job *job)
{
    g_autoptr(GHashTable) checked = g_hash_table_new(g_str_hash, g_str_equal);
    struct program program = program_new(&job->network, 0);

    FOR_EACH_POINTER (struct contract, contract, job->specification.contracts) {
        const char *function = function_of(contract);

        if (g_hash_table_add(checked, (void *)function) &&
            !check_function(&program, job->specification.contracts, function))
            return false;
    }
    return true;
}

static bool check_against_target(const struct options *options, const struct job *job)
{
    struct targets targets;
    struct plan plan;

    if (!open_targets(options, &targets, (struct launch_options){0}))
        return false;
    bool is_valid = plan_for(options, &targets, job, &plan) &&
                    plan_has_found_all(&plan, targets.processes->pdata[0]);
    targets_abandon(&targets);
    return is_valid;
}

static void warn_of_mixed_processes(const struct statistic *statistic)
{
    if (key_index(statistic->keys, "pid") >= 0 || key_index(statistic->keys, "tid") >= 0)
        return;
    FOR_EACH (struct field, key, statistic->keys)
        if (g_str_has_suffix(key->name, "fd"))
            warn("in '%s', 'per %s' mixes the descriptors of all processes; write 'per pid, %s'",
                 statistic->name, key->name, key->name);
}

/* Files are taken together, as a run would take them, since one may use the events of another. */
static bool read_files(const struct options *options, struct job *job)
{
    bool is_valid =
        names_contracts(options) || fail("there is nothing to check; give a FILE or -e TEXT");

    job->specification = specification_new();
    FOR_EACH_POINTER (const char, path, options->words) {
        const struct source *source = source_from_file(path);

        is_valid &= source && parse_source(source, &job->specification);
    }
    FOR_EACH_POINTER (const struct source, source, options->sources)
        is_valid &= parse_source(source, &job->specification);
    return is_valid && network_build(&job->network, &job->specification, ROWS_LIVE) &&
           take_models(options, job, true);
}

int command_check(const struct options *options, struct sink *sink)
{
    struct job job;

    if (!read_files(options, &job) || !(has_target(options) && job.specification.contracts->len
                                            ? check_against_target(options, &job)
                                            : check_alone(&job)))
        return EXIT_FAILED;
    FOR_EACH_POINTER (const struct statistic, statistic, job.specification.statistics)
        warn_of_mixed_processes(statistic);

    guint events = 0, contracts = 0, statistics = job.specification.statistics->len;
    FOR_EACH_POINTER (const struct event, event, job.specification.events)
        events += strcmp(event->name, "row") != 0 && !strchr(event->name, ' ');
    FOR_EACH_POINTER (const struct contract, contract, job.specification.contracts)
        contracts += !contract->event && !contract->action;
    if (sink->is_json) {
        json_begin_record(sink, "checked");
        json_put_count(sink, "contracts", contracts);
        json_put_count(sink, "events", events);
        json_put_count(sink, "statistics", statistics);
        json_end_record(sink);
    } else {
        text_put(sink, PLAIN,
                 "No errors in %u contract%s, %u event%s and %u statistic%s or monitor%s.",
                 contracts, plural(contracts), events, plural(events), statistics,
                 plural(statistics), plural(statistics));
        text_end_line(sink);
        sink_flush(sink);
    }
    return EXIT_CLEAN;
}
