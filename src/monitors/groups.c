/* A measure's keys, and the life of what it holds for each. */
#include <string.h>

#include "monitors/monitor.h"

#define KEYS_IN_CACHE 8192

struct group *find_group(struct measure_state *state, const struct key *key)
{
    if (!key->count && state->latest)
        return state->latest;
    return state->latest = group_of(key_set_find(&state->groups, key));
}

static size_t group_size(const struct key *key)
{
    size_t size = offsetof(struct group, key) + key_size(key->count);

    for (unsigned i = 0; i < key->count; i++)
        size += key->values[i].kind == DATUM_TEXT ? strlen(key->values[i].text) + 1 : 0;
    return size;
}

struct group *add_group(struct measure_state *state, const struct key *key)
{
    struct group *group = pool_take(&state->engine->pool, group_size(key));
    char *text = (char *)&group->key + key_size(key->count);

    group->key.count = key->count;
    for (unsigned i = 0; i < key->count; i++) {
        group->key.values[i] = key->values[i];
        if (key->values[i].kind == DATUM_TEXT) {
            group->key.values[i].text = text;
            text = stpcpy(text, key->values[i].text) + 1;
        }
    }
    if (!state->kind)
        group->held = pool_take(&state->engine->pool, sizeof(struct holding));
    if (!state->kind && !is_interval(state->measure))
        memory_init(&group->held->memory, state->measure);
    key_set_add(&state->groups, &group->key);
    return group;
}

void remove_instance(struct measure_state *state, struct group *group, struct instance *instance)
{
    if (storage_of(state->measure->settings.aggregate) == STORAGE_TALLY)
        state->letters -= tally_letters(instance->memory.tally);
    state->instances--;
    g_queue_unlink(&group->held->instances, &instance->link);
    cancel_alarm(state->engine, &instance->deadline);
    for (size_t i = 0; i < instance->opening_count; i++)
        datum_free((struct datum *)(instance->opening + 1) + i);
    g_free(instance->opening);
    memory_free(&instance->memory, state->measure);
    g_free(instance);
}

static void free_holding(struct measure_state *state, struct group *group)
{
    struct holding *held = group->held;

    while (held->instances.head)
        remove_instance(state, group, held->instances.head->data);
    if (!is_interval(state->measure))
        memory_free(&held->memory, state->measure);
    for (guint i = 0; held->timers && i < state->measure->timers->len; i++)
        cancel_alarm(state->engine, &held->timers[i]);
    g_free(held->timers);
    pool_give(&state->engine->pool, held, sizeof(*held));
}

static void free_group(struct measure_state *state, struct group *group)
{
    state->latest = NULL;
    if (state->kind)
        state->kind->destroy(state, group->monitor);
    else
        free_holding(state, group);
    pool_give(&state->engine->pool, group, group_size(&group->key));
}

void remove_group(struct measure_state *state, struct group *group)
{
    key_set_remove(&state->groups, &group->key);
    free_group(state, group);
}

void clear_groups(struct measure_state *state)
{
    FOR_EACH_POINTER (struct group, group, state->monitored)
        free_group(state, group);
    g_ptr_array_set_size(state->monitored, 0);
    if (!state->kind)
        FOR_EACH_KEY (key, &state->groups)
            free_group(state, group_of(key));
    key_set_clear(&state->groups);
}

bool engine_has_many_keys(const struct engine *engine, const struct measure *measure)
{
    return engine->states[measure->index].groups.count > KEYS_IN_CACHE;
}

bool engine_holds_key(const struct engine *engine, const struct measure *measure,
                      const struct key *key)
{
    return key_set_find(&engine->states[measure->index].groups, key) != NULL;
}

void engine_expect_key(struct engine *engine, const struct measure *measure, const struct key *key)
{
    key_set_expect(&engine->states[measure->index].groups, key);
}
