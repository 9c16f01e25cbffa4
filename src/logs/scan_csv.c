/* Copies the wanted cells of a CSV file into sheets. */
#include "base/text_file.h"
#include "logs/header.h"
#include "logs/whole_row.h"

#include <csv.h>

#define OPTIONS (CSV_REPALL_NL | CSV_STRICT_FINI)
#define BUFFER_STEP ((size_t)64 * 1024)

struct table {
    struct scan *scan;
    struct csv_parser parser;
    GPtrArray *names;
    size_t width;
    int *slots; /* for each column */
    /* The cell that is compared with its column's name, to notice a repeated header. */
    size_t telltale_column, telltale_length;
    const char *telltale;
    struct whole_row *whole; /* NULL unless that is wanted */

    uint64_t line, quoted_breaks; /* where the row starts, and how many more lines it has */
    size_t column;
    bool has_content, has_surplus, may_be_header, follows_return;
};

/* The files that `cat` joins keep their byte order marks. */
static bool is_telltale(const struct table *table, const char *text, size_t length)
{
    const size_t mark = strlen(UTF8_MARK);

    if (length == table->telltale_length + mark && !memcmp(text, UTF8_MARK, mark))
        return !memcmp(text + mark, table->telltale, length - mark);
    return length == table->telltale_length && (*text | ' ') == (*table->telltale | ' ') &&
           !g_ascii_strncasecmp(text, table->telltale, length);
}

static void take_cell(void *text, size_t length, void *context)
{
    struct table *table = context;
    size_t column = table->column++;

    if (!length)
        return;
    table->has_content = true;
    if (G_UNLIKELY(column >= table->width)) {
        table->has_surplus = true;
        return;
    }
    if (column == table->telltale_column)
        table->may_be_header = is_telltale(table, text, length);
    if (table->slots[column] != NO_SLOT)
        sheet_put(table->scan->sheet, table->slots[column], text, length);
}

/* Only quotes let a cell keep line breaks or blanks around it, but libcsv does not tell of them. */
static void take_cell_among_quotes(void *text, size_t length, void *context)
{
    struct table *table = context;
    const char *start = text;

    if (length && (memchr(start, '\n', length) || memchr(start, '\r', length)))
        table->quoted_breaks += count_line_breaks(start, length);
    length = trim_blanks(&start, length);
    if (table->whole)
        whole_row_add(table->whole, start, length);
    take_cell((void *)start, length, table);
}

/* A row that has some of the wanted columns' names, in other places, heads another table. */
static bool is_repeated_header(struct table *table)
{
    const struct sheet *sheet = table->scan->sheet;
    bool is_same = true, is_moved = false;

    for (size_t column = 0; column < table->width; column++) {
        int slot = table->slots[column];
        if (slot == NO_SLOT)
            continue;
        const char *cell = sheet_cell(sheet, sheet->count, slot);
        is_same &= columns_find(table->scan->columns, cell) == slot;
        is_moved |= column != table->telltale_column &&
                    g_ptr_array_find_with_equal_func(table->names, cell, g_str_equal, NULL);
    }
    if (!is_same && is_moved)
        scan_fail(table->scan, table->line,
                  "this header differs from the first one; give each table as a file of its own");
    return is_same;
}

static bool is_data(struct table *table)
{
    if (table->has_surplus)
        return scan_fail(table->scan, table->line,
                         "this row has %zu cells but the header has %zu; put quotes around a cell "
                         "that holds the delimiter",
                         table->column, table->width);
    return table->has_content && !(table->may_be_header && is_repeated_header(table)) &&
           !table->scan->problem;
}

static void end_row(int terminator, void *context)
{
    struct table *table = context;
    bool ends_crlf = table->follows_return && terminator == '\n' && !table->column;

    table->follows_return = terminator == '\r';
    if (ends_crlf)
        return;
    if (table->whole)
        whole_row_end(table->whole, table->scan, table->line);
    if (is_data(table))
        sheet_end_row(table->scan->sheet, table->line);
    else
        sheet_drop_row(table->scan->sheet);
    table->line += 1 + table->quoted_breaks;
    table->column = table->quoted_breaks = 0;
    table->has_content = table->may_be_header = false;
}

