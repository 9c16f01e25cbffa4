#include "logs/progress.h"

#include "base/clock.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define INTERVAL (NS_PER_SECOND / 5)
#define BAR "##############################"
#define ERASE_LINE "\r\033[K"

void progress_start(struct progress *progress, const GPtrArray *paths)
{
    *progress = (struct progress){.due = monotonic_ns() + INTERVAL};
    FOR_EACH_POINTER (const char, path, paths) {
        struct stat status;

        if ((strcmp(path, "-") ? stat(path, &status) : fstat(STDIN_FILENO, &status)) ||
            !S_ISREG(status.st_mode)) {
            progress->total = 0;
            return;
        }
        progress->total += status.st_size;
    }
}

void progress_update(struct progress *progress, uint64_t bytes)
{
    if (!progress->due || monotonic_ns() < progress->due)
        return;
    g_autofree char *size = g_format_size(bytes);
    /* The cursor goes back, so that a warning overwrites the bar. */
    if (progress->total) {
        int percent = (int)(100 * MIN(bytes, progress->total) / progress->total);
        int width = (int)strlen(BAR);

        fprintf(stderr, ERASE_LINE "[%-*.*s] %3d%% %s\r", width, width * percent / 100, BAR,
                percent, size);
    } else {
        fprintf(stderr, ERASE_LINE "%s read\r", size);
    }
    progress->due = monotonic_ns() + INTERVAL;
    progress->is_shown = true;
}

void progress_erase(struct progress *progress)
{
    if (progress->is_shown)
        fputs(ERASE_LINE, stderr);
    progress->is_shown = false;
}
