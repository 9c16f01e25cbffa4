/*
 * A rule that reads hidden state: the forward method on pairs of a hidden state and a configuration
 * of the rule's monitor. It knows that monitor only by its kind.
 */
#include "monitors/belief.h"
#include "monitors/branches.h"
#include "monitors/runs.h"

#define ROUNDING 1e-12 /* by which a probability that equals the threshold may miss it */

/* One key's. */
struct product {
    struct branch *branches;
    struct belief *belief;   /* NULL if the model had no room for it */
    uint64_t rows;           /* of the belief, that the weights include */
    struct passage *passage; /* the same, with finer keys */
    struct alarm alarm;      /* the first of any branch's */
    int64_t last_timer_flag;
    bool is_pruned, was_above, may_have_been_above;
};

/* Hidden states that a step cannot tell apart. */
struct view {
    uint32_t states;
    uint64_t atoms;
    /* A step that left no older timer running does the same to all that differ only in those. */
    const struct branch *forgotten;
    struct branch *result;
    bool flags;
};

struct shared {
    struct grove grove;
    uint32_t classes[MAX_HIDDEN_STATES]; /* of states that no test tells apart */
    unsigned class_count, view_count;
    struct view views[MAX_HIDDEN_STATES];
    struct probability latest;
    uint64_t latest_step;
};

/* One step of one key. */
struct growth {
    struct turn *turn;
    struct grove *grove;
    struct branch *moved;
    double flagged, maybe_flagged;
    bool is_partial;
};

static void prepare_product(struct measure_state *state)
{
    const struct hidden_reading *hidden = state->measure->hidden;
    struct shared *shared = state->shared = g_new0(struct shared, 1);
    unsigned states = hmm_of(hidden->source)->states;
    uint32_t untested = (uint32_t)((1ULL << states) - 1);

    shared->grove = (struct grove){state, &chart_kind, &chart_branching, states};
    FOR_EACH_POINTER (const struct formula, test, hidden->state_tests) {
        if (untested >> test->index & 1)
            shared->classes[shared->class_count++] = 1U << test->index;
        untested &= ~(1U << test->index);
    }
    if (untested)
        shared->classes[shared->class_count++] = untested;
}

static void suppose(struct turn *turn, const struct view *view)
{
    turn->frame.hidden_state = __builtin_ctz(view->states);
    turn->frame.atoms = view->atoms;
}

static void find_views(struct turn *turn, bool has_events)
{
    struct shared *shared = turn->state->shared;

    shared->view_count = 0;
    for (unsigned i = 0; i < shared->class_count; i++) {
        struct view view = {shared->classes[i]};
        unsigned same = turn->state->measure->hidden->has_hidden_guards ? shared->view_count : 0;

        suppose(turn, &view);
        view.atoms = has_events ? shared->grove.branching->view(turn) : 0;
        while (same < shared->view_count && shared->views[same].atoms != view.atoms)
            same++;
        if (same == shared->view_count)
            shared->views[shared->view_count++] = view;
        else
            shared->views[same].states |= view.states;
    }
}

static bool wakes_product(struct turn *turn)
{
    const struct shared *shared = turn->state->shared;

    for (unsigned i = 0; i < shared->class_count; i++) {
        turn->frame.hidden_state = __builtin_ctz(shared->classes[i]);
        if (shared->grove.kind->wakes(turn))
            return true;
    }
    return false;
}

static void watch_timers(struct engine *engine, struct product *product)
{
    const struct alarm *first = NULL;

    for (const struct branch *branch = product->branches; branch; branch = branch->next)
        if (branch->first_due && (!first || is_earlier(branch->first_due, first)))
            first = branch->first_due;
    if (!first)
        cancel_alarm(engine, &product->alarm);
    else if (!product->alarm.place || product->alarm.due != first->due ||
             is_boundary(&product->alarm) != is_boundary(first))
        set_alarm(engine, &product->alarm, first->due, is_boundary(first));
}

static struct belief *belief_for(const struct turn *turn)
{
    const struct measure *rule = turn->state->measure, *model = rule->hidden->source;
    struct key key = project_key(turn->frame.key, rule->keys, model->keys);
    struct group *group = monitor_for(&turn->engine->states[model->index], &key);

    return group ? group->monitor : NULL;
}

