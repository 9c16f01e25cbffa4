#include "cli/supervisor.h"

#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/pidfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

#define GRACE_NS 2000000000 /* for a started program to end after a signal, before it is killed */
#define STALL_NS 3000000000 /* for which a reader may take nothing after a signal */

enum { NOTICES, SEIZURES, STOPS, SIGNALS, READER, REQUESTS, STEERING, WATCHED };

/* A program passes signals on to its children as it sees fit, unless it is gone or is to be killed.
 */
static void signal_started(const struct supervisor *supervisor, int number)
{
    const struct follower *follower = supervisor->follower;

    FOR_EACH_TRACEE (tracee, &follower->roster.live)
        if (tracee->is_root || follower->root_has_exited || number == SIGKILL)
            pidfd_send_signal(tracee->process->pidfd, number, NULL, 0);
}

/* Returns whether to go on tracing, which we do while a started program ends. */
static bool begin_stopping(struct supervisor *supervisor, int signal_number)
{
    if (!supervisor->options->command)
        return false;
    if (signal_number)
        signal_started(supervisor, signal_number);
    if (!supervisor->is_stopping || signal_number == SIGKILL)
        supervisor->deadline_ns = signal_number == SIGKILL ? 0 : monotonic_ns() + GRACE_NS;
    supervisor->is_stopping = true;
    return true;
}

/* The signal to pass on: none if it came from the terminal, which sends it to the program too. */
static int take_signal(struct supervisor *supervisor)
{
    struct signalfd_siginfo taken;

    g_atomic_int_set(&supervisor->was_signalled, true);
    if (read(supervisor->signals, &taken, sizeof(taken)) != sizeof(taken) ||
        taken.ssi_code == SI_KERNEL)
        return 0;
    return (int)taken.ssi_signo;
}

static bool end_early(struct supervisor *supervisor)
{
    supervisor->ended_the_target = true;
    return begin_stopping(supervisor, supervisor->is_stopping ? SIGKILL : SIGTERM);
}

/* Returns when it is next due, or 0. */
static int64_t serve(struct supervisor *supervisor, const struct pollfd *watched)
{
    if (watched[NOTICES].revents || watched[SEIZURES].revents || watched[STOPS].revents)
        follower_serve(supervisor->follower);
    return supervisor->steerer ? steerer_serve(supervisor->steerer) : 0;
}

static void watch_until_done(struct supervisor *supervisor, struct pollfd *watched)
{
    struct follower *follower = supervisor->follower;
    int64_t review_ns = monotonic_ns(), steering_ns = 0;

    for (bool goes_on = true; goes_on && (follower->everyone || follower->roster.live.length);) {
        if (poll_until(watched, WATCHED,
                       earlier_deadline(earlier_deadline(review_ns, steering_ns),
                                        supervisor->deadline_ns)) < 0)
            continue;
        steering_ns = serve(supervisor, watched);
        if (monotonic_ns() >= review_ns)
            review_ns = tracer_review(supervisor->tracer);
        if (watched[SIGNALS].revents) {
            goes_on = begin_stopping(supervisor, take_signal(supervisor));
        } else if (watched[READER].revents || watched[REQUESTS].revents) {
            watched[READER].fd = watched[REQUESTS].fd = -1;
            goes_on = supervisor->is_stopping || end_early(supervisor);
        } else if (supervisor->deadline_ns && monotonic_ns() >= supervisor->deadline_ns) {
            goes_on = end_early(supervisor);
        }
    }
}

/* The last records wait for a slow reader, but after a signal not for one that has stopped reading.
 */
static void watch_last_records(struct supervisor *supervisor, struct pollfd *watched)
{
    uint64_t written = g_atomic_pointer_get(&supervisor->sink->written);
    int64_t progress_ns = monotonic_ns(), steering_ns = progress_ns;
    eventfd_t unused;

    watched[READER].fd = -1;
    watched[REQUESTS].fd = supervisor->requests;
    while (!g_atomic_int_get(&supervisor->is_dismissed)) {
        poll_until(
            watched, WATCHED,
            earlier_deadline(steering_ns, supervisor->was_signalled ? progress_ns + STALL_NS : 0));
        steering_ns = serve(supervisor, watched);
        if (watched[SIGNALS].revents)
            take_signal(supervisor);
        if (watched[REQUESTS].revents)
            eventfd_read(supervisor->requests, &unused);
        if (!supervisor->was_signalled || watched[SIGNALS].revents ||
            written != g_atomic_pointer_get(&supervisor->sink->written) ||
            poll(&(struct pollfd){supervisor->sink->fd, POLLOUT, 0}, 1, 0) != 0)
            progress_ns = monotonic_ns();
        if (monotonic_ns() >= progress_ns + STALL_NS) {
            report_error(
                "the reader has stopped reading, so the last records and the summary are lost");
            sink_abandon(supervisor->sink);
            _exit(EXIT_FAILED);
        }
        written = g_atomic_pointer_get(&supervisor->sink->written);
    }
}

static void *finish_detaching(void *context)
{
    struct supervisor *supervisor = context;

    tracer_await_detaching(supervisor->tracer);
    eventfd_write(supervisor->detached, 1);
    return NULL;
}

struct writing {
    struct supervisor *supervisor;
    int (*write)(void *context);
    void *context;
};

static void *write_and_dismiss(void *context)
{
    const struct writing *writing = context;
    int status = writing->write(writing->context);

    g_atomic_int_set(&writing->supervisor->is_dismissed, true);
    supervisor_request_stop(writing->supervisor);
    return GINT_TO_POINTER(status);
}

int supervise(struct supervisor *supervisor, int (*write)(void *context), void *context)
{
    struct follower *follower = supervisor->follower = tracer_follower(supervisor->tracer);
    struct writing writing = {supervisor, write, context};

    supervisor->detached = eventfd(0, EFD_CLOEXEC);
    supervisor->requests = eventfd(0, EFD_CLOEXEC);

    struct pollfd watched[WATCHED] = {
        [NOTICES] = {ring_buffer__epoll_fd(follower->notices), POLLIN, 0},
        [SEIZURES] = {ring_buffer__epoll_fd(follower->seizures), POLLIN, 0},
        [STOPS] = {follower->seizure.stops, POLLIN, 0},
        [SIGNALS] = {supervisor->signals, POLLIN, 0},
        [READER] = {supervisor->sink->fd, 0, 0},
        [REQUESTS] = {supervisor->requests, POLLIN, 0},
        [STEERING] = {supervisor->steerer ? steerer_requests(supervisor->steerer) : -1, POLLIN, 0}};
    GThread *writer = g_thread_new("writer", write_and_dismiss, &writing);
    /* Halted threads spin until this one answers, so it must not queue behind them. */
    if (supervisor->steerer)
        sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK, &(struct sched_param){1});
    watch_until_done(supervisor, watched);
    __atomic_store_n(&supervisor->end_ns, monotonic_ns(), __ATOMIC_RELAXED);
    tracer_begin_detaching(supervisor->tracer);

    GThread *detacher = g_thread_new("detach", finish_detaching, supervisor);
    watch_last_records(supervisor, watched);
    g_thread_join(detacher);

    int status = GPOINTER_TO_INT(g_thread_join(writer));
    close(supervisor->detached);
    close(supervisor->requests);
    return status;
}

void supervisor_request_stop(struct supervisor *supervisor)
{
    eventfd_write(supervisor->requests, 1);
}

int64_t supervisor_end(const struct supervisor *supervisor)
{
    return __atomic_load_n(&supervisor->end_ns, __ATOMIC_RELAXED);
}
