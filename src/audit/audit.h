/* What `contrace report` notes of a replay, and the page that it makes of that. */
#pragma once

#include <jansson.h>

#include "audit/history.h"
#include "output/records.h"

struct audit {
    const struct specification *specification;
    const struct network *network;
    const GPtrArray *paths;
    struct engine *engine;
    bool is_recording, hides_text;

    struct history history;
    struct sink scratch;             /* in memory, with the trace's clock */
    GHashTable *drawings;            /* SVG, by chart */
    struct series rows, *statistics; /* the second by measure */
    GHashTable *sites;
};

/* Lays out the charts, so that no log is read in vain. After an error, there is nothing to clear.
 */
bool audit_init(struct audit *audit, struct moment_in_log focus);
void audit_clear(struct audit *audit);

/* Before the engine takes the row. A recording's has no `whole_row`. */
void audit_row(struct audit *audit, const struct row *row, const char *whole_row);
void audit_reading(struct audit *audit, const struct reading *reading);
void audit_flag(struct audit *audit, const struct flag_report *report);

/* sites.c: a recording's violation, and an element of its summary's `by_site`. */
void audit_violation(struct audit *audit, const json_t *record, const char *line);
void audit_site_total(struct audit *audit, const json_t *total);

/* page.c. The caller frees it. */
char *audit_page(struct audit *audit, const struct totals *totals);
