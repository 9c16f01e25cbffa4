/* The user's statistics as metrics. Their names are labels, so any two runs' files agree. */
#include "output/metrics.h"

#define OVERFLOW_LABEL "overflow=\"true\""

static const struct family
    total = {"contrace_stat_total", "counter", "A statistic that counts."},
    value = {"contrace_stat_value", "gauge", "A statistic whose value is a number."},
    text = {"contrace_stat_text", "gauge", "Always 1, with a statistic's text as a label."},
    top = {"contrace_stat_top", "gauge", "How often each of the commonest values came."},
    spread = {"contrace_stat_distribution", "histogram", "A histogram by powers of two."},
    intervals = {"contrace_stat_open_intervals", "gauge", "A statistic's open intervals."},
    left_out = {"contrace_stat_left_out", "gauge", "Keys and values that got no exposition."},
    incomplete = {"contrace_stat_incomplete", "gauge", "1 if a statistic has missed something."},
    estimate = {"contrace_stat_estimate", "gauge", "1 if a statistic is an estimate."};

struct exporter {
    struct metrics *metrics;
    struct exposition *exposition;
    const struct measure *measure;
    char *labels;
    size_t top_rows, left_out;
    uint64_t overflow_buckets[HISTOGRAM_REACH + 2];
    struct datum overflow;
    bool has_overflow;
};

static char *with_datum(const struct exporter *exporter, const char *labels, const char *name,
                        struct datum datum)
{
    const struct sink *sink = exporter->metrics->sink;
    /* An address differs from host to host, and its line of code does not. */
    const char *symbol = datum.kind == DATUM_ADDRESS && sink->name_address
                             ? sink->name_address((uint64_t)datum.integer, sink->naming_context)
                             : NULL;
    g_autoptr(GString) shown = g_string_new(datum.kind == DATUM_TEXT ? datum.text : symbol);

    if (datum.kind && datum.kind != DATUM_TEXT && !symbol)
        append_number(shown, datum);
    return with_label(labels, name, datum.is_cut ? g_string_append(shown, "...")->str : shown->str);
}

static char *key_labels(const struct exporter *exporter, const struct key *key)
{
    g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    char *labels = g_strdup(exporter->labels);

    for (unsigned i = 0; i < key->count; i++) {
        GString *name = g_string_new(ELEMENT(struct field, exporter->measure->keys, i)->name);
        g_autofree char *shorter = labels;

        g_string_ascii_down(g_string_prepend(name, "key_"));
        g_strcanon(name->str, G_CSET_a_2_z G_CSET_DIGITS, '_');
        while (g_hash_table_contains(names, name->str))
            g_string_append_c(name, '_');
        labels = with_datum(exporter, shorter, name->str, key->values[i]);
        g_hash_table_add(names, g_string_free(name, false));
    }
    return labels;
}

static guint hash_key(const void *pointer)
{
    const struct key *key = pointer;
    guint hash = 0;

    for (unsigned i = 0; i < key->count; i++)
        hash = hash * 31 + datum_hash(&key->values[i]);
    return hash;
}

static gboolean is_same_key(const void *a, const void *b)
{
    return compare_keys(a, b) == 0;
}

/* NULL beyond the cap. A key keeps its answer, so that no counter ever falls. */
static const char *admit(const struct exporter *exporter, const struct key *key)
{
    GHashTable **admitted = &exporter->metrics->admitted[exporter->measure->index];

    *admitted = *admitted
                    ?: keep_with(g_hash_table_new(hash_key, is_same_key),
                                 (GDestroyNotify)g_hash_table_unref);

    char *labels = g_hash_table_lookup(*admitted, key);
    if (labels || g_hash_table_size(*admitted) == exporter->metrics->most_keys)
        return labels;

    struct key *copy = keep(g_memdup2(key, key_size(key->count)));
    for (unsigned i = 0; i < key->count; i++)
        if (key->values[i].kind == DATUM_TEXT)
            copy->values[i].text = keep(g_strdup(key->values[i].text));
    g_hash_table_insert(*admitted, copy, labels = keep(key_labels(exporter, key)));
    return labels;
}

/* All that is negative, then one for each length in bits. */
static void count_buckets(const struct reading *reading, uint64_t *buckets)
{
    g_autoptr(GArray) entries = tally_entries(reading->memory->tally);

    FOR_EACH (struct tally_entry, entry, entries)
        buckets[MAX(entry->letter.integer, -1) + 1] += entry->count;
}

