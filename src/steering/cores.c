/* Stops all threads of a process, has its core written on another thread, and lets it go on. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/user.h"
#include "steering/state.h"
#include "target/census.h"
#include "target/core_file.h"

#define LONGEST_GATHERING_NS                                                                       \
    NS_PER_SECOND /* a thread in vfork or in a slow device does not stop                           \
                   */

struct freeze {
    pid_t pid;
    GQueue reactions;
    struct reaction *first; /* of those, for the thread that writes its core */
    int64_t deadline_ns;
    struct core core; /* while that is being written */
};

static size_t cores_of(const struct steerer *steerer, const struct reaction *reaction)
{
    return GPOINTER_TO_SIZE(g_hash_table_lookup(steerer->core_counts, reaction->cause));
}

bool has_room_for_core(const struct steerer *steerer, struct reaction *reaction)
{
    if (cores_of(steerer, reaction) < steerer->settings.max_cores)
        return true;
    note_problem(reaction, "this has had as many cores as --max-cores allows");
    return false;
}

void begin_core(struct steerer *steerer, struct reaction *reaction)
{
    void *pid = GINT_TO_POINTER(reaction->process.pid);
    struct freeze *freeze = g_hash_table_lookup(steerer->freezes, pid);

    if (!freeze)
        g_hash_table_insert(
            steerer->freezes, pid,
            freeze =
                g_memdup2(&(struct freeze){reaction->process.pid,
                                           .deadline_ns = monotonic_ns() + LONGEST_GATHERING_NS},
                          sizeof(*freeze)));
    g_hash_table_insert(steerer->core_counts, (void *)reaction->cause,
                        GSIZE_TO_POINTER(cores_of(steerer, reaction) + 1));
    g_queue_push_tail(&freeze->reactions, reaction);
}

/* Under a name that no earlier file has, and only once it is whole. 0 or an errno. */
static int save(const struct steerer_settings *settings, const struct core *core, const char **path)
{
    static unsigned number;
    g_autofree char *draft = g_strdup_printf("core.%d.%d.part", core->pid, getpid()), *name = NULL;
    int file = openat(settings->core_folder, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    uid_t user;
    gid_t group;

    if (file < 0)
        return errno;
    int error = sudo_caller(&user, &group) && fchown(file, user, group) != 0
                    ? errno
                    : write_core(core, file);

    if (close(file) != 0 && !error)
        error = errno;
    while (!error &&
           (!name || linkat(settings->core_folder, draft, settings->core_folder, name, 0) != 0)) {
        error = !name || errno == EEXIST ? 0 : errno;
        g_free(name);
        name = g_strdup_printf("core.%d.%u", core->pid, ++number);
    }
    unlinkat(settings->core_folder, draft, 0);
    if (!error)
        *path = keep(g_build_filename(settings->core_folder_name, name, NULL));
    return error;
}

static void finish_core(struct steerer *steerer, void *subject)
{
    struct freeze *freeze = subject;

    g_clear_pointer(&freeze->core.threads, g_array_unref);
    finish_reaction(steerer, g_queue_pop_head(&freeze->reactions));
}

void write_core_file(void *subject, void *context)
{
    struct freeze *freeze = subject;
    struct steerer *steerer = context;
    int error = save(&steerer->settings, &freeze->core, &freeze->first->result.core);

    if (error) {
        g_autofree char *problem =
            g_strconcat("the core could not be written: ", g_strerror(error), NULL);

        note_problem(freeze->first, g_intern_string(problem));
    } else {
        freeze->first->result.applied |= RESPONSE_CORE;
    }
    request_work(steerer, finish_core, freeze);
}

static void add_thread(struct core *core, const struct reaction *reaction, pid_t id)
{
    struct core_thread thread;

    if (!read_core_thread(id, &thread))
        return;
    if (id == reaction->thread && reaction->has_thread &&
        !(reaction->halt->flags & HALT_AT_RETURN)) {
        rewind_to_probe(&thread.registers, reaction->halt->registers);
        core->return_address = reaction->halt->message.call.return_address;
        core->return_place = reaction->halt->site_flags & SITE_RETURN_PROBE && core->return_address
                                 ? reaction->halt->entry_sp
                                 : 0;
    }
    g_array_insert_val(core->threads, id == reaction->thread ? 0 : core->threads->len, thread);
}

static void gather(struct steerer *steerer, struct freeze *freeze)
{
    struct reaction *reaction = freeze->first = g_queue_peek_head(&freeze->reactions);
    g_autoptr(GArray) ids =
        is_current(steerer, &reaction->process) ? threads_of(freeze->pid) : NEW_ARRAY(pid_t);
    bool is_complete = true;

    FOR_EACH (pid_t, id, ids) {
        const struct held_thread *thread =
            g_hash_table_lookup(steerer->threads, GINT_TO_POINTER(*id));

        if ((!thread || !thread->status) && !is_zombie(*id) &&
            stop_thread(steerer, freeze->pid, *id))
            is_complete = false;
    }
    if (!is_complete && monotonic_ns() < freeze->deadline_ns)
        return;
    freeze->core = (struct core){freeze->pid, NEW_ARRAY(struct core_thread)};
    FOR_EACH (pid_t, id, ids)
        add_thread(&freeze->core, reaction, *id);
    if (freeze->core.threads->len) {
        g_thread_pool_push(steerer->core_writer, freeze, NULL);
        return;
    }
    note_problem(reaction, is_current(steerer, &reaction->process) ? HELD_BY_ANOTHER : HAS_GONE);
    finish_core(steerer, freeze);
}

static void thaw(struct steerer *steerer, struct freeze *freeze)
{
    g_autoptr(GList) threads = g_hash_table_get_values(steerer->threads);

    g_hash_table_remove(steerer->freezes, GINT_TO_POINTER(freeze->pid));
    for (GList *link = threads; link; link = link->next) {
        const struct held_thread *thread = link->data;

        if (thread->pid == freeze->pid && thread->status)
            seizure_resume(&steerer->follower->seizure, thread->id, thread->status);
    }
    g_free(freeze);
}

void review_freezes(struct steerer *steerer)
{
    g_autoptr(GList) freezes = g_hash_table_get_values(steerer->freezes);

    for (GList *link = freezes; link; link = link->next) {
        struct freeze *freeze = link->data;

        if (freeze->reactions.length && !freeze->core.threads)
            gather(steerer, freeze);
        if (!freeze->reactions.length)
            thaw(steerer, freeze);
    }
}
