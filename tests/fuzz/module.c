/* All that contrace reads of a target's file: ELF, DWARF, notes and instructions. */
#include <sys/stat.h>
#include <unistd.h>

#include "fuzz.h"
#include "probes/symbolize.h"
#include "target/dwarf_types.h"
#include "target/globals.h"
#include "target/stack_slots.h"
#include "target/symbols.h"
#include "target/usdt.h"
#include "x86/abi.h"
#include "x86/flow.h"
#include "x86/frames.h"
#include "x86/gadgets.h"
#include "x86/jemalloc.h"
#include "x86/linkage.h"
#include "x86/placement.h"
#include "x86/resolver.h"
#include "x86/startup.h"
#include "x86/usdt_arguments.h"

#define MOST_FUNCTIONS 24

/* A copy on the heap, since AddressSanitizer knows no bounds of a mapped file. */
/* NOLINTNEXTLINE(misc-use-internal-linkage): the linker sends calls of elf_begin here. */
Elf *__wrap_elf_begin(int fd, Elf_Cmd command, Elf *archive)
{
    struct stat status;

    require(fstat(fd, &status) == 0);
    char *image = keep(g_malloc(status.st_size));
    return pread(fd, image, status.st_size, 0) > 0 ? elf_memory(image, status.st_size) : NULL;
}

/* The kernel searches a table by halves. */
static void take_table(GArray *rows)
{
    uint64_t previous = 0;

    FOR_EACH (struct range_row, row, rows) {
        require(previous <= row->start);
        previous = row->start;
    }
    g_array_unref(rows);
}

static void read_tables(struct module *module)
{
    GArray *frames = frame_table(module);
    struct stack_tables stack = stack_tables(module, frames);

    take_table(frames);
    take_table(stack.functions);
    take_table(stack.slots);
    take_table(stack.scopes);
    take_table(global_table(module));
    if (module->slot_names)
        FOR_EACH (Dwarf_Die, variable, module->slot_names)
            declaration_place(variable);
}

static void read_type(const struct type *type)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    struct member member;

    if (type && type->kind == TYPE_POINTER)
        type = type->target;
    if (type && type->kind == TYPE_RECORD)
        type_find_member(type, "absent", &member, names);
}

static void read_names(struct module *module)
{
    Dwarf_Die die, found;

    for (Dwarf_CU *unit = NULL; next_unit(module, &unit, &die);) {
        FOR_EACH_CHILD (child, &die)
            read_type(type_of_die(&child));
        read_type(dwarf_find_type(&die, "struct scenario"));
        if (dwarf_find_value(&die, "stdout", &found))
            variable_address(&found);
    }
}

static void read_function(const struct process *process, uint64_t entry)
{
    struct module *module = process->executable;
    const struct signature *found = dwarf_signature(module, entry);
    struct flow flow = explore_flow(module, entry);

    if (found) {
        struct signature signature = *found;

        abi_place_parameters(&signature);
        abi_result(signature.result);
        g_free(signature_text(&signature));
        FOR_EACH (struct parameter, parameter, signature.parameters)
            read_type(parameter->type);
    }
    flow_free(&flow);
    g_array_unref(source_places_at(module, entry));
    interpret_resolver(process, module, entry);
    can_probe(module, entry);
    effects_at(module, entry);
}

static void read_symbols(const struct process *process)
{
    struct module *module = process->executable;
    const GArray *symbols = module_symbols(module)->defined;
    GPtrArray *placements = keep_list();
    Dwarf_Die variable;

    FOR_EACH (struct symbol, symbol, symbols) {
        struct placement placement = {symbol->start, .used_arguments = 3};

        if (!symbol_is_code(symbol) && find_variable_at(module, symbol->start, &variable))
            read_type(type_of_die(&variable));
        if (symbol_is_code(symbol) && placements->len < MOST_FUNCTIONS) {
            read_function(process, symbol->start);
            g_ptr_array_add(placements, KEEP_COPY(placement));
        }
    }
    place_probes(module, placements);
}

void fuzz_module(const uint8_t *data, size_t size)
{
    struct module *module = module_open(file_holding(data, size), "/input", "");

    if (!module)
        return;
    struct process process = {.memory_fd = module->fd,
                              .known = keep_array(sizeof(struct mapped)),
                              .executable = module,
                              .is_static = true};
    const GArray *notes = module_usdt_notes(module);
    const struct gadgets *gadgets = find_gadgets(module);

    g_array_append_vals(process.known, &(struct mapped){module}, 1);
    read_tables(module);
    read_symbols(&process);
    read_names(module);
    FOR_EACH (struct usdt_note, note, notes)
        usdt_signature(module, note->arguments, (uint8_t[ARGUMENT_REGISTERS]){});
    choose_restorer(gadgets, &process);
    for (unsigned bytes = 1; bytes <= 8; bytes *= 2)
        choose_store(gadgets, &process, bytes);
    find_jemalloc_tables(module, &(struct jemalloc_tables){});
    module_switches_stacks(module);
    has_chosen_ifuncs(&process);
    g_array_unref(startup_points(&process));
    module_close(module);
}
