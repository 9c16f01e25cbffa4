/*
 * Uprobes through tracefs. Each is defined once and has the program once, and a perf event for each
 * process says who gets its breakpoint. Closing the last one takes a tenth of a second, and the
 * others no time.
 */
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "kernel/tracefs.h"
#include "probes/links.h"

#define GROUP_PREFIX "contrace_"

static struct {
    char *group;
    GHashTable *ids; /* by program, cookie and place */
    GArray *anchors; /* the links that hold the program */
} events;

static int command(const char *line)
{
    int file = openat(tracefs(), "uprobe_events", O_WRONLY | O_APPEND | O_CLOEXEC);
    int error = file < 0 || write(file, line, strlen(line)) < 0 ? -errno : 0;

    close(file);
    return error;
}

/* A new event is unused for a moment, in which another contrace must not remove it. */
static int lock_events(int operation)
{
    int file = openat(tracefs(), "uprobe_events", O_RDONLY | O_CLOEXEC);

    if (flock(file, operation) == 0)
        return file;
    close(file);
    return -1;
}

/* Those of a contrace that was killed too. The kernel refuses to remove one that is in use. */
static void remove_unused(const char *prefix)
{
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d/uprobe_events", tracefs()),
                    *text = NULL;
    char *rest;

    if (!g_file_get_contents(path, &text, NULL, NULL))
        return;
    for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        line[strcspn(line, " ")] = '\0';
        *line = '-';
        if (line[1] && g_str_has_prefix(line + strlen("-:"), prefix))
            command(line);
    }
}

static int open_for(uint32_t id, pid_t pid)
{
    return open_perf_event((struct perf_event_attr){.type = PERF_TYPE_TRACEPOINT, .config = id},
                           pid);
}

/* An event on a thread that has ended puts no breakpoint anywhere. */
static void *open_for_own_thread(void *id)
{
    return GINT_TO_POINTER(open_for(GPOINTER_TO_UINT(id), gettid()));
}

/* Gives the event's id, or a negative errno. */
static int define(int program, const struct uprobe_batch *batch, uint32_t index)
{
    g_autofree char *name = g_strdup_printf("p%u", g_hash_table_size(events.ids));
    g_autofree char *line = g_strdup_printf(
        "%c:%s/%s %s:0x%lx(0x%lx)", batch->on_return ? 'r' : 'p', events.group, name, batch->path,
        batch->offsets[index], batch->semaphores ? batch->semaphores[index] : 0);
    int error = command(line);

    if (error)
        return error;

    uint32_t id = tracepoint_id(events.group, name);
    int event = GPOINTER_TO_INT(
        g_thread_join(g_thread_new("anchor", open_for_own_thread, GUINT_TO_POINTER(id))));
    int anchor = link_perf_event(program, event, batch->cookies[index]);
    if (anchor >= 0)
        g_array_append_val(events.anchors, anchor);
    return anchor < 0 ? anchor : (int)id;
}

int open_uprobe_event(int program, const struct uprobe_batch *batch, uint32_t index)
{
    g_autofree char *key = g_strdup_printf("%d %lx %lx %s", program, batch->cookies[index],
                                           batch->offsets[index], batch->path);

    if (tracefs() < 0)
        return tracefs();
    if (!events.group) {
        int lock = lock_events(LOCK_EX | LOCK_NB);

        if (lock >= 0)
            remove_unused(GROUP_PREFIX);
        close(lock);
        events.group = g_strdup_printf(GROUP_PREFIX "%08x", g_random_int());
        events.ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
        events.anchors = NEW_ARRAY(int);
    }
    if (!g_hash_table_contains(events.ids, key)) {
        int lock = lock_events(LOCK_SH);

        g_hash_table_insert(events.ids, g_strdup(key),
                            GINT_TO_POINTER(define(program, batch, index)));
        close(lock);
    }

    int id = GPOINTER_TO_INT(g_hash_table_lookup(events.ids, key));
    return id < 0 ? id : open_for(id, batch->pid);
}

void remove_uprobe_events()
{
    if (!events.group)
        return;
    close_links(events.anchors);
    remove_unused(events.group);
    g_clear_pointer(&events.group, g_free);
    g_hash_table_unref(events.ids);
    g_array_unref(events.anchors);
}
