/* A model at work: each row's output, the forward step, and the values that come of it. */
#include "monitors/belief.h"

#include <math.h>

#include "base/diagnostics.h"

#define PASSAGES_KEPT 1024 /* besides two for each key of a rule */

static size_t belief_size(const struct measure *measure)
{
    return sizeof(struct belief) +
           (measure->observer->model ? hmm_of(measure)->states : 0) * sizeof(double);
}

static void prepare_model(struct measure_state *state)
{
    state->shared = g_new0(struct model_step, 1);
    state->counts.likelihood.product = 1;
}

static bool wakes_model(struct turn *turn)
{
    return is_triggered(turn, &turn->state->measure->update);
}

static void *create_belief(struct turn *turn)
{
    const struct measure *measure = turn->state->measure;
    struct belief *belief = pool_take(&turn->engine->pool, belief_size(measure));

    belief->output = NO_OUTPUT;
    if (measure->observer->model)
        memcpy(belief->states, hmm_of(measure)->initial, hmm_of(measure)->states * sizeof(double));
    return belief;
}

static void report_sighting(struct turn *turn, struct belief *belief)
{
    const struct observer *observer = turn->state->measure->observer;
    struct datum values[MAX_OBSERVATIONS];
    struct datum name =
        observer->sequence ? evaluate(observer->sequence, &turn->frame) : datum_undefined();
    struct sighting sighting = {turn->state->measure, turn->cause.row, .values = values};

    if ((observer->restart && holds(turn, observer->restart)) || !belief->rows++ ||
        (name.kind && datum_compare(&name, &belief->sequence_name) != 0)) {
        belief->sequence = turn->state->instances++;
        belief->rows = 1;
        datum_assign(&belief->sequence_name, name);
    }
    sighting.sequence = belief->sequence;
    sighting.goes_back = belief->rows > 1 && sighting.row->time < belief->time;
    belief->time = sighting.row->time;
    for (guint i = 0; i < turn->state->measure->statistic->model->observed->len; i++)
        values[i] = evaluate(observer->observed[i], &turn->frame);
    if (observer->label)
        sighting.label = evaluate(observer->label, &turn->frame);
    turn->engine->listener.on_sighting(&sighting, turn->engine->listener.context);
}

static unsigned output_of(struct turn *turn)
{
    const struct observer *observer = turn->state->measure->observer;
    const struct formula *const *observed = observer->observed;
    unsigned output = 0;
    bool is_unusable = false;

    FOR_EACH (struct quantiser, quantiser, observer->model->quantisers)
        output = output * bucket_count(quantiser) +
                 bucket_of(quantiser, evaluate(*observed++, &turn->frame), &is_unusable);
    turn->state->omissions.unknown += is_unusable;
    return output;
}

static void fill_matrix(struct model_step *step, const struct hmm *hmm, const struct belief *belief,
                        const double *before, bool is_marginal)
{
    const double *emissions = hmm_emissions(hmm, belief->output);

    for (unsigned to = 0; to < hmm->states; to++) {
        double gain = step->probability > 0 ? emissions[to] / step->probability : 1;

        for (unsigned from = 0; from < hmm->states; from++) {
            double move = belief->rows > 1 ? hmm_moves(hmm, from)[to] : from == to;

            /* A state that is ruled out must not grow without bound in a product of these. */
            step->matrix[from * hmm->states + to] = is_marginal        ? belief->states[to]
                                                    : before[from] > 0 ? move * gain
                                                                       : 0;
        }
    }
}

static void shorten_passages(struct measure_state *model)
{
    struct model_step *step = model->shared;
    size_t keys = 0;

    FOR_EACH_POINTER (const struct measure_state, state, model->engine->streamed)
        keys += state->measure->hidden ? state->groups.count : 0;
    if (++step->passages < PASSAGES_KEPT + 2 * keys)
        return;
    step->passages = 0;
    FOR_EACH_POINTER (struct measure_state, state, model->engine->streamed)
        if (state->measure->hidden && state->measure->hidden->source == model->measure)
            catch_up_all(state);
}

