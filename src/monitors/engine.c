/* The statistics' keys and memories, and reading them. */
#include "monitors/monitor.h"

static guint hash_key(const void *pointer)
{
    const struct key *key = pointer;
    guint hash = 0;

    for (unsigned i = 0; i < key->count; i++)
        hash = hash * 31 + datum_hash(&key->values[i]);
    return hash;
}

int compare_keys(const struct key *a, const struct key *b)
{
    int order = 0;

    for (unsigned i = 0; i < a->count && !order; i++)
        order = datum_compare(&a->values[i], &b->values[i]);
    return order;
}

static gboolean keys_match(const void *a, const void *b)
{
    return compare_keys(a, b) == 0;
}

struct key project_key(const struct key *key, const GArray *given, const GArray *wanted)
{
    struct key part = {0};

    FOR_EACH (struct field, name, wanted)
        part.values[part.count++] = key->values[key_index(given, name->name)];
    return part;
}

static struct group *group_of(void *key)
{
    return key ? (void *)((char *)key - offsetof(struct group, key)) : NULL;
}

struct group *find_group(struct measure_state *state, const struct key *key)
{
    if (!key->count && state->latest)
        return state->latest;
    return state->latest = group_of(g_hash_table_lookup(state->groups, key));
}

struct group *add_group(struct measure_state *state, const struct key *key)
{
    struct group *group = g_malloc0(offsetof(struct group, key) + key_size(key->count));

    group->state = state;
    group->key.count = key->count;
    for (unsigned i = 0; i < key->count; i++)
        group->key.values[i] = datum_copy(key->values[i]);
    if (!is_interval(state->measure) && !state->kind)
        memory_init(&group->memory, state->measure);
    g_hash_table_add(state->groups, &group->key);
    return group;
}

static void free_instance(struct instance *instance, struct measure_state *state)
{
    cancel_alarm(state->engine, &instance->deadline);
    for (size_t i = 0; i < instance->opening_count; i++)
        datum_free((struct datum *)(instance->opening + 1) + i);
    g_free(instance->opening);
    memory_free(&instance->memory, state->measure);
    g_free(instance);
}

void remove_instance(struct measure_state *state, struct group *group, struct instance *instance)
{
    if (storage_of(state->measure->settings.aggregate) == STORAGE_TALLY)
        state->letters -= tally_letters(instance->memory.tally);
    state->instances--;
    g_queue_unlink(&group->instances, &instance->link);
    free_instance(instance, state);
}

void free_group(struct group *group)
{
    struct measure_state *state = group->state;

    state->latest = NULL;
    while (group->instances.length)
        free_instance(g_queue_pop_head_link(&group->instances)->data, state);
    if (state->kind)
        state->kind->destroy(state, group->monitor);
    else if (!is_interval(state->measure))
        memory_free(&group->memory, state->measure);
    for (guint i = 0; group->timers && i < state->measure->timers->len; i++)
        cancel_alarm(state->engine, &group->timers[i]);
    for (unsigned i = 0; i < group->key.count; i++)
        datum_free(&group->key.values[i]);
    g_free(group->timers);
    g_free(group);
}

static void free_group_of(void *key)
{
    free_group(group_of(key));
}

struct engine *engine_new(const struct network *network, size_t capacity, int64_t start,
                          struct engine_listener listener)
{
    struct engine *engine = KEEP_NEW(struct engine);

    *engine =
        (struct engine){.network = network,
                        .listener = listener,
                        .capacity = capacity,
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
        state->kind = measure->chart      ? &chart_kind
                      : measure->temporal ? &temporal_kind
                      : measure->signal   ? &signal_kind
                                          : NULL;
        state->groups =
            g_hash_table_new_full(hash_key, keys_match, state->kind ? NULL : free_group_of, NULL);
        state->monitored = keep_list();
        memory_init(&state->untouched, measure);
        FOR_EACH_POINTER (const struct formula, column, measure->columns)
            state->keeps_opening |= column->from_opening;
        if (!measure->is_streamed)
            continue;
        g_ptr_array_add(engine->streamed, state);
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
    FOR_EACH_POINTER (const struct measure, measure, engine->network->measures) {
        struct measure_state *state = &engine->states[measure->index];

        for (guint i = 0; state->timers && i < measure->timers->len; i++)
            cancel_alarm(engine, &state->timers[i]);
        g_hash_table_unref(state->groups);
        FOR_EACH_POINTER (struct group, group, state->monitored)
            free_group(group);
        memory_free(&state->untouched, measure);
        g_free(state->timers);
        if (state->kind && state->kind->release)
            state->kind->release(state);
    }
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
    g_hash_table_remove_all(engine->states[measure->index].groups);
}

struct memory *engine_memory(struct engine *engine, const struct measure *measure,
                             const struct key *key)
{
    struct measure_state *state = &engine->states[measure->index];

    return &(find_group(state, key) ?: add_group(state, key))->memory;
}

static const struct memory *memory_at(struct engine *engine, const struct measure *measure,
                                      const struct key *key)
{
    struct measure_state *state = &engine->states[measure->owner->index];
    const struct group *group = key ? find_group(state, key) : NULL;

    return group ? &group->memory : &state->untouched;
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
                     GHashTable *keys)
{
    GHashTableIter groups;
    void *key;

    if (measure->settings.aggregate == AGGREGATE_DERIVED) {
        FOR_EACH_POINTER (const struct measure, source, measure->sources)
            if (source->settings.aggregate != AGGREGATE_DERIVED &&
                source->keys->len == names->len && has_keys(source->keys, names))
                add_keys(engine, source, names, keys);
        return;
    }
    g_hash_table_iter_init(&groups, engine->states[measure->owner->index].groups);
    while (g_hash_table_iter_next(&groups, &key, NULL)) {
        struct key ordered = project_key(key, measure->keys, names);

        g_hash_table_add(keys, g_memdup2(&ordered, key_size(ordered.count)));
    }
}

static int in_key_order(const void *a, const void *b)
{
    return compare_keys(*(const struct key *const *)a, *(const struct key *const *)b);
}

GPtrArray *engine_keys(struct engine *engine, const struct measure *measure)
{
    g_autoptr(GHashTable) found = g_hash_table_new_full(hash_key, keys_match, g_free, NULL);
    GPtrArray *keys = g_ptr_array_new_with_free_func(g_free);
    GHashTableIter all;
    void *key;

    if (measure->keys->len)
        add_keys(engine, measure, measure->keys, found);
    else
        g_hash_table_add(found, g_malloc0(key_size(0)));
    for (g_hash_table_iter_init(&all, found); g_hash_table_iter_next(&all, &key, NULL);
         g_hash_table_iter_steal(&all))
        g_ptr_array_add(keys, key);
    g_ptr_array_sort(keys, in_key_order);
    return keys;
}

static void read_intervals(struct engine *engine, const struct group *group, GArray *readings)
{
    for (GList *link = group ? group->instances.head : NULL; link; link = link->next) {
        const struct instance *instance = link->data;
        struct reading reading =
            reading_of(engine, group->state->measure, &group->key, &instance->memory);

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
            read_intervals(engine, find_group(&engine->states[measure->index], key), readings);
            continue;
        }
        struct reading reading = reading_of(engine, measure, key, memory_at(engine, measure, key));
        g_array_append_val(readings, reading);
    }
    return readings;
}
