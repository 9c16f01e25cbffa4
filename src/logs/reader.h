/* Parses the files on a thread of its own, a few sheets ahead of whoever takes them. */
#pragma once

#include "logs/columns.h"
#include "logs/sheet.h"

struct reader;

struct reader *reader_start(const struct log_options *options, const struct columns *columns);
/* The next sheet, which lasts until the next call. NULL at the end. */
struct sheet *reader_next(struct reader *reader);
/* Whether the next sheet, or the end, came within that time. */
bool reader_await(struct reader *reader, uint64_t microseconds);
/* These two are for after the end. The report tells of a failure, and is false if so. */
bool reader_has_failed(const struct reader *reader);
bool reader_report(const struct reader *reader);
uint64_t reader_bytes_read(const struct reader *reader);
void reader_stop(struct reader *reader);
