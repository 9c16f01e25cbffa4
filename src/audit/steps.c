#include "audit/steps.h"

#define MOST_TRANSITIONS 32 /* different ones in one step */
#define LONGEST_VALUE 200

static void *take(struct store *store, size_t size)
{
    store->bytes += size;
    return pool_take(&store->pool, size);
}

static void give(struct store *store, void *block, size_t size)
{
    store->bytes -= size;
    pool_give(&store->pool, block, size);
}

struct kept_row *row_copy(struct store *store, const struct row *row, int64_t time,
                          const char *text)
{
    size_t length = strlen(text), size = sizeof(struct kept_row) + length + 1;
    struct kept_row *copy = take(store, size);

    *copy = (struct kept_row){1, size, row->number, row->labels, time, row->pid, row->tid};
    memcpy(copy->text, text, length + 1);
    return copy;
}

void row_release(struct store *store, struct kept_row *row)
{
    if (row && --row->holders == 0)
        give(store, row, row->size);
}

static size_t size_of_text(const struct datum *values, size_t count, size_t longest)
{
    size_t size = 0;

    for (size_t i = 0; i < count; i++)
        if (values[i].kind == DATUM_TEXT)
            size += strnlen(values[i].text, longest) + 1;
    return size;
}

/* Puts their text at `room`, which is zeroed, and returns the end of that. */
static char *copy_values(struct datum *to, const struct datum *from, size_t count, size_t longest,
                         char *room)
{
    for (size_t i = 0; i < count; i++) {
        to[i] = from[i];
        if (from[i].kind != DATUM_TEXT)
            continue;
        size_t length = strnlen(from[i].text, longest);

        to[i].is_cut |= from[i].text[length] != '\0';
        to[i].text = memcpy(room, from[i].text, length);
        room += length + 1;
    }
    return room;
}

static unsigned find_transitions(const GArray *moves, const struct transition **found)
{
    unsigned count = 0;

    FOR_EACH (struct move, move, moves) {
        unsigned same = 0;

        while (same < count && found[same] != move->transition)
            same++;
        if (move->transition && same == count && count < MOST_TRANSITIONS)
            found[count++] = move->transition;
    }
    return count;
}

static const struct datum *values_in(const struct portrait *portrait, int part)
{
    return ELEMENT(struct datum, portrait->parts[part], 0);
}

struct step *step_copy(struct store *store, const struct step_report *report, struct trail *trail,
                       struct kept_row *row)
{
    const struct portrait *portrait = &report->portrait;
    const struct transition *transitions[MOST_TRANSITIONS];
    unsigned taken = find_transitions(report->moves, transitions);
    size_t count = 0, size = sizeof(struct step) + taken * sizeof(void *) +
                             (portrait->probability ? sizeof(struct probability) : 0);

    for (int part = 0; part < PARTS; part++) {
        count += portrait->counts[part];
        size += size_of_text(values_in(portrait, part), portrait->counts[part], LONGEST_VALUE);
    }
    size += count * sizeof(struct datum);

    struct step *step = take(store, size);
    struct datum *values = step->values;
    char *room = mempcpy(values + count, transitions, taken * sizeof(void *));

    step->holders = 1;
    step->size = size;
    step->trail = HOLD(trail);
    step->measure = report->measure;
    step->row = report->has_row ? HOLD(row) : NULL;
    step->time = report->time;
    step->events = portrait->events;
    step->source = report->source;
    step->transitions = (void *)(values + count);
    step->transition_count = taken;
    step->open = portrait->open;
    step->cause = report->cause;
    step->timer = report->timer;
    if (portrait->probability) {
        step->probability = (void *)room;
        room = mempcpy(room, portrait->probability, sizeof(struct probability));
    }
    for (int part = 0; part < PARTS; values += step->counts[part++]) {
        step->counts[part] = portrait->counts[part];
        room =
            copy_values(values, values_in(portrait, part), step->counts[part], LONGEST_VALUE, room);
    }
    return step;
}

void step_release(struct store *store, struct step *step)
{
    if (!step || --step->holders)
        return;
    step->trail->holders--;
    row_release(store, step->row);
    g_free(step->flag);
    give(store, step, step->size);
}

static size_t trail_size(const struct key *key)
{
    return offsetof(struct trail, key) + key_size(key->count) +
           size_of_text(key->values, key->count, SSIZE_MAX);
}

struct trail *trail_new(struct store *store, const struct key *key)
{
    struct trail *trail = take(store, trail_size(key));

    trail->key.count = key->count;
    copy_values(trail->key.values, key->values, key->count, SSIZE_MAX,
                (char *)&trail->key + key_size(key->count));
    return trail;
}

void trail_shorten(struct store *store, struct trail *trail, uint32_t length)
{
    for (; trail->length > length; trail->length--) {
        struct step *oldest = trail->oldest;

        trail->oldest = oldest->next;
        step_release(store, oldest);
    }
}

void trail_free(struct store *store, struct trail *trail)
{
    give(store, trail, trail_size(&trail->key));
}
