/* A file or a pipe as UTF-8 text, a piece at a time. */
#pragma once

#include "base/memory.h"

struct input {
    int fd;
    int stop_fd;        /* reading gives up once this can be read */
    GString *text;      /* read, and not yet consumed */
    GString *undecoded; /* the start of a byte order mark, or of a character */
    GIConv decoder;     /* NULL for UTF-8 */
    uint64_t bytes_read;
    bool knows_encoding, has_ended;
    const char *problem; /* why the text ends early */
};

/* False with errno set. */
bool input_open(struct input *input, const char *path, int stop_fd);
/* Waits for more text and appends it. False at the end, or after a problem. */
bool input_read(struct input *input);
/* For text that is parsed again each time: reads on until it has doubled, or the writer pauses. */
void input_read_ahead(struct input *input);
void input_consume(struct input *input, size_t length);
void input_close(struct input *input);

/* CRLF counts once. */
size_t count_line_breaks(const char *text, size_t length);
