#include "probes/feed.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "probes/context.h"
#include "probes/packed.h"
#include "probes/sampling.h"
#include "probes/snapshot.h"

#define ROW_RING_BYTES (16 << 20)
/* Waking us for each row would cost the target, so rows are fetched at intervals. */
#define FEED_INTERVAL_NS 5000000
#define URGENT_INTERVAL_NS 250000 /* while rows that may call for a response keep coming */
#define TURN_NS 20000000
#define ROWS_BETWEEN_LOOKS 32 /* at the clock */
/* How long a row may take from its time stamp to the ring before a timer overtakes it. */
#define ROW_DELAY_NS 2000000

struct feed {
    struct tracer_bpf *bpf;
    const struct network *network;
    struct feed_settings settings;
    struct engine *engine;
    struct ring_buffer *ring;
    struct sampler sampler;
    GHashTable *contexts;
    struct row row;
    struct datum *values;
    uint64_t sending_misses; /* a mask of events */
    uint64_t late_rows;
    int64_t clock; /* up to which timers have fired */
    int64_t turn_end;
    bool has_backlog, discards_rows, is_urgent, awaits_waking;
    bool *has_warned; /* for each measure */
};

static bool sends_rows(const struct network *network)
{
    FOR_EACH (struct stream, stream, network->streams)
        if (stream->sends_rows)
            return true;
    return false;
}

void size_row_ring(struct tracer_bpf *bpf, const struct network *network)
{
    if (sends_rows(network))
        bpf_map__set_max_entries(bpf->maps.rows, ROW_RING_BYTES);
}

static int take_row(void *context, void *data, size_t size)
{
    struct feed *feed = context;
    const struct row_message *message = data;
    const __u64 *words = message->words;
    struct datum *next = feed->values;
    struct row *row = &feed->row;

    if (feed->discards_rows) {
        feed->bpf->bss->losses[LOSS_ROW_RING_FULL]++;
        return 0;
    }

    /*
     * A row is stamped just before it enters the ring. So if an earlier entry has a later stamp,
     * that time too fell within this probe's run, and taking it keeps all rows in order of time.
     */
    row->time = MAX(row->time, (int64_t)message->time);
    feed->late_rows += row->time <= feed->clock;
    row->time = MAX(row->time, feed->clock + 1);
    row->number++;
    row->pid = message->who.pid;
    row->tid = message->who.tid;
    row->inner_pid = message->who.inner_pid;
    row->serial = message->who.serial;
    row->labels = message->labels & message->events;
    row->present = message->events & (message->labels | feed->sending_misses);
    for (uint64_t rest = row->present; rest; rest &= rest - 1) {
        const struct stream *stream = stream_at(feed->network, __builtin_ctzll(rest));

        row->columns[stream->event->index] = next;
        FOR_EACH (struct column, column, stream->columns)
            *next++ = column->is_context ? context_value(feed->contexts, (pid_t)row->pid,
                                                         row->serial, column->label)
                                         : unpack_datum(&words, column->kind);
    }
    engine_step(feed->engine, row);
    feed->settings.on_row(row, feed->settings.listener.context);
    feed->has_backlog = row->number % ROWS_BETWEEN_LOOKS == 0 && monotonic_ns() > feed->turn_end;
    return feed->has_backlog ? -EAGAIN : 0;
}

struct feed *feed_new(struct tracer_bpf *bpf, const struct plan *plan,
                      const struct feed_settings *settings, int64_t start)
{
    struct feed *feed = KEEP_NEW(struct feed);
    const struct network *network = plan->program.network;
    uint32_t root = plan->root;

    *feed = (struct feed){.bpf = bpf,
                          .network = network,
                          .settings = *settings,

                          .contexts = contexts_new(),
                          .has_warned = keep(g_new0(bool, network->measures->len))};
    if (sends_rows(network) &&
        !(feed->ring = ring_buffer__new(bpf_map__fd(bpf->maps.rows), take_row, feed, NULL))) {
        report_error("cannot map the ring buffer of rows: %s", strerror(errno));
        return NULL;
    }
    FOR_EACH (struct stream, stream, network->streams) {
        feed->sending_misses |= (uint64_t)stream->sends_misses << stream->event->index;

        FOR_EACH (struct column, column, stream->columns)
            /* The first process is read now, in case it is gone by its first row. */
            if (column->is_context && root)
                context_value(feed->contexts, (pid_t)root,
                              bpf->bss->processes[find_slot(bpf->bss->processes, root)].serial,
                              column->label);
    }
    FOR_EACH_POINTER (const struct measure, measure, network->measures)
        feed->is_urgent |= feed->ring && is_monitor(measure) &&
                           (measure->statistic->responses.chosen
                                ?: measure->temporal ? plan->default_responses
                                                     : 0) &
                               ~RESPONSE_LOG;
    feed->values = keep(g_new(struct datum, (size_t)MAX_ROW_COLUMNS * network->streams->len + 1));

    feed->engine = engine_new(network, settings->limits, start, settings->listener);
    feed->sampler = sampler_new(network, bpf_map__fd(bpf->maps.sample_rates));
    if (feed->sampler.is_needed)
        sampler_update(&feed->sampler, feed->engine);
    return feed;
}

