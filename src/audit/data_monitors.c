/* A monitor in the page's data: what it is, its keys, and the steps that were kept. */
#include "audit/data.h"

#define EXACT_IN_SCRIPT ((wide_integer)1 << 53)

static const char *const part_keys[PARTS] = {
    [PART_STATES] = "states",         [PART_RUNS] = "runs",           [PART_VALUES] = "values",
    [PART_STATISTICS] = "statistics", [PART_DEADLINES] = "deadlines", [PART_BELIEF] = "belief",
    [PART_EVENT_CHANCES] = "chances", [PART_LIKELIEST] = "likeliest"};

const char *argument_text(const struct chart *chart, guint index)
{
    const struct expression *argument = chart->arguments[index];

    return argument->kind == EXPRESSION_NAME ? argument->text : span_label(argument->span);
}

void put_bits(struct sink *sink, const char *key, uint64_t mask)
{
    json_open(sink, key, '[');
    for (; mask; mask &= mask - 1)
        json_put_count(sink, NULL, __builtin_ctzll(mask));
    json_close(sink, ']');
}

static void put_state(struct sink *sink, const struct chart *chart,
                      const struct state_syntax *state)
{
    json_open(sink, NULL, '{');
    json_put_text(sink, "name", state->name);
    json_put_datum(sink, "parent", datum_integer(state->parent));
    json_open(sink, "transitions", '[');
    FOR_EACH (struct transition_syntax, transition, state->transitions) {
        json_open(sink, NULL, '{');
        put_printable(sink, "trigger", span_label(transition->trigger->span));
        put_printable(sink, "guard",
                      transition->guard ? span_label(transition->guard->span) : NULL);
        json_put_text(sink, "target", transition->target ? transition->target->text : NULL);
        json_close(sink, '}');
    }
    json_close(sink, ']');
    json_close(sink, '}');
}

static void put_chart(struct sink *sink, const struct audit *audit, const struct chart *chart)
{
    static const char *const member_keys[MEMBER_KINDS] = {"variables", "timers", "queues"};
    const struct chart_syntax *syntax = chart->syntax;

    json_open(sink, "chart", '{');
    put_printable(sink, "meaning", syntax->head.summary);
    json_put_text(sink, "svg", g_hash_table_lookup(audit->drawings, syntax));
    json_open(sink, "events", '[');
    for (guint i = 0; i < syntax->head.formals->len; i++) {
        if (ELEMENT(struct formal, syntax->head.formals, i)->type)
            continue;
        json_open(sink, NULL, '{');
        json_put_text(sink, "name", ELEMENT(struct formal, syntax->head.formals, i)->name);
        put_printable(sink, "text", argument_text(chart, i));
        json_close(sink, '}');
    }
    json_close(sink, ']');
    json_open(sink, "states", '[');
    FOR_EACH (struct state_syntax, state, syntax->states)
        put_state(sink, chart, state);
    json_close(sink, ']');
    for (int kind = 0; kind < MEMBER_KINDS; kind++) {
        json_open(sink, member_keys[kind], '[');
        FOR_EACH (struct state_syntax, state, syntax->states)
            FOR_EACH (struct field, member, state->members[kind])
                json_put_text(sink, NULL, member->name);
        json_close(sink, ']');
    }
    json_close(sink, '}');
}

static void put_model(struct sink *sink, const struct hidden_reading *hidden)
{
    json_open(sink, "model", '{');
    json_put_text(sink, "name", hidden->source->name);
    json_put_real(sink, "threshold", hidden->threshold);
    json_open(sink, "states", '[');
    FOR_EACH_POINTER (const char, state, hidden->source->observer->model->states)
        put_printable(sink, NULL, state);
    json_close(sink, ']');
    json_close(sink, '}');
}

/* Those of PART_VALUES. */
static GPtrArray *value_names(const struct measure *measure)
{
    GPtrArray *names = keep_list();

    if (measure->temporal)
        FOR_EACH (struct shown, term, measure->temporal->shown)
            g_ptr_array_add(names, (void *)term->label);
    if (measure->signal)
        FOR_EACH (struct slot, slot, measure->signal->slots)
            if (slot->name)
                g_ptr_array_add(names, (void *)slot->name);
    return names;
}

/* A number if the script can hold it, null if it is undefined, and otherwise as a person reads it.
 */
static void put_value(struct sink *sink, struct datum value, bool hides_text)
{
    if (value.kind == DATUM_REAL || value.kind == DATUM_TRUTH ||
        (!value.kind && !value.is_failure) ||
        (value.kind == DATUM_INTEGER && ABS(value.integer) <= EXACT_IN_SCRIPT)) {
        json_put_datum(sink, NULL, value);
        return;
    }

    g_autoptr(GString) text = g_string_new(NULL);
    append_value(text, value, hides_text);
    put_printable(sink, NULL, text->str);
}

static void put_parts(struct sink *sink, const struct audit *audit, const struct step *step,
                      const GPtrArray *names)
{
    const struct datum *value = step->values;

    for (int part = 0; part < PARTS; part++) {
        if (!step->counts[part])
            continue;
        json_open(sink, part_keys[part], '[');
        for (unsigned i = 0; i < step->counts[part]; i++)
            put_value(sink, *value++,
                      part != PART_STATISTICS &&
                          hides_text_of(audit, part == PART_VALUES ? names->pdata[i] : ""));
        json_close(sink, ']');
    }
}

