/* The engine's life, and reading its statistics. */
#include "monitors/belief.h"

struct key project_key(const struct key *key, const GArray *given, const GArray *wanted)
{
    struct key part = {0};

    FOR_EACH (struct field, name, wanted)
        part.values[part.count++] = key->values[key_index(given, name->name)];
    return part;
}

static const struct monitor_kind *kind_of(const struct measure *measure)
{
    if (measure->hidden || measure->observer)
        return measure->hidden ? &product_kind : &model_kind;
    return measure->chart      ? &chart_kind
           : measure->temporal ? &temporal_kind
           : measure->signal   ? &signal_kind
                               : NULL;
}

struct engine *engine_new(const struct network *network, struct engine_limits limits, int64_t start,
                          struct engine_listener listener)
{
    struct engine *engine = KEEP_NEW(struct engine);

    *engine =
        (struct engine){.network = network,
                        .listener = listener,
                        .limits = limits,
                        .start = start,
                        .now = start,
                        .states = keep(g_new0(struct measure_state, network->measures->len)),
                        .streamed = keep_list(),
                        .updates = keep_array(sizeof(struct update)),
                        .queue = {INT64_MIN, .earlier = &engine->queue, .later = &engine->queue},
                        .alarms = keep_list()};
    FOR_EACH_POINTER (const struct measure, measure, network->measures) {
        struct measure_state *state = &engine->states[measure->index];

        state->measure = measure;
        state->engine = engine;
        state->turn = KEEP_NEW(struct turn);
        *state->turn = (struct turn){engine, state, .frame = frame_for(engine, measure, NULL)};
        state->kind = listener.on_step ? watched_kind(state, kind_of(measure)) : kind_of(measure);
        state->monitored = keep_list();
        memory_init(&state->untouched, measure);
        FOR_EACH_POINTER (const struct formula, column, measure->columns)
            state->keeps_opening |= column->from_opening;
        /* A rule waits for its model to be learned. */
        if (!measure->is_streamed || (measure->hidden && !measure->hidden->source->observer->model))
            continue;
        g_ptr_array_add(engine->streamed, state);
        if (state->kind && state->kind->prepare)
            state->kind->prepare(state);
        start_timers(engine, state);
        if (state->kind && !measure->keys->len)
            start_monitor(state);
        else if (!measure->keys->len && measure->timers->len)
            start_key_timers(engine, state, add_group(state, &(struct key){0}));
    }
    return engine;
}

void engine_free(struct engine *engine)
{
    /* Those that read another go first. */
    for (guint index = engine->network->measures->len; index-- > 0;) {
        struct measure_state *state = &engine->states[index];
        const struct measure *measure = state->measure;

        for (guint i = 0; state->timers && i < measure->timers->len; i++)
            cancel_alarm(engine, &state->timers[i]);
        clear_groups(state);
        memory_free(&state->untouched, measure);
        g_free(state->timers);
        if (state->kind && state->kind->release)
            state->kind->release(state);
    }
    pool_clear(&engine->pool);
}

void engine_step(struct engine *engine, const struct row *row)
{
    if (row->time >= engine->nothing_due_before)
        fire_alarms(engine, row->time, false);
    engine->now = MAX(engine->now, row->time);
    if (row->present)
        take_step(engine, row, NULL);
}

void engine_advance(struct engine *engine, int64_t time)
{
    fire_alarms(engine, time, true);
}

void engine_note_loss(struct engine *engine, bool only_rows)
{
    if (!engine->lost_rows && engine->listener.on_loss)
        engine->listener.on_loss(NULL, engine->now, engine->listener.context);
    engine->lost_rows = true;
    engine->lost_calls |= !only_rows;
}

struct omissions *engine_omissions(struct engine *engine, const struct measure *measure)
{
    return &engine->states[measure->index].omissions;
}

void engine_doubt(struct engine *engine, const struct measure *measure)
{
    engine->states[measure->index].is_in_doubt = true;
}

void engine_doubt_event(struct engine *engine, const struct event *event)
{
    if (has_label(engine->doubted_events, event->index))
        return;
    engine->doubted_events |= 1ULL << event->index;
    if (engine->listener.on_loss)
        engine->listener.on_loss(event, engine->now, engine->listener.context);
    FOR_EACH_POINTER (const struct measure, measure, engine->network->measures)
        if (has_label(measure->events, event->index))
            engine_doubt(engine, measure->owner);
}

struct monitor_counts engine_counts(const struct engine *engine, const struct measure *measure)
{
    return engine->states[measure->index].counts;
}

void engine_clear(struct engine *engine, const struct measure *measure)
{
    clear_groups(&engine->states[measure->index]);
}

struct memory *engine_memory(struct engine *engine, const struct measure *measure,
                             const struct key *key)
{
    struct measure_state *state = &engine->states[measure->index];

    return &(find_group(state, key) ?: add_group(state, key))->held->memory;
}

static const struct memory *memory_at(struct engine *engine, const struct measure *measure,
                                      const struct key *key)
{
    struct measure_state *state = &engine->states[measure->owner->index];
    const struct group *group = key ? find_group(state, key) : NULL;

    return group ? &group->held->memory : &state->untouched;
}

/* A derived statistic is worked out when it is read, so that it needs no rows of its own. */
static struct datum value_at(struct engine *engine, const struct measure *measure,
                             const struct key *key, const struct memory *memory)
{
    if (measure->settings.aggregate != AGGREGATE_DERIVED)
        return memory_value(memory, measure);

    struct measure_state *state = &engine->states[measure->index];
    struct frame frame = frame_for(engine, measure, key);

    engine->evaluation += engine->evaluation_depth++ == 0;
    if (state->derived_in != engine->evaluation)
        state->derived = evaluate(measure->value, &frame);
    state->derived_in = engine->evaluation;
    engine->evaluation_depth--;
    return state->derived;
}

