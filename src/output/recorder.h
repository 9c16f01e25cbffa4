/* Writes what logs/recording.c reads. */
#pragma once

#include "output/records.h"

void record_header(struct sink *sink, const GPtrArray *contracts, const struct network *network,
                   uint32_t pid, bool is_attached);
void record_row(struct sink *sink, const struct network *network, const struct row *row);
void record_site(struct sink *sink, uint64_t caller, const struct code_place *site);
/* From here on, something is missing: from every monitor or, if it is named, from one event's. */
void record_loss(struct sink *sink, int64_t time, const char *event);
void record_end(struct sink *sink, int64_t time, bool is_final);
