#include "cli/options.h"

#include <getopt.h>
#include <math.h>

#include <string.h>
#include <sys/stat.h>

#include "base/host.h"
#include "language/parser.h"
#include "models/model.h"
#include "probes/suppress.h"
#include "target/census.h"

#define DEFAULT_BUDGET 0.2
#define DEFAULT_MAX_CORES 8
#define DEFAULT_TABLE_SIZE (1 << 20)
#define MAX_TABLE_SIZE (1 << 26)
#define DEFAULT_CONFIGURATIONS 256
#define MAX_CONFIGURATIONS (1 << 20)

enum {
    OPTION_WORD = 1,
    OPTION_JSON = 256,
    OPTION_TEXT,
    OPTION_ON_VIOLATION,
    OPTION_CORE_DIR,
    OPTION_MAX_CORES,
    OPTION_HEAP,
    OPTION_SHOW_DATA,
    OPTION_SUPPRESS,
    OPTION_DRY_RUN,
    OPTION_DURATION,
    OPTION_EVERY,
    OPTION_BUDGET,
    OPTION_TABLE_SIZE,
    OPTION_NO_FOLLOW,
    OPTION_RECORD,
    OPTION_HOST,
    OPTION_METRICS,
    OPTION_METRICS_KEYS,
    OPTION_SARIF,
    OPTION_TIME,
    OPTION_TIME_FORMAT,
    OPTION_DECIMAL,
    OPTION_SORT,
    OPTION_REVERSE,
    OPTION_FOCUS,
    OPTION_CGROUP,
    OPTION_ALL,
    OPTION_ALLOW_CHANGES,
    OPTION_MODEL,
    OPTION_STATES,
    OPTION_SMOOTHING,
    OPTION_EVERY_ROW,
    OPTION_MARGINAL,
    OPTION_CONFIGURATIONS,
    OPTION_VERSION,
};

static const struct option long_options[] = {
    {"json", no_argument, NULL, OPTION_JSON},
    {"text", no_argument, NULL, OPTION_TEXT},
    {"on-violation", required_argument, NULL, OPTION_ON_VIOLATION},
    {"core-dir", required_argument, NULL, OPTION_CORE_DIR},
    {"max-cores", required_argument, NULL, OPTION_MAX_CORES},
    {"heap", required_argument, NULL, OPTION_HEAP},
    {"show-data", no_argument, NULL, OPTION_SHOW_DATA},
    {"suppress", required_argument, NULL, OPTION_SUPPRESS},
    {"dry-run", no_argument, NULL, OPTION_DRY_RUN},
    {"duration", required_argument, NULL, OPTION_DURATION},
    {"every", required_argument, NULL, OPTION_EVERY},
    {"budget", required_argument, NULL, OPTION_BUDGET},
    {"table-size", required_argument, NULL, OPTION_TABLE_SIZE},
    {"no-follow", no_argument, NULL, OPTION_NO_FOLLOW},
    {"record", required_argument, NULL, OPTION_RECORD},
    {"host", required_argument, NULL, OPTION_HOST},
    {"metrics", required_argument, NULL, OPTION_METRICS},
    {"metrics-keys", required_argument, NULL, OPTION_METRICS_KEYS},
    {"sarif", required_argument, NULL, OPTION_SARIF},
    {"time", required_argument, NULL, OPTION_TIME},
    {"time-format", required_argument, NULL, OPTION_TIME_FORMAT},
    {"decimal", required_argument, NULL, OPTION_DECIMAL},
    {"sort", no_argument, NULL, OPTION_SORT},
    {"reverse", no_argument, NULL, OPTION_REVERSE},
    {"focus", required_argument, NULL, OPTION_FOCUS},
    {"cgroup", required_argument, NULL, OPTION_CGROUP},
    {"all", no_argument, NULL, OPTION_ALL},
    {"allow-changes", no_argument, NULL, OPTION_ALLOW_CHANGES},
    {"model", required_argument, NULL, OPTION_MODEL},
    {"states", required_argument, NULL, OPTION_STATES},
    {"smoothing", required_argument, NULL, OPTION_SMOOTHING},
    {"every-row", no_argument, NULL, OPTION_EVERY_ROW},
    {"marginal", no_argument, NULL, OPTION_MARGINAL},
    {"configurations", required_argument, NULL, OPTION_CONFIGURATIONS},
    {"verbose", no_argument, NULL, 'v'},
    {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, OPTION_VERSION},
    {0},
};

static bool read_pid(struct options *options, const char *text)
{
    guint64 pid;

    g_auto(GStrv) words = g_strsplit_set(text, ", \n", -1);
    for (char **word = words; *word || word == words; word++) {
        if (!*word || !g_ascii_string_to_unsigned(*word, 10, 1, INT_MAX, &pid, NULL))
            return fail("-p takes a process id, not '%s'; find it with pgrep or ps", text);
        if (!has_pid(options->pids, (pid_t)pid))
            g_array_append_vals(options->pids, &(pid_t){(pid_t)pid}, 1);
    }
    return true;
}

