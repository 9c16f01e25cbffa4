/* Turns the values that a probe worked out for actions into steps, and tells how far those got. */
#include "steering/state.h"
#include "target/writing.h"

struct packed_action {
    const struct compiled_action *compiled;
    const struct value *values; /* the invocation's number, and then each statement's */
};

struct performance *performance_new(pid_t pid, pid_t thread)
{
    struct performance performance = {pid, thread, NEW_ARRAY(struct part), NEW_ARRAY(struct step),
                                      g_ptr_array_new()};

    return g_memdup2(&performance, sizeof(performance));
}

/* As a register or memory holds it. NULL, or else why it cannot. */
static const char *convert(const struct computed *computed, unsigned bit_width, struct value value,
                           uint64_t *bits)
{
    *bits = value.bits;
    if (!value_is_integer(value))
        return "a value is unknown";
    if (!is_floating(computed))
        return !computed->type || type_holds(computed->type, bit_width, value)
                   ? NULL
                   : "a value does not fit its type";
    double real = computed->is_real ? (union real_bits){.bits = value.bits}.real
                                    : datum_to_real(datum_from_value(value, DATUM_INTEGER));
    float single = (float)real;

    *bits = real_bits(real).bits;
    if (computed->type && computed->type->size == sizeof(single))
        memcpy(bits, &single, sizeof(single));
    return NULL;
}

/* What the byte will hold once the earlier steps are done. */
static uint8_t byte_by_then(const struct performance *performance, uint64_t address)
{
    uint8_t byte = 0;

    read_memory(performance->thread, address, &byte, sizeof(byte));
    FOR_EACH (struct step, step, performance->steps)
        if (address - step->address < step->size)
            byte = step->integers[0] >> (address - step->address) * 8;
    return byte;
}

static const char *add_store(struct performance *performance,
                             const struct compiled_statement *statement, const struct value *values)
{
    const struct computed *computed = ELEMENT(struct computed, statement->values, 0);
    struct step step = {values[0].bits, computed->type->size};
    const char *problem = convert(computed, statement->bit_width, values[1], &step.integers[0]);

    if (problem || !statement->bit_width) {
        g_array_append_val(performance->steps, step);
        return problem;
    }
    uint64_t mask = UINT64_MAX >> (64 - statement->bit_width) << statement->bit_shift,
             bits = step.integers[0] << statement->bit_shift;

    for (step.size = 1; mask; mask >>= 8, bits >>= 8, step.address++) {
        step.integers[0] =
            (uint8_t)((byte_by_then(performance, step.address) & ~mask) | (bits & mask));
        g_array_append_val(performance->steps, step);
    }
    return NULL;
}

static const char *add_call(const struct steerer *steerer, struct performance *performance,
                            const struct compiled_statement *statement, const struct value *values)
{
    struct step step = {values++->bits};
    const char *problem = NULL;

    FOR_EACH (struct computed, computed, statement->values) {
        struct value value = *values++;

        if (value.state == VALUE_LITERAL)
            step.texts[step.integer_count++] = steerer->kernel->literals[value.bits];
        else
            problem = problem
                          ?: convert(computed, 0, value,
                                     is_floating(computed) ? &step.reals[step.real_count++]
                                                           : &step.integers[step.integer_count++]);
    }
    g_array_append_val(performance->steps, step);
    return problem;
}

static bool can_store(const struct performance *performance, guint first)
{
    for (guint i = first; i < performance->steps->len; i++) {
        const struct step *step = ELEMENT(struct step, performance->steps, i);

        if (step->size && !is_writable(performance->thread, step->address, step->size))
            return false;
    }
    return true;
}

/* All of it is checked first, so that a body that cannot be done whole changes nothing. */
static void add_part(struct steerer *steerer, struct performance *performance,
                     const struct packed_action *packed, struct invocation *invocation)
{
    const struct value *values = packed->values + 1;
    guint first = performance->steps->len;

    FOR_EACH (struct compiled_statement, statement, packed->compiled->statements) {
        guint own_first = performance->steps->len;
        const char *problem = values->state != VALUE_NATURAL ? "its address is unknown"
                              : statement->statement->place
                                  ? add_store(performance, statement, values)
                                  : add_call(steerer, performance, statement, values);

        if (!problem && !steerer->settings.dry_run && !can_store(performance, own_first))
            problem = NOT_WRITABLE;
        if (problem) {
            g_array_set_size(performance->steps, first);
            g_ptr_array_set_size(performance->statements, (int)first);
            settle_claim(steerer, invocation, performance->thread, OUTCOME_FAILED,
                         statement->statement->text, problem);
            return;
        }
        while (performance->statements->len < performance->steps->len)
            g_ptr_array_add(performance->statements, (void *)statement->statement->text);
        values += 1 + statement->values->len;
    }
    g_array_append_vals(performance->parts, (&(struct part){invocation, performance->steps->len}),
                        1);
}

static int by_number(const void *left, const void *right)
{
    return COMPARE(((const struct packed_action *)left)->values->bits,
                   ((const struct packed_action *)right)->values->bits);
}

struct performance *prepare_performance(struct steerer *steerer, uint32_t slot, pid_t pid,
                                        pid_t thread, const __u64 *words, size_t word_count)
{
    struct performance *performance = performance_new(pid, thread);
    g_autoptr(GArray) actions = NEW_ARRAY(struct packed_action);

    for (const struct value *next = (const struct value *)words;
         (const __u64 *)next < words + word_count;) {
        struct packed_action packed = {
            ELEMENT(struct compiled_action, steerer->follower->plan->program.actions, next->bits),
            next + 1};

        next += 2;
        FOR_EACH (struct compiled_statement, statement, packed.compiled->statements)
            next += 1 + statement->values->len;
        g_array_append_val(actions, packed);
    }
    g_array_sort(actions, by_number);
    FOR_EACH (struct packed_action, packed, actions) {
        struct invocation *invocation =
            waiting_invocation(steerer, slot, packed->compiled->action, packed->values->bits);

        if (invocation && (steerer->settings.dry_run || is_current(steerer, &invocation->process)))
            add_part(steerer, performance, packed, claim_invocation(steerer, invocation));
    }
    if (steerer->settings.dry_run)
        note_progress(steerer, performance, performance->steps->len);
    if (performance->parts->len && !steerer->settings.dry_run)
        return performance;
    end_performance(steerer, performance, NULL);
    return NULL;
}

void note_progress(struct steerer *steerer, struct performance *performance, guint steps_done)
{
    performance->steps_done = steps_done;
    FOR_EACH (struct part, part, performance->parts)
        if (part->invocation && part->end <= steps_done)
            settle_claim(steerer, g_steal_pointer(&part->invocation), performance->thread,
                         steerer->settings.dry_run ? OUTCOME_DRY_RUN : OUTCOME_APPLIED, NULL, NULL);
}

void end_performance(struct steerer *steerer, struct performance *performance, const char *problem)
{
    guint first = 0;

    FOR_EACH (struct part, part, performance->parts) {
        if (part->invocation)
            settle_claim(steerer, part->invocation, performance->thread, OUTCOME_FAILED,
                         performance->detour.step_count
                             ? performance->statements->pdata[MAX(first, performance->steps_done)]
                             : NULL,
                         problem);
        first = part->end;
    }
    g_array_unref(performance->parts);
    g_array_unref(performance->steps);
    g_ptr_array_unref(performance->statements);
    g_free(performance);
}
