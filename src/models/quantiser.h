/* Puts an observed value in one of a few buckets. The last bucket is always `missing`. */
#pragma once

#include "base/pattern.h"

enum quantising { QUANTISING_OPEN, QUANTISING_CUTS, QUANTISING_PATTERNS, QUANTISING_VALUES };

struct quantiser {
    const char *label; /* the source text of what is observed */
    enum quantising kind;
    GArray *cuts;                /* rising doubles */
    GPtrArray *texts, *patterns; /* after these comes the bucket `other` */
};

struct quantiser quantiser_new(const char *label);
/* Each returns NULL, or what is wrong. */
const char *quantiser_add_cut(struct quantiser *quantiser, double cut);
const char *quantiser_add_text(struct quantiser *quantiser, enum quantising kind, const char *text);
bool quantisers_match(const struct quantiser *a, const struct quantiser *b);

/* A number as the text that values and patterns see, in which 1, 1.0 and true are alike. */
void append_code(GString *out, struct datum number);

unsigned bucket_count(const struct quantiser *quantiser);
/* What cannot be used is `missing`, and sets `is_unusable`. */
unsigned bucket_of(const struct quantiser *quantiser, struct datum value, bool *is_unusable);
/* The caller frees it. */
char *bucket_name(const struct quantiser *quantiser, unsigned bucket);

/* The number of outputs. Saturates above MAX_OUTPUTS. */
unsigned output_count(const GArray *quantisers);
/* An output is a number whose digits are the buckets, the first observation's the highest. */
unsigned bucket_in_output(const GArray *quantisers, unsigned output, unsigned observation);
