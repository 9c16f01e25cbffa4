#include "output/sink.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/diagnostics.h"
#include "base/host.h"
#include "base/user.h"

#define BATCH_BYTES 60000 /* under the size of a pipe */
#define SETTLING_ROUNDS 8
#define SETTLING_US 50000

static bool is_trusted_user(uid_t user)
{
    uid_t caller;
    gid_t group;

    return user == 0 || user == geteuid() || (sudo_caller(&caller, &group) && user == caller);
}

/* openat, but through a symbolic link only if a user whom we act for owns it. */
static int open_part(int directory, const char *part, int flags)
{
    struct stat status;

    if (fstatat(directory, part, &status, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISLNK(status.st_mode))
        return openat(directory, part, flags | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (is_trusted_user(status.st_uid))
        return openat(directory, part, flags | O_CLOEXEC, 0600);
    errno = ELOOP;
    return -1;
}

static int open_path(const char *path, int flags)
{
    g_auto(GStrv) parts = g_strsplit(path, "/", -1);
    int fd = open(*path == '/' ? "/" : ".", O_PATH | O_CLOEXEC);

    for (char **part = parts; *part && fd >= 0; part++) {
        int inner = open_part(fd, **part ? *part : ".", part[1] ? O_PATH | O_DIRECTORY : flags);
        int error = errno;

        close(fd);
        fd = inner;
        errno = error;
    }
    return fd;
}

static char *describe_unwritable(const char *path)
{
    if (errno == ELOOP)
        return g_strdup_printf("%s leads through another user's symbolic link; choose another path",
                               path);
    return g_strdup_printf("cannot write to %s: %s", path, strerror(errno));
}

static bool report_unwritable(const char *path)
{
    g_autofree char *problem = describe_unwritable(path);

    return fail("%s", problem);
}

/* Records can hold the target's data. */
static bool make_private(struct sink *sink)
{
    struct stat status;
    uid_t caller;
    gid_t group;

    if (fstat(sink->fd, &status) != 0 || !S_ISREG(status.st_mode))
        return true;
    if (!is_trusted_user(status.st_uid))
        return fail("%s belongs to another user, who could read it; choose another file",
                    sink->name);
    sink->awaits_truncation = true;
    if (!status.st_size && sudo_caller(&caller, &group) && fchown(sink->fd, caller, group) != 0)
        warn("%s stays root's: %s", sink->name, strerror(errno));
    return true;
}

bool sink_open(struct sink *sink, const char *path, enum format format)
{
    if (g_strcmp0(path, "-") == 0)
        path = NULL;
    *sink = (struct sink){.fd = path ? open_path(path, O_WRONLY | O_CREAT) : STDOUT_FILENO,
                          .name = path ?: "standard output"};
    if (sink->fd < 0)
        return report_unwritable(path);
    if (path && !make_private(sink))
        return false;

    bool is_terminal = isatty(sink->fd);
    sink->is_terminal = is_terminal && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
    sink->is_json = format == FORMAT_JSON || (format == FORMAT_AUTOMATIC && !is_terminal);
    sink->has_colour = sink->is_terminal && !*(g_getenv("NO_COLOR") ?: "");
    sink->record = g_string_new(NULL);
    return true;
}

void sink_start_clock(struct sink *sink)
{
    sink->start_ns = monotonic_ns();
    sink->start_wall_us = g_get_real_time();
    sink->host = host_name();
}

void sink_share_clock(struct sink *sink, const struct sink *original)
{
    sink->start_ns = original->start_ns;
    sink->start_wall_us = original->start_wall_us;
    sink->host = original->host;
    sink->has_many_hosts = original->has_many_hosts;
}

void sink_append(struct sink *sink)
{
    if (sink->awaits_truncation)
        fchmod(sink->fd, 0600);
    sink->awaits_truncation = false;
    fcntl(sink->fd, F_SETFL, O_APPEND);
}

static void note_failure(struct sink *sink)
{
    sink->is_closed = true;
    sink->has_failed = errno != EPIPE;
    if (sink->has_failed)
        report_error("cannot write to %s: %s", sink->name, strerror(errno));
}

void sink_defer(struct sink *sink)
{
    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", sink->fd);
    g_autofree char *path = g_file_read_link(link, NULL);
    struct statx status;

    /* A rename cannot replace a file that has other names, or that is mounted. */
    if (!sink->awaits_truncation || !path ||
        statx(sink->fd, "", AT_EMPTY_PATH, STATX_SIZE | STATX_NLINK, &status) != 0 ||
        !status.stx_size || status.stx_nlink != 1 || status.stx_attributes & STATX_ATTR_MOUNT_ROOT)
        return;

    g_autofree char *folder = g_strconcat(keep(g_path_get_dirname(path)), "/", NULL);
    int draft = open_path(folder, O_TMPFILE | O_WRONLY);
    if (draft < 0)
        return;
    close(sink->fd);
    sink->fd = draft;
    sink->replaced = keep(g_steal_pointer(&path));
    make_private(sink);
}

void sink_commit(struct sink *sink)
{
    if (!sink->replaced || sink->has_failed)
        return;

    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", sink->fd);
    g_autofree char *draft = g_strdup_printf(".contrace-%08x", g_random_int());
    int directory = open_path(keep(g_path_get_dirname(sink->replaced)), O_PATH | O_DIRECTORY);

    if (linkat(AT_FDCWD, link, directory, draft, AT_SYMLINK_FOLLOW) != 0 ||
        renameat(directory, draft, directory, keep(g_path_get_basename(sink->replaced))) != 0) {
        note_failure(sink);
        unlinkat(directory, draft, 0);
    }
    close(directory);
}

/* What the file holds is given up only if there is room for something in its place. */
static bool empty_file(const struct sink *sink)
{
    bool is_full = sink->record->len &&
                   fallocate(sink->fd, FALLOC_FL_KEEP_SIZE, 0, (off_t)sink->record->len) != 0 &&
                   (errno == ENOSPC || errno == EDQUOT);

    return !is_full && fchmod(sink->fd, 0600) == 0 && ftruncate(sink->fd, 0) == 0;
}

/* After `done` bytes of the batch. Only a file can give them back. */
static void drop_half_line(const struct sink *sink, size_t done)
{
    const char *text = sink->record->str, *end = memrchr(text, '\n', done);
    off_t half = text + done - (end ? end + 1 : text), size = lseek(sink->fd, 0, SEEK_CUR);

    if (half && size >= half && ftruncate(sink->fd, size - half) != 0)
        warn("the last line of %s is cut short", sink->name);
}

static void write_batch(struct sink *sink)
{
    for (size_t done = 0; done < sink->record->len && !sink->is_closed;) {
        ssize_t written = write(sink->fd, sink->record->str + done, sink->record->len - done);

        if (written >= 0) {
            done += written;
            g_atomic_pointer_add(&sink->written, written);
        } else if (errno == EAGAIN) {
            poll(&(struct pollfd){sink->fd, POLLOUT, 0}, 1, -1);
        } else if (errno != EINTR) {
            note_failure(sink);
            drop_half_line(sink, done);
        }
    }
}

void sink_flush_when_full(struct sink *sink)
{
    if (sink->record->len >= BATCH_BYTES)
        sink_flush(sink);
}

void sink_flush(struct sink *sink)
{
    if (sink->fd == IN_MEMORY)
        return;
    if (sink->panel_lines && sink->record->len) {
        g_autofree char *erase = g_strdup_printf("\033[%dF\033[J", sink->panel_lines);

        g_string_prepend(sink->record, erase);
        sink->panel_lines = 0;
    }
    if (sink->awaits_truncation && !empty_file(sink))
        note_failure(sink);
    sink->awaits_truncation = false;
    g_atomic_int_set(&sink->is_writing, true);
    if (!g_atomic_int_get(&sink->is_abandoned))
        write_batch(sink);
    g_atomic_int_set(&sink->is_writing, false);
    g_string_truncate(sink->record, 0);
}

void sink_abandon(struct sink *sink)
{
    g_atomic_int_set(&sink->is_abandoned, true);
    for (int round = 0; round < SETTLING_ROUNDS && g_atomic_int_get(&sink->is_writing); round++) {
        fcntl(sink->fd, F_SETPIPE_SZ, 2 * fcntl(sink->fd, F_GETPIPE_SZ));
        g_usleep(SETTLING_US);
    }
}

void sink_close(struct sink *sink)
{
    if (sink->fd != STDOUT_FILENO && close(sink->fd) != 0 && !sink->is_closed)
        note_failure(sink);
    g_string_free(sink->record, true);
}

int open_folder(const char *path)
{
    int folder = open_path(path, O_PATH | O_DIRECTORY);

    if (folder < 0)
        report_unwritable(path);
    return folder;
}

static bool fill(int fd, const char *text, enum secrecy secrecy)
{
    uid_t caller;
    gid_t group;

    /* A public file is soon written anew, so its writer does not wait for the disk. */
    return dprintf(fd, "%s", text) >= 0 &&
           (secrecy == FILE_PUBLIC ||
            ((!sudo_caller(&caller, &group) || fchown(fd, caller, group) == 0) && fsync(fd) == 0));
}

char *try_replacing(const char *path, const char *text, enum secrecy secrecy)
{
    g_autofree char *folder = g_path_get_dirname(path), *name = g_path_get_basename(path);
    int directory = open_path(folder, O_PATH | O_DIRECTORY), fd = -1;
    g_autofree char *checked = g_strdup_printf("/proc/self/fd/%d/%s", directory, name);
    g_autofree char *draft = g_strdup_printf("/proc/self/fd/%d/.contrace-XXXXXX", directory);
    struct stat status;
    char *problem = NULL;

    if (directory < 0)
        return describe_unwritable(path);
    if (lstat(checked, &status) == 0 && !S_ISREG(status.st_mode))
        problem = g_strdup_printf("%s is no plain file, so it is not replaced; choose another path",
                                  path);
    else if ((fd = g_mkstemp_full(draft, O_WRONLY | O_CLOEXEC, (int)secrecy)) < 0 ||
             (text && (!fill(fd, text, secrecy) || rename(draft, checked) != 0)))
        problem = describe_unwritable(path);
    if (fd >= 0 && (problem || !text))
        unlink(draft);
    if (fd >= 0)
        close(fd);
    close(directory);
    return problem;
}

bool replace_file(const char *path, const char *text)
{
    g_autofree char *problem = try_replacing(path, text, FILE_PRIVATE);

    return !problem || fail("%s", problem);
}
