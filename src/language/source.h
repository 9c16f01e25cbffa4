/* Source text, and errors that point into it. */
#pragma once

#include "base/diagnostics.h"

struct source {
    const char *name;
    const char *text;
};

struct span {
    const struct source *source;
    uint32_t start, end;
};

const struct source *source_from_text(const char *name, const char *text);
/* Drops a byte-order mark. NULL after an error. */
const struct source *source_from_file(const char *path);

struct span span_join(struct span first, struct span last);
const char *span_text(struct span span);
/* The text on one line, without comments, as records name a term. */
const char *span_label(struct span span);

/* Prints file:line:column, the message, and the line with the span marked. */
void span_error(struct span span, const char *format, ...) G_GNUC_PRINTF(2, 3);
void span_verror(struct span span, const char *format, va_list values) G_GNUC_PRINTF(2, 0);
