/* `contrace learn`: fits each declared model to logs or recordings. */

#include "cli/playback.h"
#include "language/monitors.h"
#include "output/lessons.h"
#include "probes/totals.h"

#define DEFAULT_SMOOTHING 1

struct pupil {
    const struct measure *measure;
    struct training training;
    uint32_t sequences, earlier_sequences; /* the second before this file */
    struct lesson lesson;
};

struct learning {
    struct job job;
    struct playback playback;
    GArray *pupils;
    const char *path;
    bool has_failed;
};

static void on_sighting(const struct sighting *sighting, void *context)
{
    struct learning *learning = context;
    struct pupil *pupil = ELEMENT(struct pupil, learning->pupils, 0);

    if (learning->has_failed)
        return;
    while (pupil->measure != sighting->measure)
        pupil++;

    uint32_t sequence = pupil->earlier_sequences + sighting->sequence;
    const char *problem =
        sighting->goes_back
            ? "time goes backwards within a sequence; use --sort or --reverse"
            : training_add(&pupil->training, sequence, sighting->label, sighting->values);
    pupil->sequences = MAX(pupil->sequences, sequence + 1);
    if (problem)
        learning->has_failed =
            !fail("%s: row %lu: %s", learning->path, sighting->row->number, problem);
}

static void on_row(const struct row *row, void *context)
{
    engine_step(((struct learning *)context)->playback.engine, row);
}

static void ignore_reading(const struct reading *reading, void *context)
{
}

static bool ignore_flag(const struct flag *flag, void *context)
{
    return false;
}

static bool enrol(struct learning *learning, const struct measure *measure, size_t states)
{
    const struct model_syntax *syntax = measure->statistic->model;
    struct pupil pupil = {measure, training_new(measure->name, syntax->states, syntax->quantisers,
                                                measure->observer->label != NULL)};
    GPtrArray *names = pupil.training.model.states;

    if (states && names->len && states != names->len)
        return fail("'%s' declares %u states, and --states asks for %zu", measure->name, names->len,
                    states);
    while (names->len < states)
        g_ptr_array_add(names, keep(g_strdup_printf("S%u", names->len + 1)));
    if (!pupil.training.has_labels && !names->len)
        return fail("'%s' has no 'label' to learn its states from; give --states N, or name them "
                    "with 'states'",
                    measure->name);
    learning->playback.lets_time_go_back |= syntax->restart || syntax->sequence;
    g_array_append_val(learning->pupils, pupil);
    return true;
}

/* Each file starts new sequences. */
static bool read_file(struct learning *learning, char *path)
{
    struct playback *playback = &learning->playback;
    g_autoptr(GPtrArray) paths = g_ptr_array_new();

    g_ptr_array_add(paths, path);
    learning->path = path;
    playback->totals = totals_new();

    bool is_whole = play(playback, paths) && !learning->has_failed;
    FOR_EACH (struct pupil, pupil, learning->pupils) {
        const struct omissions *omissions =
            is_whole ? engine_omissions(playback->engine, pupil->measure) : &(struct omissions){0};

        pupil->earlier_sequences = pupil->sequences;
        if (omissions->refused)
            is_whole = fail("%s has more keys than '%s' has room for; raise --table-size", path,
                            pupil->measure->name);
        if (is_whole && engine_is_incomplete(playback->engine, pupil->measure))
            warn("%s lacks some rows of '%s', so their neighbours count as adjacent", path,
                 pupil->measure->name);
    }
    g_clear_pointer(&playback->engine, engine_free);
    return is_whole;
}

static void warn_of_weakness(const struct pupil *pupil, double smoothing)
{
    const struct model *model = pupil->lesson.model;

    if (pupil->training.unusable)
        warn("%lu values that '%s' observes could not be used, and count as missing",
             pupil->training.unusable, model->name);
    for (guint state = 0; smoothing > 0 && state < model->states->len; state++)
        if (pupil->lesson.rows_in[state] < model->hmm.outputs)
            warn("'%s' has %u outputs but only %.0f rows in the state %s, so smoothing swamps the "
                 "data; use fewer buckets, more rows or less --smoothing",
                 model->name, model->hmm.outputs, pupil->lesson.rows_in[state],
                 (const char *)model->states->pdata[state]);
}

static bool learn(struct learning *learning, const struct options *options)
{
    double smoothing = options->smoothing < 0 ? DEFAULT_SMOOTHING : options->smoothing;
    GPtrArray *models = keep_list();

    FOR_EACH_POINTER (const struct measure, measure, learning->job.network.measures)
        if (measure->observer && !enrol(learning, measure, options->states))
            return false;
    if (!learning->pupils->len)
        return fail("there is nothing to learn; declare a model, as in 'model NAME { observe "
                    "COLUMN }', with -f or -e");
    FOR_EACH_POINTER (char, path, options->words)
        if (!read_file(learning, path))
            return false;
    FOR_EACH (struct pupil, pupil, learning->pupils) {
        if (!training_finish(&pupil->training, smoothing, &pupil->lesson))
            return false;
        warn_of_weakness(pupil, smoothing);
        g_ptr_array_add(models, &pupil->training.model);
    }
    return replace_file(options->output, keep(models_to_text(models)));
}

int command_learn(const struct options *options, struct sink *sink)
{
    struct learning learning = {
        .playback = {options,
                     &learning.job,
                     sink,
                     {ignore_reading, &learning, ignore_flag, .on_sighting = on_sighting},
                     .on_row = on_row},
        .pupils = keep_array(sizeof(struct pupil))};

    if (!options->output || strcmp(options->output, "-") == 0) {
        report_error("say which file the model goes to, as in -o model.json");
        return EXIT_FAILED;
    }
    if (!read_log_job(options, &learning.job,
                      options->states ? ROWS_LEARNED_WITHOUT_LABELS : ROWS_LEARNED) ||
        !learn(&learning, options))
        return EXIT_FAILED;
    FOR_EACH (struct pupil, pupil, learning.pupils)
        (sink->is_json ? json_write_lesson : text_write_lesson)(sink, &pupil->lesson);
    return EXIT_CLEAN;
}
