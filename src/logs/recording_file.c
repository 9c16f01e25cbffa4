/* Finds the recordings in a file, which may be several that were concatenated. */
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "logs/recording.h"
#include "logs/scan.h"

#define MAGIC "{\"type\":\"recording\""

bool is_recording(const char *path)
{
    char start[sizeof(MAGIC)] = "";
    struct stat status;
    FILE *file = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "re") : NULL;
    bool matches = file && fgets(start, sizeof(start), file) && strcmp(start, MAGIC) == 0;

    if (file)
        fclose(file);
    return matches;
}

/* Recordings are read side by side, so what a pipe holds goes to a file first. */
static bool copy_pipe(const char *path, FILE *copy)
{
    FILE *pipe = strcmp(path, "-") ? fopen(path, "re") : stdin;
    char piece[BUFSIZ];

    if (!pipe)
        return false;
    while (!ferror(copy) && !ferror(pipe) && !feof(pipe))
        fwrite(piece, 1, fread(piece, 1, sizeof(piece), pipe), copy);

    bool is_whole = !ferror(pipe) && !ferror(copy) && fflush(copy) == 0;
    if (pipe != stdin)
        fclose(pipe);
    return is_whole && fseek(copy, 0, SEEK_SET) == 0;
}

static FILE *open_seekable(const char *path)
{
    g_autofree char *name = NULL;

    if (strcmp(path, "-") != 0 && g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return fopen(path, "re");

    int fd = g_file_open_tmp(NULL, &name, NULL);
    FILE *copy = fd >= 0 && unlink(name) == 0 ? fdopen(fd, "w+") : NULL;
    if (!copy || copy_pipe(path, copy))
        return copy;
    fclose(copy);
    return NULL;
}

/* After a recording that was cut short, the next one's header starts in mid-line. */
static const char *find_header(const char *line, size_t length, json_t **header)
{
    const char *start = memmem(line, length, MAGIC, strlen(MAGIC));

    *header = start && line[length - 1] == '\n'
                  ? json_loadb(start, line + length - start, JSON_DECODE_INT_AS_REAL, NULL)
                  : NULL;
    return *header || start == line ? start : NULL;
}

static bool read_header(struct recording *recording)
{
    const json_t *header = recording->header;
    double version = json_number_value(json_object_get(header, "version"));
    double start = json_number_value(json_object_get(header, "start_us"));
    double pid = json_number_value(json_object_get(header, "pid"));

    recording->host = g_intern_string(json_string_value(json_object_get(header, "host")));
    recording->start_us = (int64_t)CLAMP(start, -1, 0x1p62);
    recording->pid = (uint32_t)CLAMP(pid, 0, UINT32_MAX);
    recording->was_attached = json_is_true(json_object_get(header, "attached"));
    if (version > RECORDING_VERSION)
        return fail("%s has format version %g, and this contrace reads up to %d; use a newer one",
                    recording->path, version, RECORDING_VERSION);
    return (version == RECORDING_VERSION && recording->start_us >= 0 &&
            recording->start_us < INT64_MAX / 2000) ||
           fail("%s:%zu: this recording has no whole header", recording->path,
                recording->line_number);
}

/* It reads on from where `file` is, at a place of its own. */
static bool open_at(struct recording *recording, FILE *file)
{
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fileno(file));

    return ((recording->file = fopen(path, "re")) &&
            fseeko(recording->file, ftello(file), SEEK_SET) == 0) ||
           fail("cannot read %s: %s", recording->path, g_strerror(errno));
}

static bool split(const char *path, FILE *file, GPtrArray *recordings)
{
    g_autofree char *line = NULL;
    struct recording *last = NULL;
    size_t size = 0, number = 0;

    for (ssize_t length; (length = getline(&line, &size, file)) > 0;) {
        json_t *header;
        const char *start = find_header(line, length, &header);

        number++;
        if (!last && !start)
            break;
        if ((size_t)length > LONGEST_ROW)
            return fail("%s:%zu: this recording is damaged: a line is over 16 MB long", path,
                        number);
        if (last)
            last->bytes_left += start ? start - line : length;
        if (!start)
            continue;
        last = KEEP_NEW(struct recording);
        *last = (struct recording){path, .line_number = number, .header = header};
        g_ptr_array_add(recordings, last);
        if (!read_header(last) || !open_at(last, file))
            return false;
    }
    if (ferror(file))
        return fail("cannot read %s: %s", path, g_strerror(errno));
    return last || fail("%s is no file made by --record; a log goes in a replay of its own, with "
                        "'event NAME = row when ...' or 'mon' in place of each probe",
                        path);
}

bool recordings_in_file(const char *path, GPtrArray *recordings)
{
    FILE *file = open_seekable(path);

    if (!file)
        return fail("cannot read %s, or keep a pipe's contents in %s: %s", path, g_get_tmp_dir(),
                    g_strerror(errno));

    bool is_whole = split(path, file, recordings);
    fclose(file);
    return is_whole;
}

void recording_close(struct recording *recording)
{
    if (recording->file)
        fclose(recording->file);
    free(recording->line);
    json_decref(recording->header);
    row_decoder_free(recording->rows);
}