static struct datum read_measure(const struct frame *frame, const struct measure *measure)
{
    struct key part = {0};
    const struct key *key = frame->key || !measure->keys->len ? &part : NULL;

    if (frame->key)
        part = project_key(frame->key, frame->key_names, measure->keys);
    return value_at(frame->engine, measure, key, memory_at(frame->engine, measure, key));
}

static bool has_occurred(const struct frame *frame, const struct formula *formula)
{
    const struct engine *engine = frame->engine;

    FOR_EACH (struct update, update, engine->updates) {
        if (update->measure != formula->measure || update->is_closing != formula->index)
            continue;
        struct key key = project_key(&update->key, update->measure->keys, frame->key_names);
        if (compare_keys(&key, frame->key) == 0)
            return true;
    }
    return false;
}

static struct datum read_engine(const struct frame *frame, const struct formula *formula)
{
    const struct engine *engine = frame->engine;

    if (formula->kind == FORMULA_MEASURE)
        return read_measure(frame, formula->measure);
    if (formula->kind == FORMULA_OCCURS)
        return datum_truth(has_occurred(frame, formula));
    if (formula->kind == FORMULA_MODEL_VALUE)
        return model_value(&engine->states[formula->measure->index], formula, frame);
    if (formula->kind == FORMULA_HOLDS)
        return datum_truth(
            holds_in(&engine->states[formula->measure->index], formula->operands[0], frame));
    if (formula->kind == FORMULA_ATTACHED)
        return datum_truth(engine->listener.is_attached);
    return datum_integer(engine->now - engine->start +
                         (formula->kind == FORMULA_JUST_AFTER && engine->is_after_rows));
}

struct frame frame_for(struct engine *engine, const struct measure *measure, const struct key *key)
{
    return (struct frame){
        .key = key, .key_names = measure->keys, .read_engine = read_engine, .engine = engine};
}

struct datum engine_evaluate(struct engine *engine, const struct measure *scope,
                             const struct formula *formula, const struct key *key, double load)
{
    struct frame frame = frame_for(engine, scope, key);

    frame.load = load;
    return evaluate(formula, &frame);
}

static bool has_missed_something(const struct engine *engine, const struct measure *measure)
{
    const struct measure_state *state = &engine->states[measure->owner->index];

    return engine->lost_calls || (engine->lost_rows && measure->is_streamed) ||
           state->is_in_doubt || state->omissions.refused || state->omissions.unknown;
}

bool engine_is_incomplete(const struct engine *engine, const struct measure *measure)
{
    FOR_EACH_POINTER (const struct measure, source, measure->sources)
        if (has_missed_something(engine, source))
            return true;
    return has_missed_something(engine, measure);
}

struct reading reading_of(struct engine *engine, const struct measure *measure,
                          const struct key *key, const struct memory *memory)
{
    struct datum value = value_at(engine, measure, key, memory);

    return (struct reading){.measure = measure,
                            .time = engine->now,
                            .key = key,
                            .value = value,
                            .memory = memory,
                            .omissions = engine->states[measure->owner->index].omissions,
                            .is_incomplete =
                                value.is_failure || engine_is_incomplete(engine, measure)};
}

static void add_keys(struct engine *engine, const struct measure *measure, const GArray *names,
                     GPtrArray *keys)
{
    if (measure->settings.aggregate == AGGREGATE_DERIVED) {
        FOR_EACH_POINTER (const struct measure, source, measure->sources)
            if (source->settings.aggregate != AGGREGATE_DERIVED &&
                source->keys->len == names->len && has_keys(source->keys, names))
                add_keys(engine, source, names, keys);
        return;
    }
    FOR_EACH_KEY (key, &engine->states[measure->owner->index].groups) {
        struct key ordered = project_key(key, measure->keys, names);

        g_ptr_array_add(keys, g_memdup2(&ordered, key_size(ordered.count)));
    }
}

static int in_key_order(const void *a, const void *b)
{
    return compare_keys(*(const struct key *const *)a, *(const struct key *const *)b);
}

GPtrArray *engine_keys(struct engine *engine, const struct measure *measure)
{
    GPtrArray *keys = g_ptr_array_new_with_free_func(g_free);
    guint distinct = 0;

    if (measure->keys->len)
        add_keys(engine, measure, measure->keys, keys);
    else
        g_ptr_array_add(keys, g_malloc0(key_size(0)));
    g_ptr_array_sort(keys, in_key_order);
    FOR_EACH_POINTER (struct key, key, keys) {
        if (distinct && compare_keys(key, keys->pdata[distinct - 1]) == 0)
            g_free(key);
        else
            keys->pdata[distinct++] = key;
    }
    keys->len = distinct;
    return keys;
}

static void read_intervals(struct measure_state *state, const struct key *key, GArray *readings)
{
    const struct group *group = find_group(state, key);

    for (GList *link = group ? group->held->instances.head : NULL; link; link = link->next) {
        const struct instance *instance = link->data;
        struct reading reading =
            reading_of(state->engine, state->measure, &group->key, &instance->memory);

        reading.occasion = OCCASION_OPEN;
        reading.opened = instance->opened;
        g_array_append_val(readings, reading);
    }
}

GArray *engine_read(struct engine *engine, const struct measure *measure, const GPtrArray *keys)
{
    GArray *readings = NEW_ARRAY(struct reading);

    FOR_EACH_POINTER (const struct key, key, keys) {
        if (is_interval(measure)) {
            read_intervals(&engine->states[measure->index], key, readings);
            continue;
        }
        struct reading reading = reading_of(engine, measure, key, memory_at(engine, measure, key));
        g_array_append_val(readings, reading);
    }
    return readings;
}
