#include "cli/supervisor.h"

#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/pidfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

#define GRACE_NS 2000000000 /* for a started program to end after a signal, before it is killed */
#define STALL_MS 3000       /* for which a reader may take nothing after a signal */

enum { TARGET, SIGNALS, READER, REQUESTS, WATCHED };

/* Returns whether to go on tracing, which we do while a started program ends. */
static bool begin_stopping(struct supervisor *supervisor, int signal_number)
{
    if (!supervisor->options->command)
        return false;
    if (signal_number)
        pidfd_send_signal(supervisor->process->pidfd, signal_number, NULL, 0);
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

static void watch_until_done(struct supervisor *supervisor)
{
    struct pollfd watched[WATCHED] = {[TARGET] = {supervisor->process->pidfd, POLLIN, 0},
                                      [SIGNALS] = {supervisor->signals, POLLIN, 0},
                                      [READER] = {supervisor->output, 0, 0},
                                      [REQUESTS] = {supervisor->requests, POLLIN, 0}};
    int64_t review_ns = monotonic_ns();

    for (bool goes_on = true; goes_on;) {
        if (review_ns && monotonic_ns() >= review_ns)
            review_ns = tracer_review(supervisor->tracer);
        if (poll(watched, WATCHED,
                 milliseconds_until(earlier_deadline(review_ns, supervisor->deadline_ns))) < 0)
            continue;
        if (watched[TARGET].revents) {
            goes_on = false;
        } else if (watched[SIGNALS].revents) {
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
static void watch_last_records(struct supervisor *supervisor)
{
    struct pollfd watched[] = {{supervisor->signals, POLLIN, 0}, {supervisor->requests, POLLIN, 0}};
    uint64_t written = g_atomic_pointer_get(supervisor->written);
    eventfd_t unused;

    while (!g_atomic_int_get(&supervisor->is_dismissed)) {
        int ready = poll(watched, G_N_ELEMENTS(watched), supervisor->was_signalled ? STALL_MS : -1);

        if (watched[0].revents)
            take_signal(supervisor);
        if (watched[1].revents)
            eventfd_read(supervisor->requests, &unused);
        if (ready == 0 && written == g_atomic_pointer_get(supervisor->written) &&
            poll(&(struct pollfd){supervisor->output, POLLOUT, 0}, 1, 0) == 0) {
            report_error(
                "the reader has stopped reading, so the last records and the summary are lost");
            _exit(EXIT_FAILED);
        }
        written = g_atomic_pointer_get(supervisor->written);
    }
}

static void *supervise(void *context)
{
    struct supervisor *supervisor = context;

    watch_until_done(supervisor);
    __atomic_store_n(&supervisor->end_ns, monotonic_ns(), __ATOMIC_RELAXED);
    tracer_detach(supervisor->tracer);
    eventfd_write(supervisor->detached, 1);
    watch_last_records(supervisor);
    return NULL;
}

void supervisor_start(struct supervisor *supervisor)
{
    supervisor->detached = eventfd(0, EFD_CLOEXEC);
    supervisor->requests = eventfd(0, EFD_CLOEXEC);
    supervisor->thread = g_thread_new("supervisor", supervise, supervisor);
}

void supervisor_request_stop(struct supervisor *supervisor)
{
    eventfd_write(supervisor->requests, 1);
}

int64_t supervisor_end(const struct supervisor *supervisor)
{
    return __atomic_load_n(&supervisor->end_ns, __ATOMIC_RELAXED);
}

void supervisor_dismiss(struct supervisor *supervisor)
{
    g_atomic_int_set(&supervisor->is_dismissed, true);
    supervisor_request_stop(supervisor);
    g_thread_join(supervisor->thread);
    close(supervisor->detached);
    close(supervisor->requests);
}