/* Empty buckets too: only histograms with the same ones add up. The sum is not kept. */
static void add_histogram(const struct exporter *exporter, const char *labels,
                          const uint64_t *buckets)
{
    g_autofree char *all = with_label(labels, "le", "+Inf");
    uint64_t count = 0;

    for (int bits = -1; bits <= HISTOGRAM_REACH; bits++) {
        g_autofree char *bucket = with_datum(
            exporter, labels, "le", datum_integer(bits < 0 ? -1 : ((wide_integer)1 << bits) - 1));

        count += buckets[bits + 1];
        exposition_add(exporter->exposition, &spread, "_bucket", bucket, datum_integer(count));
    }
    exposition_add(exporter->exposition, &spread, "_bucket", all, datum_integer(count));
    exposition_add(exporter->exposition, &spread, "_sum", labels, datum_undefined());
    exposition_add(exporter->exposition, &spread, "_count", labels, datum_integer(count));
}

static void add_top(struct exporter *exporter, const char *labels, const struct reading *reading)
{
    g_autoptr(GArray) table = memory_table(reading->memory, exporter->measure);

    FOR_EACH (struct table_row, row, table) {
        if (exporter->top_rows++ >= exporter->metrics->most_keys) {
            exporter->left_out++;
            continue;
        }
        g_autofree char *all = with_datum(exporter, labels, "value", row->low);
        exposition_add(exporter->exposition, &top, "", all, datum_integer(row->count));
    }
}

static bool adds_up(const struct measure *measure)
{
    return measure->settings.aggregate == AGGREGATE_COUNT ||
           measure->settings.aggregate == AGGREGATE_SUM;
}

static void add_value(struct exporter *exporter, const char *labels, struct datum datum)
{
    bool is_number = datum.kind != DATUM_TEXT && datum.kind != DATUM_ADDRESS;
    const struct family *family = exporter->measure->settings.aggregate == AGGREGATE_COUNT ? &total
                                  : is_number                                              ? &value
                                                                                           : &text;
    g_autofree char *all =
        is_number ? g_strdup(labels) : with_datum(exporter, labels, "value", datum);

    /* Two keys can read the same, as two calls on one line do. */
    if (!adds_up(exporter->measure) && exposition_has(exporter->exposition, family, all))
        exporter->left_out++;
    else if (datum.kind)
        exposition_add(exporter->exposition, family, "", all, is_number ? datum : datum_integer(1));
}

static void add_reading(struct exporter *exporter, const struct reading *reading)
{
    enum aggregate aggregate = exporter->measure->settings.aggregate;
    const char *labels = admit(exporter, reading->key);
    uint64_t buckets[G_N_ELEMENTS(exporter->overflow_buckets)] = {0};

    exporter->left_out += !labels;
    exporter->has_overflow |= !labels;
    if (aggregate == AGGREGATE_HISTOGRAM)
        count_buckets(reading, labels ? buckets : exporter->overflow_buckets);
    if (!labels && adds_up(exporter->measure))
        exporter->overflow = datum_apply(ARITHMETIC_ADD, exporter->overflow, reading->value);
    else if (labels && aggregate == AGGREGATE_HISTOGRAM)
        add_histogram(exporter, labels, buckets);
    else if (labels && aggregate == AGGREGATE_TOP)
        add_top(exporter, labels, reading);
    else if (labels)
        add_value(exporter, labels, reading->value);
}

void add_statistic_series(struct metrics *metrics, struct exposition *exposition,
                          struct engine *engine, const struct measure *measure)
{
    g_autoptr(GPtrArray) keys = engine_keys(engine, measure);
    g_autoptr(GArray) readings = engine_read(engine, measure, keys);
    g_autofree char *labels = with_label("", "stat", measure->name);
    g_autofree char *overflow = g_strconcat(labels, "," OVERFLOW_LABEL, NULL);
    struct exporter exporter = {metrics, exposition, measure, labels, .overflow = datum_integer(0)};
    bool is_incomplete = engine_is_incomplete(engine, measure);

    FOR_EACH (struct reading, reading, readings) {
        is_incomplete |= reading->is_incomplete;
        if (!is_interval(measure))
            add_reading(&exporter, reading);
    }
    if (is_interval(measure))
        exposition_add(exposition, &intervals, "", labels, datum_integer(readings->len));
    if (exporter.has_overflow && measure->settings.aggregate == AGGREGATE_HISTOGRAM)
        add_histogram(&exporter, overflow, exporter.overflow_buckets);
    else if (exporter.has_overflow && adds_up(measure))
        add_value(&exporter, overflow, exporter.overflow);
    exposition_add(exposition, &left_out, "", labels, datum_integer(exporter.left_out));
    exposition_add(exposition, &incomplete, "", labels, datum_integer(is_incomplete));
    exposition_add(exposition, &estimate, "", labels, datum_integer(measure->is_estimate));
}