/* Each is its state, its place among that state's, and the leaf that it leads to. */
static void put_transitions(struct sink *sink, const struct step *step)
{
    json_open(sink, "taken", '[');
    for (unsigned i = 0; i < step->transition_count; i++) {
        const struct transition *transition = step->transitions[i];
        const GArray *written =
            ELEMENT(struct state_syntax, step->measure->chart->syntax->states, transition->source)
                ->transitions;

        json_open(sink, NULL, '[');
        json_put_count(sink, NULL, transition->source);
        json_put_count(sink, NULL,
                       transition->syntax - ELEMENT(struct transition_syntax, written, 0));
        json_put_count(sink, NULL, MAX(transition->leaf, 0));
        json_close(sink, ']');
    }
    json_close(sink, ']');
}

static void put_step(struct sink *sink, const struct audit *audit, const struct step *step,
                     const GPtrArray *names)
{
    static const char *const causes[] = {"row", "update", "timer", "end"};

    json_open(sink, NULL, '{');
    json_put_count(sink, "serial", step->serial);
    json_put_count(sink, "ordinal", step->ordinal);
    json_put_count(sink, "time", step->time);
    json_put_escaped(sink, "cause", causes[step->cause]);
    if (step->row)
        json_put_count(sink, "row", step->row->number);
    else
        json_put_count(sink, "rows_before", step->rows_before);
    if (step->cause == STEP_TIMER && step->measure->chart && !step->measure->hidden)
        json_put_count(sink, "timer", step->timer);
    json_put_text(sink, "source", step->source ? step->source->name : NULL);
    put_bits(sink, "events", step->events);
    json_put_count(sink, "open", step->open);
    if (step->measure->chart && step->transition_count)
        put_transitions(sink, step);
    put_parts(sink, audit, step, names);
    if (step->probability)
        json_put_probability(sink, "probability", step->probability);
    json_put_text(sink, "flag", step->flag);
    if (step->is_suppressed)
        json_put_flag(sink, "is_suppressed", true);
    if (step->milestones[0]) {
        json_open(sink, "milestones", '[');
        for (int i = MILESTONES; i-- > 0;)
            if (step->milestones[i])
                json_put_count(sink, NULL, step->milestones[i]);
        json_close(sink, ']');
    }
    json_close(sink, '}');
}

static int by_key(const void *a, const void *b)
{
    return compare_keys(&(*(const struct step *const *)a)->trail->key,
                        &(*(const struct step *const *)b)->trail->key);
}

static void put_keys(struct sink *sink, struct audit *audit, const struct measure *measure,
                     const GPtrArray *all)
{
    g_autoptr(GPtrArray) steps = g_ptr_array_new();
    const GPtrArray *names = value_names(measure);

    json_open(sink, "value_names", '[');
    FOR_EACH_POINTER (const char, name, names)
        put_printable(sink, NULL, name);
    json_close(sink, ']');
    FOR_EACH_POINTER (struct step, step, all)
        if (step->measure == measure)
            g_ptr_array_add(steps, step);
    g_ptr_array_sort(steps, by_key); /* stable */
    json_open(sink, "keys", '[');
    for (guint i = 0; i < steps->len;) {
        const struct trail *trail = ((const struct step *)steps->pdata[i])->trail;
        g_autofree char *text = key_to_text(sink, measure, &trail->key);

        json_open(sink, NULL, '{');
        put_printable(sink, "text", text);
        json_put_count(sink, "flag_count", trail->flags);
        json_put_count(sink, "step_count", trail->steps);
        json_open(sink, "steps", '[');
        for (; i < steps->len && ((const struct step *)steps->pdata[i])->trail == trail; i++)
            put_step(sink, audit, steps->pdata[i], names);
        json_close(sink, ']');
        json_close(sink, '}');
    }
    json_close(sink, ']');
}

void put_monitor(struct sink *sink, struct audit *audit, const struct measure *measure,
                 const GPtrArray *steps, struct moment_in_log end)
{
    static const char *const kinds[] = {[DECLARED_RULE] = "rule",
                                        [DECLARED_MONITOR] = "mon",
                                        [DECLARED_ALARM] = "alarm",
                                        [DECLARED_SAFETY] = "safety"};
    struct monitor_history *history = audit->history.monitors[measure->index];

    json_open(sink, NULL, '{');
    put_declaration(sink, measure);
    json_put_text(sink, "kind", kinds[measure->statistic->kind]);
    json_put_flag(sink, "is_incomplete", engine_is_incomplete(audit->engine, measure));
    json_put_count(sink, "step_count", history->steps);
    json_put_count(sink, "flag_count", history->flags);
    json_put_count(sink, "flagged_keys", history->flagged_keys);
    put_bits(sink, "events", measure->events);
    json_open(sink, "statistic_names", '[');
    FOR_EACH_POINTER (const struct formula, formula, measure->named)
        put_printable(sink, NULL, formula->measure->name);
    json_close(sink, ']');
    if (measure->chart)
        put_chart(sink, audit, measure->chart);
    if (measure->hidden)
        put_model(sink, measure->hidden);
    json_put_series(sink, "flag_series", &history->flag_series, end);
    json_put_series(sink, "now_series", &history->now_series, end);
    json_put_series(sink, "ever_series", &history->ever_series, end);
    put_keys(sink, audit, measure, steps);
    json_close(sink, '}');
}
