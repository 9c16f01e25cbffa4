#include "audit/history.h"

#define STRETCH_ROWS 5000
#define STRETCH_STEPS 25000
#define STRETCH_BYTES (12 << 20)
#define STEPS_BEFORE 20 /* a flag, of its key */
#define STEPS_AFTER 5
#define SCENES 256 /* of one kind, for all monitors together */
#define FEWEST_SCENES 4
#define FIRST_SWEEP 16384
#define CROWDED_BYTES (256 << 20) /* from here on, trails are kept short */
#define SHORT_TRAIL 2

/* The latest steps at which a run changed its state, newest first. */
struct lineage {
    struct step *steps[MILESTONES];
};

static void forget_lineage(struct history *history, struct lineage *lineage)
{
    for (int i = 0; i < MILESTONES; i++)
        step_release(&history->store, g_steal_pointer(&lineage->steps[i]));
}

static void clear_scene(struct history *history, struct scene *scene)
{
    if (scene->trail && scene->trail->scene == scene)
        scene->trail->scene = NULL;
    g_ptr_array_remove_fast(history->hungry, scene);
    FOR_EACH_POINTER (struct kept_row, row, scene->rows)
        row_release(&history->store, row);
    FOR_EACH_POINTER (struct step, step, scene->steps)
        step_release(&history->store, step);
    g_ptr_array_unref(scene->rows);
    g_ptr_array_unref(scene->steps);
}

void history_init(struct history *history, const struct network *network,
                  struct moment_in_log focus)
{
    unsigned count = 0;

    *history =
        (struct history){network,
                         focus,
                         .monitors = keep(g_new0(struct monitor_history *, network->measures->len)),
                         .lineages = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                         .hungry = keep_list(),
                         .stretch = {g_ptr_array_new(), g_ptr_array_new()}};
    FOR_EACH_POINTER (const struct measure, measure, network->measures) {
        if (!has_history(measure))
            continue;
        struct monitor_history *monitor = history->monitors[measure->index] =
            KEEP_NEW(struct monitor_history);

        monitor->sweep_at = FIRST_SWEEP;
        for (int kind = 0; kind < SAMPLE_KINDS; kind++)
            monitor->samples[kind] = (struct sample){keep_list(), .stride = 1};
        count++;
    }
    history->scene_room = MAX(SCENES / MAX(count, 1), FEWEST_SCENES) & ~1U;
}

static void clear_monitor(struct history *history, struct monitor_history *monitor)
{
    for (int kind = 0; kind < SAMPLE_KINDS; kind++) {
        FOR_EACH_POINTER (struct scene, scene, monitor->samples[kind].scenes) {
            clear_scene(history, scene);
            g_free(scene);
        }
    }
    FOR_EACH_KEY (key, &monitor->trails) {
        trail_shorten(&history->store, trail_of(key), 0);
        trail_free(&history->store, trail_of(key));
    }
    key_set_clear(&monitor->trails);
}

