#include "base/text_file.h"

#include <errno.h>
#include <stdio.h>

#include "base/diagnostics.h"

char *read_text_file(const char *path, unsigned most_mebibytes)
{
    FILE *file = fopen(path, "re");
    g_autoptr(GString) text = g_string_new(NULL);
    size_t limit = (size_t)most_mebibytes << 20;
    char piece[BUFSIZ];

    while (file && !feof(file) && !ferror(file) && text->len <= limit)
        append_bytes(text, piece, fread(piece, 1, sizeof(piece), file));
    int error = !file || ferror(file) ? errno : 0;

    if (file)
        fclose(file);
    if (error)
        report_error("cannot read %s: %s", path, strerror(error));
    else if (text->len > limit)
        report_error("%s is larger than %u MiB; split it", path, most_mebibytes);
    else if (strlen(text->str) != text->len)
        report_error("%s holds NUL bytes, as UTF-16 and binary files do; save it as UTF-8", path);
    else
        return g_strdup(text->str +
                        (g_str_has_prefix(text->str, UTF8_MARK) ? strlen(UTF8_MARK) : 0));
    return NULL;
}
