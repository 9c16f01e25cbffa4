#include <jansson.h>

#include "models/model.h"

static json_t *numbers_to_json(const double *numbers, size_t length, size_t stride)
{
    json_t *list = json_array();

    for (size_t i = 0; i < length; i++)
        json_array_append_new(list, json_real(numbers[i * stride]));
    return list;
}

static json_t *texts_to_json(const GPtrArray *texts)
{
    json_t *list = json_array();

    FOR_EACH_POINTER (const char, text, texts)
        json_array_append_new(list, json_string(text));
    return list;
}

static json_t *quantiser_to_json(const struct quantiser *quantiser)
{
    if (quantiser->kind == QUANTISING_CUTS)
        return json_pack(
            "{ss so}", "of", quantiser->label, "cuts",
            numbers_to_json(ELEMENT(double, quantiser->cuts, 0), quantiser->cuts->len, 1));
    return json_pack("{ss so}", "of", quantiser->label,
                     quantiser->kind == QUANTISING_PATTERNS ? "patterns" : "values",
                     texts_to_json(quantiser->texts));
}

static json_t *model_to_json(const struct model *model)
{
    json_t *observations = json_array(), *moves = json_array(), *emissions = json_array(),
           *counts = json_array();
    const struct hmm *hmm = &model->hmm;

    FOR_EACH (struct quantiser, quantiser, model->quantisers)
        json_array_append_new(observations, quantiser_to_json(quantiser));
    for (unsigned state = 0; state < hmm->states; state++) {
        json_array_append_new(moves, numbers_to_json(hmm_moves(hmm, state), hmm->states, 1));
        json_array_append_new(emissions,
                              numbers_to_json(hmm->emissions + state, hmm->outputs, hmm->states));
    }
    FOR_EACH (struct chain_step, step, model->chain.steps)
        json_array_append_new(counts,
                              json_pack("[iiI]", step->from, step->to, (json_int_t)step->count));
    return json_pack("{ss so so so so so s{sf so}}", "name", model->name, "states",
                     texts_to_json(model->states), "observations", observations, "initial",
                     numbers_to_json(hmm->initial, hmm->states, 1), "transitions", moves,
                     "emissions", emissions, "chain", "smoothing", model->chain.smoothing, "counts",
                     counts);
}

char *models_to_text(const GPtrArray *models)
{
    json_t *list = json_array();

    FOR_EACH_POINTER (const struct model, model, models)
        json_array_append_new(list, model_to_json(model));

    json_auto_t *file = json_pack("{si so}", "version", MODEL_FORMAT_VERSION, "models", list);
    g_autofree char *text = json_dumps(file, JSON_INDENT(1));
    return g_strconcat(text, "\n", NULL);
}
