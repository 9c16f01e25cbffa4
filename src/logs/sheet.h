/* A run of rows from one file, with only the wanted cells, still as text. */
#pragma once

#include "base/memory.h"

#include <string.h>

#define SHORT_CELL 12

struct sheet {
    const char *file;
    bool has_semicolons; /* as spreadsheets write where the decimal mark is a comma */
    size_t slots, count;
    /* For each row, and for the one being filled: its line, then each slot's offset in `text`. */
    uint64_t *rows;
    char *text; /* offset 0 is the empty cell */
    size_t row_capacity, text_length, text_capacity;
    /* One thread fills a sheet while the other reads its neighbour in memory. */
    char cache_line_gap[128];
};

struct sheet *sheet_new(size_t slots);
void sheet_free(struct sheet *sheet);
void sheet_reserve(struct sheet *sheet, size_t rows, size_t text_length);
/* Empties a sheet, and moves the unfinished row of the one before into it. */
void sheet_continue(struct sheet *sheet, const struct sheet *before);
void sheet_reverse(struct sheet *sheet);

static inline uint64_t *sheet_row(const struct sheet *sheet, size_t row)
{
    return sheet->rows + row * (sheet->slots + 1);
}

static inline uint64_t sheet_line(const struct sheet *sheet, size_t row)
{
    return sheet_row(sheet, row)[0];
}

static inline const char *sheet_cell(const struct sheet *sheet, size_t row, size_t slot)
{
    return sheet->text + sheet_row(sheet, row)[slot + 1];
}

/* Later rows are still in the cache of the thread that parsed them. */
static inline void sheet_prefetch(const struct sheet *sheet, size_t row)
{
    const uint64_t *at = sheet_row(sheet, row);

    __builtin_prefetch((const char *)at + 2048);
    __builtin_prefetch(sheet->text + at[sheet->slots] + 1024);
}

static inline void sheet_put(struct sheet *sheet, size_t slot, const char *text, size_t length)
{
    size_t offset = sheet->text_length;

    if (G_UNLIKELY(offset + length >= sheet->text_capacity))
        sheet_reserve(sheet, 0, offset + length);
    sheet_row(sheet, sheet->count)[slot + 1] = offset;
    sheet->text_length = offset + length + 1;
    char *copy = sheet->text + offset;
    /* The parser has just stored these bytes one by one, and a wider load would wait for them. */
    if (length <= SHORT_CELL)
        for (size_t i = 0; i < length; i++)
            copy[i] = text[i];
    else
        memcpy(copy, text, length);
    copy[length] = '\0';
}

/* Blanks around a cell mean nothing, even inside its quotes. Returns the length without them. */
static inline size_t trim_blanks(const char **text, size_t length)
{
    for (; length && g_ascii_isspace(**text); length--)
        ++*text;
    while (length && g_ascii_isspace((*text)[length - 1]))
        length--;
    return length;
}

static inline void sheet_drop_row(struct sheet *sheet)
{
    memset(sheet_row(sheet, sheet->count), 0, (sheet->slots + 1) * sizeof(uint64_t));
}

static inline void sheet_end_row(struct sheet *sheet, uint64_t line)
{
    sheet_row(sheet, sheet->count++)[0] = line;
    if (G_UNLIKELY(sheet->count == sheet->row_capacity))
        sheet_reserve(sheet, sheet->count, 0);
}
