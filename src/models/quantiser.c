#include "models/quantiser.h"

#include <math.h>

#include "models/hmm.h"

struct quantiser quantiser_new(const char *label)
{
    return (struct quantiser){label, QUANTISING_OPEN, keep_array(sizeof(double)), keep_list(),
                              keep_list()};
}

const char *quantiser_add_cut(struct quantiser *quantiser, double cut)
{
    if (!isfinite(cut))
        return "a cut point is a number";
    if (quantiser->cuts->len && cut <= *LAST_ELEMENT(double, quantiser->cuts))
        return "each cut point must be above the one before";
    quantiser->kind = QUANTISING_CUTS;
    g_array_append_val(quantiser->cuts, cut);
    return NULL;
}

const char *quantiser_add_text(struct quantiser *quantiser, enum quantising kind, const char *text)
{
    const char *problem = NULL;

    if (!text)
        return "a pattern or a value is a string in quotes";
    quantiser->kind = kind;
    g_ptr_array_add(quantiser->texts, keep(g_strdup(text)));
    if (kind == QUANTISING_PATTERNS)
        g_ptr_array_add(quantiser->patterns, pattern_compile(text, &problem));
    return problem;
}

bool quantisers_match(const struct quantiser *a, const struct quantiser *b)
{
    bool is_same = a->kind == b->kind && bucket_count(a) == bucket_count(b);

    for (guint i = 0; is_same && i < a->cuts->len; i++)
        is_same = *ELEMENT(double, a->cuts, i) == *ELEMENT(double, b->cuts, i);
    for (guint i = 0; is_same && i < a->texts->len; i++)
        is_same = strcmp(a->texts->pdata[i], b->texts->pdata[i]) == 0;
    return is_same;
}

void append_code(GString *out, struct datum number)
{
    double real = datum_to_real(number);
    bool is_whole = number.kind == DATUM_REAL && fabs(real) < 0x1p63 && real == trunc(real);

    append_number(out, is_whole                 ? datum_integer((int64_t)real)
                       : datum_is_whole(number) ? datum_integer(number.integer)
                                                : number);
}

unsigned bucket_count(const struct quantiser *quantiser)
{
    return quantiser->cuts->len + quantiser->texts->len + 2;
}

static unsigned bucket_of_text(const struct quantiser *quantiser, const char *text,
                               bool *is_unusable)
{
    for (guint i = 0; i < quantiser->texts->len; i++) {
        struct datum found = quantiser->kind == QUANTISING_PATTERNS
                                 ? pattern_match(quantiser->patterns->pdata[i], text)
                                 : datum_undefined();

        *is_unusable |= found.is_failure;
        if (found.kind ||
            (quantiser->kind == QUANTISING_VALUES && strcmp(quantiser->texts->pdata[i], text) == 0))
            return i;
    }
    return quantiser->texts->len;
}

unsigned bucket_of(const struct quantiser *quantiser, struct datum value, bool *is_unusable)
{
    if (!value.kind || (value.kind == DATUM_TEXT && quantiser->kind == QUANTISING_CUTS)) {
        *is_unusable |= value.kind || value.is_failure;
        return bucket_count(quantiser) - 1;
    }
    if (value.kind == DATUM_TEXT)
        return bucket_of_text(quantiser, value.text, is_unusable);
    if (quantiser->kind != QUANTISING_CUTS) {
        g_autoptr(GString) digits = g_string_new(NULL);

        append_code(digits, value);
        return bucket_of_text(quantiser, digits->str, is_unusable);
    }

    double number = datum_to_real(value);
    unsigned bucket = 0;
    FOR_EACH (double, cut, quantiser->cuts)
        bucket += number >= *cut;
    return bucket;
}

char *bucket_name(const struct quantiser *quantiser, unsigned bucket)
{
    const double *cuts = ELEMENT(double, quantiser->cuts, 0);

    if (bucket == bucket_count(quantiser) - 1)
        return g_strdup("missing");
    if (bucket < quantiser->texts->len)
        return g_strdup_printf("\"%s\"", (const char *)quantiser->texts->pdata[bucket]);
    if (!quantiser->cuts->len)
        return g_strdup("other");
    if (!bucket)
        return g_strdup_printf("below %.15g", cuts[0]);
    return bucket == quantiser->cuts->len
               ? g_strdup_printf("from %.15g", cuts[bucket - 1])
               : g_strdup_printf("%.15g to %.15g", cuts[bucket - 1], cuts[bucket]);
}

unsigned output_count(const GArray *quantisers)
{
    uint64_t count = 1;

    FOR_EACH (struct quantiser, quantiser, quantisers)
        count = MIN(count * bucket_count(quantiser), MAX_OUTPUTS + 1);
    return count;
}

unsigned bucket_in_output(const GArray *quantisers, unsigned output, unsigned observation)
{
    for (guint later = observation + 1; later < quantisers->len; later++)
        output /= bucket_count(ELEMENT(struct quantiser, quantisers, later));
    return output % bucket_count(ELEMENT(struct quantiser, quantisers, observation));
}
