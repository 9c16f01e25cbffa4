#include "output/text.h"

#include <string.h>

#include "base/diagnostics.h"

void text_put(struct sink *sink, enum style style, const char *format, ...)
{
    static const char *const codes[] = {[STRONG] = "1",   [FAINT] = "2", [ALARM] = "1;31",
                                        [CAUTION] = "33", [GOOD] = "32", [PLACE] = "36"};
    bool is_styled = sink->has_colour && style != PLAIN;
    bool is_bare =
        strcmp(format, "%s") == 0; /* most of a flood of events, and no work for printf */
    va_list values;

    va_start(values, format);
    g_autofree char *formatted = is_bare ? NULL : g_strdup_vprintf(format, values);
    const char *text = formatted ?: va_arg(values, const char *);
    va_end(values);
    if (is_styled)
        g_string_append_printf(sink->record, "\033[%sm", codes[style]);
    append_printable(sink->record, text, strlen(text));
    if (is_styled)
        g_string_append(sink->record, "\033[0m");
}

void text_end_line(struct sink *sink)
{
    g_string_append_c(sink->record, '\n');
}

void text_put_host(struct sink *sink, const char *host)
{
    if (sink->has_many_hosts && host)
        text_put(sink, FAINT, "%s ", host);
}

const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

const char *short_path(const char *path)
{
    g_autofree char *here = g_get_current_dir();

    return g_str_has_prefix(path, here) && path[strlen(here)] == '/' ? path + strlen(here) + 1
                                                                     : path;
}