static bool read_time(const char *option, const char *text, int64_t *time)
{
    char *unit;
    double count = g_ascii_strtod(text, &unit);
    double nanoseconds = count * (double)time_unit(*unit ? unit : "s");

    if (!(nanoseconds >= 1e6 && nanoseconds < 0x1p62))
        return fail("%s takes a time such as 500ms, 30s, 5min or 1h, not '%s'", option, text);
    *time = (int64_t)nanoseconds;
    return true;
}

static bool read_budget(struct options *options, const char *text)
{
    char *unit;

    options->budget = g_ascii_strtod(text, &unit) / 100;
    return strcmp(text, "off") == 0 ||
           (strcmp(unit, "%") == 0 && options->budget > 0 && options->budget <= 1) ||
           fail("--budget takes a percentage such as 20%%, or off, not '%s'", text);
}

static bool read_count(const char *option, const char *text, size_t most, size_t *count)
{
    return g_ascii_string_to_unsigned(text, 10, 1, most, count, NULL) ||
           fail("%s takes a number from 1 to %zu, not '%s'", option, most, text);
}

static bool read_smoothing(struct options *options, const char *text)
{
    char *end;

    options->smoothing = g_ascii_strtod(text, &end);
    return (*text && !*end && options->smoothing >= 0 && options->smoothing < 1e12) ||
           fail("--smoothing takes a number from 0 up, such as 1 or 0.1, not '%s'", text);
}

static bool read_responses(struct options *options, const char *text)
{
    g_auto(GStrv) names = g_strsplit(text, ",", -1);
    const char *problem = *names ? NULL : parse_response(text, &options->responses);

    for (char **name = names; *name && !problem; name++)
        problem = parse_response(g_strstrip(*name), &options->responses);
    return !problem || fail("%s", problem);
}

/* A time is taken a microsecond early, since a flag's `t` is rounded. */
static bool read_focus(struct options *options, const char *text)
{
    char *unit;
    double time = g_ascii_strtod(text, &unit) * (double)time_unit(unit);

    options->focus_row = 0;
    options->focus_ns = time > 0 && time < 0x1p62 ? MAX((int64_t)time - 1000, 1) : 0;
    return options->focus_ns ||
           g_ascii_string_to_unsigned(text, 10, 1, INT64_MAX, &options->focus_row, NULL) ||
           fail("--focus takes a row's number, or a time since the start such as 812.5s, not '%s'",
                text);
}

static bool add_source(struct options *options, const struct source *source)
{
    g_ptr_array_add(options->sources, (void *)source);
    return source != NULL;
}

static bool apply_plain_option(struct options *options, int option, const char *value)
{
    options->record = option == OPTION_RECORD ? value : options->record;
    options->metrics = option == OPTION_METRICS ? value : options->metrics;
    options->sarif = option == OPTION_SARIF ? value : options->sarif;
    options->time_columns = option == OPTION_TIME ? value : options->time_columns;
    options->time_format = option == OPTION_TIME_FORMAT ? value : options->time_format;
    options->core_folder = option == OPTION_CORE_DIR ? value : options->core_folder;
    options->sorts |= option == OPTION_SORT;
    options->reverses |= option == OPTION_REVERSE;
    options->cgroup = option == OPTION_CGROUP ? value : options->cgroup;
    options->traces_all |= option == OPTION_ALL;
    options->allows_changes |= option == OPTION_ALLOW_CHANGES;
    options->every_row |= option == OPTION_EVERY_ROW;
    options->limits.is_marginal |= option == OPTION_MARGINAL;
    options->show_data |= option == OPTION_SHOW_DATA;
    options->dry_run |= option == OPTION_DRY_RUN;
    options->no_follow |= option == OPTION_NO_FOLLOW;
    options->verbose |= option == 'v';
    options->wants_help |= option == 'h';
    options->wants_version |= option == OPTION_VERSION;
    if (option == OPTION_HOST)
        return set_host_name(options->host = value);
    if (option == OPTION_METRICS_KEYS)
        return read_count("--metrics-keys", value, MAX_TABLE_SIZE, &options->metrics_keys);
    return true;
}