void feed_free(struct feed *feed)
{
    ring_buffer__free(feed->ring);
    engine_free(feed->engine);
}

int64_t feed_due(const struct feed *feed)
{
    if (!feed->network->streams->len)
        return 0;
    return monotonic_ns() + (feed->has_backlog                         ? 0
                             : feed->is_urgent && !feed->awaits_waking ? URGENT_INTERVAL_NS
                                                                       : FEED_INTERVAL_NS);
}

int feed_descriptor(const struct feed *feed)
{
    return feed->awaits_waking ? ring_buffer__epoll_fd(feed->ring) : -1;
}

/* The first row after a quiet moment wakes us. One may slip in before that is asked for. */
static void take_rows(struct feed *feed)
{
    feed->awaits_waking = ring_buffer__consume(feed->ring) == 0 && feed->is_urgent;
    if (!feed->awaits_waking)
        return;
    g_atomic_int_set(&feed->bpf->bss->target.wants_waking, true);
    feed->awaits_waking = ring_buffer__consume(feed->ring) == 0;
}

static uint64_t refusals(const struct feed *feed, const struct measure *measure)
{
    return measure->is_streamed
               ? engine_omissions(feed->engine, measure)->refused
               : feed->bpf->bss->omissions[OMISSIONS_OF_STATISTIC(measure->owner->index)].refused;
}

void feed_note_losses(struct feed *feed)
{
    const struct tracer_bpf__bss *kernel = feed->bpf->bss;

    for (int cause = 0; cause < LOSS_CAUSES; cause++)
        if (kernel->losses[cause] && cause != LOSS_RING_FULL && cause != LOSS_TABLE_FULL &&
            cause != LOSS_HEAP_TABLE)
            engine_note_loss(feed->engine, cause == LOSS_ROW_RING_FULL);
    FOR_EACH (struct stream, stream, feed->network->streams)
        if (kernel->omissions[stream->event->index].unknown)
            engine_doubt_event(feed->engine, stream->event);
    FOR_EACH_POINTER (const struct measure, measure, feed->network->measures) {
        if (!feed->has_warned[measure->index] && refusals(feed, measure)) {
            feed->has_warned[measure->index] = true;
            feed->settings.on_full_table(measure, feed->settings.limits.capacity);
        }
    }
}

struct engine *feed_snapshot(struct feed *feed)
{
    if (feed->network->measures->len)
        take_snapshot(feed->bpf, feed->network, feed->engine);
    feed_note_losses(feed);
    return feed->engine;
}

bool feed_pump(struct feed *feed, int64_t horizon)
{
    int64_t began = monotonic_ns();

    feed_note_losses(feed);
    feed->turn_end = began + TURN_NS;
    feed->has_backlog = false;
    if (feed->ring)
        take_rows(feed);
    if (!feed->has_backlog) {
        feed_note_losses(feed);
        feed->clock = MAX(feed->clock, horizon ?: began - ROW_DELAY_NS);
        engine_advance(feed->engine, feed->clock);
    }
    if (!horizon && sampler_is_due(&feed->sampler)) {
        int64_t sampling_began = monotonic_ns();

        sampler_update(&feed->sampler, feed_snapshot(feed));
        sampler_rest(&feed->sampler, monotonic_ns() - sampling_began);
    }
    return feed->has_backlog;
}

void feed_discard_backlog(struct feed *feed)
{
    feed->discards_rows = true;
}

void feed_add_totals(struct feed *feed, struct totals *totals)
{
    totals->rows = feed->row.number;
    totals->late_rows = feed->late_rows;
    FOR_EACH (struct stream, stream, feed->network->streams) {
        struct omissions_total total = {stream->event->name,
                                        feed->bpf->bss->omissions[stream->event->index]};

        g_array_append_val(totals->events, total);
    }
}
