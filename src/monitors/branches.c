#include "monitors/branches.h"

#define LEAST_VAGUE_PARTS 4096

static size_t branch_size(const struct grove *grove)
{
    return sizeof(struct branch) + sizeof(struct weight) * grove->states;
}

struct branch *branch_new(struct grove *grove, void *monitor)
{
    struct branch *branch = pool_take(&grove->state->engine->pool, branch_size(grove));

    branch->monitor = monitor;
    return branch;
}

void branch_free(struct grove *grove, struct branch *branch)
{
    if (branch->monitor)
        grove->kind->destroy(grove->state, branch->monitor);
    pool_give(&grove->state->engine->pool, branch, branch_size(grove));
}

double branch_weight(const struct grove *grove, const struct branch *branch)
{
    double total = 0;

    for (unsigned i = 0; i < grove->states; i++)
        total += branch->by_state[i].all;
    return total;
}

double move_weight(const struct grove *grove, struct branch *from, struct branch *to,
                   uint32_t states, bool flags)
{
    double total = 0;

    states &= from->states;
    from->states &= ~states;
    to->states |= states;
    for (; states; states &= states - 1) {
        int state = __builtin_ctz(states);
        struct weight moved = from->by_state[state];
        double all = moved.all;

        if (flags)
            moved = (struct weight){all, to->is_vague ? moved.flagged : all, all};
        from->by_state[state] = (struct weight){0};
        add_weight(&to->by_state[state], moved, 1);
        total += all;
    }
    return total;
}

static void settle(struct grove *grove, struct branch *branch)
{
    branch->hash = grove->branching->settle(grove->state, branch->monitor);
    branch->first_due = grove->branching->first_alarm(grove->state, branch->monitor, NULL);
    /* What has only one part can be nothing else. */
    branch->is_vague &= grove->branching->size(branch->monitor) > 1;
}

static void make_room(struct grove *grove, size_t size)
{
    if (size > grove->table_size)
        grove->table = g_renew(struct branch *, grove->table, grove->table_size = size);
}

static void give_up_on(struct grove *grove, struct branch *vague)
{
    if (vague->monitor)
        grove->kind->destroy(grove->state, vague->monitor);
    vague->monitor = vague->first_due = NULL;
    move_weight(grove, vague, vague, UINT32_MAX, true);
}

static void make_vague(struct grove *grove, struct branch **vague, struct branch *branch)
{
    branch->is_vague = true;

    if (!*vague) {
        *vague = branch;
        return;
    }
    move_weight(grove, branch, *vague, UINT32_MAX, false);
    (*vague)->hash = 0; /* it has to settle again */
    if (branch->monitor && (*vague)->monitor)
        grove->branching->absorb(grove->state, (*vague)->monitor,
                                 g_steal_pointer(&branch->monitor));
    else
        give_up_on(grove, *vague);
    branch_free(grove, branch);
}

static int heaviest_first(const void *a, const void *b)
{
    return COMPARE((*(struct branch *const *)b)->total, (*(struct branch *const *)a)->total);
}

/* To somewhat under the limit, so that not every row needs a sort. */
static void prune(struct grove *grove, struct branch **list, struct branch **vague)
{
    size_t at = 0, limit = grove->state->engine->limits.configurations;

    for (struct branch *branch = *list; branch; branch = branch->next) {
        branch->total = branch_weight(grove, branch);
        grove->table[at++] = branch;
    }
    qsort(grove->table, at, sizeof(void *), heaviest_first);
    *list = NULL;
    while (at-- > 0) {
        if (at >= limit - limit / 8) {
            make_vague(grove, vague, grove->table[at]);
            continue;
        }
        grove->table[at]->next = *list;
        *list = grove->table[at];
    }
}

/* Returns whether it is the first of its kind. `shift` takes a hash to a place in the table. */
static bool enter(struct grove *grove, struct branch *branch, int shift)
{
    size_t at = branch->hash >> shift;

    for (struct branch *known; (known = grove->table[at]); at = (at + 1) & (UINT64_MAX >> shift)) {
        if (known->hash == branch->hash &&
            grove->branching->match(grove->state, known->monitor, branch->monitor, true)) {
            move_weight(grove, branch, known, UINT32_MAX, false);
            branch_free(grove, branch);
            return false;
        }
    }
    grove->table[at] = branch;
    return true;
}

bool gather_branches(struct grove *grove, struct branch **list, struct branch *moved)
{
    size_t count = 0, limit = grove->state->engine->limits.configurations;
    struct branch **end = list, *vague = NULL;

    for (; *end; end = &(*end)->next)
        count++;
    for (*end = moved; moved; moved = moved->next, count++)
        settle(grove, moved);

    int shift = __builtin_clzll(2 * count + 1);
    make_room(grove, (UINT64_MAX >> shift) + 1);
    memset(grove->table, 0, ((UINT64_MAX >> shift) + 1) * sizeof(void *));
    count = 0;
    end = list;
    for (struct branch *branch = *list, *next; branch; branch = next) {
        next = branch->next;
        if (!branch->states) {
            branch_free(grove, branch);
        } else if (branch->is_vague) {
            make_vague(grove, &vague, branch);
        } else if (enter(grove, branch, shift)) {
            *end = branch;
            end = &branch->next;
            count++;
        }
    }
    *end = NULL;
    if (count > limit)
        prune(grove, list, &vague);
    if (!vague)
        return false;
    if (vague->monitor && grove->branching->size(vague->monitor) > MAX(limit, LEAST_VAGUE_PARTS))
        give_up_on(grove, vague);
    if (vague->monitor && !vague->hash)
        settle(grove, vague);
    vague->next = *list;
    *list = vague;
    return true;
}

/* Inlined, so that `states` can be a constant. */
static inline __attribute__((always_inline)) bool reweigh(struct branch *branches,
                                                          const double *matrix, unsigned states)
{
    bool has_empty = false;

    for (struct branch *branch = branches; branch; branch = branch->next) {
        struct weight before[MAX_HIDDEN_STATES];
        uint32_t present = 0;

#pragma GCC unroll 4
        for (unsigned from = 0; from < states; from++)
            before[from] = branch->by_state[from];
#pragma GCC unroll 4
        for (unsigned to = 0; to < states; to++) {
            struct weight sum = {0};

#pragma GCC unroll 4
            for (unsigned from = 0; from < states; from++)
                add_weight(&sum, before[from], matrix[from * states + to]);
            if (G_UNLIKELY(sum.all < LEAST_PROBABILITY))
                sum = (struct weight){0};
            else
                present |= 1U << to;
            branch->by_state[to] = sum;
        }
        branch->states = present;
        has_empty |= !present;
    }
    return has_empty;
}

bool reweigh_branches(const struct grove *grove, struct branch *branches, const double *matrix)
{
    if (grove->states == 2)
        return reweigh(branches, matrix, 2);
    return grove->states == 3 ? reweigh(branches, matrix, 3)
                              : reweigh(branches, matrix, grove->states);
}
