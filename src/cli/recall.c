#include "cli/recall.h"

#include "output/text.h"
#include "probes/suppress.h"

struct recall recall_new(struct reporter *reporter, struct totals *totals)
{
    return (struct recall){
        reporter, totals,
        keep_with(g_hash_table_new(NULL, NULL), (GDestroyNotify)g_hash_table_unref)};
}

static uint64_t count_in(const json_t *object, const char *key)
{
    return (uint64_t)json_number_value(json_object_get(object, key));
}

static const char *text_in(const json_t *object, const char *key)
{
    return g_intern_string(json_string_value(json_object_get(object, key)));
}

static uint64_t address_in(const json_t *object, const char *key)
{
    return g_ascii_strtoull(text_in(object, key) ?: "", NULL, 16);
}

static struct code_place site_in(const json_t *record)
{
    const json_t *site = json_object_get(record, "site");

    return (struct code_place){text_in(site, "function"),   text_in(site, "file"),
                               text_in(site, "module"),     "",
                               (int)count_in(site, "line"), address_in(site, "offset")};
}

bool recall_is_known(const struct recall *recall, const json_t *record)
{
    struct code_place site = site_in(record);

    return is_suppressed(recall->reporter->options->suppressions, text_in(record, "contract"),
                         text_in(record, "function"), &site);
}

static void add_totals(struct recall *recall, const json_t *summary)
{
    const json_t *checks = json_object_get(summary, "checks"),
                 *sites = json_object_get(summary, "by_site");
    uint64_t known = 0;

    for (size_t i = 0; i < json_array_size(sites); i++)
        if (recall_is_known(recall, json_array_get(sites, i)))
            known += count_in(json_array_get(sites, i), "count");
    recall->totals->verdicts = (struct verdict_counts){
        .by_truth = {[TRUTH_TRUE] = count_in(checks, "held"),
                     [TRUTH_BOUNDED] = count_in(checks, "within_bound"),
                     [TRUTH_UNKNOWN] = count_in(checks, "unknown"),
                     [TRUTH_FALSE] = count_in(summary, "violations") - known},
        .suppressed = count_in(summary, "suppressed") + known};
    for (int cause = 0; cause < LOSS_CAUSES; cause++)
        recall->totals->losses[cause] =
            count_in(json_object_get(summary, "losses"), loss_descriptions[cause].key);
}

static void repeat_violation(struct sink *sink, const struct entry *entry)
{
    struct code_place site = site_in(entry->record);

    if (sink->is_json) {
        g_string_append(sink->record, entry->line);
        return;
    }
    text_put(sink, FAINT, "%11.6f  ", json_number_value(json_object_get(entry->record, "t")));
    text_put(sink, ALARM, "violation: ");
    text_put(sink, PLAIN, "%s %s in %s %s:%d", text_in(entry->record, "contract") ?: "",
             text_in(entry->record, "condition") ?: "", site.function ?: "?",
             short_path(site.file ?: "?"), site.line);
    text_end_line(sink);
}

void recall_record(struct recall *recall, const struct entry *entry)
{
    const char *type = text_in(entry->record, "type");
    struct code_place site = site_in(entry->record);

    if (g_strcmp0(type, "summary") == 0)
        add_totals(recall, entry->record);
    else if (g_strcmp0(type, "site") == 0)
        g_hash_table_insert(recall->sites, GSIZE_TO_POINTER(address_in(entry->record, "caller")),
                            KEEP_COPY(site));
    else if (g_strcmp0(type, "violation") == 0 && !recall_is_known(recall, entry->record))
        repeat_violation(recall->reporter->sink, entry);
}

const struct code_place *recall_site(const struct recall *recall, struct datum caller)
{
    return caller.kind ? g_hash_table_lookup(recall->sites, GSIZE_TO_POINTER(caller.integer))
                       : NULL;
}
