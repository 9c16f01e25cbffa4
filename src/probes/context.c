#include "probes/context.h"

#include <pwd.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"

#define FRESH_NS 10000000

/* In /proc/PID/stat, counted from the field after the name. */
enum { STAT_USER_TICKS = 11, STAT_SYSTEM_TICKS = 12, STAT_THREADS = 17, STAT_RESIDENT_PAGES = 21 };

static void set(struct context *context, const char *label, struct datum value)
{
    g_hash_table_insert(context->values, g_strdup(label), g_memdup2(&value, sizeof(value)));
}

static char *read_entry(pid_t pid, const char *entry, size_t *size)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, entry);
    char *text;

    return g_file_get_contents(path, &text, size, NULL) ? g_steal_pointer(&text) : NULL;
}

static void read_resources(struct context *context)
{
    g_autofree char *text = read_entry(context->pid, "stat", NULL);
    g_autofree char *path = g_strdup_printf("/proc/%d/fd", context->pid);
    const char *name_end = text ? strrchr(text, ')') : NULL;
    g_auto(GStrv) fields = g_strsplit(name_end ? name_end + 2 : "", " ", -1);
    g_autoptr(GDir) descriptors = g_dir_open(path, 0, NULL);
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

struct context context_new(pid_t pid)
{
    struct context context = {
        pid, 0,
        keep_with(g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                  (GDestroyNotify)g_hash_table_unref)};
    size_t size = 0;
    char *variables = keep(read_entry(pid, "environ", &size));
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
        set(&context, "env.user",
            user ? datum_text(keep(g_strdup(user->pw_name))) : datum_undefined());
    }
    read_resources(&context);
    return context;
}

struct datum context_value(struct context *context, const char *label)
{
    if (*label == 'r' && monotonic_ns() - context->read_at > FRESH_NS)
        read_resources(context);

    const struct datum *value = g_hash_table_lookup(context->values, label);
    return value ? *value : datum_undefined();
}
