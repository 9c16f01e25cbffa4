#include "output/series.h"

#include "base/diagnostics.h"

struct sample {
    const struct family *family;
    char *name; /* with its labels */
    struct datum value;
};

struct series {
    const char *common_labels;
    GPtrArray *families, *samples;
    GHashTable *by_name;
};

static void free_sample(void *sample)
{
    g_free(((struct sample *)sample)->name);
    g_free(sample);
}

struct series *series_new(const char *common_labels)
{
    struct series series = {common_labels, g_ptr_array_new(),
                            g_ptr_array_new_with_free_func(free_sample),
                            g_hash_table_new(g_str_hash, g_str_equal)};

    return g_memdup2(&series, sizeof(series));
}

static char *name_of(const struct series *series, const struct family *family, const char *suffix,
                     const char *labels)
{
    return g_strconcat(family->name, suffix, "{", series->common_labels, *labels ? "," : "", labels,
                       "}", NULL);
}

void series_add(struct series *series, const struct family *family, const char *suffix,
                const char *labels, struct datum value)
{
    struct sample sample = {family, name_of(series, family, suffix, labels), value};
    struct sample *known = g_hash_table_lookup(series->by_name, sample.name);

    if (known) {
        known->value = datum_apply(ARITHMETIC_ADD, known->value, value);
        g_free(sample.name);
        return;
    }
    known = g_memdup2(&sample, sizeof(sample));
    g_ptr_array_add(series->samples, known);
    g_hash_table_insert(series->by_name, known->name, known);
    if (!g_ptr_array_find(series->families, family, NULL))
        g_ptr_array_add(series->families, (void *)family);
}

bool series_has(const struct series *series, const struct family *family, const char *labels)
{
    g_autofree char *name = name_of(series, family, "", labels);

    return g_hash_table_contains(series->by_name, name);
}

static void append_sample(GString *text, const struct sample *sample)
{
    g_string_append_c(g_string_append(text, sample->name), ' ');
    if (sample->value.kind)
        append_number(text, datum_is_whole(sample->value) ? datum_integer(sample->value.integer)
                                                          : sample->value);
    g_string_append(text, sample->value.kind ? "\n" : "NaN\n");
}

char *series_finish(struct series *series)
{
    GString *text = g_string_new(NULL);

    FOR_EACH_POINTER (const struct family, family, series->families) {
        g_string_append_printf(text, "# HELP %s %s\n# TYPE %s %s\n", family->name, family->help,
                               family->name, family->type);
        FOR_EACH_POINTER (const struct sample, sample, series->samples)
            if (sample->family == family)
                append_sample(text, sample);
    }
    g_hash_table_unref(series->by_name);
    g_ptr_array_unref(series->samples);
    g_ptr_array_unref(series->families);
    g_free(series);
    return g_string_free(text, false);
}

char *with_label(const char *labels, const char *name, const char *value)
{
    g_autoptr(GString) escaped = g_string_new(NULL);

    append_printable(escaped, value, strlen(value));
    g_string_replace(escaped, "\\", "\\\\", 0);
    g_string_replace(escaped, "\"", "\\\"", 0);
    return g_strconcat(labels, *labels ? "," : "", name, "=\"", escaped->str, "\"", NULL);
}
