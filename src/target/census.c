#include "target/census.h"

#include <errno.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/diagnostics.h"

const char *format_proc_path(char *path, pid_t pid, const char *entry)
{
    snprintf(path, PROC_PATH_SIZE, "/proc/%d/%s", pid, entry);
    return path;
}

uint64_t status_field(pid_t pid, const char *label, int base)
{
    g_autofree char *status = NULL;

    if (!g_file_get_contents(proc_path(pid, "status"), &status, NULL, NULL))
        return 0;
    const char *line = strstr(status, label);
    return line ? strtoull(memrchr(line, '\t', strcspn(line + 1, "\n")) ?: "", NULL, base) : 0;
}

bool has_pid(const GArray *pids, pid_t pid)
{
    FOR_EACH (pid_t, known, pids)
        if (*known == pid)
            return true;
    return false;
}

static void add_pid(GArray *pids, const char *digits, pid_t except)
{
    pid_t pid = (pid_t)strtol(digits, NULL, 10);

    if (pid > 0 && pid != except)
        g_array_append_val(pids, pid);
}

static GArray *numbered_entries(const char *folder, pid_t except)
{
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
    GArray *pids = NEW_ARRAY(pid_t);

    for (const char *name; entries && (name = g_dir_read_name(entries));)
        add_pid(pids, name, except);
    return pids;
}

GArray *all_processes()
{
    return numbered_entries("/proc", getpid());
}

GArray *threads_of(pid_t pid)
{
    return numbered_entries(proc_path(pid, "task"), 0);
}

static void add_cgroup(GArray *pids, const char *folder)
{
    g_autofree char *path = g_build_filename(folder, "cgroup.procs", NULL), *text = NULL;

    if (!g_file_get_contents(path, &text, NULL, NULL))
        return;

    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
    for (char **line = lines; *line; line++)
        add_pid(pids, *line, getpid());
    for (const char *name; entries && (name = g_dir_read_name(entries));) {
        g_autofree char *inner = g_build_filename(folder, name, NULL);

        add_cgroup(pids, inner);
    }
}

GArray *processes_in_cgroup(const char *folder)
{
    GArray *pids = NEW_ARRAY(pid_t);

    add_cgroup(pids, folder);
    return pids;
}

static pid_t parent_of(pid_t pid)
{
    return (pid_t)status_field(pid, "\nPPid:", 10);
}

void add_descendants(GArray *pids)
{
    g_autoptr(GArray) all = all_processes();
    pid_t *parents = g_new(pid_t, all->len + 1);

    for (guint i = 0; i < all->len; i++)
        parents[i] = parent_of(*ELEMENT(pid_t, all, i));
    for (guint elder = 0; elder < pids->len; elder++)
        for (guint i = 0; i < all->len; i++)
            if (parents[i] == *ELEMENT(pid_t, pids, elder) &&
                !has_pid(pids, *ELEMENT(pid_t, all, i)))
                g_array_append_vals(pids, ELEMENT(pid_t, all, i), 1);
    g_free(parents);
}

/* The inode of a pipe that is the process's stdin, or else stdout; 0 for anything else. */
static ino_t pipe_of(pid_t pid, bool is_input)
{
    struct stat status;

    return stat(proc_path(pid, is_input ? "fd/0" : "fd/1"), &status) == 0 &&
                   S_ISFIFO(status.st_mode)
               ? status.st_ino
               : 0;
}

static void add_pipe_neighbours(GArray *pids, const GArray *all, bool goes_upstream)
{
    g_autoptr(GArray) chain = NEW_ARRAY(pid_t);

    g_array_append_vals(chain, &(pid_t){getpid()}, 1);
    for (guint at = 0; at < chain->len; at++) {
        ino_t joint = pipe_of(*ELEMENT(pid_t, chain, at), goes_upstream);

        FOR_EACH (pid_t, pid, all)
            if (joint && pipe_of(*pid, !goes_upstream) == joint && !has_pid(chain, *pid))
                g_array_append_vals(chain, pid, 1);
    }
    g_array_append_vals(pids, ELEMENT(pid_t, chain, 1), chain->len - 1);
}

GArray *own_pipeline()
{
    g_autoptr(GArray) all = all_processes();
    GArray *pids = NEW_ARRAY(pid_t);

    for (pid_t ancestor = getppid(); ancestor > 0; ancestor = parent_of(ancestor))
        g_array_append_val(pids, ancestor);
    add_pipe_neighbours(pids, all, false);
    add_pipe_neighbours(pids, all, true);
    return pids;
}

uint64_t cgroup_id(const char *folder)
{
    struct statfs system;
    struct stat status;

    if (stat(folder, &status) != 0 || statfs(folder, &system) != 0)
        return fail("cannot read the cgroup %s: %s", folder, strerror(errno));
    if (system.f_type != CGROUP2_SUPER_MAGIC || !S_ISDIR(status.st_mode))
        return fail("%s is no folder of the cgroup v2 file system; /proc/PID/cgroup names a "
                    "process's, on the line that starts with 0",
                    folder);
    return status.st_ino;
}
