/* Reports the steps of monitors. It wraps their kinds, so that an engine without on_step pays
 * nothing. */
#include "monitors/runs.h"

struct watched {
    struct monitor_kind outer; /* first, so that a state's kind leads back to this */
    const struct monitor_kind *inner;
};

static const struct monitor_kind *inner_kind(const struct turn *turn)
{
    return ((const struct watched *)turn->state->kind)->inner;
}

void report_add_move(struct step_report *report, const struct run *run, const struct run *original,
                     const struct transition *transition)
{
    g_array_append_vals(report->moves, &(struct move){run, original, run->leaf, transition}, 1);
}

static void report_step(struct turn *turn, const void *monitor)
{
    struct engine *engine = turn->engine;
    struct step_report *report = engine->report;
    struct portrait *portrait = &report->portrait;
    const struct cause *cause = &turn->cause;

    report->measure = turn->state->measure;
    report->key = turn->frame.key;
    report->time = engine->now - engine->start;
    report->cause = cause->update  ? STEP_UPDATE
                    : cause->row   ? STEP_ROW
                    : cause->alarm ? STEP_TIMER
                                   : STEP_END;
    report->has_row = engine->row != NULL;
    report->source = cause->update ? cause->update->measure : NULL;
    report->timer = cause->alarm ? cause->alarm->timer : 0;
    portrait->open = 0;
    portrait->events = cause->row ? cause->row->labels & report->measure->events : 0;
    portrait->probability = NULL;
    memset(portrait->counts, 0, sizeof(portrait->counts));
    inner_kind(turn)->portray(turn, monitor, portrait);
    FOR_EACH_POINTER (const struct formula, formula, report->measure->named)
        portrait_add(portrait, PART_STATISTICS, evaluate(formula, &turn->frame));
    engine->listener.on_step(report, engine->listener.context);
    report->moves->len = 0;
}

static bool wakes_watched(struct turn *turn)
{
    bool wakes = inner_kind(turn)->wakes(turn);

    if (!wakes && !turn->state->measure->hidden)
        report_step(turn, NULL);
    return wakes;
}

static void step_watched(struct turn *turn, void *monitor)
{
    inner_kind(turn)->step(turn, monitor);
    report_step(turn, monitor);
}

static size_t finish_watched(struct turn *turn, void *monitor, bool is_final)
{
    size_t open = inner_kind(turn)->finish(turn, monitor, is_final);

    report_step(turn, monitor);
    return open;
}

static struct step_report *new_report()
{
    struct step_report *report = KEEP_NEW(struct step_report);

    report->moves = keep_array(sizeof(struct move));
    for (int part = 0; part < PARTS; part++)
        report->portrait.parts[part] = keep_array(sizeof(struct datum));
    return report;
}

const struct monitor_kind *watched_kind(struct measure_state *state,
                                        const struct monitor_kind *kind)
{
    if (!kind || !kind->portray || state->measure->statistic->kind == DECLARED_EVENT)
        return kind;

    struct watched watched = {*kind, kind};

    state->engine->report = state->engine->report ?: new_report();
    watched.outer.wakes = wakes_watched;
    watched.outer.step = step_watched;
    /* Only these can flag at the end. */
    if (state->measure->temporal)
        watched.outer.finish = finish_watched;
    return &KEEP_COPY(watched)->outer;
}
