#include "cli/recall.h"

#include "monitors/hosts.h"
#include "output/json.h"
#include "output/stored.h"
#include "output/text.h"
#include "probes/suppress.h"
#include "probes/totals.h"

struct recall recall_new(struct reporter *reporter, struct totals *totals)
{
    return (struct recall){reporter, totals,
                           keep_with(g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                                     (GDestroyNotify)g_hash_table_unref)};
}

static struct code_place site_in(const json_t *record)
{
    return stored_place(json_object_get(record, "site"));
}

bool recall_is_known(const struct recall *recall, const json_t *record)
{
    struct code_place site = site_in(record);

    return is_suppressed(recall->reporter->options->suppressions, text_in(record, "contract"),
                         text_in(record, "function"), &site);
}

/* A check that only the live run compiled is known here by its names, which are interned. */
static struct check_totals *check_in(struct totals *totals, const json_t *record)
{
    struct contract contract = {.name = text_in(record, "contract") ?: ""};
    struct check check = {.name = text_in(record, "check") ?: ""};
    struct compiled_check compiled = {
        .function = text_in(record, "function") ?: "",
        .moment = g_strcmp0(text_in(record, "at"), "entry") == 0 ? MOMENT_ENTRY : MOMENT_RETURN};

    FOR_EACH (struct check_totals, known, totals->checks)
        if (known->check->contract->name == contract.name &&
            known->check->check->name == check.name &&
            known->check->function == compiled.function && known->check->moment == compiled.moment)
            return known;
    compiled.contract = KEEP_COPY(contract);
    compiled.check = KEEP_COPY(check);
    g_array_append_vals(totals->checks, &(struct check_totals){KEEP_COPY(compiled)}, 1);
    return LAST_ELEMENT(struct check_totals, totals->checks);
}

static void add_verdicts(struct verdict_counts *sum, const json_t *checks)
{
    sum->by_truth[TRUTH_TRUE] += count_in(checks, "held");
    sum->by_truth[TRUTH_BOUNDED] += count_in(checks, "within_bound");
    sum->by_truth[TRUTH_UNKNOWN] += count_in(checks, "unknown");
    sum->by_truth[TRUTH_FALSE] += count_in(checks, "violated");
}

static void add_site_total(struct totals *totals, const json_t *record)
{
    struct site_total total = {check_in(totals, record)->check, site_in(record),
                               count_in(record, "count")};

    FOR_EACH (struct site_total, known, totals->sites) {
        if (known->check == total.check && known->site.module == total.site.module &&
            known->site.offset == total.site.offset) {
            known->count += total.count;
            return;
        }
    }
    g_array_append_val(totals->sites, total);
}

static void add_totals(struct recall *recall, const json_t *summary)
{
    struct totals *totals = recall->totals;
    uint64_t suppressed = count_in(summary, "suppressed");
    const char *function;
    json_t *item;
    size_t i;

    json_object_foreach (json_object_get(summary, "calls"), function, item)
        add_calls(totals->calls, g_intern_string(function),
                  count_in(json_object_get(summary, "calls"), function));
    json_array_foreach (json_object_get(summary, "by_check"), i, item)
        add_verdicts(&check_in(totals, item)->counts, item);
    json_array_foreach (json_object_get(summary, "by_site"), i, item) {
        if (recall_is_known(recall, item))
            suppressed += count_in(item, "count");
        else
            add_site_total(totals, item);
    }
    add_verdicts(&totals->verdicts, json_object_get(summary, "checks"));
    totals->verdicts.by_truth[TRUTH_FALSE] -= suppressed;
    totals->verdicts.suppressed += suppressed;
    totals->steering.prevented += count_in(summary, "prevented");
    for (int cause = 0; cause < LOSS_CAUSES; cause++)
        totals->losses[cause] +=
            count_in(json_object_get(summary, "losses"), loss_descriptions[cause].key);
}

/* As it was printed, but for `t`, which counts from the earliest recording's start. */
static void repeat_as_json(struct sink *sink, const struct entry *entry)
{
    json_begin_record(sink, "violation");
    json_put_time(sink, entry->time);
    json_put_host(sink, entry->source->host);
    g_string_append(sink->record, strstr(entry->line, ",\"contract\":") ?: "}");
    text_end_line(sink);
}

static void repeat_as_text(struct sink *sink, const struct entry *entry)
{
    struct code_place site = site_in(entry->record);

    text_put_time(sink, entry->time);
    text_put_host(sink, entry->source->host);
    text_put(sink, ALARM, "violation: ");
    text_put(sink, PLAIN, "%s %s in %s %s:%d", text_in(entry->record, "contract") ?: "",
             text_in(entry->record, "condition") ?: "", site.function ?: "?",
             short_path(site.file ?: "?"), site.line);
    text_end_line(sink);
}

static char *site_key(const char *host, uint64_t caller)
{
    return g_strdup_printf("%lx %s", caller, host ?: "");
}

/* A flag at the end may not say which host it is of, so the site is kept without one too. */
static void keep_site(struct recall *recall, const struct entry *entry, const char *host)
{
    struct code_place site = site_in(entry->record);

    g_hash_table_insert(recall->sites, site_key(host, address_in(entry->record, "caller")),
                        g_memdup2(&site, sizeof(site)));
}

void recall_record(struct recall *recall, const struct entry *entry)
{
    const char *type = text_in(entry->record, "type");
    struct sink *sink = recall->reporter->sink;

    if (g_strcmp0(type, "summary") == 0) {
        add_totals(recall, entry->record);
    } else if (g_strcmp0(type, "site") == 0) {
        keep_site(recall, entry, entry->source->host);
        keep_site(recall, entry, NULL);
    } else if (g_strcmp0(type, "violation") == 0 && !recall_is_known(recall, entry->record)) {
        (sink->is_json ? repeat_as_json : repeat_as_text)(sink, entry);
        if (recall->reporter->exports)
            export_recorded_violation(recall->reporter->exports, entry->record);
    }
}

const struct code_place *recall_site(const struct recall *recall, const struct flag *flag)
{
    g_autofree char *key =
        flag->caller.kind ? site_key(host_of_flag(flag), (uint64_t)flag->caller.integer) : NULL;

    return key ? g_hash_table_lookup(recall->sites, key) : NULL;
}
