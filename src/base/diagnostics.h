/* Errors and warnings for a person, on stderr. */
#pragma once

#include "base/memory.h"

/* Says why the job cannot be done. */
void report_error(const char *format, ...) G_GNUC_PRINTF(1, 2);
void warn(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* For `return fail(...)` where false means that the error has been told. */
#define fail(...) (report_error(__VA_ARGS__), false)

/* Appends text that may hold anything, with control characters and stray bytes as \xNN. */
void append_printable(GString *out, const char *text, size_t length);

/* Finds the known name that is closest to a misspelt one. */
struct suggestion {
    const char *typed;
    const char *best;
    size_t distance;
};

void suggestion_consider(struct suggestion *suggestion, const char *candidate);
/* "; did you mean 'x'?", or nothing. */
const char *suggestion_text(const struct suggestion *suggestion);
