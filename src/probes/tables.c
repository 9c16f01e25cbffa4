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
#define RETIRED_TABLES_KEPT 256

struct table {
    uint32_t id;
    GArray *rows;
};

static void clear_table(void *table)
{
    g_array_unref(((struct table *)table)->rows);
}

void table_store_init(struct table_store *store, const struct plan *plan,
                      const GArray *suppressions)
{
    *store = (struct table_store){
        .plan = plan,
        .suppressions = suppressions,
        .waiting = keep_array(sizeof(struct table)),
        .holders = keep_with(g_hash_table_new(NULL, NULL), (GDestroyNotify)g_hash_table_unref),
        .retired = keep_array(sizeof(struct process_tables))};
    g_array_set_clear_func(store->waiting, clear_table);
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
              suppression_table(store->suppressions, store->plan->program.subjects, module));
    if (!store->plan->program.uses_fits)
        return;

    add_table(store, first + TABLE_GLOBALS, global_table(module));
    if (store->late.lock && is_slow_to_read(module)) {
        postpone_stack_tables(&store->late, module, frames);
        return;
    }
    struct stack_tables stack = stack_tables(module, frames);
    add_table(store, first + TABLE_FUNCTIONS, stack.functions);
    add_table(store, first + TABLE_SLOTS, stack.slots);
    add_table(store, first + TABLE_SCOPES, stack.scopes);
}

static void add_segment(GArray *rows, const struct mapped *mapped, uint64_t start, uint64_t end,
                        uint32_t flags)
{
    struct range_row row = {.start = mapped->bias + start,
                            .end = mapped->bias + end,
                            .segment = {mapped->bias, mapped->module->first_table, flags}};

    if (start < end)
        g_array_append_val(rows, row);
}

static uint32_t segment_flags(const struct mapped *mapped)
{
    return mapped->is_permanent || module_is_libc(mapped->module) ? 0 : SEGMENT_REMOVABLE;
}

static void add_segments(GArray *rows, const struct mapped *mapped)
{
    uint32_t flags = segment_flags(mapped);
    struct range libc = module_symbols(mapped->module)->libc;

    FOR_EACH (GElf_Phdr, load, mapped->module->loads) {
        uint64_t start = load->p_vaddr, end = start + load->p_memsz;

        add_segment(rows, mapped, start, MIN(end, libc.start), flags);
        add_segment(rows, mapped, MAX(start, libc.start), MIN(end, libc.end), flags | SEGMENT_LIBC);
        add_segment(rows, mapped, MAX(start, libc.end), end, flags);
    }
}

static void add_callee(GArray *rows, const struct function *function, uint64_t address,
                       uint16_t binding)
{
    uint64_t key = tagged_key(function->site, address);
    struct range_row row = {.start = key, .end = key + 1, .binding = binding};

    g_array_append_val(rows, row);
}

static void add_callees(GArray *rows, const struct function *function, const struct mapped *caller)
{
    const GArray *imports = module_imports(caller->module);

    FOR_EACH (struct import, import, imports) {
        FOR_EACH (struct alias, alias, function->aliases) {
            if (import->name
                    ? strcmp(import->name, alias->name) != 0
                    : caller->module != function->module || import->resolver != alias->symbol)
                continue;
            add_callee(rows, function, caller->bias + import->slot, alias->binding);
            if (import->stub)
                add_callee(rows, function, caller->bias + import->stub, alias->binding);
            break;
        }
    }
}

/* Which function a call of shared code means, by the PLT entry or GOT slot that it goes through;
 * and where the module is. */
static void add_links(GArray *rows, const struct image *image, const struct mapped *mapped)
{
    uint64_t key = tagged_key(MODULE_TAG, mapped->module->number);

    g_array_append_vals(rows, &(struct range_row){key, key + 1, .segment.bias = mapped->bias}, 1);
    FOR_EACH_POINTER (struct function, function, image->functions)
        if (function->aliases->len)
            add_callees(rows, function, mapped);
}

