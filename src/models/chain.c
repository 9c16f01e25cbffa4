#include "models/chain.h"

struct chain chain_new(unsigned outputs, double smoothing)
{
    return (struct chain){
        outputs, smoothing, keep_array(sizeof(struct chain_step)),
        keep_with(g_hash_table_new(NULL, NULL), (GDestroyNotify)g_hash_table_unref),
        keep(g_new0(double, outputs + 1))};
}

static void *pair_of(const struct chain *chain, int from, int to)
{
    return GSIZE_TO_POINTER((gsize)(from + 1) * chain->outputs + to);
}

static struct chain_step *find_step(const struct chain *chain, int from, int to)
{
    guint place = GPOINTER_TO_UINT(g_hash_table_lookup(chain->places, pair_of(chain, from, to)));

    return place ? ELEMENT(struct chain_step, chain->steps, place - 1) : NULL;
}

void chain_add(struct chain *chain, struct chain_step step)
{
    struct chain_step *known = find_step(chain, step.from, step.to);

    chain->totals[step.from + 1] += step.count;
    if (known) {
        known->count += step.count;
        return;
    }
    g_array_append_val(chain->steps, step);
    g_hash_table_insert(chain->places, pair_of(chain, step.from, step.to),
                        GUINT_TO_POINTER(chain->steps->len));
}

double chain_probability(const struct chain *chain, int from, int to)
{
    const struct chain_step *step = find_step(chain, from, to);
    double total = chain->totals[from + 1] + chain->smoothing * chain->outputs;

    return total > 0 ? ((step ? step->count : 0) + chain->smoothing) / total : 1.0 / chain->outputs;
}
