/* Runs the code of a threaded action, which has no probe to run it, over the target's memory. */
#include "steering/state.h"

struct machine {
    const struct process *process;
    const struct invocation *invocation;
    struct value registers[REGISTER_COUNT];
};

static struct value locate(const struct process *process, uint64_t module_number, uint64_t address)
{
    FOR_EACH_POINTER (const struct module, module, process->modules)
        if (module->number == module_number)
            return value_unsigned(process_bias(process, module) + address);
    return value_unknown();
}

static struct value compute(const struct machine *machine, const struct op *op)
{
    struct value a = machine->registers[op->a],
                 b = op->immediate_state ? (struct value){op->immediate, op->immediate_state}
                                         : machine->registers[op->b];
    uint64_t bits = 0;

    switch (op->code) {
    case OP_COPY:
        return b;
    case OP_GLOBAL:
        return locate(machine->process, a.bits, b.bits);
    case OP_INVOCATION:
        return machine->invocation->values.values[b.bits];
    case OP_ARITHMETIC:
        return value_apply(op->mode, a, b);
    case OP_SELECT:
        return value_truth(a) == TRUTH_TRUE    ? b
               : value_truth(a) == TRUTH_FALSE ? machine->registers[op->mode]
                                               : value_unknown();
    case OP_LOAD:
        return a.state == VALUE_NATURAL &&
                       process_read(machine->process, a.bits + op->immediate, &bits, op->mode)
                   ? value_extract(bits, op->shift, op->width, op->is_signed)
                   : value_unknown();
    default:
        return value_is_integer(a) ? value_extract(a.bits, op->shift, op->width, op->is_signed)
                                   : value_unknown();
    }
}

static const GArray *code_of(const struct image *image, const struct steering_action *action)
{
    FOR_EACH_POINTER (const struct function, function, image->functions)
        FOR_EACH_POINTER (const struct binding, binding, function->bindings)
            if (g_ptr_array_find(binding->contracts, action->probe, NULL))
                return binding->routine.entry;
    return NULL;
}

GArray *interpret_action(const struct tracee *tracee, const struct invocation *invocation)
{
    struct machine machine = {tracee->process, invocation};
    const GArray *code = code_of(tracee->image, invocation->report.action);
    GArray *words = NEW_ARRAY(__u64);

    for (guint next = 0; code && next < code->len; next++) {
        const struct op *op = ELEMENT(struct op, code, next);

        if (op->code < OP_SKIP)
            machine.registers[op->result] = compute(&machine, op);
        else if (op->code == OP_SKIP && value_truth(machine.registers[op->a]) == op->mode)
            next += op->immediate;
        else if (op->code == OP_PACK)
            g_array_append_vals(words, &machine.registers[op->a],
                                sizeof(struct value) / sizeof(__u64));
    }
    return words;
}