static void step_belief(struct turn *turn, void *monitor)
{
    struct measure_state *state = turn->state;
    struct model_step *step = state->shared;
    struct belief *belief = monitor;
    double before[MAX_HIDDEN_STATES];

    if (!turn->cause.row || !is_triggered(turn, &state->measure->update) ||
        !passes_guard(turn, &state->measure->update))
        return;
    if (!state->measure->observer->model) {
        if (turn->engine->listener.on_sighting)
            report_sighting(turn, belief);
        return;
    }

    const struct hmm *hmm = hmm_of(state->measure);
    for (unsigned i = 0; i < hmm->states; i++)
        before[i] = belief->states[i];
    step->step = turn->engine->steps;
    step->group = turn->group;
    step->previous_output = belief->output;
    belief->output = (int)output_of(turn);
    step->probability =
        hmm_forward(hmm, belief->rows++ ? before : NULL, belief->output, belief->states);
    likelihood_add(&state->counts.likelihood, step->probability);
    if (step->probability == 0 && state->counts.likelihood.impossible == 1)
        warn("row %lu is impossible under '%s', so it and any others like it say nothing of the "
             "state; learn with --smoothing above 0",
             turn->cause.row->number, state->measure->name);
    fill_matrix(step, hmm, belief, before, turn->engine->limits.is_marginal);
    if (belief->latest && passage_extend(belief, hmm->states, step->matrix))
        shorten_passages(state);
}

static bool belief_is_idle(const struct measure_state *state, const void *monitor)
{
    return false;
}

static void destroy_belief(struct measure_state *state, void *monitor)
{
    struct belief *belief = monitor;

    passage_release(belief->latest);
    datum_free(&belief->sequence_name);
    pool_give(&state->engine->pool, belief, belief_size(state->measure));
}

static void release_model(struct measure_state *state)
{
    g_free(state->shared);
}

const struct monitor_kind model_kind = {.prepare = prepare_model,
                                        .wakes = wakes_model,
                                        .create = create_belief,
                                        .step = step_belief,
                                        .is_idle = belief_is_idle,
                                        .destroy = destroy_belief,
                                        .release = release_model};

static struct datum bits_of(double probability)
{
    return datum_real(0 - log2(CLAMP(probability, LEAST_PROBABILITY, 1)));
}

struct datum model_value(const struct measure_state *model, const struct formula *formula,
                         const struct frame *frame)
{
    const struct model_step *step = model->shared;

    if (step->step != model->engine->steps)
        return datum_undefined();

    const struct belief *belief = step->group->monitor;
    if (formula->index == MODEL_SURPRISE)
        return bits_of(step->probability);
    if (formula->index == MODEL_CHAIN_SURPRISE)
        return bits_of(chain_probability(&model->measure->observer->model->chain,
                                         step->previous_output, belief->output));

    struct frame supposing = *frame;
    double total = 0;
    for (supposing.hidden_state = 0; supposing.hidden_state < hmm_of(model->measure)->states;
         supposing.hidden_state++) {
        enum decision verdict = decide(formula->operands[0], &supposing);

        if (verdict == DECIDED_FAILURE)
            return datum_failure();
        total += verdict == DECIDED_TRUE ? belief->states[supposing.hidden_state] : 0;
    }
    return datum_real(MIN(total, 1));
}

static void report_belief(struct engine *engine, const struct measure_state *model)
{
    const struct group *group = ((const struct model_step *)model->shared)->group;
    struct belief_report report; /* too large to clear */

    report.measure = model->measure;
    report.key = &group->key;
    report.row = engine->row;
    report.states = ((const struct belief *)group->monitor)->states;
    report.rule_count = 0;
    FOR_EACH_POINTER (const struct measure_state, state, engine->streamed) {
        const struct hidden_reading *hidden = state->measure->hidden;

        if (!hidden || hidden->source != model->measure ||
            (hidden->has_finer_keys && !(state->measure->events & engine->row->labels)))
            continue;
        report.rules[report.rule_count].measure = state->measure;
        report.rules[report.rule_count++].probability = latest_probability(state);
    }
    engine->listener.on_belief(&report, engine->listener.context);
}

void report_beliefs(struct engine *engine)
{
    FOR_EACH_POINTER (const struct measure_state, state, engine->streamed)
        if (state->measure->observer &&
            ((const struct model_step *)state->shared)->step == engine->steps)
            report_belief(engine, state);
}
