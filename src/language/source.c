#include "language/source.h"

#include <stdio.h>
#include <string.h>

#include "base/text_file.h"

#define MAX_SOURCE_MEBIBYTES 16
#define SHOWN_CONTEXT 100 /* bytes of a long line on either side of an error */

const struct source *source_from_text(const char *name, const char *text)
{
    struct source source = {name, text};

    return KEEP_COPY(source);
}

const struct source *source_from_file(const char *path)
{
    char *text = read_text_file(path, MAX_SOURCE_MEBIBYTES);

    return text ? source_from_text(path, keep(text)) : NULL;
}

struct span span_join(struct span first, struct span last)
{
    first.end = last.end;
    return first;
}

const char *span_text(struct span span)
{
    return keep(g_strndup(span.source->text + span.start, span.end - span.start));
}

const char *span_label(struct span span)
{
    const char *text = span.source->text;
    GString *label = g_string_new(NULL);
    char quote = 0;

    for (uint32_t at = span.start; at < span.end; at++) {
        if (!quote && strchr("#\r\n", text[at])) {
            at += strcspn(text + at, "\r\n");
            at += strspn(text + at, " \t\r\n") - 1;
            g_string_truncate(label, strlen(g_strchomp(label->str)));
            g_string_append_c(label, ' ');
            continue;
        }
        g_string_append_c(label, text[at]);
        if (quote && text[at] == '\\')
            g_string_append_c(label, text[++at]);
        else if (text[at] == quote)
            quote = 0;
        else if (!quote && strchr("\"'", text[at]))
            quote = text[at];
    }
    return keep(g_string_free(label, false));
}

/* Appends the text, and returns how many columns it takes. */
static long append_code(GString *out, const char *from, const char *to)
{
    g_autofree char *code = g_strdelimit(g_strndup(from, to - from), "\t", ' ');
    size_t before = out->len;

    append_printable(out, code, to - from);
    return g_utf8_strlen(out->str + before, -1);
}

void span_verror(struct span span, const char *format, va_list values)
{
    const char *text = span.source->text, *at = text + span.start, *line = text;
    int line_number = 1;

    for (const char *scan = text; scan < at; scan++) {
        if (*scan == '\n' || (*scan == '\r' && scan[1] != '\n')) {
            line = scan + 1;
            line_number++;
        }
    }
    const char *line_end = at + MIN(strcspn(at, "\r\n"), SHOWN_CONTEXT);
    const char *marked_end = MIN(text + span.end, line_end);
    g_autofree char *message = g_strdup_vprintf(format, values);
    g_autofree char *heading =
        g_strdup_printf("%s:%d:%ld: error: %s", span.source->name, line_number,
                        g_utf8_strlen(line, at - line) + 1, message);
    g_autoptr(GString) out = g_string_new(NULL);

    append_printable(out, heading, strlen(heading));
    g_string_append(out, "\n    ");
    long indent = append_code(out, at - MIN(at - line, SHOWN_CONTEXT), at);
    long width = append_code(out, at, marked_end);
    append_code(out, marked_end, line_end);
    g_string_append_printf(out, "\n    %*s^", (int)indent, "");
    while (--width > 0)
        g_string_append_c(out, '~');
    fprintf(stderr, "%s\n", out->str);
}

void span_error(struct span span, const char *format, ...)
{
    va_list values;

    va_start(values, format);
    span_verror(span, format, values);
    va_end(values);
}
