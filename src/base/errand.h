/* Work that may block, done on another thread while the caller goes on answering a descriptor. */
#pragma once

#include <glib.h>

struct errand {
    /* Given. */
    void (*work)(void *context), (*answer)(void *context);
    void *context;
    int questions; /* readable when `answer` is due */

    GThreadPool *worker;
    int finished;
};

void errand_init(struct errand *errand);
/* Returns when the work is done. */
void errand_run(struct errand *errand);
void errand_free(struct errand *errand);