static bool apply_option(struct options *options, int option, char *value)
{
    switch (option) {
    case OPTION_WORD:
        g_ptr_array_add(options->words, value);
        return true;
    case 'p':
        return read_pid(options, value);
    case 'f':
        return add_source(options, source_from_file(value));
    case 'e':
        return add_source(options, source_from_text("-e", value));
    case 'o':
        options->output = value;
        return *value || fail("-o takes the name of a file");
    case OPTION_JSON:
    case OPTION_TEXT:
        options->format = option == OPTION_JSON ? FORMAT_JSON : FORMAT_TEXT;
        return true;
    case OPTION_ON_VIOLATION:
        return read_responses(options, value);
    case OPTION_MAX_CORES:
        return read_count("--max-cores", value, INT_MAX, &options->max_cores);
    case OPTION_HEAP:
        options->heap = strcmp(value, "track") == 0 ? HEAP_TRACK : HEAP_INSPECT;
        return options->heap == HEAP_TRACK || strcmp(value, "inspect") == 0 ||
               fail("--heap takes track or inspect, not '%s'", value);
    case OPTION_DECIMAL:
        options->decimal_mark = strcmp(value, "comma") == 0 ? ',' : '.';
        return options->decimal_mark == ',' || strcmp(value, "point") == 0 ||
               fail("--decimal takes point or comma, not '%s'", value);
    case OPTION_SUPPRESS:
        return suppressions_read(value, options->suppressions);
    case OPTION_DURATION:
        return read_time("--duration", value, &options->duration_ns);
    case OPTION_EVERY:
        return read_time("--every", value, &options->every_ns);
    case OPTION_BUDGET:
        return read_budget(options, value);
    case OPTION_TABLE_SIZE:
        return read_count("--table-size", value, MAX_TABLE_SIZE, &options->limits.capacity);
    case OPTION_CONFIGURATIONS:
        return read_count("--configurations", value, MAX_CONFIGURATIONS,
                          &options->limits.configurations);
    case OPTION_STATES:
        return read_count("--states", value, MAX_HIDDEN_STATES, &options->states);
    case OPTION_SMOOTHING:
        return read_smoothing(options, value);
    case OPTION_FOCUS:
        return read_focus(options, value);
    case OPTION_MODEL:
        return models_read(value, options->models);
    default:
        return apply_plain_option(options, option, value);
    }
}

static bool reject_option(const char *argument)
{
    struct suggestion suggestion = {.typed = keep(g_strndup(argument, strcspn(argument, "=")))};

    for (const struct option *known = long_options; known->name; known++)
        suggestion_consider(&suggestion, keep(g_strconcat("--", known->name, NULL)));
    return fail("there is no option '%s'%s", argument,
                suggestion.best ? suggestion_text(&suggestion)
                                : "; --help lists them, and a program to start goes after --");
}

static bool settle_target(struct options *options)
{
    if (options->command && !options->command[0])
        return fail("no command follows --; name the program to start");
    if (!!options->command + !!options->pids->len + !!options->cgroup + options->traces_all > 1)
        return fail(
            "there are two targets; give one of -p PID, -- COMMAND, --cgroup DIR and --all");
    if (is_wide(options) && (options->heap == HEAP_TRACK || options->no_follow))
        return fail("--heap track and --no-follow are for -p and --; the first would slow every "
                    "allocation on the machine");
    if (options->budget < 0)
        options->budget = !options->command && !names_contracts(options) ? DEFAULT_BUDGET : 0;
    if (!options->heap)
        options->heap = options->command ? HEAP_TRACK : HEAP_INSPECT;
    return true;
}

bool options_parse(struct options *options, int count, char **arguments)
{
    *options = (struct options){.budget = -1,
                                .limits = {DEFAULT_TABLE_SIZE, DEFAULT_CONFIGURATIONS},
                                .smoothing = -1,
                                .core_folder = ".",
                                .max_cores = DEFAULT_MAX_CORES,
                                .pids = keep_array(sizeof(pid_t)),
                                .models = keep_list(),
                                .words = keep_list(),
                                .sources = keep_list(),
                                .inputs = keep_list(),
                                .suppressions = keep_array(sizeof(struct suppression))};
    for (;;) {
        const char *argument = arguments[optind];
        int option = getopt_long(count, arguments, "-:p:f:e:o:vh", long_options, NULL);

        if (option == -1) {
            options->command = argument ? arguments + optind : NULL;
            break;
        }
        if (option == ':')
            return fail("%s needs a value; --help says which", argument);
        if (option == '?')
            return reject_option(argument);
        if (option == 'f' || option == OPTION_SUPPRESS || option == OPTION_MODEL)
            g_ptr_array_add(options->inputs, optarg);
        if (!apply_option(options, option, optarg))
            return false;
    }
    return settle_target(options);
}

static bool is_same_file(const char *a, const char *b)
{
    struct stat first, second;

    if (!a || !b)
        return false;
    if (stat(a, &first) != 0 || stat(b, &second) != 0)
        return strcmp(a, b) == 0;
    return S_ISREG(first.st_mode) && first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

bool is_free_for_output(const struct options *options, const char *path, const char *const *option)
{
    FOR_EACH_POINTER (const char, input, options->inputs)
        if (is_same_file(path, input))
            return fail("writing to %s would overwrite an input; choose another file", path);
    if ((option != &options->record && is_same_file(path, options->record)) ||
        (option != &options->metrics && is_same_file(path, options->metrics)) ||
        (option != &options->sarif && is_same_file(path, options->sarif)) ||
        (option != &options->output &&
         (is_same_file(path, options->output ?: "-") ||
          is_same_file(path, options->output ? NULL : "/dev/stdout"))))
        return fail("two outputs go to %s; give each its own file", path);
    return true;
}
