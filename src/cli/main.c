#include <stdio.h>
#include <string.h>

#include "cli/commands.h"

struct command {
    const char *name;
    int (*run)(const struct options *options, struct sink *sink);
    bool needs_target;
};

static const struct command commands[] = {
    {"explain", command_explain, true},  {"replay", command_replay, false},
    {"learn", command_learn, false},     {"list", command_list, false},
    {"check", command_check, false},     {"report", command_report, false},
    {"diagram", command_diagram, false},
};

/* Takes the command's name out of the words, if the first one is such a name. */
static const struct command *take_command(GPtrArray *words)
{
    static const struct command trace = {"", command_trace, true};

    for (size_t i = 0; words->len && i < G_N_ELEMENTS(commands); i++) {
        if (strcmp(words->pdata[0], commands[i].name) == 0) {
            g_ptr_array_remove_index(words, 0);
            return &commands[i];
        }
    }
    return &trace;
}

static int report_no_target(const GPtrArray *words)
{
    struct suggestion suggestion = {.typed = words->len ? words->pdata[0] : ""};

    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        suggestion_consider(&suggestion, commands[i].name);
    if (suggestion.best)
        report_error("there is no command '%s'%s", suggestion.typed, suggestion_text(&suggestion));
    else
        report_error("there is no target; give -p PID, -- COMMAND, --cgroup DIR or --all (--help "
                     "has examples)");
    return EXIT_FAILED;
}

/* Its -o is a file that is written whole at the end, and its records go to stdout. */
static bool replaces_output(const struct command *command)
{
    return command->run == command_learn || command->run == command_report;
}

static bool options_suit(const struct command *command, const struct options *options)
{
    bool is_replay = command->run == command_replay || replaces_output(command);

    if (is_wide(options) && command->run != command_trace)
        return fail("--cgroup and --all are for a live run; look at one process with -p");
    if (options->record && command->run != command_trace)
        return fail("--record is for a live run");
    if ((options->metrics || options->sarif) && command->run != command_trace &&
        command->run != command_replay)
        return fail("--metrics and --sarif are for a live run and for 'contrace replay'");
    if (!is_replay && (options->time_columns || options->time_format || options->decimal_mark ||
                       options->sorts || options->reverses))
        return fail("--time, --time-format, --decimal, --sort and --reverse are for 'contrace "
                    "replay', 'contrace learn' and 'contrace report'");
    if (command->run != command_report && (options->focus_row || options->focus_ns))
        return fail("--focus is for 'contrace report'");
    if (command->run != command_learn && (options->states || options->smoothing >= 0))
        return fail("--states and --smoothing are for 'contrace learn'");
    FOR_EACH_POINTER (char, path, options->words)
        if ((is_replay || command->run == command_check) && strcmp(path, "-") != 0)
            g_ptr_array_add(options->inputs, path);
    return is_free_for_output(options, options->output, &options->output) &&
           is_free_for_output(options, options->record, &options->record);
}

static int run(int count, char **arguments)
{
    struct options options;
    struct sink sink;

    if (!options_parse(&options, count, arguments))
        return EXIT_FAILED;
    if (options.wants_help)
        print_help();
    else if (options.wants_version)
        puts("contrace " CONTRACE_VERSION);
    if (options.wants_help || options.wants_version)
        return EXIT_CLEAN;

    const struct command *command = take_command(options.words);
    if (command->needs_target && !has_target(&options))
        return report_no_target(options.words);
    if (!options_suit(command, &options) ||
        !sink_open(&sink, replaces_output(command) ? NULL : options.output, options.format))
        return EXIT_FAILED;

    if (command->run == command_replay)
        sink_defer(&sink);

    int status = command->run(&options, &sink);
    if (status != EXIT_FAILED)
        sink_commit(&sink);
    sink_close(&sink);
    return sink.has_failed ? EXIT_FAILED : status;
}

int main(int count, char **arguments)
{
    int status = run(count, arguments);

    modules_close_shared();
    release_kept();
    return status;
}
