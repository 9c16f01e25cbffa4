#include "output/sink.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/diagnostics.h"
#include "base/user.h"

#define BATCH_BYTES 60000 /* under the size of a pipe */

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

static bool report_unwritable(const char *path)
{
    if (errno == ELOOP)
        return fail("%s leads through another user's symbolic link; choose another path", path);
    return fail("cannot write to %s: %s", path, strerror(errno));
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
}

void sink_share_clock(struct sink *sink, const struct sink *original)
{
    sink->start_ns = original->start_ns;
    sink->start_wall_us = original->start_wall_us;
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
    if (sink->awaits_truncation && (fchmod(sink->fd, 0600) != 0 || ftruncate(sink->fd, 0) != 0))
        note_failure(sink);
    sink->awaits_truncation = false;
    for (size_t done = 0; done < sink->record->len && !sink->is_closed;) {
        ssize_t written = write(sink->fd, sink->record->str + done, sink->record->len - done);

        if (written >= 0) {
            done += written;
            g_atomic_pointer_add(&sink->written, written);
        } else if (errno == EAGAIN) {
            poll(&(struct pollfd){sink->fd, POLLOUT, 0}, 1, -1);
        } else if (errno != EINTR) {
            note_failure(sink);
        }
    }
    g_string_truncate(sink->record, 0);
}

void sink_close(struct sink *sink)
{
    if (sink->fd != STDOUT_FILENO && close(sink->fd) != 0 && !sink->is_closed)
        note_failure(sink);
    g_string_free(sink->record, true);
}

bool replace_file(const char *path, const char *text)
{
    g_autofree char *folder = g_path_get_dirname(path), *name = g_path_get_basename(path);
    int directory = open_path(folder, O_PATH | O_DIRECTORY);
    g_autofree char *checked = g_strdup_printf("/proc/self/fd/%d/%s", directory, name);
    struct stat status;
    bool is_written;

    if (directory < 0)
        return report_unwritable(path);
    if (lstat(checked, &status) == 0 && !S_ISREG(status.st_mode))
        is_written = fail("%s is no plain file, so it is not replaced; choose another path", path);
    else
        is_written = (g_file_set_contents_full(checked, text, -1, G_FILE_SET_CONTENTS_CONSISTENT,
                                               0600, NULL) &&
                      chmod(checked, 0600) == 0) ||
                     report_unwritable(path);
    close(directory);
    return is_written;
}
