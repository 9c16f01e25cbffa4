/* Knowing a process for what it is, and what it offers. */
#include <sys/pidfd.h>

#include "steering/state.h"
#include "target/symbols.h"
#include "x86/resolver.h"

bool is_current(const struct steerer *steerer, const struct steered *process)
{
    const volatile struct process_state *state = &steerer->kernel->processes[process->slot];

    return state->pid == (uint32_t)process->pid && state->serial == process->serial &&
           !state->has_exited;
}

const char *open_steered(const struct steerer *steerer, struct steered *process, pid_t pid,
                         uint32_t serial)
{
    uint32_t slot = pid ? find_slot(steerer->kernel->processes, pid) : NO_SLOT;
    const struct process_state *state = &steerer->kernel->processes[slot];

    /* Its pid cannot be another's before the kernel has marked its exit, so this is the right one.
     */
    *process = (struct steered){pid, slot ? pidfd_open(pid, 0) : -1, slot, serial ?: state->serial};
    if (!pid)
        return "it is about no single process; add 'per pid'";
    if (process->pidfd < 0 || !is_current(steerer, process))
        return HAS_GONE;
    if (pid == 1 || state->is_spared)
        return "contrace spares init, its own ancestors and its own pipeline";
    return steerer->kernel->target.active ? NULL : HAS_ENDED;
}

void close_steered(struct steered *process)
{
    if (process->pidfd >= 0)
        close(process->pidfd);
}

struct tracee *tracee_of(const struct steerer *steerer, pid_t pid)
{
    uint32_t slot = find_slot(steerer->kernel->processes, pid);
    struct tracee *tracee = steerer->follower->roster.by_slot[slot];

    return tracee && tracee->image && tracee->serial == steerer->kernel->processes[slot].serial
               ? tracee
               : NULL;
}

static uint64_t function_in(struct module *module, const char *name)
{
    const struct symbol *symbol = module_symbol(module, name);

    return symbol ? symbol->start : 0;
}

static struct toolkit *make_toolkit(struct module *library)
{
    struct toolkit toolkit = {library, find_gadgets(library),
                              function_in(library, "__errno_location")};

    for (int i = 0; i < THREAD_FUNCTIONS; i++)
        toolkit.for_threads[i] = function_in(library, thread_functions[i]);
    return KEEP_COPY(toolkit);
}

const struct toolkit *toolkit_of(struct steerer *steerer, const struct process *process)
{
    struct module *library = process->executable;

    FOR_EACH_POINTER (struct module, module, process->modules)
        if (g_hash_table_contains(steerer->toolkits, module))
            return g_hash_table_lookup(steerer->toolkits, module);
    /* The writer reads modules too, which fills their caches. */
    g_mutex_lock(&steerer->follower->lock);
    FOR_EACH_POINTER (struct module, module, process->modules)
        if (module_is_libc(module) && function_in(module, "__libc_start_main"))
            library = module;
    g_hash_table_insert(steerer->toolkits, library, make_toolkit(library));
    g_mutex_unlock(&steerer->follower->lock);
    return g_hash_table_lookup(steerer->toolkits, library);
}

uint64_t errno_address(struct steerer *steerer, const struct process *process,
                       const thread_registers *registers)
{
    const struct toolkit *toolkit = toolkit_of(steerer, process);

    return toolkit->find_errno ? interpret_function(process, toolkit->module, toolkit->find_errno,
                                                    thread_pointer(registers))
                               : 0;
}

static bool move_halt(const struct steerer *steerer, const struct halt_message *halt,
                      enum halt_state from, enum halt_state to)
{
    return halt->ticket &&
           __sync_bool_compare_and_swap(&steerer->kernel->halt_cells[halt->ticket % HALT_CELLS],
                                        halt_cell(halt->ticket, from), halt_cell(halt->ticket, to));
}

bool take_halt(const struct steerer *steerer, const struct halt_message *halt)
{
    return move_halt(steerer, halt, HALT_ASKED, HALT_TAKEN);
}

bool answer_halt(const struct steerer *steerer, const struct halt_message *halt,
                 enum halt_state answer)
{
    return move_halt(steerer, halt, HALT_TAKEN, answer);
}

bool has_died_waiting(const struct steerer *steerer, const struct halt_message *halt)
{
    return move_halt(steerer, halt, HALT_DIES, HALT_DIES);
}
