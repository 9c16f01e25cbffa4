#include "probes/tables.h"

#include <bpf/bpf.h>
#include <string.h>

#include "probes/suppress.h"
#include "target/globals.h"
#include "target/stack_slots.h"
#include "target/symbols.h"
#include "x86/frames.h"
#include "x86/linkage.h"

/* A probe may still be reading the tables of the last few changes. */
#define RETIRED_TABLES_KEPT 16

struct table {
    uint32_t id;
    GArray *rows;
};

void table_store_init(struct table_store *store, const struct plan *plan,
                      const GArray *suppressions)
{
    *store = (struct table_store){.plan = plan,
                                  .suppressions = suppressions,
                                  .waiting = keep_array(sizeof(struct table)),
                                  .retired = keep_array(sizeof(uint32_t))};
}

static void add_table(struct table_store *store, uint32_t id, GArray *rows)
{
    struct table table = {id, rows};

    g_array_append_val(store->waiting, table);
}

static void build_module_tables(struct table_store *store, struct module *module)
{
    uint32_t first = module->first_table = store->last_id + 1;
    GArray *frames = frame_table(module);

    store->last_id += MODULE_TABLES;
    add_table(store, first + TABLE_FRAMES, frames);
    add_table(store, first + TABLE_SUPPRESSED,
              suppression_table(store->suppressions, store->plan->program.checks, module));
    if (!store->plan->program.uses_fits)
        return;

    struct stack_tables stack = stack_tables(module, frames);
    add_table(store, first + TABLE_GLOBALS, global_table(module));
    add_table(store, first + TABLE_FUNCTIONS, stack.functions);
    add_table(store, first + TABLE_SLOTS, stack.slots);
    add_table(store, first + TABLE_SCOPES, stack.scopes);
}

static void add_segment(GArray *rows, const struct module *module, uint64_t start, uint64_t end,
                        uint32_t flags)
{
    struct range_row row = {.start = module->bias + start,
                            .end = module->bias + end,
                            .segment = {module->bias, module->first_table, flags}};

    if (start < end)
        g_array_append_val(rows, row);
}

static GArray *segment_table(const struct process *process)
{
    GArray *rows = NEW_ARRAY(struct range_row);

    FOR_EACH_POINTER (struct module, module, process->modules) {
        uint32_t flags = module->is_permanent || module_is_libc(module) ? 0 : SEGMENT_REMOVABLE;
        struct range libc = module_symbols(module)->libc;

        FOR_EACH (GElf_Phdr, load, module->loads) {
            uint64_t start = load->p_vaddr, end = start + load->p_memsz;

            add_segment(rows, module, start, MIN(end, libc.start), flags);
            add_segment(rows, module, MAX(start, libc.start), MIN(end, libc.end),
                        flags | SEGMENT_LIBC);
            add_segment(rows, module, MAX(start, libc.end), end, flags);
        }
    }
    ranges_sort(rows);
    return rows;
}

static void add_callee(GArray *rows, const struct function *function, uint64_t address,
                       uint16_t binding)
{
    uint64_t key = tagged_key(function->site, address);
    struct range_row row = {.start = key, .end = key + 1, .binding = binding};

    g_array_append_val(rows, row);
}

static void add_callees(GArray *rows, const struct function *function, struct module *caller)
{
    const GArray *imports = module_imports(caller);

    FOR_EACH (struct import, import, imports) {
        FOR_EACH (struct alias, alias, function->aliases) {
            if (import->name ? strcmp(import->name, alias->name) != 0
                             : caller != function->module || import->resolver != alias->symbol)
                continue;
            add_callee(rows, function, caller->bias + import->slot, alias->binding);
            if (import->stub)
                add_callee(rows, function, caller->bias + import->stub, alias->binding);
            break;
        }
    }
}

/* Which function a call of shared code means, by the PLT entry or GOT slot that it goes through. */
static GArray *callee_table(const struct plan *plan)
{
    GArray *rows = NEW_ARRAY(struct range_row);

    FOR_EACH_POINTER (struct function, function, plan->functions)
        FOR_EACH_POINTER (struct module, module, plan->process->modules)
            if (function->aliases->len)
                add_callees(rows, function, module);
    ranges_sort(rows);
    return rows;
}

static void replace_table(struct table_store *store, uint32_t *id, GArray *rows)
{
    if (*id)
        g_array_append_val(store->retired, *id);
    *id = ++store->last_id;
    add_table(store, *id, rows);
}

void tables_build(struct table_store *store)
{
    const struct process *process = store->plan->process;

    FOR_EACH_POINTER (struct module, module, process->modules)
        if (!module->first_table)
            build_module_tables(store, module);
    replace_table(store, &store->segment_table, segment_table(process));
    replace_table(store, &store->callee_table, callee_table(store->plan));
}

static int upload_table(int chunk_map, const struct table *table)
{
    const GArray *rows = table->rows;
    struct chunk chunk = {.chunk_count = (rows->len + CHUNK_ROWS - 1) / CHUNK_ROWS};
    int error = 0;

    for (struct chunk_key key = {table->id, 0}; key.index < chunk.chunk_count && !error;
         key.index++) {
        size_t first = (size_t)key.index * CHUNK_ROWS;

        chunk.row_count = MIN(rows->len - first, CHUNK_ROWS);
        chunk.start = chunk.end;
        chunk.end = first + CHUNK_ROWS < rows->len
                        ? ELEMENT(struct range_row, rows, first + CHUNK_ROWS)->start
                        : UINT64_MAX;
        memset(chunk.rows, 0xff, sizeof(chunk.rows));
        memcpy(chunk.rows, ELEMENT(struct range_row, rows, first),
               chunk.row_count * sizeof(struct range_row));
        error = bpf_map_update_elem(chunk_map, &key, &chunk, BPF_ANY);
    }
    return error;
}

int tables_upload(struct table_store *store, int chunk_map)
{
    int error = 0;

    for (; store->retired->len > RETIRED_TABLES_KEPT; g_array_remove_index(store->retired, 0)) {
        struct chunk_key key = {*ELEMENT(uint32_t, store->retired, 0), 0};

        while (bpf_map_delete_elem(chunk_map, &key) == 0)
            key.index++;
    }
    FOR_EACH (struct table, table, store->waiting) {
        error = error ?: upload_table(chunk_map, table);
        g_array_unref(table->rows);
    }
    g_array_set_size(store->waiting, 0);
    return error;
}
