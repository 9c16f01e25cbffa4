/* Prometheus's text format: samples, gathered by family and added up where their labels agree. */
#pragma once

#include "base/datum.h"

struct family {
    const char *name, *type, *help;
};

struct series;

/* Every sample gets those labels first. */
struct series *series_new(const char *common_labels);
/* The labels as `with_label` makes them. The suffix is for a histogram. */
void series_add(struct series *series, const struct family *family, const char *suffix,
                const char *labels, struct datum value);
bool series_has(const struct series *series, const struct family *family, const char *labels);
/* Frees it, and returns the text for the caller to free. */
char *series_finish(struct series *series);

/* The labels and one more, whose value may be any bytes. The caller frees the result. */
char *with_label(const char *labels, const char *name, const char *value);