static void *create_product(struct turn *turn)
{
    struct shared *shared = turn->state->shared;
    struct product *product = pool_take(&turn->engine->pool, sizeof(*product));
    struct branch *moved = NULL;

    product->alarm = (struct alarm){.state = turn->state, .group = turn->group, .owner = product};
    product->last_timer_flag = INT64_MIN;
    if (!(product->belief = belief_for(turn)))
        return product;
    product->rows = product->belief->rows;
    if (turn->state->measure->hidden->has_finer_keys)
        product->passage = passage_hold(product->belief, shared->grove.states);
    find_views(turn, false);
    for (const struct view *view = shared->views; view < shared->views + shared->view_count;
         view++) {
        suppose(turn, view);

        struct branch *branch = branch_new(&shared->grove, shared->grove.kind->create(turn));
        branch->next = moved;
        moved = branch;
        for (uint32_t rest = view->states; rest; rest &= rest - 1) {
            int state = __builtin_ctz(rest);

            branch->by_state[state].all = product->belief->states[state];
            branch->states |= (uint32_t)(product->belief->states[state] > 0) << state;
        }
    }
    gather_branches(&shared->grove, &product->branches, moved);
    watch_timers(turn->engine, product);
    return product;
}

/* Brings the weights up to the model's latest row. Returns whether any branch has none left. */
static bool catch_up(struct measure_state *state, struct product *product)
{
    const struct grove *grove = &((struct shared *)state->shared)->grove;
    const struct model_step *step =
        state->engine->states[state->measure->hidden->source->index].shared;
    struct passage *passage = product->passage;

    if (!product->belief || product->rows == product->belief->rows)
        return false;
    /* Two events of one row may disagree about a key. */
    state->omissions.unknown += !passage && (product->rows + 1 != product->belief->rows ||
                                             step->group->monitor != product->belief);
    product->rows = product->belief->rows;

    bool has_empty = reweigh_branches(
        grove, product->branches, passage ? passage_matrix(passage, grove->states) : step->matrix);
    if (passage) {
        product->passage = passage_hold(product->belief, grove->states);
        passage_release(passage);
    }
    return has_empty;
}

void catch_up_all(struct measure_state *rule)
{
    if (rule->measure->hidden->has_finer_keys)
        FOR_EACH_POINTER (struct group, group, rule->monitored)
            catch_up(rule, group->monitor);
}

static bool is_due(const struct alarm *timer, const struct alarm *fired)
{
    return timer && timer->due <= fired->due && (is_boundary(timer) || !is_boundary(fired));
}

/* Returns whether it flagged. */
static bool step_branch(struct growth *growth, struct branch *branch)
{
    struct turn *turn = growth->turn;
    struct branch_step step = {branch->is_vague};
    const struct alarm *fired = turn->cause.alarm;

    turn->branch = &step;
    if (!fired)
        growth->grove->kind->step(turn, branch->monitor);
    for (struct alarm *timer; fired && is_due(timer = growth->grove->branching->first_alarm(
                                                  turn->state, branch->monitor, NULL),
                                       fired);) {
        struct alarm own = *timer; /* the step may free it */

        cancel_alarm(turn->engine, timer);
        turn->cause.alarm = &own;
        growth->grove->kind->step(turn, branch->monitor);
    }
    turn->cause.alarm = fired;
    turn->branch = NULL;
    growth->is_partial |= step.is_partial;
    return step.has_flagged;
}

/* Steps the monitor, as the view's result. Returns whether that left no older timer running. */
static bool try_step(struct growth *growth, const struct branch *origin, struct view *view,
                     void *monitor)
{
    uint64_t began = growth->turn->engine->alarms_set, oldest = UINT64_MAX;

    view->result = branch_new(growth->grove, monitor);
    view->result->is_vague = origin->is_vague;
    view->flags = step_branch(growth, view->result);
    if (!origin->first_due || growth->turn->cause.alarm)
        return false;
    growth->grove->branching->first_alarm(growth->turn->state, monitor, &oldest);
    return oldest >= began;
}

static void find_result(struct growth *growth, struct branch *origin, struct view *view)
{
    const struct branching *branching = growth->grove->branching;
    bool may_forget = origin->first_due && !growth->turn->cause.alarm, has_forgotten = false;

    /* A vague one is large, and mostly of parts that differ only in their timers. */
    if (may_forget && origin->is_vague &&
        !(has_forgotten = try_step(growth, origin, view,
                                   branching->copy(growth->turn->state, origin->monitor, false))))
        branch_free(growth->grove, view->result);
    if (!has_forgotten)
        has_forgotten = try_step(growth, origin, view,
                                 origin->states & ~view->states || may_forget
                                     ? branching->copy(growth->turn->state, origin->monitor, true)
                                     : g_steal_pointer(&origin->monitor));
    view->forgotten = has_forgotten ? origin : NULL;
    view->result->next = growth->moved;
    growth->moved = view->result;
}

