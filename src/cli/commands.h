/* The commands, each of which returns the exit status, and the steps that they share. */
#pragma once

#include "cli/options.h"
#include "target/targets.h"

int command_trace(const struct options *options, struct sink *sink);
int command_replay(const struct options *options, struct sink *sink);
int command_learn(const struct options *options, struct sink *sink);
int command_report(const struct options *options, struct sink *sink);
int command_diagram(const struct options *options, struct sink *sink);
int command_explain(const struct options *options, struct sink *sink);
int command_list(const struct options *options, struct sink *sink);
int command_check(const struct options *options, struct sink *sink);

/* What is to be checked and measured. */
struct job {
    struct specification specification;
    struct network network;
};

/* The named built-in contracts and the sources; with neither, the whole string-copy family. */
bool read_job(const struct options *options, struct job *job);
/* Gives the declared models those of --model. */
bool take_models(const struct options *options, struct job *job, bool may_lack_them);
/* A program from the command line is started and held. */
bool open_targets(const struct options *options, struct targets *targets,
                  struct launch_options launch);
/* For the processes that the targets have now. */
bool plan_for(const struct options *options, struct targets *targets, const struct job *job,
              struct plan *plan);