void history_clear(struct history *history)
{
    GHashTableIter runs;

    g_hash_table_iter_init(&runs, history->lineages);
    for (void *lineage; g_hash_table_iter_next(&runs, NULL, &lineage);)
        forget_lineage(history, lineage);
    g_hash_table_unref(history->lineages);
    clear_scene(history, &history->stretch);
    for (guint i = 0; i < history->network->measures->len; i++)
        if (history->monitors[i])
            clear_monitor(history, history->monitors[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(history->latest); i++)
        row_release(&history->store, history->latest[i]);
    pool_clear(&history->store.pool);
}

/* Whether the stretch takes something of that size, at this time. */
static bool joins_stretch(struct history *history, int64_t time, size_t size)
{
    if (history->is_stretch_over || history->now.row < history->focus.row ||
        time < history->focus.time)
        return false;
    history->stretch_bytes += size;
    history->is_stretch_over =
        history->stretch_bytes > STRETCH_BYTES || history->stretch.steps->len == STRETCH_STEPS;
    return !history->is_stretch_over;
}

void history_add_row(struct history *history, const struct row *row, int64_t time, const char *text)
{
    struct kept_row **slot = &history->latest[row->number % G_N_ELEMENTS(history->latest)];

    row_release(&history->store, *slot);

    struct kept_row *copy = *slot = history->row = row_copy(&history->store, row, time, text);
    history->now = (struct moment_in_log){time, row->number};
    history->is_stretch_over |= history->stretch.rows->len == STRETCH_ROWS;
    if (joins_stretch(history, time, copy->size))
        g_ptr_array_add(history->stretch.rows, HOLD(copy));
    for (guint i = history->hungry->len; i-- > 0;) {
        struct scene *scene = history->hungry->pdata[i];

        g_ptr_array_add(scene->rows, HOLD(copy));
        if (--scene->rows_wanted == 0)
            g_ptr_array_remove_index_fast(history->hungry, i);
    }
}

void history_add_flag(struct history *history, const char *record)
{
    g_free(history->flag);
    history->flag = g_strdup(record);
    history->is_suppressed = !record;
}

/* A key that the engine has dropped is as it began, so its past explains no later flag. */
static void sweep(struct history *history, const struct measure *measure)
{
    struct monitor_history *monitor = history->monitors[measure->index];
    g_autoptr(GPtrArray) unused = g_ptr_array_new();

    FOR_EACH_KEY (key, &monitor->trails) {
        if (engine_holds_key(history->engine, measure, key))
            continue;
        trail_shorten(&history->store, trail_of(key), 0);
        if (!trail_of(key)->holders && !trail_of(key)->flags)
            g_ptr_array_add(unused, key);
    }
    FOR_EACH_POINTER (struct key, key, unused) {
        key_set_remove(&monitor->trails, key);
        trail_free(&history->store, trail_of(key));
    }
    monitor->sweep_at = MAX(2 * monitor->trails.count, FIRST_SWEEP);
}

static struct trail *trail_for(struct history *history, const struct step_report *report)
{
    struct monitor_history *monitor = history->monitors[report->measure->index];
    struct trail *trail = trail_of(key_set_find(&monitor->trails, report->key));

    if (trail)
        return trail;
    if (monitor->trails.count >= monitor->sweep_at)
        sweep(history, report->measure);
    trail = trail_new(&history->store, report->key);
    key_set_add(&monitor->trails, &trail->key);
    return trail;
}

static void extend_trail(struct history *history, struct step *step)
{
    struct trail *trail = step->trail;

    step->serial = ++history->serial;
    step->rows_before = history->rows_taken;
    step->ordinal = ++trail->steps;
    *(trail->length++ ? &trail->newest->next : &trail->oldest) = step;
    trail->newest = step;
    trail_shorten(&history->store, trail,
                  history->store.bytes < CROWDED_BYTES ? STEPS_BEFORE + 1 : SHORT_TRAIL);
    if (!trail->scene)
        return;
    g_ptr_array_add(trail->scene->steps, HOLD(step));
    if (--trail->scene->steps_wanted == 0)
        trail->scene = NULL;
}

static void copy_lineage(struct history *history, struct lineage *to, const struct lineage *from)
{
    forget_lineage(history, to);
    for (int i = 0; from && i < MILESTONES && from->steps[i]; i++)
        to->steps[i] = HOLD(from->steps[i]);
}

/* `flagged` gets the past of a run that flags. */
static void follow_move(struct history *history, const struct move *move, struct step *step,
                        struct lineage *flagged)
{
    const struct transition *transition = move->transition;
    int first = ELEMENT(struct chart_state, step->measure->chart->states, 0)->initial_leaf;

    if (transition && transition->stays && move->run == move->original)
        return;

    struct lineage *lineage = g_hash_table_lookup(history->lineages, move->run);
    if (!lineage)
        g_hash_table_insert(history->lineages, (void *)move->run,
                            lineage = g_new0(struct lineage, 1));
    if (move->run != move->original)
        copy_lineage(history, lineage, g_hash_table_lookup(history->lineages, move->original));
    if (transition && transition->flags)
        copy_lineage(history, flagged, lineage);
    if (transition && transition->stays)
        return;
    if (!transition || transition->leaf == NO_STATE ||
        (transition->leaf == first && move->from != first)) {
        forget_lineage(history, lineage);
        return;
    }
    step_release(&history->store, lineage->steps[MILESTONES - 1]);
    for (int i = MILESTONES - 1; i > 0; i--)
        lineage->steps[i] = lineage->steps[i - 1];
    lineage->steps[0] = HOLD(step);
}

static void thin_out(struct history *history, struct sample *sample)
{
    for (guint i = 0; i < sample->scenes->len; i += 2) {
        clear_scene(history, sample->scenes->pdata[i + 1]);
        g_free(sample->scenes->pdata[i + 1]);
        sample->scenes->pdata[i / 2] = sample->scenes->pdata[i];
    }
    sample->scenes->len /= 2;
    sample->stride *= 2;
}

/* NULL if this flag is passed over. */
static struct sample *sample_for(struct history *history, const struct step *step,
                                 bool is_in_stretch)
{
    struct sample *samples = history->monitors[step->measure->index]->samples;
    struct sample *sample = &samples[step->trail->flags == 1 ? SAMPLE_FIRSTS : SAMPLE_REPEATS];

    if (is_in_stretch && samples[SAMPLE_IN_STRETCH].scenes->len < history->scene_room / 4)
        return &samples[SAMPLE_IN_STRETCH];
    if (sample->offered++ % sample->stride)
        return NULL;
    if (sample->scenes->len == history->scene_room)
        thin_out(history, sample);
    return sample;
}

static struct scene *new_scene(struct history *history, struct trail *trail,
                               const struct lineage *lineage)
{
    struct scene *scene = g_new(struct scene, 1);

    *scene = (struct scene){g_ptr_array_new(), g_ptr_array_new(), trail, ROWS_AROUND, STEPS_AFTER};
    for (struct step *step = trail->oldest; step; step = step->next)
        g_ptr_array_add(scene->steps, HOLD(step));
    for (int i = 0; i < MILESTONES && lineage->steps[i]; i++)
        g_ptr_array_add(scene->steps, HOLD(lineage->steps[i]));
    for (size_t i = 0; i < G_N_ELEMENTS(history->latest); i++)
        if (history->latest[i])
            g_ptr_array_add(scene->rows, HOLD(history->latest[i]));
    g_ptr_array_add(history->hungry, scene);
    return trail->scene = scene;
}

static void note_flag(struct history *history, struct step *step, const struct lineage *lineage,
                      bool is_in_stretch)
{
    struct monitor_history *monitor = history->monitors[step->measure->index];

    monitor->flags++;
    monitor->flagged_keys += step->trail->flags++ == 0;
    series_add(&monitor->flag_series, (struct moment_in_log){step->time, history->now.row}, 1);
    for (int i = 0; i < MILESTONES && lineage->steps[i]; i++)
        step->milestones[i] = lineage->steps[i]->serial;

    struct sample *sample = sample_for(history, step, is_in_stretch);
    if (sample)
        g_ptr_array_add(sample->scenes, new_scene(history, step->trail, lineage));
}

void history_add_step(struct history *history, const struct step_report *report)
{
    if (report->cause == STEP_END && !history->flag && !history->is_suppressed)
        return;

    struct monitor_history *monitor = history->monitors[report->measure->index];
    struct step *step =
        step_copy(&history->store, report, trail_for(history, report), history->row);
    struct moment_in_log moment = {step->time, history->now.row};
    bool is_in_stretch = joins_stretch(history, step->time, step->size);
    struct lineage flagged = {0};

    monitor->steps++;
    step->flag = g_steal_pointer(&history->flag);
    step->is_suppressed = history->is_suppressed;
    history->is_suppressed = false;
    extend_trail(history, step);
    if (is_in_stretch)
        g_ptr_array_add(history->stretch.steps, HOLD(step));
    if (step->probability) {
        series_add(&monitor->now_series, moment, step->probability->now);
        series_add(&monitor->ever_series, moment, step->probability->ever);
    }
    FOR_EACH (struct move, move, report->moves)
        if (report->measure->chart && !report->measure->hidden)
            follow_move(history, move, step, &flagged);
    if (step->flag)
        note_flag(history, step, &flagged, is_in_stretch);
    forget_lineage(history, &flagged);
}

static int by_number(const void *a, const void *b)
{
    return COMPARE((*(struct kept_row *const *)a)->number, (*(struct kept_row *const *)b)->number);
}

static int by_serial(const void *a, const void *b)
{
    return COMPARE((*(struct step *const *)a)->serial, (*(struct step *const *)b)->serial);
}

static void gather_scene(const struct scene *scene, GHashTable *rows, GHashTable *steps)
{
    FOR_EACH_POINTER (struct kept_row, row, scene->rows)
        g_hash_table_add(rows, row);
    FOR_EACH_POINTER (struct step, step, scene->steps) {
        g_hash_table_add(steps, step);
        if (step->row)
            g_hash_table_add(rows, step->row);
    }
}

static GPtrArray *sorted(GHashTable *set, GCompareFunc order)
{
    GPtrArray *list = g_ptr_array_new();

    GHashTableIter members;
    g_hash_table_iter_init(&members, set);
    for (void *member; g_hash_table_iter_next(&members, &member, NULL);)
        g_ptr_array_add(list, member);
    g_ptr_array_sort(list, order);
    return list;
}

void history_gather(const struct history *history, GPtrArray **rows, GPtrArray **steps)
{
    g_autoptr(GHashTable) row_set = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) step_set = g_hash_table_new(NULL, NULL);

    gather_scene(&history->stretch, row_set, step_set);
    for (guint i = 0; i < history->network->measures->len; i++)
        for (int kind = 0; history->monitors[i] && kind < SAMPLE_KINDS; kind++)
            FOR_EACH_POINTER (const struct scene, scene, history->monitors[i]->samples[kind].scenes)
                gather_scene(scene, row_set, step_set);
    *rows = sorted(row_set, by_number);
    *steps = sorted(step_set, by_serial);
}
