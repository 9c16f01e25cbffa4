/* One step: a row or a timer goes through every statistic, and so do the updates that it causes. */
#include "monitors/belief.h"

bool is_triggered(const struct turn *turn, const struct trigger *trigger)
{
    const struct cause *cause = &turn->cause;

    if (cause->alarm)
        return !cause->alarm->owner && trigger->timers >> cause->alarm->timer & 1;
    if (cause->row)
        return trigger->on_rows && decide(trigger->on_rows, &turn->frame) == DECIDED_TRUE;
    FOR_EACH (struct update_source, source, trigger->updates)
        if (source->measure == cause->update->measure &&
            source->on_closing == cause->update->is_closing)
            return true;
    return false;
}

bool passes_guard(struct turn *turn, const struct trigger *trigger)
{
    return !trigger->guard || holds(turn, trigger->guard);
}

void post_update(struct engine *engine, const struct measure *measure, const struct key *key,
                 struct datum value, bool is_closing)
{
    struct update update = {measure, is_closing, {key->count}, datum_copy(value)};

    for (unsigned i = 0; i < key->count; i++)
        update.key.values[i] = datum_copy(key->values[i]);
    g_array_append_val(engine->updates, update);
}

static void announce(struct turn *turn, const struct memory *memory,
                     const struct instance *instance, bool is_closing)
{
    struct engine *engine = turn->engine;
    const struct measure *measure = turn->state->measure;

    if (!measure->is_watched && !measure->is_emitted && !is_closing)
        return;
    struct reading reading = reading_of(engine, measure, turn->frame.key, memory);
    reading.occasion = is_closing ? OCCASION_CLOSED : OCCASION_UPDATE;
    reading.opened = instance ? instance->opened : 0;
    if (measure->is_watched)
        post_update(engine, measure, reading.key, reading.value, is_closing);
    if (measure->is_emitted || is_closing)
        engine->listener.on_reading(&reading, engine->listener.context);
}

static struct datum value_to_add(struct turn *turn)
{
    const struct measure *measure = turn->state->measure;
    enum aggregate aggregate = measure->settings.aggregate;

    if (turn->cause.row &&
        (aggregate == AGGREGATE_FREQUENCY || aggregate == AGGREGATE_LIMIT_FREQUENCY))
        return datum_integer(turn->cause.row->labels);
    return measure->value ? evaluate(measure->value, &turn->frame) : datum_integer(0);
}

static bool may_update(struct turn *turn, const struct memory *memory,
                       const struct instance *instance)
{
    turn->frame.memory = &memory->value;
    turn->frame.opening = instance ? instance->opening : NULL;
    return passes_guard(turn, &turn->state->measure->update);
}

static void update_memory(struct turn *turn, struct memory *memory, const struct instance *instance)
{
    struct measure_state *state = turn->state;
    struct datum value = value_to_add(turn);
    enum addition addition =
        memory_add(memory, state->measure, value, state->letters < turn->engine->limits.capacity);
    state->is_in_doubt |= value.is_cut;
    state->letters += addition == ADDED_LETTER;
    if (addition == NO_ROOM)
        state->omissions.refused++;
    else if (addition == UNUSABLE)
        state->omissions.unknown += value.kind || value.is_failure;
    else
        announce(turn, memory, instance, false);
}

static void update_instance(struct turn *turn, struct instance *instance)
{
    if (may_update(turn, &instance->memory, instance))
        update_memory(turn, &instance->memory, instance);
}

/* One allocation, with the columns after the row. */
static void keep_opening(struct instance *instance, const struct network *network,
                         const struct row *row)
{
    size_t count = 0;

    FOR_EACH (struct stream, stream, network->streams)
        count += has_label(row->present, stream->event->index) * stream->columns->len;

    struct row *copy = instance->opening = g_malloc(sizeof(*copy) + count * sizeof(struct datum));
    struct datum *next = (struct datum *)(copy + 1);
    *copy = *row;
    FOR_EACH (struct stream, stream, network->streams) {
        copy->columns[stream->event->index] = next;
        for (guint i = 0; has_label(row->present, stream->event->index) && i < stream->columns->len;
             i++)
            *next++ = datum_copy(row->columns[stream->event->index][i]);
    }
    instance->opening_count = count;
}

static void open_instance(struct turn *turn, struct group *group, bool is_updated)
{
    struct measure_state *state = turn->state;
    const struct statistic *statistic = state->measure->statistic;

    if (state->instances == turn->engine->limits.capacity) {
        state->omissions.refused++;
        return;
    }
    struct instance *instance = g_new0(struct instance, 1);
    instance->link.data = instance;
    instance->opened = turn->engine->now;
    memory_init(&instance->memory, state->measure);
    if (state->keeps_opening && turn->cause.row)
        keep_opening(instance, turn->engine->network, turn->cause.row);
    instance->deadline = (struct alarm){.state = state, .group = group, .owner = instance};
    if (statistic->duration)
        set_alarm(turn->engine, &instance->deadline,
                  instance->opened + (int64_t)statistic->duration, false);
    g_queue_push_tail_link(&group->held->instances, &instance->link);
    state->instances++;
    if (is_updated && statistic->includes_opening)
        update_instance(turn, instance);
}

static void close_instance(struct turn *turn, struct group *group, struct instance *instance)
{
    announce(turn, &instance->memory, instance, true);
    remove_instance(turn->state, group, instance);
}