/* Sends the view's share of a branch's weight to where the step leads. */
static void grow(struct growth *growth, struct branch *origin, struct view *view)
{
    struct grove *grove = growth->grove;
    const struct branch *known = view->forgotten;

    if (!known || known->is_vague != origin->is_vague ||
        !grove->branching->match(grove->state, known->monitor, origin->monitor, false))
        find_result(growth, origin, view);

    double weight = move_weight(grove, origin, view->result, view->states, view->flags);
    if (view->flags)
        *(origin->is_vague ? &growth->maybe_flagged : &growth->flagged) += weight;
}

/* Of a branch that could be in any configuration. */
static double weight_that_may_flag(const struct growth *growth, const struct branch *branch)
{
    const struct shared *shared = growth->turn->state->shared;
    double total = 0;

    for (const struct view *view = shared->views; view < shared->views + shared->view_count;
         view++) {
        suppose(growth->turn, view);
        for (uint32_t rest = growth->grove->branching->may_flag(growth->turn) ? view->states : 0;
             rest; rest &= rest - 1)
            total += branch->by_state[__builtin_ctz(rest)].all;
    }
    return total;
}

static void grow_all(struct growth *growth, struct branch *branches)
{
    struct turn *turn = growth->turn;
    struct shared *shared = turn->state->shared;

    for (struct branch *branch = branches; branch; branch = branch->next) {
        if (!branch->monitor) {
            growth->maybe_flagged += weight_that_may_flag(growth, branch);
            continue;
        }
        if (turn->cause.alarm && !is_due(branch->first_due, turn->cause.alarm))
            continue;
        for (struct view *view = shared->views; view < shared->views + shared->view_count; view++) {
            suppose(turn, view);
            if (branch->states & view->states &&
                (turn->cause.alarm || growth->grove->branching->is_moved(turn, branch->monitor)))
                grow(growth, branch, view);
        }
    }
}

static struct probability probability_of(const struct growth *growth, const struct product *product)
{
    const struct grove *grove = growth->grove;
    struct weight sum = {0};

    for (const struct branch *branch = product->branches; branch; branch = branch->next)
        for (unsigned state = 0; state < grove->states; state++)
            add_weight(&sum, branch->by_state[state], 1);

    double scale = 1 / MAX(sum.all, LEAST_PROBABILITY);
    return (struct probability){MIN(growth->flagged * scale, 1), MIN(sum.flagged * scale, 1),
                                MIN((growth->flagged + growth->maybe_flagged) * scale, 1),
                                MIN(sum.maybe_flagged * scale, 1), product->is_pruned};
}

static void judge(const struct growth *growth, struct product *product,
                  const struct probability *probability)
{
    struct turn *turn = growth->turn;
    double threshold = turn->state->measure->hidden->threshold * (1 - ROUNDING);
    bool is_above = probability->ever >= threshold,
         may_be_above = probability->ever_at_most >= threshold;
    bool is_certain = probability->now >= threshold || (is_above && !product->was_above);
    bool is_possible =
        probability->now_at_most >= threshold || (may_be_above && !product->may_have_been_above);

    product->was_above = is_above;
    product->may_have_been_above = may_be_above;
    /* Several timers that are due together are one flag point. */
    if ((!is_certain && !is_possible) ||
        (turn->cause.alarm && product->last_timer_flag == turn->engine->now))
        return;
    if (turn->cause.alarm && is_certain)
        product->last_timer_flag = turn->engine->now;
    turn->state->counts.verdicts[TRUTH_UNKNOWN] += !is_certain;
    raise_flag(turn,
               (struct flag){.is_partial = growth->is_partial,
                             .is_incomplete = !is_certain,
                             .is_provisional = !is_certain,
                             .is_cumulative = (is_certain ? probability->now
                                                          : probability->now_at_most) < threshold,
                             .probability = probability});
}

static void step_product(struct turn *turn, void *monitor)
{
    struct shared *shared = turn->state->shared;
    struct product *product = monitor;
    struct growth growth = {turn, &shared->grove};
    bool has_empty = catch_up(turn->state, product);

    turn->state->omissions.refused += !product->belief;
    find_views(turn, !turn->cause.alarm);
    grow_all(&growth, product->branches);
    if (growth.moved || has_empty)
        product->is_pruned |= gather_branches(&shared->grove, &product->branches, growth.moved);
    if (growth.moved || has_empty || turn->cause.alarm)
        watch_timers(turn->engine, product);
    shared->latest = probability_of(&growth, product);
    shared->latest_step = turn->engine->steps;
    judge(&growth, product, &shared->latest);
}

struct probability latest_probability(const struct measure_state *rule)
{
    const struct shared *shared = rule->shared;

