/* Writes text for a person into a sink's record. Nothing from the target can steer the terminal. */
#pragma once

#include "output/sink.h"

enum style { PLAIN, STRONG, FAINT, ALARM, CAUTION, GOOD, PLACE };

/* Whatever is not printable, line breaks included, comes out as \xNN. */
void text_put(struct sink *sink, enum style style, const char *format, ...) G_GNUC_PRINTF(3, 4);
void text_end_line(struct sink *sink);
/* Where the run has several, that of one line. */
void text_put_host(struct sink *sink, const char *host);

/* "s" unless the count is 1. */
const char *plural(uint64_t count);
/* Relative to the current directory, if it lies there. */
const char *short_path(const char *path);