/* Close, update, open: so one event can end an interval and begin the next. */
static void step_interval(struct turn *turn, struct group *group, bool opens)
{
    const struct measure *measure = turn->state->measure;
    bool closes = is_triggered(turn, &measure->closing),
         updates = is_triggered(turn, &measure->update);

    for (GList *link = group->held->instances.head, *next; link && closes; link = next) {
        struct instance *instance = link->data;

        next = link->next;
        turn->frame.opening = instance->opening;
        if (!passes_guard(turn, &measure->closing))
            continue;
        if (updates && measure->statistic->includes_closing)
            update_instance(turn, instance);
        close_instance(turn, group, instance);
    }
    for (GList *link = group->held->instances.head; link && updates; link = link->next)
        update_instance(turn, link->data);
    if (opens)
        open_instance(turn, group, updates);
}

static void restart_timers(struct turn *turn, struct group *group)
{
    const GArray *timers = turn->state->measure->timers;

    for (guint i = 0; turn->cause.row && i < timers->len; i++) {
        const struct event *reset = ELEMENT(struct timer, timers, i)->reset;

        if (reset && has_label(turn->cause.row->labels, reset->index))
            restart_timer(turn->engine, turn->state, group, i, turn->engine->now);
    }
}

static struct group *new_group(struct turn *turn, const struct key *key)
{
    struct measure_state *state = turn->state;

    if (state->groups.count == turn->engine->limits.capacity) {
        state->omissions.refused++;
        return NULL;
    }
    struct group *group = add_group(state, key);
    start_key_timers(turn->engine, state, group);
    return group;
}

static void step_key(struct turn *turn, const struct key *key)
{
    const struct measure *measure = turn->state->measure;

    turn->frame.key = key;
    if (turn->state->kind) {
        step_monitor(turn);
        return;
    }
    bool opens = is_triggered(turn, &measure->opening) && passes_guard(turn, &measure->opening);
    struct group *group = find_group(turn->state, key);
    bool updates = !is_interval(measure) && is_triggered(turn, &measure->update) &&
                   may_update(turn, group ? &group->held->memory : &turn->state->untouched, NULL);

    if (!group && (opens || updates || (turn->cause.row && measure->timers->len)))
        group = new_group(turn, key);
    if (!group)
        return;
    if (turn->cause.alarm && turn->cause.alarm->owner)
        close_instance(turn, group, turn->cause.alarm->owner);
    else if (is_interval(measure))
        step_interval(turn, group, opens);
    else if (updates)
        update_memory(turn, &group->held->memory, NULL);
    restart_timers(turn, group);
    if (is_interval(measure) && !group->held->instances.length && !measure->timers->len)
        remove_group(turn->state, group);
}

static void step_row(struct turn *turn)
{
    const struct measure *measure = turn->state->measure;
    const struct row *row = turn->cause.row;
    uint64_t seen = measure->events & (measure->takes_misses ? row->present : row->labels);
    struct key key;

    if (!seen)
        return;
    int event = __builtin_ctzll(seen & row->labels ?: seen);
    key.count = measure->keys->len;
    for (unsigned i = 0; i < key.count; i++) {
        const struct datum *part = &row->columns[event][measure->key_columns[event][i]];

        key.values[i] = *part;
        turn->state->is_in_doubt |= part->is_cut;
        if (!part->kind) {
            turn->state->omissions.unknown += part->is_failure;
            return;
        }
    }
    step_key(turn, &key);
    turn->frame.key = NULL;
}

static void step_alarm(struct turn *turn)
{

    if (turn->cause.alarm->group) {
        step_key(turn, &turn->cause.alarm->group->key);
        return;
    }
    FOR_EACH_KEY (key, &turn->state->groups)
        step_key(turn, key);
}

static bool wants_update(const struct turn *turn)
{
    const struct chart *chart = turn->state->measure->chart;

    for (int i = 0; chart && i < chart->event_count; i++)
        if (is_triggered(turn, &chart->events[i]))
            return true;
    return false;
}

static void step_update(struct turn *turn, struct update update)
{
    const struct measure *measure = turn->state->measure;

    turn->cause = (struct cause){.update = &update};
    turn->frame.row = NULL;
    turn->frame.update = &update;
    if (wants_update(turn) || is_triggered(turn, &measure->update) ||
        is_triggered(turn, &measure->opening) || is_triggered(turn, &measure->closing)) {
        struct key key = project_key(&update.key, update.measure->keys, measure->keys);

        step_key(turn, &key);
    }
    turn->cause.update = turn->frame.update = NULL;
    turn->frame.key = NULL;
}

void take_step(struct engine *engine, const struct row *row, const struct alarm *alarm)
{
    engine->steps++;
    engine->row = row;
    FOR_EACH_POINTER (struct measure_state, state, engine->streamed) {
        struct turn *turn = state->turn;
        guint from_below = state->measure->inputs->len ? engine->updates->len : 0;

        turn->cause.row = turn->frame.row = row;
        turn->cause.alarm = alarm;
        turn->frame.memory = NULL;
        turn->frame.opening = NULL;
        if (row)
            step_row(turn);
        else if (alarm->state == state)
            step_alarm(turn);
        for (guint i = 0; i < from_below; i++)
            step_update(turn, *ELEMENT(struct update, engine->updates, i));
    }
    if (row && engine->listener.on_belief)
        report_beliefs(engine);
    engine->row = NULL;
    if (!engine->updates->len)
        return;
    FOR_EACH (struct update, update, engine->updates) {
        datum_free(&update->value);
        for (unsigned i = 0; i < update->key.count; i++)
            datum_free(&update->key.values[i]);
    }
    g_array_set_size(engine->updates, 0);
}
