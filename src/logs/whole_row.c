#include "logs/whole_row.h"

#include "base/diagnostics.h"
#include "logs/scan.h"

#define SEPARATOR WHOLE_ROW
#define STAND_IN "\\x1f" /* for the separator inside a cell, as it would be printed */
#define HEAD_ROOM 48     /* before the cells, for three numbers */

struct whole_row {
    GQuark origin;
    size_t length;
    bool is_cut;
    char text[HEAD_ROOM + LONGEST_WHOLE_ROW + sizeof(STAND_IN)];
};

static void append_part(GString *out, const char *text)
{
    append_printable(g_string_append(out, SEPARATOR), text, strlen(text));
}

struct whole_row *whole_row_new(const struct scan *scan, const GPtrArray *names)
{
    if (scan->columns->whole_slot == NO_SLOT)
        return NULL;

    g_autoptr(GString) origin = g_string_new(NULL);
    struct whole_row *row = g_new0(struct whole_row, 1);

    append_part(origin, scan->sheet->file);
    for (guint i = 0; names && i < names->len; i++)
        append_part(origin, names->pdata[i]);
    row->origin = g_quark_from_string(origin->str);
    return row;
}

void whole_row_add(struct whole_row *row, const char *cell, size_t length)
{
    char *start = row->text + HEAD_ROOM, *to = start + row->length;
    const char *end = cell + length;

    if (row->length < LONGEST_WHOLE_ROW)
        *to++ = *SEPARATOR;
    for (; cell < end && to < start + LONGEST_WHOLE_ROW; cell++) {
        if (*cell == *SEPARATOR)
            to = stpcpy(to, STAND_IN);
        else
            *to++ = *cell;
    }
    row->is_cut |= cell < end;
    row->length = to - start;
}

/* Backwards from `end`, since printf would take longer than parsing the row did. */
static char *prepend_number(char *end, uint64_t number)
{
    do
        *--end = (char)('0' + number % 10);
    while (number /= 10);
    *--end = *SEPARATOR;
    return end;
}

void whole_row_end(struct whole_row *row, struct scan *scan, uint64_t line)
{
    char *cells = row->text + HEAD_ROOM;
    char *head =
        prepend_number(prepend_number(prepend_number(cells, row->is_cut), line), row->origin);

    sheet_put(scan->sheet, scan->columns->whole_slot, head, cells - head + row->length);
    row->length = 0;
    row->is_cut = false;
}

struct row_parts whole_row_parts(const char *text)
{
    struct row_parts parts;
    char *rest;

    parts.origin = (GQuark)g_ascii_strtoull(text + 1, &rest, 10);
    parts.line = g_ascii_strtoull(rest + 1, &rest, 10);
    parts.is_cut = g_ascii_strtoull(rest + 1, &rest, 10);
    parts.cells = g_strsplit(rest + (*rest != '\0'), SEPARATOR, -1);
    return parts;
}

GStrv whole_row_origin(GQuark origin)
{
    return g_strsplit(g_quark_to_string(origin) + 1, SEPARATOR, -1);
}
