#include "base/errand.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

static void work(void *data, void *unused)
{
    struct errand *errand = data;

    errand->work(errand->context);
    eventfd_write(errand->finished, 1);
}

void errand_init(struct errand *errand)
{
    errand->finished = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    errand->worker = g_thread_pool_new(work, NULL, 1, true, NULL);
}

void errand_run(struct errand *errand)
{
    struct pollfd watched[] = {{errand->questions, POLLIN, 0}, {errand->finished, POLLIN, 0}};
    eventfd_t unused;

    g_thread_pool_push(errand->worker, errand, NULL);
    do {
        if (poll(watched, G_N_ELEMENTS(watched), -1) > 0 && watched[0].revents)
            errand->answer(errand->context);
    } while (eventfd_read(errand->finished, &unused) != 0);
}

void errand_free(struct errand *errand)
{
    g_thread_pool_free(errand->worker, false, true);
    close(errand->finished);
}
