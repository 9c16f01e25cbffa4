/* Numbers as people write them: with a decimal point or comma, and with thousands set apart. */
#pragma once

#include "logs/log.h"
#include "logs/sheet.h"

/* The value is digits * 10^exponent. */
struct decimal {
    wide_integer digits;
    int exponent;
    bool is_whole;         /* written with neither a fraction nor an exponent */
    bool has_leading_zero; /* like 007 */
};

enum number_result { NUMBER_NONE, NUMBER_READ, NUMBER_AMBIGUOUS };

/* What a column has shown of its decimal mark, which settles 1,234 and 1.234. */
struct number_style {
    char mark;       /* 0 while unknown */
    bool is_assumed; /* a cell was read by it, though nothing has proved it */
    bool has_warned; /* of a cell that is not a number */
};

#define AMBIGUOUS_NUMBER                                                                           \
    "it is unclear whether this column has decimal commas or thousands separators; settle it "     \
    "with --decimal point or --decimal comma, and keep to one mark"

/* Digits with a decimal point at most, which is nearly every number. False for anything else. */
static inline bool read_plain_number(const char *text, struct decimal *number)
{
    const char *at = text, *point = NULL;
    uint64_t digits = 0;
    unsigned digit;

    for (; (digit = *at - '0') < 10; at++)
        digits = digits * 10 + digit;
    if (at == text)
        return false;
    if (*at == '.')
        for (point = ++at; (digit = *at - '0') < 10; at++)
            digits = digits * 10 + digit;
    *number = (struct decimal){digits, point ? (int)(point - at) : 0, !point,
                               (unsigned)(text[1] - '0') < 10 && *text == '0'};
    return !*at && at - text <= 19;
}

enum number_result read_styled_number(struct number_style *style, const struct sheet *sheet,
                                      size_t row, size_t slot, struct decimal *number);

/* Looks at the rows below, if they are needed to tell what the cell means. */
static inline enum number_result read_number(struct number_style *style, const struct sheet *sheet,
                                             size_t row, size_t slot, struct decimal *number)
{
    if (read_plain_number(sheet_cell(sheet, row, slot), number) &&
        (number->is_whole ||
         (style->mark == '.' && (!style->is_assumed || number->exponent == -3))))
        return NUMBER_READ;
    return read_styled_number(style, sheet, row, slot, number);
}

static inline bool may_be_number(const char *text)
{
    return (*text >= '+' && *text <= '9') || *text == '\xe2';
}

struct datum datum_from_number(const struct decimal *number, const char *text, enum cell_use use);
/* For a cell that is not a decimal number. */
struct datum datum_from_word(const char *text, enum cell_use use);
