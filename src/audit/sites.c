/* Violations, by check and call site. */
#include "audit/data.h"

struct call_site {
    uint64_t printed; /* the highest count in a record, which repeats outrun */
    uint64_t total;   /* 0 if the recording has no summary */
    size_t order;
    bool has_example; /* or else the record only says where */
    char record[];
};

static struct call_site *site_for(struct audit *audit, char *name, const char *record,
                                  bool is_example)
{
    struct call_site *site = g_hash_table_lookup(audit->sites, name);

    if (site) {
        g_free(name);
        return site;
    }
    site = g_malloc0(sizeof(*site) + strlen(record) + 1);
    site->order = g_hash_table_size(audit->sites);
    site->has_example = is_example;
    memcpy(site->record, record, strlen(record) + 1);
    g_hash_table_insert(audit->sites, name, site);
    return site;
}

static char *name_of(const json_t *record)
{
    static const char *const fields[] = {"contract", "check", "function", "at", "site"};
    GString *name = g_string_new(NULL);

    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
        g_autofree char *text =
            json_dumps(json_object_get(record, fields[i]), JSON_ENCODE_ANY | JSON_SORT_KEYS);

        g_string_append(name, text ?: "null");
    }
    return g_string_free(name, false);
}

static uint64_t count_of(const json_t *record)
{
    return (uint64_t)CLAMP(json_number_value(json_object_get(record, "count")), 1, 0x1p63);
}

void audit_violation(struct audit *audit, const json_t *record, const char *line)
{
    struct call_site *site = site_for(audit, name_of(record), line, true);

    site->printed = MAX(site->printed, count_of(record));
}

void audit_site_total(struct audit *audit, const json_t *total)
{
    g_autofree char *text = json_dumps(total, JSON_ENCODE_ANY);

    site_for(audit, name_of(total), text, false)->total += count_of(total);
}

void note_flag_site(struct audit *audit, const struct flag_report *report, const char *record)
{
    const struct code_place *place = report->site;
    char *name = g_strdup_printf("%u %lx %s", report->flag->measure->index, place->offset,
                                 place->module ?: "");

    site_for(audit, name, record, true)->total++;
}

static int commonest_first(const void *left, const void *right)
{
    const struct call_site *a = left, *b = right;

    return COMPARE(b->total ?: b->printed, a->total ?: a->printed) ?: COMPARE(a->order, b->order);
}

void put_sites(struct sink *sink, const struct audit *audit)
{
    g_autoptr(GList) sites = g_list_sort(g_hash_table_get_values(audit->sites), commonest_first);

    json_open(sink, "sites", '[');
    for (const GList *link = sites; link; link = link->next) {
        const struct call_site *site = link->data;

        json_open(sink, NULL, '{');
        json_put_count(sink, "count", site->total ?: site->printed);
        json_put_flag(sink, "is_exact", site->total);
        json_put_flag(sink, "has_example", site->has_example);
        json_put_text(sink, "record", site->record);
        json_close(sink, '}');
    }
    json_close(sink, ']');
}
