/*
 * Writes JSON lines straight into a sink's record, since jansson's trees hold no integer above
 * 2^63. Inside an array, pass a NULL key. A key is written as it is, so escape one that a user
 * chose.
 */
#pragma once

#include "base/datum.h"
#include "output/sink.h"

void json_begin_record(struct sink *sink, const char *type);
void json_end_record(struct sink *sink);
/* Leaves it to the caller to flush. */
void json_end_batched_record(struct sink *sink);

/* For use as a key, or with json_put_escaped. */
const char *json_escape(const char *text);
void json_put_escaped(struct sink *sink, const char *key, const char *text);

/* With '{' or '[', and then '}' or ']'. */
void json_open(struct sink *sink, const char *key, char bracket);
void json_close(struct sink *sink, char bracket);

/* Adds a KEY_hex twin if the bytes are not UTF-8. */
void json_put_bytes(struct sink *sink, const char *key, const char *bytes, size_t length);
/* Leaves the field out if the text is NULL. */
void json_put_text(struct sink *sink, const char *key, const char *text);
void json_put_count(struct sink *sink, const char *key, uint64_t count);
/* To 14 digits, for what is rounded anyway; null unless it is finite. */
void json_put_real(struct sink *sink, const char *key, double real);
/* null if it is unknown. */
void json_put_value(struct sink *sink, const char *key, struct value value);
/* Adds a KEY_cut twin for text that was cut. */
void json_put_datum(struct sink *sink, const char *key, struct datum datum);
void json_put_seconds(struct sink *sink, const char *key, int64_t nanoseconds);
void json_put_address(struct sink *sink, const char *key, uint64_t address);
void json_put_flag(struct sink *sink, const char *key, bool flag);
/* `t` and `time`, and the `host` if the run has one. */
void json_put_time(struct sink *sink, int64_t time_ns);
/* Where the run has several, that of one record. */
void json_put_host(struct sink *sink, const char *host);
