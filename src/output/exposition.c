#include "output/exposition.h"

#include "base/diagnostics.h"

struct sample {
    const struct family *family;
    char *name; /* with its labels */
    struct datum value;
};

struct exposition {
    const char *common_labels;
    GPtrArray *families, *samples;
    GHashTable *by_name;
};

static void free_sample(void *sample)
{
    g_free(((struct sample *)sample)->name);
    g_free(sample);
}

struct exposition *exposition_new(const char *common_labels)
{
    struct exposition exposition = {common_labels, g_ptr_array_new(),
                                    g_ptr_array_new_with_free_func(free_sample),
                                    g_hash_table_new(g_str_hash, g_str_equal)};

    return g_memdup2(&exposition, sizeof(exposition));
}

static char *name_of(const struct exposition *exposition, const struct family *family,
                     const char *suffix, const char *labels)
{
    return g_strconcat(family->name, suffix, "{", exposition->common_labels, *labels ? "," : "",
                       labels, "}", NULL);
}

void exposition_add(struct exposition *exposition, const struct family *family, const char *suffix,
                    const char *labels, struct datum value)
{
    struct sample sample = {family, name_of(exposition, family, suffix, labels), value};
    struct sample *known = g_hash_table_lookup(exposition->by_name, sample.name);

    if (known) {
        known->value = datum_apply(ARITHMETIC_ADD, known->value, value);
        g_free(sample.name);
        return;
    }
    known = g_memdup2(&sample, sizeof(sample));
    g_ptr_array_add(exposition->samples, known);
    g_hash_table_insert(exposition->by_name, known->name, known);
    if (!g_ptr_array_find(exposition->families, family, NULL))
        g_ptr_array_add(exposition->families, (void *)family);
}

bool exposition_has(const struct exposition *exposition, const struct family *family,
                    const char *labels)
{
    g_autofree char *name = name_of(exposition, family, "", labels);

    return g_hash_table_contains(exposition->by_name, name);
}

static void append_sample(GString *text, const struct sample *sample)
{
    g_string_append_c(g_string_append(text, sample->name), ' ');
    if (sample->value.kind)
        append_number(text, datum_is_whole(sample->value) ? datum_integer(sample->value.integer)
                                                          : sample->value);
    g_string_append(text, sample->value.kind ? "\n" : "NaN\n");
}

char *exposition_finish(struct exposition *exposition)
{
    GString *text = g_string_new(NULL);

    FOR_EACH_POINTER (const struct family, family, exposition->families) {
        g_string_append_printf(text, "# HELP %s %s\n# TYPE %s %s\n", family->name, family->help,
                               family->name, family->type);
        FOR_EACH_POINTER (const struct sample, sample, exposition->samples)
            if (sample->family == family)
                append_sample(text, sample);
    }
    g_hash_table_unref(exposition->by_name);
    g_ptr_array_unref(exposition->samples);
    g_ptr_array_unref(exposition->families);
    g_free(exposition);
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