/* In place of the bias, the row has an address by which to find the module. */
static void add_thread_locals(GArray *rows, const struct mapped *mapped)
{
    uint64_t depth = mapped->thread_local_depth;
    GElf_Phdr block;

    if (!module_program_header(mapped->module, PT_TLS, &block) || !block.p_memsz ||
        depth < block.p_memsz || depth > THREAD_LOCAL_REACH)
        return;

    uint64_t key = tagged_key(THREAD_LOCAL_TAG, THREAD_LOCAL_REACH - depth);
    struct range_row row = {key, key + block.p_memsz,
                            .segment = {mapped->bias + block.p_vaddr, mapped->module->first_table,
                                        segment_flags(mapped)}};
    g_array_append_val(rows, row);
}

static void add_allocator(GArray *rows, const struct process *process, const struct image *image)
{
    uint64_t key = tagged_key(image->jemalloc ? JEMALLOC_TAG : MUSL_TAG, 0);
    struct range_row row = {key, key + 1};

    if (image->jemalloc) {
        uint64_t bias = process_bias(process, image->jemalloc);

        row.jemalloc = (struct jemalloc_tables){bias + image->jemalloc_tables.root,
                                                bias + image->jemalloc_tables.sizes};
    } else if (!image->has_musl_heap ||
               !process_read(process, process_auxiliary(process, AT_RANDOM) + 8, &row.musl_secret,
                             sizeof(row.musl_secret))) {
        return;
    }
    g_array_append_val(rows, row);
}

void tables_of_modules(struct table_store *store, const struct process *process)
{
    FOR_EACH_POINTER (struct module, module, process->modules)
        if (!module->first_table)
            build_module_tables(store, module);
}

struct process_tables tables_of_process(struct table_store *store, const struct process *process,
                                        const struct image *image)
{
    GArray *segments = NEW_ARRAY(struct range_row), *callees = NEW_ARRAY(struct range_row);

    tables_of_modules(store, process);
    for (guint i = 0; i < process->modules->len; i++) {
        add_segments(segments, ELEMENT(struct mapped, process->known, i));
        add_links(callees, image, ELEMENT(struct mapped, process->known, i));
        add_thread_locals(callees, ELEMENT(struct mapped, process->known, i));
    }
    add_allocator(callees, process, image);
    ranges_sort(segments);
    ranges_sort(callees);
    add_table(store, ++store->last_id, segments);
    add_table(store, ++store->last_id, callees);
    return (struct process_tables){store->last_id - 1, store->last_id};
}

void tables_hold(struct table_store *store, struct process_tables tables, int change)
{
    void *id = GUINT_TO_POINTER(tables.segments);
    int holders = GPOINTER_TO_INT(g_hash_table_lookup(store->holders, id)) + change;

    if (holders > 0) {
        g_hash_table_insert(store->holders, id, GINT_TO_POINTER(holders));
    } else {
        g_hash_table_remove(store->holders, id);
        g_array_append_val(store->retired, tables);
    }
}

static void delete_table(int chunk_map, uint32_t id)
{
    for (struct chunk_key key = {id, 0}; bpf_map_delete_elem(chunk_map, &key) == 0;)
        key.index++;
}

int upload_table(int chunk_map, uint32_t id, const GArray *rows)
{
    struct chunk chunk = {.chunk_count = MAX((rows->len + CHUNK_ROWS - 1) / CHUNK_ROWS, 1)};
    int error = 0;

    for (struct chunk_key key = {id, 0}; key.index < chunk.chunk_count && !error; key.index++) {
        size_t first = (size_t)key.index * CHUNK_ROWS;

        chunk.row_count = MIN(rows->len - first, CHUNK_ROWS);
        chunk.start = chunk.end;
        chunk.end = first + CHUNK_ROWS < rows->len
                        ? ELEMENT(struct range_row, rows, first + CHUNK_ROWS)->start
                        : UINT64_MAX;
        memset(chunk.rows, 0xff, sizeof(chunk.rows));
        if (chunk.row_count)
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
        struct process_tables tables = *ELEMENT(struct process_tables, store->retired, 0);

        if (!g_hash_table_contains(store->holders, GUINT_TO_POINTER(tables.segments))) {
            delete_table(chunk_map, tables.segments);
            delete_table(chunk_map, tables.callees);
        }
    }
    FOR_EACH (struct table, table, store->waiting)
        error = error ?: upload_table(chunk_map, table->id, table->rows);
    g_array_set_size(store->waiting, 0);
    start_late_tables(&store->late, chunk_map);
    return error;
}
