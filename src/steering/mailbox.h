/* Letters from one thread to another, which waits for them with poll. */
#pragma once

#include <sys/eventfd.h>
#include <unistd.h>

#include "base/memory.h"

struct mailbox {
    GAsyncQueue *letters;
    int bell;
};

static inline struct mailbox mailbox_new()
{
    return (struct mailbox){g_async_queue_new_full(g_free), eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
}

static inline void mailbox_free(struct mailbox *mailbox)
{
    g_async_queue_unref(mailbox->letters);
    close(mailbox->bell);
}

static inline void mailbox_post(struct mailbox *mailbox, void *letter)
{
    g_async_queue_push(mailbox->letters, letter);
    eventfd_write(mailbox->bell, 1);
}

/* How many to take now. Any later one rings again. */
static inline int mailbox_open(struct mailbox *mailbox)
{
    eventfd_t unused;

    eventfd_read(mailbox->bell, &unused);
    return g_async_queue_length(mailbox->letters);
}
