/*
 * A rule with finer keys than its model's sees only some of the model's rows for each key. The rows
 * between are a product of matrices, and shortening the paths shares that work among the keys.
 */
#include "monitors/belief.h"

static struct passage *new_passage(unsigned states, size_t holders)
{
    struct passage *passage =
        g_malloc0(sizeof(*passage) + (size_t)states * states * sizeof(double));

    passage->holders = holders;
    return passage;
}

struct passage *passage_hold(struct belief *belief, unsigned states)
{
    belief->latest = belief->latest ?: new_passage(states, 1);
    belief->latest->holders++;
    return belief->latest;
}

void passage_release(struct passage *passage)
{
    for (struct passage *later; passage && --passage->holders == 0; passage = later) {
        later = passage->later;
        g_free(passage);
    }
}

bool passage_extend(struct belief *belief, unsigned states, const double *matrix)
{
    struct passage *past = belief->latest;

    if (!past || past->holders == 1)
        return false;
    memcpy(past->matrix, matrix, (size_t)states * states * sizeof(double));
    past->later = belief->latest = new_passage(states, 2);
    past->holders--;
    return true;
}

static void multiply(double *matrix, const double *by, unsigned states)
{
    for (double *row = matrix; row < matrix + (size_t)states * states; row += states) {
        double before[MAX_HIDDEN_STATES];

        memcpy(before, row, states * sizeof(double));
        for (unsigned to = 0; to < states; to++) {
            row[to] = 0;
            for (unsigned from = 0; from < states; from++)
                row[to] += before[from] * by[from * states + to];
        }
    }
}

const double *passage_matrix(struct passage *passage, unsigned states)
{
    struct passage *earlier = NULL, *next;

    if (!passage->later)
        return NULL;
    /* Out along the path, turning its links round, and then back, pointing each at the end. */
    for (; passage->later->later; passage = next) {
        next = passage->later;
        passage->later = earlier;
        earlier = passage;
    }
    for (; earlier; passage = earlier, earlier = next) {
        multiply(earlier->matrix, passage->matrix, states);
        next = earlier->later;
        earlier->later = passage->later;
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): each on the path still holds the end. */
        earlier->later->holders++;
        passage_release(passage);
    }
    return passage->matrix;
}
