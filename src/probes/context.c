#include "probes/context.h"

#include <pwd.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "target/census.h"

#define FRESH_NS 10000000
#define MOST_CONTEXTS 1024

struct context {
    pid_t pid;
    int64_t read_at;
    GHashTable *values;
};

/* In /proc/PID/stat, counted from the field after the name. */
enum { STAT_USER_TICKS = 11, STAT_SYSTEM_TICKS = 12, STAT_THREADS = 17, STAT_RESIDENT_PAGES = 21 };

static void set(struct context *context, const char *label, struct datum value)
{
    value = datum_copy(value);
    g_hash_table_insert(context->values, g_strdup(label), g_memdup2(&value, sizeof(value)));
}

static char *read_entry(pid_t pid, const char *entry, size_t *size)
{
    char *text;

    return g_file_get_contents(proc_path(pid, entry), &text, size, NULL) ? g_steal_pointer(&text)
                                                                         : NULL;
}

static void read_resources(struct context *context)
{
    g_autofree char *text = read_entry(context->pid, "stat", NULL);

    const char *name_end = text ? strrchr(text, ')') : NULL;
    g_auto(GStrv) fields = g_strsplit(name_end ? name_end + 2 : "", " ", -1);
    g_autoptr(GDir) descriptors = g_dir_open(proc_path(context->pid, "fd"), 0, NULL);
    int count = 0;

    context->read_at = monotonic_ns();
    if (!descriptors || g_strv_length(fields) <= STAT_RESIDENT_PAGES ||
        !strtol(fields[STAT_RESIDENT_PAGES], NULL, 10))
        return;
    while (g_dir_read_name(descriptors))
        count++;
    set(context, "res.fds", datum_integer(count));
    set(context, "res.threads", datum_integer(strtol(fields[STAT_THREADS], NULL, 10)));
    set(context, "res.rss",
        datum_integer((wide_integer)strtol(fields[STAT_RESIDENT_PAGES], NULL, 10) *
                      sysconf(_SC_PAGESIZE)));
    set(context, "res.cpu",
        datum_integer((wide_integer)(strtol(fields[STAT_USER_TICKS], NULL, 10) +
                                     strtol(fields[STAT_SYSTEM_TICKS], NULL, 10)) *
                      NS_PER_SECOND / sysconf(_SC_CLK_TCK)));
}

static void free_value(void *value)
{
    datum_free(value);
    g_free(value);
}

static struct context *context_new(pid_t pid)
{
    struct context context = {pid, 0,
                              g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_value)};
    size_t size = 0;
    g_autofree char *variables = read_entry(pid, "environ", &size);
    g_autofree char *status = read_entry(pid, "status", NULL);
    const char *ids = status ? strstr(status, "\nUid:") : NULL;

    for (char *at = variables; at && at < variables + size; at += strlen(at) + 1) {
        g_autofree char *label = g_strdup_printf("env.%.*s", (int)strcspn(at, "="), at);

        set(&context, label, datum_text(strchr(at, '=') ? strchr(at, '=') + 1 : ""));
    }
    if (ids) {
        uid_t uid = strtoul(ids + strlen("\nUid:"), NULL, 10);
        const struct passwd *user = getpwuid(uid);

        set(&context, "env.uid", datum_integer(uid));
        set(&context, "env.user", user ? datum_text(user->pw_name) : datum_undefined());
    }
    read_resources(&context);
    return g_memdup2(&context, sizeof(context));
}

static void free_context(void *context)
{
    g_hash_table_unref(((struct context *)context)->values);
    g_free(context);
}

GHashTable *contexts_new()
{
    return keep_with(g_hash_table_new_full(NULL, NULL, NULL, free_context),
                     (GDestroyNotify)g_hash_table_unref);
}

struct datum context_value(GHashTable *contexts, pid_t pid, uint32_t serial, const char *label)
{
    void *key = GSIZE_TO_POINTER((gsize)pid << 32 | serial);
    struct context *context = g_hash_table_lookup(contexts, key);

    if (!context && g_hash_table_size(contexts) == MOST_CONTEXTS)
        g_hash_table_remove_all(contexts);
    if (!context)
        g_hash_table_insert(contexts, key, context = context_new(pid));
    if (*label == 'r' && monotonic_ns() - context->read_at > FRESH_NS)
        read_resources(context);

    const struct datum *value = g_hash_table_lookup(context->values, label);
    return value ? *value : datum_undefined();
}
