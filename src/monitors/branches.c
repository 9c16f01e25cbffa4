#include "monitors/branches.h"

#define LEAST_VAGUE_PARTS 4096

static size_t branch_size(const struct grove *grove)
{
    return sizeof(struct branch) + (size_t)PASTS * grove->states * sizeof(double);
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

    for (unsigned i = 0; i < grove->pasts * grove->states; i++)
        total += branch->weights[i];
    return total;
}

double move_weight(const struct grove *grove, struct branch *from, struct branch *to,
                   uint32_t states, bool flags)
{
    double total = 0;

    states &= from->states;
    from->states &= ~states;
    to->states |= states;
    /* From the last past, so that a branch can move weight to itself. */
    for (unsigned past = grove->pasts; past-- > 0;) {
        enum past after = !flags || past == PAST_FLAGGED ? past
                          : to->is_vague                 ? PAST_MAYBE
                                                         : PAST_FLAGGED;
        double *source = weights_of(grove, from, past), *target = weights_of(grove, to, after);

        for (uint32_t rest = states; rest; rest &= rest - 1) {
            double weight = source[__builtin_ctz(rest)];

            source[__builtin_ctz(rest)] = 0;
            target[__builtin_ctz(rest)] += weight;
            total += weight;
        }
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
    grove->pasts = PASTS;
    if (!*vague) {
        *vague = branch;
        return;
    }
    move_weight(grove, branch, *vague, UINT32_MAX, false);
    if (branch->monitor && (*vague)->monitor)
        grove->branching->absorb(grove->state, (*vague)->monitor,
                                 g_steal_pointer(&branch->monitor));
    else
        give_up_on(grove, *vague);
    branch_free(grove, branch);
}

static int heaviest_first(const void *a, const void *b, void *grove)
{
    return COMPARE(branch_weight(grove, *(struct branch *const *)b),
                   branch_weight(grove, *(struct branch *const *)a));
}

static void prune(struct grove *grove, struct branch **list, size_t count, struct branch **vague)
{
    size_t at = 0;

    for (struct branch *branch = *list; branch; branch = branch->next)
        grove->table[at++] = branch;
    qsort_r(grove->table, count, sizeof(void *), heaviest_first, grove);
    *list = NULL;
    while (at-- > 0) {
        if (at >= grove->state->engine->limits.configurations) {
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
        prune(grove, list, count, &vague);
    if (!vague)
        return false;
    if (vague->monitor && grove->branching->size(vague->monitor) > MAX(limit, LEAST_VAGUE_PARTS))
        give_up_on(grove, vague);
    if (vague->monitor)
        settle(grove, vague);
    vague->next = *list;
    *list = vague;
    return true;
}
