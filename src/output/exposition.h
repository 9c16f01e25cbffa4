/* Prometheus's text format: samples, gathered by family and added up where their labels agree. */
#pragma once

#include "base/datum.h"

struct family {
    const char *name, *type, *help;
};

struct exposition;

/* Every sample gets those labels first. */
struct exposition *exposition_new(const char *common_labels);
/* The labels as `with_label` makes them. The suffix is for a histogram. */
void exposition_add(struct exposition *exposition, const struct family *family, const char *suffix,
                    const char *labels, struct datum value);
bool exposition_has(const struct exposition *exposition, const struct family *family,
                    const char *labels);
/* Frees it, and returns the text for the caller to free. */
char *exposition_finish(struct exposition *exposition);

/* The labels and one more, whose value may be any bytes. The caller frees the result. */
char *with_label(const char *labels, const char *name, const char *value);
