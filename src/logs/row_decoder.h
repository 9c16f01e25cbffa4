/* Reads the rows of one recording. docs/records.md has their format. */
#pragma once

#include "monitors/row.h"

struct row_decoder;

/* The pid is for rows that have none. */
struct row_decoder *row_decoder_new(const struct network *network, uint32_t pid, const char *host);
void row_decoder_free(struct row_decoder *decoder);
/* A negative column stands for the host's name. */
void row_decoder_add_cell(struct row_decoder *decoder, const struct event *event, int column,
                          bool is_address);

/* NULL, or else what is wrong with the line, for the caller to free. */
char *row_decoder_take(struct row_decoder *decoder, const char *line, size_t length);
/* These are about the line that was taken last. Text lasts until the next. */
int64_t row_decoder_time(const struct row_decoder *decoder);
void row_decoder_fill(struct row_decoder *decoder, struct row *row, struct datum *cells);
