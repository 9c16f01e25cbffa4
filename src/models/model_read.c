/* A model's file may have been edited, so nothing in it is trusted. */
#include <jansson.h>
#include <math.h>

#include "base/diagnostics.h"
#include "base/text_file.h"
#include "models/model.h"

#define SUM_TOLERANCE 1e-6
#define MAX_MODEL_MEBIBYTES 256 /* the tables of the largest model take about 60 */

static bool refuse(const struct model *model, const char *format, ...) G_GNUC_PRINTF(2, 3);

static bool refuse(const struct model *model, const char *format, ...)
{
    va_list values;

    va_start(values, format);
    g_autofree char *problem = g_strdup_vprintf(format, values);
    va_end(values);
    return fail("%s: in the model '%s', %s", model->path, model->name, problem);
}

static bool read_states(struct model *model, const json_t *names)
{
    if (json_array_size(names) - 1 >= MAX_HIDDEN_STATES)
        return refuse(model, "\"states\" must list from 1 to %d names", MAX_HIDDEN_STATES);
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));

        if (!name || text_index(model->states, name) >= 0)
            return refuse(model, "state %zu needs a name of its own", i + 1);
        g_ptr_array_add(model->states, keep(g_strdup(name)));
    }
    return true;
}

static bool read_quantiser(struct model *model, const json_t *object)
{
    const char *label = json_string_value(json_object_get(object, "of")), *problem = NULL;
    const json_t *cuts = json_object_get(object, "cuts"),
                 *patterns = json_object_get(object, "patterns");
    const json_t *items = cuts ?: patterns ?: json_object_get(object, "values");
    struct quantiser quantiser = quantiser_new(keep(g_strdup(label)));

    if (!label || !json_is_array(items))
        return refuse(
            model,
            "an observation needs \"of\", and a list of \"cuts\", \"patterns\" or \"values\"");
    quantiser.kind = cuts ? QUANTISING_CUTS : patterns ? QUANTISING_PATTERNS : QUANTISING_VALUES;
    for (size_t i = 0; !problem && i < json_array_size(items); i++) {
        const json_t *item = json_array_get(items, i);

        problem = cuts ? quantiser_add_cut(&quantiser,
                                           json_is_number(item) ? json_number_value(item) : NAN)
                       : quantiser_add_text(&quantiser, quantiser.kind, json_string_value(item));
    }
    g_array_append_val(model->quantisers, quantiser);
    return !problem || refuse(model, "at the observation '%s', %s", label, problem);
}

static bool read_distribution(const struct model *model, const char *what, const json_t *numbers,
                              size_t length, size_t stride, double *into)
{
    double total = 0;

    if (json_array_size(numbers) != length)
        return refuse(model, "%s must be a list of %zu probabilities, and has %zu", what, length,
                      json_array_size(numbers));
    for (size_t i = 0; i < length; i++) {
        const json_t *number = json_array_get(numbers, i);

        total += into[i * stride] = json_number_value(number);
        if (!json_is_number(number) || into[i * stride] < 0)
            return refuse(model, "entry %zu of %s is no probability", i + 1, what);
    }
    if (fabs(total - 1) > SUM_TOLERANCE)
        return refuse(model, "the probabilities of %s sum to %.9g, not to 1", what, total);
    for (size_t i = 0; i < length; i++)
        into[i * stride] /= total;
    return true;
}

static bool read_tables(struct model *model, const json_t *object)
{
    const json_t *moves = json_object_get(object, "transitions"),
                 *emissions = json_object_get(object, "emissions");
    struct hmm *hmm = &model->hmm;

    *hmm = hmm_new(model->states->len, output_count(model->quantisers));
    keep(hmm->initial);
    if (json_array_size(moves) != hmm->states || json_array_size(emissions) != hmm->states)
        return refuse(
            model,
            "\"transitions\" and \"emissions\" must each have a list for each of the %u states",
            hmm->states);
    for (unsigned state = 0; state < hmm->states; state++) {
        const char *name = model->states->pdata[state];
        g_autofree char *from = g_strdup_printf("the transitions from %s", name);
        g_autofree char *in = g_strdup_printf("the emissions in %s", name);

        if (!read_distribution(model, from, json_array_get(moves, state), hmm->states, 1,
                               hmm_moves(hmm, state)) ||
            !read_distribution(model, in, json_array_get(emissions, state), hmm->outputs,
                               hmm->states, hmm->emissions + state))
            return false;
    }
    return read_distribution(model, "\"initial\"", json_object_get(object, "initial"), hmm->states,
                             1, hmm->initial);
}

static bool read_chain(struct model *model, const json_t *object)
{
    const json_t *counts = json_object_get(object, "counts");
    double outputs = model->hmm.outputs;

    model->chain =
        chain_new(model->hmm.outputs, json_number_value(json_object_get(object, "smoothing")));
    if (model->chain.smoothing < 0)
        return refuse(model, "the chain's smoothing is below 0");
    for (size_t i = 0; i < json_array_size(counts); i++) {
        double from, to, count;

        if (json_unpack(json_array_get(counts, i), "[FFF!]", &from, &to, &count) != 0 ||
            from < NO_OUTPUT || from >= outputs || to < 0 || to >= outputs || count < 0 ||
            count > 0x1p63)
            return refuse(model, "entry %zu of the chain's counts is not [output, output, count]",
                          i + 1);
        chain_add(&model->chain, (struct chain_step){(int)from, (int)to, count});
    }
    return true;
}

static bool read_model(struct model *model, const json_t *object)
{
    const json_t *observations = json_object_get(object, "observations");

    if (!model->name)
        return fail("%s: a model has no \"name\"", model->path);
    for (size_t i = 0; i < json_array_size(observations); i++)
        if (!read_quantiser(model, json_array_get(observations, i)))
            return false;
    if (output_count(model->quantisers) > MAX_OUTPUTS)
        return refuse(model, "the buckets make more than %d outputs", MAX_OUTPUTS);
    return read_states(model, json_object_get(object, "states")) && read_tables(model, object) &&
           read_chain(model, json_object_get(object, "chain"));
}

bool models_read(const char *path, GPtrArray *models)
{
    g_autofree char *text = read_text_file(path, MAX_MODEL_MEBIBYTES);
    json_error_t error;

    if (!text)
        return false;
    json_auto_t *file = json_loads(text, JSON_DECODE_INT_AS_REAL | JSON_REJECT_DUPLICATES, &error);
    if (!file)
        return fail("%s:%d:%d: this is no model file: %s", path, error.line, error.column,
                    error.text);

    const json_t *list = json_object_get(file, "models");
    double version = json_number_value(json_object_get(file, "version"));
    if (version > MODEL_FORMAT_VERSION)
        return fail("%s has format version %g, and this contrace reads up to %d; use a newer one",
                    path, version, MODEL_FORMAT_VERSION);
    if (version != MODEL_FORMAT_VERSION || !json_array_size(list))
        return fail(
            "%s is no model file, which has \"version\" and \"models\"; 'contrace learn' makes one",
            path);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *object = json_array_get(list, i);
        struct model model = {keep(g_strdup(json_string_value(json_object_get(object, "name")))),
                              path, keep_list(), keep_array(sizeof(struct quantiser))};

        if (!read_model(&model, object))
            return false;
        g_ptr_array_add(models, KEEP_COPY(model));
    }
    return true;
}