    return shared->latest_step == rule->engine->steps ? shared->latest : (struct probability){0};
}

static bool product_is_idle(const struct measure_state *state, const void *monitor)
{
    const struct grove *grove = &((const struct shared *)state->shared)->grove;
    const struct product *product = monitor;
    const struct branch *only = product->branches;

    if (!only)
        return true;
    for (unsigned i = 0; i < grove->states; i++)
        if (only->by_state[i].maybe_flagged > 0)
            return false;
    return !only->next && !only->is_vague && grove->kind->is_idle(state, only->monitor);
}

static const struct branch *likeliest_of(const struct grove *grove, const struct product *product)
{
    const struct branch *likeliest = NULL;

    for (const struct branch *branch = product->branches; branch; branch = branch->next)
        if (branch->monitor &&
            (!likeliest || branch_weight(grove, branch) > branch_weight(grove, likeliest)))
            likeliest = branch;
    return likeliest;
}

/* What is open in the likeliest configuration. */
static size_t finish_product(struct turn *turn, void *monitor, bool is_final)
{
    const struct grove *grove = &((const struct shared *)turn->state->shared)->grove;

    catch_up(turn->state, monitor);

    const struct branch *likeliest = likeliest_of(grove, monitor);
    return likeliest ? grove->kind->finish(turn, likeliest->monitor, is_final) : 0;
}

static void destroy_product(struct measure_state *state, void *monitor)
{
    struct product *product = monitor;

    for (struct branch *branch = product->branches, *next; branch; branch = next) {
        next = branch->next;
        branch_free(&((struct shared *)state->shared)->grove, branch);
    }
    passage_release(product->passage);
    cancel_alarm(state->engine, &product->alarm);
    pool_give(&state->engine->pool, product, sizeof(*product));
}

static void release_product(struct measure_state *state)
{
    struct shared *shared = state->shared;

    if (shared)
        g_free(shared->grove.table);
    g_free(shared);
}

static void portray_beliefs(const struct turn *turn, const struct belief *belief,
                            struct portrait *portrait)
{
    const struct shared *shared = turn->state->shared;

    for (unsigned state = 0; state < shared->grove.states; state++)
        portrait_add(portrait, PART_BELIEF, datum_real(belief->states[state]));
    for (int event = 0; event < turn->state->measure->chart->event_count; event++) {
        double chance = 0;

        for (const struct view *view = shared->views; view < shared->views + shared->view_count;
             view++)
            for (uint32_t rest = view->atoms >> event & 1 ? view->states : 0; rest;
                 rest &= rest - 1)
                chance += belief->states[__builtin_ctz(rest)];
        portrait_add(portrait, PART_EVENT_CHANCES, datum_real(chance));
    }
}

/* A vague branch is in no state for sure, so these too are lower bounds once it is pruned. */
static void portray_states(const struct turn *turn, const struct product *product, double total,
                           struct portrait *portrait)
{
    const struct grove *grove = &((const struct shared *)turn->state->shared)->grove;

    for (guint leaf = 1; leaf < turn->state->measure->chart->states->len; leaf++) {
        double weight = 0;

        for (const struct branch *branch = product->branches; branch; branch = branch->next)
            if (branch->monitor && !branch->is_vague &&
                ((const struct configuration *)branch->monitor)->runs[leaf])
                weight += branch_weight(grove, branch);
        if (weight > 0) {
            portrait_add(portrait, PART_STATES, datum_integer(leaf));
            portrait_add(portrait, PART_STATES, datum_real(weight / total));
        }
    }
}

static void portray_product(struct turn *turn, const void *monitor, struct portrait *portrait)
{
    const struct shared *shared = turn->state->shared;
    const struct product *product = monitor;
    const struct branch *likeliest = likeliest_of(&shared->grove, product);
    double total = LEAST_PROBABILITY;

    for (const struct branch *branch = product->branches; branch; branch = branch->next)
        total += branch_weight(&shared->grove, branch);
    portrait->probability = &shared->latest;
    if (product->belief)
        portray_beliefs(turn, product->belief, portrait);
    portray_states(turn, product, total, portrait);
    if (likeliest && !likeliest->is_vague) {
        portrait_add(portrait, PART_LIKELIEST,
                     datum_real(branch_weight(&shared->grove, likeliest) / total));
        portray_runs(turn, likeliest->monitor, portrait);
    }
}

const struct monitor_kind product_kind = {wakes_product,
                                          create_product,
                                          step_product,
                                          product_is_idle,
                                          finish_product,
                                          destroy_product,
                                          release_product,
                                          .prepare = prepare_product,
                                          .portray = portray_product};
