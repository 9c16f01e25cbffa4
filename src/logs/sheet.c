#include "logs/sheet.h"

static size_t row_size(const struct sheet *sheet)
{
    return (sheet->slots + 1) * sizeof(uint64_t);
}

struct sheet *sheet_new(size_t slots)
{
    struct sheet *sheet = g_new0(struct sheet, 1);

    sheet->slots = slots;
    sheet->text_length = 1;
    sheet_reserve(sheet, 1, 1);
    sheet->text[0] = '\0';
    return sheet;
}

void sheet_free(struct sheet *sheet)
{
    if (!sheet)
        return;
    g_free(sheet->rows);
    g_free(sheet->text);
    g_free(sheet);
}

void sheet_reserve(struct sheet *sheet, size_t rows, size_t text_length)
{
    if (rows >= sheet->row_capacity) {
        size_t old = sheet->row_capacity;

        sheet->row_capacity = rows + rows / 2 + 1;
        sheet->rows = g_realloc_n(sheet->rows, sheet->row_capacity, row_size(sheet));
        memset(sheet_row(sheet, old), 0, (sheet->row_capacity - old) * row_size(sheet));
    }
    if (text_length >= sheet->text_capacity) {
        sheet->text_capacity = text_length + text_length / 2 + 1;
        sheet->text = g_realloc(sheet->text, sheet->text_capacity);
    }
}

void sheet_continue(struct sheet *sheet, const struct sheet *before)
{
    memset(sheet->rows, 0, (sheet->count + 1) * row_size(sheet));
    sheet->count = 0;
    sheet->text_length = 1;
    sheet->file = before->file;
    sheet->has_semicolons = before->has_semicolons;
    for (size_t slot = 0; slot < sheet->slots; slot++) {
        const char *cell = sheet_cell(before, before->count, slot);

        if (*cell)
            sheet_put(sheet, slot, cell, strlen(cell));
    }
}

void sheet_reverse(struct sheet *sheet)
{
    for (size_t row = 0; row < sheet->count / 2; row++) {
        uint64_t *early = sheet_row(sheet, row), *late = sheet_row(sheet, sheet->count - 1 - row);

        for (size_t i = 0; i <= sheet->slots; i++) {
            uint64_t swapped = early[i];

            early[i] = late[i];
            late[i] = swapped;
        }
    }
}
