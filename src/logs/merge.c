#include "logs/merge.h"

struct queued_entry {
    struct entry entry;
    struct recording *blocked; /* is read on once this is taken */
    GList link;
};

static int earliest_start_first(const void *left, const void *right)
{
    const struct recording *a = *(struct recording *const *)left,
                           *b = *(struct recording *const *)right;

    return COMPARE(a->start_us, b->start_us) ?: g_strcmp0(a->host, b->host);
}

bool merge_open(struct merge *merge, const GPtrArray *paths, const char *host)
{
    const struct recording *first = NULL, *previous = NULL;

    *merge = (struct merge){g_ptr_array_new_with_free_func((GDestroyNotify)recording_close)};
    FOR_EACH_POINTER (const char, path, paths)
        if (!recordings_in_file(path, merge->recordings))
            return false;
    g_ptr_array_sort(merge->recordings, earliest_start_first);
    FOR_EACH_POINTER (struct recording, recording, merge->recordings) {
        if (previous && json_equal(previous->header, recording->header))
            return fail("%s and %s hold the same recording, which would count twice",
                        previous->path, recording->path);
        first = first ?: recording;
        previous = recording;
        recording->host = recording->host ?: g_intern_string(host);
        recording->time = recording->delay_ns = (recording->start_us - first->start_us) * 1000;
    }
    return true;
}

static bool all_have_column(const struct event *event, const char *label, const void *recordings)
{
    FOR_EACH_POINTER (const struct recording, recording, (const GPtrArray *)recordings)
        if (!recording_has_column(recording, event, label))
            return false;
    return true;
}

/* Few entries wait, and a new one is mostly the latest, so its place is looked for from the back.
 */
static void enqueue(GQueue *queue, const struct queued_entry *next)
{
    struct queued_entry *copy = g_memdup2(next, sizeof(*next));
    GList *before = queue->tail;

    while (before && ((const struct queued_entry *)before->data)->entry.time > next->entry.time)
        before = before->prev;
    copy->link.data = copy;
    g_queue_insert_after_link(queue, before, &copy->link);
}

/* A violation is written before the rows that led up to it, so reading goes on past one. */
static void read_on(struct merge *merge, struct recording *recording)
{
    for (bool goes_on = true; goes_on;) {
        struct queued_entry next = {recording_read(recording)};

        if (next.entry.kind == ENTRY_NONE)
            return;
        goes_on = next.entry.kind == ENTRY_RECORD;
        next.blocked = goes_on ? NULL : recording;
        enqueue(&merge->queue, &next);
    }
}

bool merge_bind(struct merge *merge, struct specification *specification, struct network *network)
{
    FOR_EACH_POINTER (const struct recording, recording, merge->recordings)
        if (!recording_suits(recording, specification, network))
            return false;
    FOR_EACH (struct stream, stream, network->streams)
        if (stream->emits_all_fields)
            print_recorded_fields(merge->recordings->pdata[0], stream);
    if (!line_reader_build(&merge->reader, specification, network, all_have_column,
                           merge->recordings))
        return false;
    FOR_EACH_POINTER (struct recording, recording, merge->recordings)
        if (!recording_find_cells(recording, network, merge->reader.requests))
            return false;
    FOR_EACH_POINTER (struct recording, recording, merge->recordings)
        read_on(merge, recording);
    merge->cells = keep(g_new0(struct datum, merge->reader.requests->len));
    return true;
}

static void take_first(struct merge *merge)
{
    g_autofree struct queued_entry *taken = g_queue_pop_head_link(&merge->queue)->data;

    merge->entry = taken->entry;
    merge->spent = taken->blocked;
}

const struct entry *merge_next(struct merge *merge)
{
    entry_clear(&merge->entry);
    if (merge->spent)
        read_on(merge, g_steal_pointer(&merge->spent));
    if (merge->queue.length)
        take_first(merge);
    if (merge->entry.kind == ENTRY_ROW) {
        merge->entry.row = &merge->row;
        merge->row.number++;
        merge->row.time = merge->entry.time;
        row_decoder_fill(merge->entry.source->rows, &merge->row, merge->cells);
        line_reader_fill(&merge->reader, merge->cells, &merge->row, true);
    }
    return &merge->entry;
}

void merge_close(struct merge *merge)
{
    for (entry_clear(&merge->entry); merge->queue.length; entry_clear(&merge->entry))
        take_first(merge);
    g_ptr_array_unref(merge->recordings);
}
