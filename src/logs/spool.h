/* A stack of sheets in a temporary file, so that a log of any size can be read backwards. */
#pragma once

#include "logs/sheet.h"

#include <stdio.h>

struct spool {
    FILE *file;
    off_t length;
    struct sheet *popped;
};

/* Each is false with errno set. */
bool spool_open(struct spool *spool, size_t slots);
bool spool_push(struct spool *spool, const struct sheet *sheet);
/* Puts the last sheet, with its rows reversed, in `popped`. The spool must have a length. */
bool spool_pop(struct spool *spool);
void spool_close(struct spool *spool);
