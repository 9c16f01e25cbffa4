#include "probes/late_tables.h"

#include <fcntl.h>
#include <string.h>

#include "base/diagnostics.h"
#include "probes/tables.h"
#include "target/debug_file.h"
#include "target/stack_slots.h"
#include "target/symbols.h"

#define MOST_AT_ONCE (32 << 20) /* bytes of .debug_info */

/* libdw serves one thread at a time, so the work is done on a twin of the module. */
struct late_job {
    struct module *module, *twin;
    GArray *frames;
};

bool is_slow_to_read(struct module *module)
{
    return !module_is_libc(module) && debug_info_size(module) > MOST_AT_ONCE;
}

void postpone_stack_tables(struct late_tables *late, struct module *module, GArray *frames)
{
    struct late_job job = {
        module, module_open(fcntl(module->fd, F_DUPFD_CLOEXEC, 0), module->path, module->root),
        keep_with(g_array_ref(frames), (GDestroyNotify)g_array_unref)};

    module->slot_names = keep_array(sizeof(Dwarf_Die));
    if (!job.twin) {
        warn("cannot open %s again, so its stack buffers are bounded only by their frames",
             module->name);
        return;
    }
    job.twin->is_executable = module->is_executable;
    late->jobs = late->jobs ?: keep_list();
    g_ptr_array_add(late->jobs, KEEP_COPY(job));
    warn("reading the debug information of %s; until that is done, its stack buffers are bounded "
         "only by their frames",
         module->name);
}

static void read_tables(void *subject, void *context)
{
    const struct late_job *job = subject;
    const struct late_tables *late = context;
    struct stack_tables tables = stack_tables(job->twin, job->frames);
    uint32_t first = job->module->first_table;
    int error = 0;

    if (!g_atomic_int_get(&job->twin->is_abandoned)) {
        g_mutex_lock(late->lock);
        job->module->slot_names = job->twin->slot_names;
        take_over_dwarf(job->module, job->twin);
        g_mutex_unlock(late->lock);
        /* Each leads to the one before it. */
        error = upload_table(late->chunk_map, first + TABLE_SCOPES, tables.scopes) ?: upload_table(late->chunk_map, first + TABLE_SLOTS, tables.slots) ?: upload_table(late->chunk_map, first + TABLE_FUNCTIONS, tables.functions);
    }
    if (error)
        warn("cannot describe the stack buffers of %s to the kernel: %s", job->module->name,
             strerror(-error));
    g_array_unref(tables.scopes);
    g_array_unref(tables.slots);
    g_array_unref(tables.functions);
}

void start_late_tables(struct late_tables *late, int chunk_map)
{
    for (; late->jobs && late->started < late->jobs->len; late->started++) {
        if (!late->worker) {
            late->chunk_map = chunk_map;
            late->worker = g_thread_pool_new(read_tables, late, 1, false, NULL);
        }
        g_thread_pool_push(late->worker, late->jobs->pdata[late->started], NULL);
    }
}

void stop_late_tables(struct late_tables *late)
{
    if (!late->jobs)
        return;
    FOR_EACH_POINTER (struct late_job, job, late->jobs)
        g_atomic_int_set(&job->twin->is_abandoned, true);
    if (late->worker)
        g_thread_pool_free(g_steal_pointer(&late->worker), true, true);
    FOR_EACH_POINTER (struct late_job, job, late->jobs)
        module_close(job->twin);
    late->jobs = NULL;
}
