/* Temporal monitors: a set of obligations, each rewritten at each row. */
#include <string.h>

#include "monitors/monitor.h"
#include "monitors/residual.h"

struct obligations {
    GPtrArray *owed;
    GQueue trace; /* the latest rows, oldest first */
    bool past[];  /* three times: now, for the next row, and at first */
};

static struct terms *terms_of(struct measure_state *state)
{
    return state->shared = state->shared ?: terms_new(state->measure->temporal->formula);
}

static bool wakes_temporal(struct turn *turn)
{
    return true;
}

static void *create_temporal(struct turn *turn)
{
    struct terms *terms = terms_of(turn->state);
    struct obligations *obligations = g_malloc0(sizeof(*obligations) + 3 * past_count(terms));

    obligations->owed = g_ptr_array_new();
    first_past(terms, obligations->past);
    memcpy(obligations->past + 2 * past_count(terms), obligations->past, past_count(terms));
    if (!turn->state->measure->temporal->rearms)
        g_ptr_array_add(obligations->owed, (void *)residual_of_formula(terms));
    return obligations;
}

static void free_traced(void *pointer)
{
    struct traced_row *traced = pointer;

    for (size_t i = 0; i < traced->count; i++)
        datum_free(&traced->values[i]);
    g_free(traced);
}

static struct traced_row *trace_row(struct turn *turn)
{
    const GArray *shown = turn->state->measure->temporal->shown;
    struct traced_row *traced = g_malloc0(sizeof(*traced) + shown->len * sizeof(struct datum));

    traced->time = turn->engine->now;
    traced->number = turn->cause.row->number;
    FOR_EACH (struct shown, term, shown)
        traced->values[traced->count++] = datum_copy(evaluate(term->formula, &turn->frame));
    return traced;
}

static void report(struct turn *turn, const struct obligations *obligations, bool is_provisional)
{
    const struct temporal_monitor *monitor = turn->state->measure->temporal;
    struct flag flag = {.trace = &obligations->trace, .is_provisional = is_provisional};
    struct traced_row *shown = turn->cause.row ? trace_row(turn) : NULL;

    flag.shown = shown;
    if (shown && monitor->caller) {
        flag.caller = evaluate(monitor->caller, &turn->frame);
        flag.comm = evaluate(monitor->comm, &turn->frame);
    }
    raise_flag(turn, flag);
    if (shown)
        free_traced(shown);
}

static int by_address(const void *a, const void *b)
{
    return COMPARE(*(const uintptr_t *)a, *(const uintptr_t *)b);
}

/* Keeps the advanced ones, which follow the first `count`. Returns whether any has failed. */
static bool keep_open(struct turn *turn, GPtrArray *owed, guint count)
{
    const struct terms *terms = turn->state->shared;
    const struct term *previous = NULL;
    bool has_failed = false;
    guint kept = 0;

    if (owed->len - count > 1)
        qsort(owed->pdata + count, owed->len - count, sizeof(void *), by_address);
    for (guint i = count; i < owed->len; previous = owed->pdata[i++]) {
        const struct term *residual = owed->pdata[i];

        has_failed |= residual_is(terms, residual, false);
        if (residual == previous || residual_is(terms, residual, false) ||
            residual_is(terms, residual, true))
            continue;
        if (turn->state->instances + kept >= turn->engine->limits.capacity + count)
            turn->state->omissions.refused++;
        else
            owed->pdata[kept++] = (void *)residual;
    }
    owed->len = kept;
    turn->state->instances +=
        (size_t)kept - (turn->state->measure->temporal->rearms ? count : kept);
    return has_failed;
}

static void collect_garbage(struct measure_state *state)
{
    FOR_EACH_POINTER (const struct group, group, state->monitored)
        FOR_EACH_POINTER (const struct term, residual, ((struct obligations *)group->monitor)->owed)
            residual_mark(residual);
    terms_sweep(state->shared);
}

static void step_temporal(struct turn *turn, void *monitor)
{
    const struct measure *measure = turn->state->measure;
    struct obligations *obligations = monitor;
    struct terms *terms = turn->state->shared;
    GPtrArray *owed = obligations->owed;
    guint count = owed->len;
    bool *next = obligations->past + past_count(terms);

    if (!turn->cause.row || (!count && !measure->temporal->rearms))
        return;
    terms_take_row(terms, &turn->frame, obligations->past);

    bool is_known = next_past(terms, next);
    for (guint i = 0; is_known && i < count + measure->temporal->rearms; i++) {
        const struct term *residual =
            residual_advance(terms, i < count ? owed->pdata[i] : residual_of_formula(terms));

        g_ptr_array_add(owed, (void *)residual);
        is_known = residual != NULL;
    }
    if (!is_known) {
        owed->len = count;
        turn->state->omissions.unknown++;
        turn->state->counts.verdicts[TRUTH_UNKNOWN]++;
        return;
    }
    memcpy(obligations->past, next, past_count(terms));
    if (measure->statistic->trace_length)
        g_queue_push_tail(&obligations->trace, trace_row(turn));
    if (obligations->trace.length > measure->statistic->trace_length)
        free_traced(g_queue_pop_head(&obligations->trace));
    if (keep_open(turn, owed, count))
        report(turn, obligations, false);
    else
        turn->state->counts.verdicts[TRUTH_TRUE]++;
    if (terms_need_sweeping(terms))
        collect_garbage(turn->state);
}

/* The rows that are kept for a report give way to a new key. */
static bool temporal_is_idle(const struct measure_state *state, const void *monitor)
{
    const struct obligations *obligations = monitor;
    size_t count = past_count(state->shared);

    return state->measure->temporal->rearms && !obligations->owed->len &&
           (!obligations->trace.length || state->is_crowded) &&
           memcmp(obligations->past, obligations->past + 2 * count, count) == 0;
}

static size_t finish_temporal(struct turn *turn, void *monitor, bool is_final)
{
    const struct obligations *obligations = monitor;

    FOR_EACH_POINTER (const struct term, residual, obligations->owed) {
        if (!residual_at_end(turn->state->shared, residual, obligations->past)) {
            report(turn, obligations, !is_final);
            break;
        }
    }
    return is_final ? 0 : obligations->owed->len;
}

static void destroy_temporal(struct measure_state *state, void *monitor)
{
    struct obligations *obligations = monitor;

    g_ptr_array_unref(obligations->owed);
    g_queue_clear_full(&obligations->trace, free_traced);
    g_free(obligations);
}

static void release_terms(struct measure_state *state)
{
    if (state->shared)
        terms_free(state->shared);
}

static void portray_temporal(struct turn *turn, const void *monitor, struct portrait *portrait)
{
    portrait->open = ((const struct obligations *)monitor)->owed->len;
    FOR_EACH (struct shown, term, turn->state->measure->temporal->shown)
        portrait_add(portrait, PART_VALUES,
                     turn->cause.row ? evaluate(term->formula, &turn->frame) : datum_undefined());
}

const struct monitor_kind temporal_kind = {
    wakes_temporal,  create_temporal,  step_temporal, temporal_is_idle,
    finish_temporal, destroy_temporal, release_terms, .portray = portray_temporal};
