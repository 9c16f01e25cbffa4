#include "logs/spool.h"

#include <fcntl.h>
#include <unistd.h>

static size_t size_of_rows(const struct sheet *sheet)
{
    return sheet->count * (sheet->slots + 1) * sizeof(uint64_t);
}

bool spool_open(struct spool *spool, size_t slots)
{
    g_autofree char *path = g_build_filename(g_get_tmp_dir(), "contrace-XXXXXX", NULL);
    int fd = g_mkstemp_full(path, O_RDWR | O_CLOEXEC, 0600);

    if (fd < 0)
        return false;
    unlink(path);
    *spool = (struct spool){.file = fdopen(fd, "w+"), .popped = sheet_new(slots)};
    return spool->file;
}

bool spool_push(struct spool *spool, const struct sheet *sheet)
{
    spool->length += (off_t)(size_of_rows(sheet) + sheet->text_length + sizeof(*sheet));
    return fwrite(sheet->rows, size_of_rows(sheet), 1, spool->file) &&
           fwrite(sheet->text, sheet->text_length, 1, spool->file) &&
           fwrite(sheet, sizeof(*sheet), 1, spool->file);
}

static bool pop_bytes(struct spool *spool, void *bytes, size_t size)
{
    spool->length -= (off_t)size;
    return !fseeko(spool->file, spool->length, SEEK_SET) && fread(bytes, size, 1, spool->file);
}

bool spool_pop(struct spool *spool)
{
    struct sheet pushed, *sheet = spool->popped;

    if (!pop_bytes(spool, &pushed, sizeof(pushed)))
        return false;
    sheet_reserve(sheet, pushed.count, pushed.text_length);
    sheet->file = pushed.file;
    sheet->has_semicolons = pushed.has_semicolons;
    sheet->count = pushed.count;
    if (!pop_bytes(spool, sheet->text, pushed.text_length) ||
        !pop_bytes(spool, sheet->rows, size_of_rows(sheet)))
        return false;
    sheet_reverse(sheet);
    return true;
}

void spool_close(struct spool *spool)
{
    if (spool->file)
        fclose(spool->file);
    sheet_free(spool->popped);
}
