/* Copies the wanted members of JSON objects into sheets: one on each line, or an array of them. */
#include "base/datum.h"
#include "logs/scan.h"
#include "logs/whole_row.h"

#include <jansson.h>

struct objects {
    struct scan *scan;
    struct json_walk *walk;
    uint64_t line;
    struct whole_row *whole; /* NULL unless that is wanted */
    size_t offset;           /* in the input's text */
    bool is_in_array, follows_return;
};

static int slot_of_path(void *context, const char *path)
{
    const struct objects *objects = context;
    int slot = columns_find(objects->scan->columns, path);

    scan_note_column(objects->scan, path, slot);
    return slot;
}

/* Without its layout, so that it is the same cell however the file was saved. */
static void put_compactly(struct sheet *sheet, int slot, const char *text, size_t length)
{
    json_auto_t *value = json_loadb(text, length, 0, NULL);
    g_autofree char *compact = json_dumps(value, JSON_COMPACT);

    sheet_put(sheet, slot, compact ?: text, compact ? strlen(compact) : length);
}

static void put_member(void *context, int slot, enum member_kind kind, const char *text,
                       size_t length)
{
    struct objects *objects = context;
    struct sheet *sheet = objects->scan->sheet;
    const char *name = objects->scan->columns->names->pdata[slot];

    if (kind == MEMBER_NULL)
        return;
    if (*sheet_cell(sheet, sheet->count, slot))
        scan_fail(objects->scan, objects->line, "two members are called '%s'; rename one", name);
    if (kind == MEMBER_STRING && memchr(text, '\0', length))
        scan_fail(objects->scan, objects->line, "'%s' holds a NUL, as \\u0000", name);
    length = trim_blanks(&text, length);
    if (kind >= MEMBER_ARRAY)
        put_compactly(sheet, slot, text, length);
    else
        sheet_put(sheet, slot, text, length);
}

static bool read_on(struct objects *objects)
{
    input_consume(&objects->scan->input, objects->offset);
    objects->offset = 0;
    return scan_more(objects->scan);
}

static bool take_object(struct objects *objects)
{
    struct scan *scan = objects->scan;
    const GString *text = scan->input.text;
    g_autofree char *problem = NULL;
    size_t length;

    while (!(length = walk_object(objects->walk, text->str + objects->offset,
                                  text->len - objects->offset, &problem))) {
        sheet_drop_row(scan->sheet);
        if (problem)
            return scan_fail(scan, objects->line, "this is not valid JSON: %s", problem);
        if (text->len - objects->offset > LONGEST_ROW)
            return scan_fail(scan, objects->line, "this object is over 16 MB long");
        if (!read_on(objects))
            return scan_ended_well(scan, objects->line) &&
                   scan_fail(scan, objects->line, "this is not valid JSON: the log ends inside it");
        input_read_ahead(&scan->input);
    }
    if (length > LONGEST_ROW)
        return scan_fail(scan, objects->line, "this object is over 16 MB long");
    const char *object = text->str + objects->offset;

    if (scan->problem)
        return false;
    if (objects->whole) {
        whole_row_add(objects->whole, object, length);
        whole_row_end(objects->whole, scan, objects->line);
    }
    sheet_end_row(scan->sheet, objects->line);
    scan->checked = scan->sheet->file;
    if (memchr(object, '\n', length) || memchr(object, '\r', length))
        objects->line += count_line_breaks(object, length);
    objects->offset += length;
    return true;
}

static bool take_objects(struct objects *objects)
{
    const GString *text = objects->scan->input.text;

    while (objects->offset < text->len || read_on(objects)) {
        char next = text->str[objects->offset];

        objects->line += next == '\r' || (next == '\n' && !objects->follows_return);
        objects->follows_return = next == '\r';
        if (next == '{') {
            if (!take_object(objects))
                return false;
            continue;
        }
        if (next == (objects->is_in_array ? ']' : '['))
            objects->is_in_array = !objects->is_in_array;
        else if (next != ',' && !g_ascii_isspace(next))
            return scan_fail(objects->scan, objects->line, "this is not a JSON object");
        objects->offset++;
    }
    return scan_ended_well(objects->scan, objects->line) &&
           (!objects->is_in_array ||
            scan_fail(objects->scan, objects->line, "the log ends inside its JSON array"));
}

bool scan_json(struct scan *scan)
{
    g_autofree struct whole_row *whole = whole_row_new(scan, NULL);
    struct objects objects = {scan, .line = 1, whole};

    objects.walk = json_walk_new((struct member_picker){'_', slot_of_path, put_member, &objects});
    scan->sheet->has_semicolons = false;
    bool is_read = take_objects(&objects);

    json_walk_free(objects.walk);
    return is_read;
}
