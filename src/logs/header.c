#include "logs/header.h"

#include <csv.h>

#define SAMPLED_LINES 64

struct candidate {
    GPtrArray *cells;
    size_t start, end;
    /* What makes a header, the weightiest first. */
    int wanted_names;
    bool is_all_words, is_mostly_filled;
    int rows_as_wide;
};

static void add_cell(void *text, size_t length, void *cells)
{
    g_ptr_array_add(cells, g_strstrip(g_strndup(length ? text : "", length)));
}

static void end_row(int terminator, void *cells)
{
    g_ptr_array_add(cells, NULL);
}

/* One row, which may span lines. NULL if its end has not arrived. */
static GPtrArray *parse_row(const struct input *input, char delimiter, size_t *offset)
{
    g_autoptr(GPtrArray) cells = g_ptr_array_new_with_free_func(g_free);
    const char *text = input->text->str;
    struct csv_parser parser;
    bool is_whole = false;

    csv_init(&parser, CSV_REPALL_NL);
    csv_set_delim(&parser, delimiter);
    while (!is_whole && text[*offset]) {
        size_t length = strcspn(text + *offset, "\r\n");

        length += text[*offset + length] != '\0';
        csv_parse(&parser, text + *offset, length, add_cell, end_row, cells);
        *offset += length;
        is_whole = cells->len && !cells->pdata[cells->len - 1];
    }
    if (!is_whole && input->has_ended)
        csv_fini(&parser, add_cell, end_row, cells);
    csv_free(&parser);
    return g_ptr_array_remove(cells, NULL) ? g_steal_pointer(&cells) : NULL;
}

/* A number or a time, unlike a name such as 5xx. */
static bool looks_like_data(const char *cell)
{
    return g_ascii_isdigit(*cell) && (strchr(cell, ':') || g_ascii_isdigit(cell[strlen(cell) - 1]));
}

/* False for an empty row. Any time column counts as one name, unless the user named them. */
static bool judge(struct candidate *row, const struct columns *columns)
{
    bool *is_seen = g_new0(bool, columns->names->len);
    guint filled = 0;

    row->is_all_words = true;
    FOR_EACH_POINTER (const char, cell, row->cells) {
        int slot = columns_find(columns, cell);

        filled += *cell != '\0';
        row->is_all_words &= !looks_like_data(cell);
        if (slot == NO_SLOT)
            continue;
        if (!columns->named_times && slot < columns->time_slots)
            slot = 0;
        row->wanted_names += !is_seen[slot];
        is_seen[slot] = true;
    }
    g_free(is_seen);
    row->is_mostly_filled = filled > 1 && 2 * filled > row->cells->len;
    return filled;
}

static void clear_candidate(void *candidate)
{
    g_ptr_array_unref(((struct candidate *)candidate)->cells);
}

static GArray *sample_rows(const struct scan *scan, char delimiter, size_t offset)
{
    GArray *rows = NEW_ARRAY(struct candidate);

    g_array_set_clear_func(rows, clear_candidate);
    while (rows->len < SAMPLED_LINES) {
        struct candidate row = {.start = offset};

        row.cells = parse_row(&scan->input, delimiter, &offset);
        if (!row.cells)
            break;
        row.end = offset - (strchr("\r\n", scan->input.text->str[offset - 1]) != NULL);
        if (judge(&row, scan->columns))
            g_array_append_val(rows, row);
        else
            clear_candidate(&row);
    }
    FOR_EACH (struct candidate, row, rows)
        for (struct candidate *later = row + 1; later <= LAST_ELEMENT(struct candidate, rows);
             later++)
            row->rows_as_wide += later->cells->len == row->cells->len;
    return rows;
}

static bool is_better(const struct candidate *a, const struct candidate *b)
{
    /* Below a likely header, a row as wide is data, even if one of its cells is a wanted name. */
    if (a->start > b->start && a->cells->len == b->cells->len && b->is_mostly_filled &&
        (!a->wanted_names || (b->is_all_words && !a->is_all_words)))
        return false;
    if (a->wanted_names != b->wanted_names)
        return a->wanted_names > b->wanted_names;
    /* A repeated header must not win by the rows below it, which would lose those above. */
    if (a->wanted_names && a->start > b->start && b->is_all_words && a->cells->len <= b->cells->len)
        return false;
    if (a->is_all_words != b->is_all_words)
        return a->is_all_words;
    if (a->is_mostly_filled != b->is_mostly_filled)
        return a->is_mostly_filled && (a->wanted_names || a->rows_as_wide || a->start == b->start);
    return a->rows_as_wide > b->rows_as_wide;
}

/* Excel's way of naming the delimiter. */
static bool has_separator_line(const char *text)
{
    return !g_ascii_strncasecmp(text, "sep=", strlen("sep=")) && text[4] &&
           (text[5] == '\r' || text[5] == '\n');
}

/* True if more text would not change the choice, or rows would have to wait for it. */
static bool choose(const struct scan *scan, struct header *header)
{
    const struct columns *columns = scan->columns;
    const char *text = scan->input.text->str;
    bool is_named = has_separator_line(text), is_sample_full = false;
    g_autofree char *delimiters = is_named ? g_strndup(text + 4, 1) : g_strdup(",;\t");
    int needed = (int)columns->names->len - (columns->whole_slot != NO_SLOT) -
                 (columns->named_times ? 0 : columns->time_slots - scan->options->needs_time);
    struct candidate best = {0};

    for (const char *delimiter = delimiters; *delimiter; delimiter++) {
        g_autoptr(GArray) rows = sample_rows(scan, *delimiter, is_named ? strlen("sep=;") : 0);

        is_sample_full |= rows->len == SAMPLED_LINES;
        FOR_EACH (struct candidate, row, rows) {
            if (best.cells && !is_better(row, &best))
                continue;
            best = *row;
            g_clear_pointer(&header->names, g_ptr_array_unref);
            *header =
                (struct header){*delimiter, g_ptr_array_ref(row->cells),
                                !row->wanted_names && !row->is_all_words, row->start, row->end};
        }
    }
    return is_sample_full || (best.wanted_names >= needed && best.rows_as_wide) ||
           (needed && best.wanted_names >= needed && best.is_all_words && best.is_mostly_filled);
}

struct header find_header(struct scan *scan)
{
    struct header header = {0};

    while (!choose(scan, &header) && scan->input.text->len < LONGEST_ROW / 16) {
        if (!scan_more(scan)) {
            choose(scan, &header);
            break;
        }
    }
    return header;
}
