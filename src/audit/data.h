/* The parts of the JSON that the page's script reads. page/data.js gives their types. */
#pragma once

#include "audit/audit.h"
#include "output/json.h"

/* audit.c */
/* Notes the statistics without keys as they stand. */
void sample_statistics(struct audit *audit, struct moment_in_log moment);
/* Emptied, for a record as a replay prints it. */
struct sink *begin_scratch(struct audit *audit);

/* data.c */
/* With whatever is not printable as \xNN. Leaves the field out if the text is NULL. */
void put_printable(struct sink *sink, const char *key, const char *text);
/* As a person reads it. Text that is hidden gives only its length. */
void append_value(GString *out, struct datum value, bool hides_text);
bool hides_text_of(const struct audit *audit, const char *label);
/* What follows the = in its declaration. */
void put_declaration(struct sink *sink, const struct measure *measure);
void put_data(struct sink *sink, struct audit *audit, const struct totals *totals);

/* data_monitors.c */
const char *argument_text(const struct chart *chart, guint index);
/* The places of the bits that are set. */
void put_bits(struct sink *sink, const char *key, uint64_t mask);
void put_monitor(struct sink *sink, struct audit *audit, const struct measure *measure,
                 const GPtrArray *steps, struct moment_in_log end);

/* sites.c */
void note_flag_site(struct audit *audit, const struct flag_report *report, const char *record);
void put_sites(struct sink *sink, const struct audit *audit);
