#include "monitors/hosts.h"

#include "monitors/monitor.h"

const char *host_of_key(const struct measure *measure, const struct key *key)
{
    int index = key_index(measure->keys, "host");

    return index >= 0 && key->values[index].kind == DATUM_TEXT ? key->values[index].text : NULL;
}

const char *host_of_flag(const struct flag *flag)
{
    return flag->row ? flag->row->host : host_of_key(flag->measure, flag->key);
}

void engine_finish_host(struct engine *engine, const char *host, bool is_final)
{
    FOR_EACH_POINTER (struct measure_state, state, engine->streamed) {
        guint kept = 0;

        if (!state->kind || state->measure->observer)
            continue;
        FOR_EACH_POINTER (struct group, group, state->monitored) {
            struct turn turn = turn_for(state, group, &group->key);

            if (g_strcmp0(host_of_key(state->measure, &group->key), host) != 0) {
                state->monitored->pdata[kept++] = group;
                continue;
            }
            if (state->kind->finish)
                state->counts.pending += state->kind->finish(&turn, group->monitor, is_final);
            remove_group(state, group);
        }
        state->monitored->len = kept;
    }
}
