/* The steerer's life, and its traffic with the writer. */
#include "base/clock.h"
#include "steering/state.h"

#define MOST_UNREAD_NEWS 16384
#define LAST_GRACE_NS NS_PER_SECOND /* for a call that we began to return */
#define BUSY_REVIEW_NS 1000000

struct request {
    void (*work)(struct steerer *steerer, void *subject);
    void *subject;
};

enum news_kind { NEWS_VIOLATION, NEWS_ACTION, NEWS_END };

struct news {
    enum news_kind kind;
    struct responded responded;
    union {
        struct action_report action;
        struct violation_message message;
    };
};

static int take_halt_message(void *steerer, void *data, size_t size)
{
    const struct halt_message *halt = data;

    (halt->flags & HALT_STEERS ? steer_at_halt : react_to_halt)(steerer, halt);
    return 0;
}

struct steerer *steerer_new(struct follower *follower, const struct steerer_settings *settings)
{
    struct steerer *steerer = KEEP_NEW(struct steerer);

    /* On the ring that is served even while probes are being placed, which can wait for a halted
     * thread. */
    if (ring_buffer__add(follower->seizures, bpf_map__fd(follower->bpf->maps.halts),
                         take_halt_message, steerer) != 0) {
        report_error("cannot map the ring buffer of halts");
        return NULL;
    }
    *steerer = (struct steerer){*settings,
                                follower,
                                follower->bpf->bss,
                                mailbox_new(),
                                mailbox_new(),
                                g_async_queue_new(),
                                .waiting = g_hash_table_new(NULL, NULL),
                                .threads = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                                .toolkits = g_hash_table_new(NULL, NULL),
                                .core_counts = g_hash_table_new(NULL, NULL),
                                .freezes = g_hash_table_new(NULL, NULL),
                                .stopped = g_hash_table_new(NULL, NULL),
                                .newborn = keep_list(),
                                .changed_waits = keep_list(),
                                .core_writer =
                                    g_thread_pool_new(write_core_file, steerer, 1, false, NULL)};
    FOR_EACH_POINTER (const struct steering_action, action, follower->plan->specification->actions)
        steerer->write_actions |= (uint32_t)(action->probe->point.kind == POINT_WRITE)
                                  << action->index;
    follower->seizure.consult = consult;
    follower->seizure.steerer = steerer;
    return steerer;
}

void steerer_free(struct steerer *steerer)
{
    GHashTable *const tables[] = {steerer->waiting,     steerer->threads, steerer->toolkits,
                                  steerer->core_counts, steerer->freezes, steerer->stopped};

    g_thread_pool_free(steerer->core_writer, false, true);
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        g_hash_table_unref(tables[i]);
    mailbox_free(&steerer->inbox);
    mailbox_free(&steerer->outbox);
    g_async_queue_unref(steerer->answers);
}

static void post_news(struct steerer *steerer, const struct news *news, size_t size)
{
    if (news->kind != NEWS_END && g_async_queue_length(steerer->outbox.letters) >= MOST_UNREAD_NEWS)
        __sync_fetch_and_add(&steerer->kernel->losses[LOSS_RING_FULL], 1);
    else
        mailbox_post(&steerer->outbox, g_memdup2(news, size));
}

void tell_of_violation(struct steerer *steerer, const struct reaction *reaction)
{
    post_news(steerer,
              &(struct news){NEWS_VIOLATION, reaction->result, .message = reaction->halt->message},
              sizeof(struct news));
}

void tell_of_action(struct steerer *steerer, const struct action_report *report)
{
    steerer->totals.actions[report->outcome]++;
    post_news(steerer, &(struct news){NEWS_ACTION, .action = *report},
              offsetof(struct news, action) + sizeof(*report));
}

void request_work(struct steerer *steerer, void (*work)(struct steerer *, void *), void *subject)
{
    mailbox_post(&steerer->inbox,
                 g_memdup2(&(struct request){work, subject}, sizeof(struct request)));
}

int steerer_requests(const struct steerer *steerer)
{
    return steerer->inbox.bell;
}

static bool is_busy(const struct steerer *steerer)
{
    return g_hash_table_size(steerer->freezes) || steerer->newborn->len;
}

/* Threads that we let go of now finish their detours by themselves. */
static void end_when_quiet(struct steerer *steerer)
{
    g_autoptr(GList) threads = g_hash_table_get_values(steerer->threads);

    if (is_busy(steerer) || (threads && monotonic_ns() < steerer->end_ns))
        return;
    for (GList *thread = threads; thread; thread = thread->next)
        abandon_thread(steerer, thread->data, "tracing ended before it was done");
    if (is_busy(steerer))
        return;
    steerer->end_ns = 0;
    post_news(steerer, &(struct news){NEWS_END}, sizeof(enum news_kind));
}

int64_t steerer_serve(struct steerer *steerer)
{
    for (int count = mailbox_open(&steerer->inbox); count > 0; count--) {
        g_autofree struct request *request = g_async_queue_pop(steerer->inbox.letters);

        request->work(steerer, request->subject);
    }
    int64_t due = review_invocations(steerer);

    review_freezes(steerer);
    review_newborn(steerer);
    if (steerer->end_ns)
        end_when_quiet(steerer);
    return is_busy(steerer) || steerer->end_ns
               ? earlier_deadline(due, monotonic_ns() + BUSY_REVIEW_NS)
               : due;
}

int steerer_news(const struct steerer *steerer)
{
    return steerer->outbox.bell;
}

/* Returns whether more can come. */
static bool deliver(struct steerer *steerer, struct news *news)
{
    enum news_kind kind = news->kind;

    if (kind == NEWS_VIOLATION)
        steerer->settings.on_violation(&news->message, news->responded, steerer->settings.context);
    else if (kind == NEWS_ACTION)
        steerer->settings.on_action(&news->action, steerer->settings.context);
    g_free(news);
    return kind != NEWS_END;
}

void steerer_deliver(struct steerer *steerer)
{
    for (int count = mailbox_open(&steerer->outbox); count > 0; count--)
        deliver(steerer, g_async_queue_pop(steerer->outbox.letters));
}

static void take_demand(struct steerer *steerer, void *demand)
{
    react_to_flag(steerer, demand);
    g_free((void *)((struct demand *)demand)->arguments);
    g_free(demand);
}

struct responded steerer_respond(struct steerer *steerer, const struct demand *demand)
{
    struct demand *copy = g_memdup2(demand, sizeof(*demand));

    copy->arguments = g_memdup2(demand->arguments, count_arguments(&demand->statistic->responses) *
                                                       sizeof(struct datum))
                          ?: g_new(struct datum, 1);
    request_work(steerer, take_demand, copy);
    if (!(demand->responses & PROCESS_RESPONSES))
        return (struct responded){0};
    g_autofree struct responded *answer = g_async_queue_pop(steerer->answers);

    return *answer;
}

struct steering_totals steerer_totals(const struct steerer *steerer)
{
    return steerer->totals;
}

static void begin_ending(struct steerer *steerer, void *unused)
{
    follower_serve(steerer->follower);
    steerer->end_ns = monotonic_ns() + LAST_GRACE_NS;
}

void steerer_finish(struct steerer *steerer, struct totals *totals)
{
    request_work(steerer, begin_ending, NULL);
    while (deliver(steerer, g_async_queue_pop(steerer->outbox.letters)))
        continue;
    totals->steering = steerer->totals;
    totals->losses[LOSS_RING_FULL] = steerer->kernel->losses[LOSS_RING_FULL];
}
