/* The records of a run, in each format. */
#pragma once

#include "monitors/engine.h"
#include "output/sink.h"
#include "probes/findings.h"
#include "probes/plan.h"

/* An emitted event's names, escaped once for all of its rows. */
struct event_names {
    const char *event, **columns;
};

struct flag_report {
    const struct flag *flag;
    uint32_t pid; /* of the process that it is about, or 0 */
    bool shows_data;
    const struct code_place *site;
    struct responded responded;
};

struct record_writer {
    void (*event)(struct sink *sink, const struct stream *stream, const struct event_names *names,
                  const struct row *row);
    /* One interval that has closed, or one update. */
    void (*reading)(struct sink *sink, const struct reading *reading);
    /* All keys of one statistic. */
    void (*statistic)(struct sink *sink, const struct measure *measure, const GArray *readings);
    void (*ready)(struct sink *sink, const struct plan *plan);
    void (*violation)(struct sink *sink, const struct violation *violation);
    void (*summary)(struct sink *sink, const struct totals *totals);
    void (*flag)(struct sink *sink, const struct flag_report *report);
    void (*belief)(struct sink *sink, const struct belief_report *report);
    void (*action)(struct sink *sink, const struct action_report *report);
};

extern const struct record_writer json_records, text_records;

struct event_names event_names_of(const struct stream *stream);
void json_write_event(struct sink *sink, const struct stream *stream,
                      const struct event_names *names, const struct row *row);
void json_write_reading(struct sink *sink, const struct reading *reading);
void json_write_statistic(struct sink *sink, const struct measure *measure, const GArray *readings);
void text_write_event(struct sink *sink, const struct stream *stream,
                      const struct event_names *names, const struct row *row);
void text_write_reading(struct sink *sink, const struct reading *reading);
void text_write_statistic(struct sink *sink, const struct measure *measure, const GArray *readings);
void json_write_flag(struct sink *sink, const struct flag_report *report);
void text_write_flag(struct sink *sink, const struct flag_report *report);

void json_write_belief(struct sink *sink, const struct belief_report *report);
void text_write_belief(struct sink *sink, const struct belief_report *report);

void json_write_action(struct sink *sink, const struct action_report *report);
void text_write_action(struct sink *sink, const struct action_report *report);
void json_put_responses(struct sink *sink, const struct responded *responded);
void text_put_responses(struct sink *sink, const struct responded *responded);
void json_put_steering(struct sink *sink, const struct steering_totals *totals);
void text_put_steering(struct sink *sink, const struct steering_totals *totals);

void json_put_probability(struct sink *sink, const char *key,
                          const struct probability *probability);
void text_put_probability(struct sink *sink, const struct probability *probability);
void json_put_ids(struct sink *sink, uint32_t pid, uint32_t tid, uint32_t inner_pid);
void json_put_place(struct sink *sink, const char *key, const struct code_place *place);
void json_put_key(struct sink *sink, const struct measure *measure, const struct key *key);
void text_put_datum(struct sink *sink, struct datum datum);
void text_put_time(struct sink *sink, int64_t time);
/* Such text is shown without --show-data. */
bool is_context_label(const char *label);
int largest_reading_first(const void *a, const void *b);
/* The caller frees it. */
char *key_to_text(const struct sink *sink, const struct measure *measure, const struct key *key);
/* Shows what has been put in the record as a panel, cut to the terminal, that the next output
 * replaces. */
void text_show_panel(struct sink *sink);

/* The fields that describe a probed function, in `ready` and in `explain`. */
void json_put_function(struct sink *sink, const struct function *function,
                       const struct binding *binding);

struct loss_description {
    const char *key, *text;
};

static const struct loss_description loss_descriptions[LOSS_CAUSES] = {
    [LOSS_RING_FULL] = {"ring_full", "reports that found the ring buffer full"},
    [LOSS_ROW_RING_FULL] = {"row_ring_full", "rows that found their ring buffer full"},
    [LOSS_TABLE_FULL] = {"table_full", "values that found a statistic's table full"},
    [LOSS_BUDGET] = {"budget", "calls, by a low estimate, while their probes were shed"},
    [LOSS_THREAD_STATE] = {"thread_state", "calls for which the kernel had no memory"},
    [LOSS_CALL_TABLE] = {"call_table", "returns of calls that found the table of open calls full"},
    [LOSS_RETURN_DEPTH] = {"return_depth", "returns of calls nested more than 64 deep"},
    [LOSS_HEAP_TABLE] = {"heap_table", "heap blocks that found the table of blocks full"},
    [LOSS_DESCENDANT] = {"descendants", "child processes that got their probes late, or never"},
    [LOSS_EXEC] = {"exec", "programs that got their probes late, or never"},
    [LOSS_LIBRARY] = {"library", "libraries that got their probes late"},
    [LOSS_UNPREPARED] = {"unprepared", "calls by processes that could not wait for their tables"},
    [LOSS_UNPLANNED] = {"unplanned", "processes in which a contract could not be probed"},
    [LOSS_MISSED] = {"missed", "hits that the kernel skipped"},
    [LOSS_CUT_RECORDING] = {"cut_recording", "ends of recordings, which were never written"},
    [LOSS_PRUNED] = {"pruned", "verdicts left undecided; raise --configurations"},
    [LOSS_MAIN_THREAD] = {"main_thread_exit",
                          "exits of the main thread, after which calls were not seen"},
};

static const char *const outcome_names[OUTCOMES] = {"applied", "failed", "superseded", "expired",
                                                    "dry-run"};

static const char *const region_names[] = {
    [REGION_STACK] = "stack", [REGION_HEAP] = "heap", [REGION_GLOBAL] = "global"};

static inline const char *heap_mode_name(enum heap_mode mode)
{
    return mode == HEAP_TRACK ? "track" : "inspect";
}
