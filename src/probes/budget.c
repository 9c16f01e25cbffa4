#include "probes/budget.h"

#include <math.h>

#include "base/clock.h"
#include "probes/trap_costs.h"

/* A burst may use the allowance of this much quiet time before anything is shed. */
#define SAVED_UP_NS 250000000
/* The rest of the share goes on what is not timed: cold caches, attaching and detaching. */
#define TIMED_PART 0.5

struct account {
    struct probe_set *set;
    double cost, calls; /* since the start */
    double recent_cost; /* in the last interval, or the last one before it was shed */
    double calls_per_ns;
    int64_t shed_ns;
};

struct budget {
    struct attachments *attachments;
    double share, debt_ns;
    struct trap_costs traps;
    int64_t wall_ns;
    GArray *accounts;
};

struct budget *budget_new(struct attachments *attachments, double share)
{
    struct budget *budget = KEEP_NEW(struct budget);

    *budget = (struct budget){.attachments = attachments,
                              .share = share,
                              .debt_ns = -share * SAVED_UP_NS,
                              .accounts = keep_array(sizeof(struct account))};
    if (!measure_trap_costs(attachments->has_multi_links, attachments->other_links, &budget->traps))
        return NULL;
    budget->wall_ns = monotonic_ns();
    return budget;
}

static void open_accounts(struct budget *budget)
{
    const GPtrArray *sets = budget->attachments->sets;

    /* The first set cannot be shed. */
    while (budget->accounts->len + 1 < sets->len)
        g_array_append_vals(budget->accounts,
                            &(struct account){sets->pdata[budget->accounts->len + 1]}, 1);
}

static void update_account(const struct budget *budget, struct account *account, int64_t elapsed)
{
    const struct attachments *attachments = budget->attachments;
    double cost = 0, calls = 0;

    FOR_EACH (guint, site, account->set->sites) {
        const struct probe *probe = ELEMENT(struct probe, attachments->plan->probes, *site);
        const struct site_cost *timed = attachments->bpf->bss->site_costs[*site];

        cost += (double)timed[0].samples *
                    (probe->is_emulated ? budget->traps.emulated : budget->traps.stepped) +
                (double)timed[1].samples * budget->traps.emulated +
                (double)(timed[0].nanoseconds + timed[1].nanoseconds);
        calls += probe->site.flags & SITE_ENTRY ? (double)timed[0].samples : 0;
    }
    cost *= COST_SAMPLING;
    calls *= COST_SAMPLING;
    account->recent_cost = cost - account->cost;
    if (!account->set->is_shed) {
        /* Without the probes, the target makes its calls that much faster. */
        account->calls_per_ns = (calls - account->calls) /
                                fmax((double)elapsed - account->recent_cost, (double)elapsed / 10);
    } else {
        account->shed_ns += elapsed;
        __sync_fetch_and_add(&attachments->bpf->bss->losses[LOSS_BUDGET],
                             (__u64)ceil(account->calls_per_ns * (double)elapsed));
    }
    account->cost = cost;
    account->calls = calls;
}

static void shed(struct budget *budget, struct account *account)
{
    struct tracer_bpf__bss *kernel = budget->attachments->bpf->bss;

    if (!account->shed_ns)
        warn("the probes are over their budget of %g%%, so %s is %s; --budget off keeps them all",
             budget->share * 100, account->set->name,
             account->set->serves_allocator ? "no longer probed" : "probed only part of the time");
    if (account->set->serves_allocator)
        g_atomic_int_set(&kernel->target.tracking, false);
    __sync_fetch_and_add(&kernel->losses[LOSS_BUDGET], 1);
    shed_set(budget->attachments, account->set);
}

static struct account *hottest_attached(const struct budget *budget)
{
    struct account *hottest = NULL;

    FOR_EACH (struct account, account, budget->accounts)
        if (!account->set->is_shed && account->recent_cost > (hottest ? hottest->recent_cost : 0))
            hottest = account;
    return hottest;
}

void budget_review(struct budget *budget, int64_t cpu_ns)
{
    int64_t wall = monotonic_ns(), elapsed = wall - budget->wall_ns;
    /* A target with several busy threads has that much more time to give. */
    double allowance = TIMED_PART * budget->share * (double)MAX(elapsed, cpu_ns), attached_cost = 0;

    open_accounts(budget);
    budget->wall_ns = wall;
    budget->debt_ns -= allowance;
    FOR_EACH (struct account, account, budget->accounts) {
        update_account(budget, account, elapsed);
        budget->debt_ns += account->recent_cost;
        attached_cost += account->set->is_shed ? 0 : account->recent_cost;
    }
    budget->debt_ns = fmax(budget->debt_ns, -budget->share * SAVED_UP_NS);

    /* In debt, shed until half of the allowance is left over to pay it off. */
    for (struct account *hottest; budget->debt_ns > 0 && attached_cost > allowance / 2 &&
                                  (hottest = hottest_attached(budget));) {
        attached_cost -= hottest->recent_cost;
        shed(budget, hottest);
    }
    FOR_EACH (struct account, account, budget->accounts)
        if (budget->debt_ns <= 0 && account->set->is_shed && !account->set->serves_allocator)
            restore_set(budget->attachments, account->set);
}

void budget_add_totals(const struct budget *budget, struct totals *totals)
{
    FOR_EACH (struct account, account, budget->accounts) {
        struct shed_total total = {account->set->name, account->shed_ns};

        if (account->shed_ns || account->set->is_shed)
            g_array_append_val(totals->shed, total);
    }
    /* Calls that were under way when their probes went have returned unseen. */
    if (totals->shed->len) {
        totals->losses[LOSS_BUDGET] += totals->unreturned;
        totals->unreturned = 0;
    }
}
