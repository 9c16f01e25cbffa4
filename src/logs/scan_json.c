/* Copies the wanted members of JSON objects into sheets: one on each line, or an array of them. */
#include "base/datum.h"
#include "logs/scan.h"
#include "logs/whole_row.h"

#include <jansson.h>

#define MOST_REMEMBERED_KEYS 4096

struct objects {
    struct scan *scan;
    GHashTable *slots; /* by a member's path, to spare working out its plain name on each line */
    GString *path, *digits;
    uint64_t line;
    struct whole_row *whole; /* NULL unless that is wanted */
    size_t offset;           /* in the input's text */
    bool is_in_array, follows_return;
};

static int slot_of_path(struct objects *objects)
{
    void *known;

    if (g_hash_table_lookup_extended(objects->slots, objects->path->str, NULL, &known))
        return GPOINTER_TO_INT(known);
    int slot = columns_find(objects->scan->columns, objects->path->str);
    scan_note_column(objects->scan, objects->path->str, slot);
    if (g_hash_table_size(objects->slots) < MOST_REMEMBERED_KEYS)
        g_hash_table_insert(objects->slots, g_strdup(objects->path->str), GINT_TO_POINTER(slot));
    return slot;
}

static int append_json(const char *text, size_t length, void *out)
{
    g_string_append_len(out, text, (gssize)length);
    return 0;
}

static void put_value(struct objects *objects, int slot, const json_t *value)
{
    struct sheet *sheet = objects->scan->sheet;
    GString *digits = g_string_truncate(objects->digits, 0);

    if (json_is_null(value))
        return;
    if (*sheet_cell(sheet, sheet->count, slot))
        scan_fail(objects->scan, objects->line, "two members are called '%s'; rename one",
                  (const char *)objects->scan->columns->names->pdata[slot]);
    if (json_is_string(value)) {
        const char *text = json_string_value(value);
        size_t length = trim_blanks(&text, json_string_length(value));

        sheet_put(sheet, slot, text, length);
        return;
    }
    if (json_is_real(value))
        append_number(digits, datum_real(json_real_value(value)));
    else
        json_dump_callback(value, append_json, digits, JSON_COMPACT | JSON_ENCODE_ANY);
    sheet_put(sheet, slot, digits->str, digits->len);
}

static void put_members(struct objects *objects, json_t *object)
{
    size_t prefix = objects->path->len;
    const char *key;
    json_t *value;

    json_object_foreach (object, key, value) {
        g_string_append(objects->path, key);
        int slot = slot_of_path(objects);
        if (slot != NO_SLOT)
            put_value(objects, slot, value);
        if (json_is_object(value)) {
            g_string_append_c(objects->path, '_');
            put_members(objects, value);
        }
        g_string_truncate(objects->path, prefix);
    }
}

/* Jansson refuses integers beyond 63 bits, but as a string one is read like any other cell. */
static bool quote_number(GString *text, size_t end)
{
    size_t start = end;

    while (start && strchr("0123456789+-.eE", text->str[start - 1]))
        start--;
    g_string_insert_c(text, (gssize)end, '"');
    g_string_insert_c(text, (gssize)start, '"');
    return start < end;
}

static json_t *load_object(struct objects *objects, json_error_t *error)
{
    GString *text = objects->scan->input.text;

    for (;;) {
        json_t *object = json_loadb(text->str + objects->offset, text->len - objects->offset,
                                    JSON_DISABLE_EOF_CHECK, error);
        size_t end = objects->offset + error->position;

        if (object || json_error_code(error) != json_error_numeric_overflow || end >= text->len ||
            !quote_number(text, end))
            return object;
    }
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
    json_error_t error;
    json_t *object;

    while (!(object = load_object(objects, &error))) {
        size_t left = text->len - objects->offset, stop = MIN((size_t)error.position, left);
        /* The end of a piece may fall inside a character. */
        bool may_be_cut =
            left - stop < 4 && !memchr(text->str + text->len - (left - stop), '\n', left - stop);

        if (left > LONGEST_ROW)
            return scan_fail(scan, objects->line, "this object is over 16 MB long");
        if (!may_be_cut || !read_on(objects))
            return (!may_be_cut || scan_ended_well(scan, objects->line)) &&
                   scan_fail(scan, objects->line, "this is not valid JSON: %s", error.text);
    }
    put_members(objects, object);
    json_decref(object);
    if (scan->problem)
        return false;
    if (objects->whole) {
        whole_row_add(objects->whole, text->str + objects->offset, error.position);
        whole_row_end(objects->whole, scan, objects->line);
    }
    sheet_end_row(scan->sheet, objects->line);
    scan->checked = scan->sheet->file;
    objects->line += count_line_breaks(text->str + objects->offset, error.position);
    objects->offset += error.position;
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
    g_autoptr(GHashTable) slots = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GString) path = g_string_new(NULL);
    g_autoptr(GString) digits = g_string_new(NULL);
    g_autofree struct whole_row *whole = whole_row_new(scan, NULL);
    struct objects objects = {scan, slots, path, digits, .line = 1, whole};

    scan->sheet->has_semicolons = false;
    return take_objects(&objects);
}