static bool map_columns(struct table *table, uint64_t line)
{
    struct scan *scan = table->scan;

    memset(scan->has_slot, false, scan->columns->names->len);
    g_ptr_array_set_size(scan->names, 0);
    for (size_t column = 0; column < table->width; column++) {
        const char *name = table->names->pdata[column];
        int slot = table->slots[column] = columns_find(scan->columns, name);

        if (slot != NO_SLOT && scan->has_slot[slot])
            return scan_fail(scan, line, "two columns are called '%s'; rename one", name);
        scan_note_column(scan, name, slot);
        if (*name && (!table->telltale ||
                      (slot != NO_SLOT && table->slots[table->telltale_column] == NO_SLOT))) {
            table->telltale = name;
            table->telltale_column = column;
            table->telltale_length = strlen(name);
        }
    }
    scan->checked = scan->sheet->file;
    return scan_has_every_column(scan);
}

static bool fail_at_quote(struct table *table)
{
    return scan_fail(table->scan, table->line + table->quoted_breaks,
                     "a quote opens here and is not closed at the end of its cell; write a quote "
                     "inside quotes as \"\"");
}

/*
 * Parsing is strict, or an unclosed quote would swallow the rows up to the next one. A quote inside
 * a bare cell, as in 5" disk, can do no such harm and is let through.
 */
static bool parse_text(struct table *table, const char *text, size_t length)
{
    struct csv_parser *parser = &table->parser;
    const char *end = text + length;
    void (*take)(void *, size_t, void *) =
        table->whole || parser->quoted || memchr(text, '"', length) ? take_cell_among_quotes
                                                                    : take_cell;

    while ((text += csv_parse(parser, text, end - text, take, end_row, table)) < end) {
        if (parser->quoted)
            return fail_at_quote(table);
        csv_set_opts(parser, OPTIONS);
        csv_parse(parser, text++, 1, take, end_row, table);
        csv_set_opts(parser, OPTIONS | CSV_STRICT);
    }
    if (csv_get_buffer_size(parser) > LONGEST_ROW)
        return parser->quoted ? fail_at_quote(table)
                              : scan_fail(table->scan, table->line, "a cell is over 16 MB long");
    return !table->scan->problem;
}

static bool parse_rows(struct table *table)
{
    struct scan *scan = table->scan;
    GString *text = scan->input.text;

    do {
        if (!parse_text(table, text->str, text->len))
            return false;
        input_consume(&scan->input, text->len);
    } while (scan_more(scan));
    if (!scan_ended_well(scan, table->line))
        return false;
    if (csv_fini(&table->parser, take_cell_among_quotes, end_row, table))
        return fail_at_quote(table);
    return !scan->problem;
}

bool scan_csv(struct scan *scan)
{
    struct header header = find_header(scan);
    g_autoptr(GPtrArray) names = header.names;
    const GString *text = scan->input.text;

    if (!names)
        return scan_ended_well(scan, 1) &&
               (!text->str[strspn(text->str, " \t\r\n,;")] ||
                scan_fail(scan, 1, "no header ends here; is a quote left open?"));
    uint64_t line = 1 + count_line_breaks(text->str, header.start);
    if (header.is_data)
        return scan_fail(scan, line,
                         "this looks like data; put a header above it that names the columns");
    g_autoptr(GArray) slots = g_array_set_size(NEW_ARRAY(int), names->len);
    struct table table = {.scan = scan,
                          .names = names,
                          .width = names->len,
                          .slots = ELEMENT(int, slots, 0),
                          .line = 1 + count_line_breaks(text->str, header.end)};
    if (!map_columns(&table, line)) {
        scan_ended_well(scan, table.line);
        return false;
    }
    input_consume(&scan->input, header.end);
    scan->sheet->has_semicolons = header.delimiter == ';';
    csv_init(&table.parser, OPTIONS | CSV_STRICT);
    csv_set_delim(&table.parser, header.delimiter);
    csv_set_blk_size(&table.parser, BUFFER_STEP);
    table.whole = whole_row_new(scan, names);
    bool is_read = parse_rows(&table);
    g_free(table.whole);
    csv_free(&table.parser);
    return is_read;
}
