#include "probes/install.h"

#include "probes/suppress.h"

static uint32_t install_code(struct installer *installer, const GArray *ops)
{
    uint32_t first = installer->ops;

    FOR_EACH (struct op, op, ops)
        installer->kernel->code[installer->ops++] = *op;
    installer->kernel->code[installer->ops++] = (struct op){.code = OP_END};
    return first;
}

static struct kernel_check finish_check(const struct installer *installer,
                                        struct compiled_check *check)
{
    check->kernel.is_suppressed =
        is_suppressed(installer->suppressions, check->contract->name, check->function, NULL);
    return check->kernel;
}

void install_plan(struct installer *done)
{
    const struct plan *plan = done->plan;
    struct tracer_bpf__bss *kernel = done->kernel;

    for (; done->bindings < plan->bindings->len; done->bindings++) {
        const struct routine *routine =
            &((struct binding *)plan->bindings->pdata[done->bindings])->routine;
        struct kernel_binding *installed = &kernel->bindings[done->bindings];

        installed->entry = install_code(done, routine->entry);
        installed->exit = install_code(done, routine->exit);
        installed->flags = routine->flags;
    }
    for (; done->checks < plan->program.checks->len; done->checks++)
        kernel->checks[done->checks] =
            finish_check(done, ELEMENT(struct compiled_check, plan->program.checks, done->checks));
    for (; done->literals < plan->program.literals->len; done->literals++)
        g_strlcpy(kernel->literals[done->literals], plan->program.literals->pdata[done->literals],
                  TEXT_SIZE);
    for (; done->sites < plan->probes->len; done->sites++)
        kernel->sites[done->sites] = ELEMENT(struct probe, plan->probes, done->sites)->site;
    for (; done->site_sets < plan->site_sets->len; done->site_sets++)
        kernel->site_sets[done->site_sets] =
            *ELEMENT(struct site_set, plan->site_sets, done->site_sets);
    FOR_EACH_POINTER (const struct measure, measure, plan->program.network->measures)
        kernel->statistics[measure->index] = measure->settings;
    for (; done->blind_spots < plan->blind_spots->len; done->blind_spots++)
        warn("%s", (const char *)plan->blind_spots->pdata[done->blind_spots]);
}
