/* The command line. */
#pragma once

#include "monitors/engine.h"
#include "output/sink.h"
#include "probes/plan.h"

enum exit_status { EXIT_CLEAN, EXIT_FOUND, EXIT_FAILED, EXIT_LOST };

struct options {
    GArray *pids;
    char **command;
    const char *cgroup;
    bool traces_all, allows_changes;
    GPtrArray *words;   /* the arguments that are not options */
    GPtrArray *sources; /* from -f and -e */
    GPtrArray *inputs;  /* the paths of all files that are read */
    GArray *suppressions;
    const char *output, *record, *time_columns, *time_format;
    const char *host, *metrics, *sarif;
    size_t metrics_keys; /* 0 unless it was given */
    char decimal_mark;
    enum format format;
    unsigned responses;
    const char *core_folder;
    size_t max_cores;
    enum heap_mode heap;
    int64_t duration_ns, every_ns;
    uint64_t focus_row; /* one of these two is 0 */
    int64_t focus_ns;
    double budget; /* a share, or 0 for none */
    struct engine_limits limits;
    GPtrArray *models;
    double smoothing; /* below 0 unless it was given */
    size_t states;    /* 0 unless it was given */
    bool show_data, dry_run, no_follow, verbose, sorts, reverses, every_row;
    bool wants_help, wants_version;
};

bool options_parse(struct options *options, int count, char **arguments);
void print_help();
/* Whether no other input or output is that file. `option` is the one that names it, if any. */
bool is_free_for_output(const struct options *options, const char *path, const char *const *option);

static inline bool is_wide(const struct options *options)
{
    return options->cgroup || options->traces_all;
}

static inline bool has_target(const struct options *options)
{
    return options->pids->len || options->command || is_wide(options);
}

static inline bool names_contracts(const struct options *options)
{
    return options->words->len || options->sources->len;
}
