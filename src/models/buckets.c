/* Chooses buckets from the data, where the declaration gives none. */
#include <math.h>

#include "models/training.h"

#define MOST_VALUES 32
#define FEW_NUMBERS 16 /* these are codes more likely than measurements, so each gets a bucket */
#define ROWS_FOR_EIGHTHS 800

static int by_value(const void *a, const void *b)
{
    return COMPARE(*(const double *)a, *(const double *)b);
}

/* As values, so that a new code is `other`, and not taken for its neighbour. */
static void choose_codes(struct quantiser *quantiser, const GArray *sorted)
{
    FOR_EACH (double, number, sorted) {
        g_autoptr(GString) digits = g_string_new(NULL);

        if (quantiser->texts->len && *number == number[-1])
            continue;
        append_code(digits, datum_real(*number));
        quantiser_add_text(quantiser, QUANTISING_VALUES, digits->str);
    }
}

static void choose_cuts(struct quantiser *quantiser, GArray *numbers)
{
    const double *sorted = ELEMENT(double, numbers, 0);
    size_t distinct = 1, parts = numbers->len < ROWS_FOR_EIGHTHS ? 4 : 8;

    g_array_sort(numbers, by_value);
    for (guint i = 1; i < numbers->len; i++)
        distinct += sorted[i] != sorted[i - 1];

    if (distinct <= FEW_NUMBERS) {
        choose_codes(quantiser, numbers);
        return;
    }
    /* A cut goes where the value changes: after each share of the rows, and around a value that
     * fills one. */
    for (size_t i = 1, part = 1, share = numbers->len / parts; i < numbers->len; i++) {
        bool fills_share = i + share < numbers->len && sorted[i + share] == sorted[i];

        if (sorted[i] == sorted[i - 1] || (!fills_share && i * parts < part * numbers->len))
            continue;
        quantiser_add_cut(quantiser, sorted[i]);
        part = i * parts / numbers->len + 1;
    }
}

static int commonest_first(const void *a, const void *b, void *counts)
{
    return COMPARE(g_hash_table_lookup(counts, b), g_hash_table_lookup(counts, a)) ?: strcmp(a, b);
}

static void choose_values(struct quantiser *quantiser, GHashTable *counts)
{
    g_autoptr(GList) texts =
        g_list_sort_with_data(g_hash_table_get_keys(counts), commonest_first, counts);

    quantiser->kind = QUANTISING_VALUES;
    for (GList *text = texts; text && quantiser->texts->len < MOST_VALUES; text = text->next)
        if (g_utf8_validate(text->data, -1, NULL))
            quantiser_add_text(quantiser, QUANTISING_VALUES, text->data);
}

void choose_buckets(struct quantiser *quantiser, const struct raw_value *values, size_t count,
                    size_t stride)
{
    g_autoptr(GArray) numbers = NEW_ARRAY(double);
    g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL);
    size_t words = 0;

    for (const struct raw_value *value = values; value < values + count * stride; value += stride) {
        if (!isnan(value->number))
            g_array_append_vals(numbers, &value->number, 1);
        if (value->text)
            g_hash_table_insert(
                counts, (void *)value->text,
                GSIZE_TO_POINTER(GPOINTER_TO_SIZE(g_hash_table_lookup(counts, value->text)) + 1));
        words += value->text != NULL;
    }
    if (numbers->len > words)
        choose_cuts(quantiser, numbers);
    else
        choose_values(quantiser, counts);
}
